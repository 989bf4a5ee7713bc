"""The default reader, which picks a format from the file's suffix and contents."""

from dataclasses import replace
from pathlib import Path

import h5py

from metaradar.errors import InputError
from metaradar.readers.formats.acconeer import a111_source, a121_source, is_a111, is_a121
from metaradar.readers.formats.arrays import OPENERS, open_arrays
from metaradar.readers.formats.dca1000 import Dca1000Reader
from metaradar.readers.formats.hdf5 import is_plain_hdf5
from metaradar.readers.formats.infineon import is_infineon, read_infineon
from metaradar.readers.formats.ipix import IpixReader
from metaradar.readers.formats.sdrdsp import HEADER, sdrdsp_source
from metaradar.readers.formats.sigmf import SigmfReader
from metaradar.readers.formats.sigmf_archive import ARCHIVE_SUFFIXES
from metaradar.readers.formats.text_iq import read_text
from metaradar.readers.formats.variables import array_source
from metaradar.readers.source import Reader, Source, Variable

_READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat", ".asc"], read_text),
    **dict.fromkeys([*ARCHIVE_SUFFIXES, ".sigmf-meta", ".sigmf-data"], SigmfReader()),
    **dict.fromkeys([".cdf", ".nc"], IpixReader()),
    ".bin": Dca1000Reader(),
}


def read_any(path: Path, variable: Variable) -> Source:
    """Read a file of any known format."""
    if is_infineon(path):
        return read_infineon(path, variable)
    suffix = next((each for each in _READERS if path.name.lower().endswith(each)), path.suffix.lower())
    if suffix in OPENERS or h5py.is_hdf5(path):
        arrays = open_arrays(path)
        if is_a121(arrays):
            return a121_source(path, arrays, variable)
        if is_a111(arrays):
            return a111_source(path, arrays)
        source = (sdrdsp_source if HEADER in arrays else array_source)(path, arrays, variable)
        # MATLAB's h5write saves only real numbers, and leaves no mark of its own.
        return replace(source, maybe_reversed=source.samples.dtype.kind != "c" and is_plain_hdf5(path))
    if suffix not in _READERS:
        raise InputError(f"{path} is not a known kind of recording: expected {', '.join([*OPENERS, *_READERS])}")
    return _READERS[suffix](path, variable)
