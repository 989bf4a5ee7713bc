"""MATLAB files up to version 7, read whole. Version 7.3 is HDF5."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from metaradar.readers.stored import Stored, check_fits_memory


def mat_arrays(path: Path) -> dict[str, Stored]:
    """Numeric and text variables. The fields of a struct are named `struct/field`."""
    check_fits_memory(path, sum(8 * math.prod(shape) for _, shape, _ in whosmat(path)))
    return {name: array for key, value in loadmat(path).items() for name, array in _flatten(key, value)}


def _flatten(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
    if not isinstance(value, np.ndarray) or name.startswith("__"):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flatten(f"{name}/{field}", value[field].item())
    elif not value.dtype.hasobject:
        yield name, value
