"""Monopulse scenes from an NPZ, MAT or HDF5 file."""

from pathlib import Path
from typing import Any

from metaradar.readers.formats.arrays import load_arrays

REQUIRED = ("sum", "difference", "range_m")
OPTIONAL = ("beamwidth_deg", "slope")


def read_scenes(path: str | Path) -> dict[str, Any]:
    """The arguments of `Recognizer.recognize`, from arrays of the same names."""
    arrays = load_arrays(Path(path), REQUIRED, OPTIONAL)
    # MATLAB has no vectors, only rows and columns.
    arrays["range_m"] = arrays["range_m"].squeeze()
    for name in ("sum", "difference"):
        if arrays[name].ndim in (1, 2) and arrays[name].size == arrays["range_m"].size:
            arrays[name] = arrays[name].reshape(1, -1)
    return arrays
