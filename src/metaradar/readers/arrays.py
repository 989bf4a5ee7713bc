"""Named arrays from an NPY, NPZ, MAT or HDF5 file."""

from pathlib import Path

import h5py
import numpy as np

from metaradar.errors import InputError
from metaradar.readers.hdf5 import hdf5_arrays
from metaradar.readers.mat import mat_arrays
from metaradar.readers.npy import npy_arrays, npz_arrays
from metaradar.readers.stored import Stored, reading, whole

OPENERS = {".npy": npy_arrays, ".npz": npz_arrays, ".mat": mat_arrays, ".h5": hdf5_arrays, ".hdf5": hdf5_arrays}


def open_arrays(path: Path) -> dict[str, Stored]:
    """The file's arrays by name, left on disk where the format allows."""
    with reading(path):
        opener = hdf5_arrays if h5py.is_hdf5(path) else OPENERS.get(path.suffix.lower())
        if opener is None:
            raise InputError(f"{path} is not an array file: expected one of {', '.join(OPENERS)}")
        return opener(path)


def load_arrays(path: str | Path) -> dict[str, np.ndarray]:
    """The file's arrays by name, in memory. MATLAB arrays have MATLAB's shape, so at least two axes."""
    path = Path(path)
    with reading(path):
        return {name: whole(array) for name, array in open_arrays(path).items()}
