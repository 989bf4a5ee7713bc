"""The transmitted pulse for a matched filter, from a variable beside the echoes or from a file of its own."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats import read_any
from metaradar.readers.formats.arrays import OPENERS, open_arrays
from metaradar.readers.stored import reading, whole

_MOST_SAMPLES = 2**22


def find_waveform(recording: Path, waveform: Any) -> str | np.ndarray | None:
    """`fmcw`, `lfm` and None as they are; anything else as the pulse's samples."""
    if waveform is None or (isinstance(waveform, str) and waveform.lower() in ("fmcw", "lfm")):
        return waveform and waveform.lower()
    if not isinstance(waveform, str | Path):
        if (pulse := np.asarray(waveform)).dtype.kind not in "iufc":
            raise InputError("waveform must be fmcw, lfm, a variable, a file or a list of numbers")
        return pulse
    if recording.suffix.lower() in OPENERS and str(waveform) in open_arrays(recording):
        path, variable = recording, str(waveform)
    elif Path(waveform).is_file():
        path, variable = Path(waveform), None
    else:
        raise InputError(f"waveform={waveform} is not fmcw, lfm, a variable in {recording} or a file")
    with reading(path):
        samples = read_any(path, variable).samples
        if math.prod(samples.shape) > _MOST_SAMPLES:
            raise InputError(f"waveform={waveform} has more than {_MOST_SAMPLES:,} samples, too many for one pulse")
        pulse = whole(samples).squeeze()
    return pulse @ [1, 1j] if pulse.shape[1:] == (2,) and not np.iscomplexobj(pulse) else pulse
