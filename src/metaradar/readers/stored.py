"""What every file format offers: arrays that may still be on disk, and one error for a damaged file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from metaradar.errors import InputError

WHOLE_FILE_LIMIT_BYTES = 8 * 2**30
_MOST_MAPPED_BYTES = 2**23


class Stored(Protocol):
    """An array that is read by slicing, with one slice for each axis. A NumPy array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, index: Any, /) -> np.ndarray: ...


@dataclass(frozen=True)
class OnDisk:
    """A `Stored` array whose slices come from a function."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[tuple[slice, ...]], np.ndarray]

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return self.fetch(index)


def mapped(open_map: Callable[[], np.ndarray]) -> OnDisk:
    """Map the file afresh for each slice: the pages of a map that is kept would stay in resident memory."""
    first = open_map()

    def fetch(index: tuple[slice, ...]) -> np.ndarray:
        values = np.empty_like(view := open_map()[index], subok=False)
        for piece in _pieces(view.shape, view.strides):
            values[piece] = open_map()[index][piece]
        return values

    return OnDisk(first.shape, first.dtype, fetch)


def _pieces(shape: tuple[int, ...], strides: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Cut a view into pieces that each lie close together. Where time runs fastest, a block spans the whole file."""
    steps = [max(1, _MOST_MAPPED_BYTES // max(abs(stride), 1)) for stride in strides]
    cuts = [[slice(at, at + step) for at in range(0, length, step)] for length, step in zip(shape, steps, strict=True)]
    return product(*cuts)


def whole(array: Stored) -> np.ndarray:
    """Read all of an array."""
    return np.asarray(array[(slice(None),) * len(array.shape)])


def check_fits_memory(path: Path, size_bytes: int) -> None:
    """Refuse a huge file in a format that can only be read whole."""
    if size_bytes > WHOLE_FILE_LIMIT_BYTES:
        raise InputError(
            f"{path} unpacks to {size_bytes / 2**30:.0f} GiB, and this format is read whole, up to "
            f"{WHOLE_FILE_LIMIT_BYTES // 2**30} GiB: save it as .npy, HDF5 or MAT 7.3"
        )


@contextmanager
def reading(path: Path, *, folder_allowed: bool = False) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into an `InputError` that names the file."""
    if not path.is_file() and not (folder_allowed and path.is_dir()):
        raise InputError(f"{path} is a directory, not a file" if path.is_dir() else f"{path} does not exist")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path} is empty")
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Parsers meet damage with anything from zlib.error to IndexError.
        reason = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"cannot read {path}, which may be truncated or of another format: {reason}") from error
