"""The default reader, which picks a format from the file's suffix and contents."""

from pathlib import Path

import h5py

from metaradar.errors import InputError
from metaradar.readers.formats.acconeer import acconeer_source, is_acconeer
from metaradar.readers.formats.arrays import OPENERS, open_arrays
from metaradar.readers.formats.dca1000 import Dca1000Reader
from metaradar.readers.formats.infineon import is_infineon, read_infineon
from metaradar.readers.formats.ipix import IpixReader
from metaradar.readers.formats.sdrdsp import HEADER, sdrdsp_source
from metaradar.readers.formats.sigmf import SigmfReader
from metaradar.readers.formats.text_iq import read_text
from metaradar.readers.formats.variables import array_source
from metaradar.readers.source import Reader, Source, Variable

_READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], read_text),
    **dict.fromkeys([".sigmf", ".sigmf-meta", ".sigmf-data"], SigmfReader()),
    **dict.fromkeys([".cdf", ".nc"], IpixReader()),
    ".bin": Dca1000Reader(),
}


def read_any(path: Path, variable: Variable) -> Source:
    """Read a file of any known format."""
    if is_infineon(path):
        return read_infineon(path, variable)
    suffix = path.suffix.lower()
    if suffix in OPENERS or h5py.is_hdf5(path):
        arrays = open_arrays(path)
        if is_acconeer(arrays):
            return acconeer_source(path, arrays, variable)
        return (sdrdsp_source if HEADER in arrays else array_source)(path, arrays, variable)
    if suffix not in _READERS:
        raise InputError(f"{path} is not a known kind of recording: expected {', '.join([*OPENERS, *_READERS])}")
    return _READERS[suffix](path, variable)
