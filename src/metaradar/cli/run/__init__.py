"""The run directory of `train` and `evaluate`."""
