"""NumPy's NPY and NPZ files. Pickled objects are never loaded."""

from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from metaradar.readers.stored import Stored, check_fits_memory, mapped


def npy_arrays(path: Path) -> dict[str, Stored]:
    """The file's one array, named `array`, read in parts."""
    return {"array": mapped(lambda: npy_format.open_memmap(path, mode="r"))}


def npz_arrays(path: Path) -> dict[str, Stored]:
    """The archive's arrays, read whole. Those that hold Python objects are left out."""
    arrays: dict[str, Stored] = {}
    with ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_fits_memory(path, sum(member.file_size for member in members))
        for member in members:
            with archive.open(member) as stream:
                if _dtype(stream).hasobject:
                    continue
                stream.seek(0)
                arrays[member.filename.removesuffix(".npy")] = npy_format.read_array(stream, allow_pickle=False)
    return arrays


def _dtype(stream: IO[bytes]) -> np.dtype:
    first_version = npy_format.read_magic(stream) == (1, 0)
    return (npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0)(stream)[2]
