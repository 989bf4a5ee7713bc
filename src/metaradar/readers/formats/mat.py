"""MATLAB files up to version 7, read whole. Version 7.3 is HDF5."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import MatlabOpaque, MatReadWarning

from metaradar.readers.stored import Stored, check_fits_memory


def mat_arrays(path: Path) -> dict[str, Stored]:
    """Numbers, text and cell arrays of text. The fields of a struct are named `struct/field`.

    MATLAB's objects, such as `string`, `datetime` and `table`, are left out: their format is not published.
    """
    check_fits_memory(path, _unpacked_bytes(path))
    # SciPy gives every object the same name, and warns of the duplicates.
    with warnings.catch_warnings(action="ignore", category=MatReadWarning):
        variables = loadmat(path)
    return {name: array for key, value in variables.items() for name, array in _flatten(key, value)}


def _unpacked_bytes(path: Path) -> int:
    try:
        return sum(8 * math.prod(shape) for _, shape, _ in whosmat(path))
    except TypeError:  # SciPy cannot list a file that holds an object.
        return path.stat().st_size


def _flatten(name: str, value: object) -> Iterator[tuple[str, np.ndarray]]:
    if not isinstance(value, np.ndarray) or isinstance(value, MatlabOpaque) or name.startswith("__"):
        return
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flatten(f"{name}/{field}", value[field].item())
    elif not value.dtype.hasobject:
        yield name, value
    elif all(map(_is_one_value, value.flat)):
        yield name, np.array([str(cell.item()) if cell.size else "" for cell in value.flat], str).reshape(value.shape)


def _is_one_value(cell: object) -> bool:
    return isinstance(cell, np.ndarray) and cell.size <= 1 and not cell.dtype.hasobject
