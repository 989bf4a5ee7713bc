"""HDF5 files, including MATLAB 7.3, read in parts."""

from pathlib import Path

import h5py
import numpy as np

from metaradar.readers.stored import OnDisk, Stored

_COMPLEX_FIELDS = [("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")]
# MATLAB stores an empty array as its shape, and an object such as a `string` as a handle.
_NOT_VALUES = {"MATLAB_empty", "MATLAB_object_decode"}


def hdf5_arrays(path: Path) -> dict[str, Stored]:
    """Every dataset by its path. A single number in an attribute is listed too, as if it were a dataset."""
    arrays: dict[str, Stored] = {}

    def add(name: str, node: h5py.HLObject) -> None:
        if name.startswith("#"):  # MATLAB's own bookkeeping
            return
        for key in node.attrs:
            attribute = node.attrs.get_id(key)
            if attribute.dtype.kind in "iuf" and attribute.shape in [(), (1,)] and not key.startswith("MATLAB_"):
                arrays[f"{name}/{key}".lstrip("/")] = np.asarray(node.attrs[key])
        if isinstance(node, h5py.Dataset) and node.shape is not None and _NOT_VALUES.isdisjoint(node.attrs):
            arrays[name] = _dataset(node)

    file = h5py.File(path, "r")  # It stays open for as long as one of its datasets is in use.
    add("", file)
    file.visititems(add)
    return arrays


def is_plain_hdf5(path: Path) -> bool:
    """Whether a file is HDF5, and not a MAT file: that has a preface."""
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def _dataset(dataset: h5py.Dataset) -> Stored:
    if h5py.check_string_dtype(dataset.dtype):
        # HDF5 libraries often declare ASCII and write UTF-8.
        return OnDisk(dataset.shape, np.dtype(str), lambda index: np.asarray(dataset.asstr("utf-8")[index], str))
    if dataset.attrs.get("MATLAB_class") == b"char":
        return np.array(_matlab_lines(dataset))
    if dataset.attrs.get("MATLAB_class") == b"cell":
        return OnDisk(dataset.shape[::-1], np.dtype(str), lambda index: _matlab_cells(dataset)[index])
    fields = {name.lower(): name for name in dataset.dtype.names or ()}
    parts = next(([fields[name] for name in pair] for pair in _COMPLEX_FIELDS if set(pair) == set(fields)), None)
    step = -1 if "MATLAB_class" in dataset.attrs else 1  # MATLAB writes its axes in reverse.

    def fetch(index: tuple[slice, ...]) -> np.ndarray:
        values = np.asarray(dataset[index[::step]])
        if parts:
            values = np.asarray(values[parts[0]] + 1j * values[parts[1]])
        return values.T if step < 0 else values

    return OnDisk(dataset.shape[::step], np.dtype(complex) if parts else dataset.dtype, fetch)


def _matlab_lines(dataset: h5py.Dataset) -> list[str]:
    """The rows of a character matrix, which is stored as columns of UTF-16 codes."""
    return [codes.astype("<u2").tobytes().decode("utf-16-le", "replace") for codes in dataset[()].T]


def _matlab_cells(dataset: h5py.Dataset) -> np.ndarray:
    """A cell array's text. A cell that holds anything else gives an empty string."""

    def text(cell: h5py.HLObject) -> str:
        is_text = cell.attrs.get("MATLAB_class") == b"char" and _NOT_VALUES.isdisjoint(cell.attrs)
        return _matlab_lines(cell)[0] if is_text else ""

    references = dataset[()].T
    return np.array([text(dataset.file[each]) for each in references.flat], str).reshape(references.shape)
