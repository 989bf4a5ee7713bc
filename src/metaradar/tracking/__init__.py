"""Tracks: one identity for each target, from the target lists of successive frames."""
