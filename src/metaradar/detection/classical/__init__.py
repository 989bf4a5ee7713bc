"""Detectors that compare a cell with reference samples."""
