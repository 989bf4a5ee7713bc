"""Seeded clutter, targets, vehicles and monopulse scenes."""
