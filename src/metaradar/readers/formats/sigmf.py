"""SigMF recordings and archives, read in parts."""

import math
import shutil
import weakref
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from sigmf import sigmffile

from metaradar.errors import InputError
from metaradar.readers.formats.sigmf_archive import ARCHIVE_SUFFIXES, one_recording
from metaradar.readers.formats.sigmf_segments import Segments
from metaradar.readers.source import HIGHEST_PRF_HZ, Source, Variable
from metaradar.readers.stored import OnDisk
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS, Waveform


@dataclass(frozen=True)
class SigmfReader:
    """Reads a stream of complex samples as `[pulses, cells, channels]`, without the axes of length 1.

    Attributes:
        cells: samples from one pulse to the next. At a rate that could be a PRF, the default is 1.
    """

    cells: int | None = None

    def __call__(self, path: Path, variable: Variable) -> Source:
        file = _open(path, variable)
        datatype = file.get_global_field("core:datatype")
        if not datatype.startswith("c"):
            raise InputError(f"{path} holds real samples: detection needs complex ones")
        rate_hz = file.get_global_field("core:sample_rate")
        if rate_hz is not None and not (isinstance(rate_hz, int | float) and 0 <= rate_hz < math.inf):
            raise InputError(f"{path}: core:sample_rate must be a positive number, not {rate_hz!r}")
        if self.cells is None and rate_hz and rate_hz > HIGHEST_PRF_HZ:
            raise InputError(
                f"{path} is sampled at {rate_hz / 1e6:g} MHz, so each pulse spans many samples: "
                "say how many with reader=sigmf reader.cells=N"
            )
        cells = 1 if self.cells is None else self.cells
        if not isinstance(cells, int) or cells < 1:
            raise InputError(f"reader.cells must be a positive whole number, not {cells!r}")
        if not file.sample_count:
            raise InputError(f"{path} has no samples: its .sigmf-data file is missing or empty")
        if not file.get_global_field("core:dataset") and any(
            each.get("core:header_bytes") for each in file.get_captures()[:1]
        ):
            raise InputError(
                f"{path} declares header bytes in its .sigmf-data, which may hold samples only: "
                "give that file another suffix, and name it in core:dataset"
            )
        segments = Segments.of(path, file.get_captures(), file.sample_count, cells, rate_hz)
        channels = file.get_global_field("core:num_channels", 1)
        carriers_hz = {capture.get("core:frequency") for capture in file.get_captures()} - {None, 0}
        shape = (segments.pulses, *(length for length in (cells, channels) if length > 1))

        # Channels may be cells or antennas. Beside real cells they are antennas.
        axes = ("pulses", "cells", "channels")[: len(shape)] if cells > 1 or len(shape) == 1 else None
        code_zero = -1 - 1j if datatype.startswith("cu") else None

        def fetch(index: tuple[slice, ...]) -> np.ndarray:
            start, stop, _ = index[0].indices(shape[0])
            samples = np.full((stop - start, *shape[1:]), code_zero or 0, np.complex64)
            for place, first, count in segments.within(start, stop):
                samples[place : place + count] = file.read_samples(first * cells, count * cells).reshape(-1, *shape[1:])
            return samples[:, *index[1:]]

        return Source(
            OnDisk(shape, np.dtype(np.complex64), fetch),
            axes=axes,
            prf_hz=rate_hz / cells if rate_hz else None,
            wavelength_m=SPEED_OF_LIGHT_MPS / carriers_hz.pop() if len(carriers_hz) == 1 else None,
            cell_size_m=SPEED_OF_LIGHT_MPS / (2 * rate_hz) if rate_hz and cells > 1 else None,
            waveform=Waveform(sample_rate_hz=rate_hz or None),
            code_zero=code_zero,
            notes=(f"{segments.lost} pulses between the captures are missing, and read as zeros",)
            if segments.lost
            else (),
        )


def _open(path: Path, variable: Variable) -> sigmffile.SigMFFile:
    """The library checks any hash, the only sign of a truncated data file."""
    if not path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return sigmffile.fromfile(path)
    scratch = Path(mkdtemp(prefix="metaradar-"))
    try:
        file = sigmffile.fromfile(one_recording(path, variable, scratch))
    except BaseException:
        shutil.rmtree(scratch)
        raise
    weakref.finalize(file, shutil.rmtree, scratch, ignore_errors=True)
    return file
