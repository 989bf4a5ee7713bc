"""Checkpoints, guards, progress and stopping."""
