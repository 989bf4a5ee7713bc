"""Named arrays from an NPY, NPZ, MAT or HDF5 file."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.hdf5 import hdf5_arrays
from metaradar.readers.formats.mat import mat_arrays
from metaradar.readers.formats.npy import npy_arrays, npz_arrays
from metaradar.readers.formats.variables import listing
from metaradar.readers.stored import Stored, reading, whole

OPENERS = {".npy": npy_arrays, ".npz": npz_arrays, ".mat": mat_arrays, ".h5": hdf5_arrays, ".hdf5": hdf5_arrays}


def open_arrays(path: Path) -> dict[str, Stored]:
    """The file's arrays by name, left on disk where the format allows."""
    with reading(path):
        opener = hdf5_arrays if h5py.is_hdf5(path) else OPENERS.get(path.suffix.lower())
        if opener is None:
            raise InputError(f"{path} is not an array file: expected one of {', '.join(OPENERS)}")
        return opener(path)


def load_arrays(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """These arrays, in memory. They may be named in any letter case, and be fields of a struct or group.

    MATLAB arrays have MATLAB's shape, so at least two axes.
    """
    stored, arrays = open_arrays(path), {}
    for name in (*required, *optional):
        matches = [name] if name in stored else [key for key in stored if key.lower().rpartition("/")[2] == name]
        if len(matches) > 1:
            raise InputError(f"{path} has more than one {name}: {listing(matches)}")
        if matches:
            with reading(path):
                arrays[name] = whole(stored[matches[0]])
        elif name in required:
            others = listing(stored) or "none"
            raise InputError(f"{path} has no plain array of numbers or text named {name!r}; it has {others}")
    return arrays
