"""Sea-detecting radar data sharing program (SDRDSP) files: pulses by cells, with a header row for each pulse."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from metaradar.readers.formats.variables import array_source
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import Stored
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS

HEADER = "amplitude_complex_info"
_SAMPLE_RATE_MHZ = 9
_FIRST_RANGE_KM = {"amplitude_complex_T1": 10, "amplitude_complex_T2": 11}
_PRF_HZ = 25


def sdrdsp_source(path: Path, arrays: Mapping[str, Stored], variable: Variable) -> Source:
    """The echoes of one of the two transmitted pulses."""
    source = array_source(path, {name: array for name, array in arrays.items() if name != HEADER}, variable)
    header = arrays[HEADER][slice(0, 1), slice(None)][0]
    range_m = source.range_m
    if source.name in _FIRST_RANGE_KM:  # The header does not say where an excerpt under another name was cut.
        cell_size_m = SPEED_OF_LIGHT_MPS / (2e6 * header[_SAMPLE_RATE_MHZ])
        range_m = 1e3 * header[_FIRST_RANGE_KM[source.name]] + cell_size_m * np.arange(source.samples.shape[1])
    by_pulse = source.samples.shape[0] == arrays[HEADER].shape[0]
    return replace(source, axes=("pulses", "cells") if by_pulse else None, prf_hz=header[_PRF_HZ], range_m=range_m)
