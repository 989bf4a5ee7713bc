"""Monopulse scenes from an NPZ, MAT or HDF5 file."""

from pathlib import Path
from typing import Any

from metaradar.errors import InputError
from metaradar.readers.arrays import load_arrays

REQUIRED = ("sum", "difference", "range_m")
OPTIONAL = ("beamwidth_deg", "slope")


def read_scenes(path: str | Path) -> dict[str, Any]:
    """The arguments of `Recognizer.recognize`, from arrays of the same names, which may be fields of a struct."""
    stored = load_arrays(path)
    arrays = {}
    for name in (*REQUIRED, *OPTIONAL):
        matches = [name] if name in stored else [key for key in stored if key.lower().rpartition("/")[2] == name]
        if len(matches) > 1:
            raise InputError(f"{path} has more than one {name}: {', '.join(matches)}")
        if matches:
            arrays[name] = stored[matches[0]]
        elif name in REQUIRED:
            raise InputError(f"{path} has no array named {name!r}; it has {', '.join(stored) or 'none'}")
    # MATLAB has no vectors, only rows and columns.
    arrays["range_m"] = arrays["range_m"].squeeze()
    for name in ("sum", "difference"):
        if arrays[name].ndim in (1, 2) and arrays[name].size == arrays["range_m"].size:
            arrays[name] = arrays[name].reshape(1, -1)
    return arrays
