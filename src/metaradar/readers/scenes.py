"""Monopulse scenes, or a monopulse recording, from an NPZ, MAT or HDF5 file."""

from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.arrays import load_arrays

CHANNELS = ("sum", "difference")
OPTIONAL = ("beamwidth_deg", "slope")


def read_scenes(path: str | Path) -> dict[str, Any]:
    """The arguments of `Recognizer.recognize`, or with `iq` those of `recognize_tracks`, from arrays so named."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        raise InputError(f"{path} holds one array, and range_m is needed beside it: save both in NPZ, MAT or HDF5")
    arrays = load_arrays(path, ("range_m",), (*CHANNELS, *OPTIONAL))
    # MATLAB has no vectors, only rows and columns.
    arrays["range_m"] = arrays["range_m"].squeeze()
    if arrays["range_m"].ndim != 1:
        raise InputError(f"{path}: range_m must be one row that all scenes share, not {list(arrays['range_m'].shape)}")
    if not arrays.keys() & set(CHANNELS) and (recording := load_arrays(path, (), ("iq",))):
        return arrays | recording
    if missing := [name for name in CHANNELS if name not in arrays]:
        load_arrays(path, missing)  # for its error, which lists what the file has
    for name in CHANNELS:
        if arrays[name].ndim in (1, 2) and arrays[name].size == arrays["range_m"].size:
            arrays[name] = np.reshape(arrays[name], (1, -1))
    return arrays
