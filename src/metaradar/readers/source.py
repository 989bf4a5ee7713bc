"""What a reader returns: a file's samples as they are stored, and what the file says about the radar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from metaradar.readers.stored import Stored
from metaradar.readers.waveform import Waveform

HIGHEST_PRF_HZ = 500e3  # A faster sample rate is one of fast time.

Variable = str | Sequence[str] | None  # One name, or the names of I and Q.


@dataclass(frozen=True)
class Source:
    """Samples and radar parameters. None stands for what the file does not say.

    Attributes:
        samples: complex, or real with I and Q along an axis of length 2. Raw FMCW samples may be plain real.
        axes: for each axis, `frames`, `channels`, `cells` or `samples`, `pulses`, `iq`, or an index to take.
        name: what was read, for messages.
        range_m: `[cells]`.
        frame_times_s: `[frames]`, the start of each stored frame.
        analogue_iq: False where offset and imbalance cannot be in the samples, such as after a range FFT.
        waveform: how a `samples` axis becomes cells.
        positive_doppler: `approaching` or `receding`: what a phase that advances from pulse to pulse means.
        channel: the one that the reader's own settings pick.
        channel_delays: `[channels]`, in pulse intervals, where transmitters take turns.
        antenna_positions: `[channels]` or `[channels, 2]`, in wavelengths, as `Antennas` takes them.
        antennas_assumed: what those positions rest on, for people, if the file does not hold them.
        cell_size_m: the spacing of the cells, where the file gives a sample rate and no ranges.
        code_zero: what an ADC code of 0 has become, if the samples are unsigned codes that were scaled.
        maybe_reversed: the file may list its axes in the opposite order to the program that wrote it.
        notes: whatever else the reader assumed or changed, for people.
        frame_period_s: from one stored frame to the next, where there are no `frame_times_s`.
    """

    samples: Stored
    axes: Sequence[str | int] | None = None
    name: str = "samples"
    prf_hz: float | None = None
    wavelength_m: float | None = None
    range_m: np.ndarray | None = None
    frame_times_s: np.ndarray | None = None
    analogue_iq: bool = True
    waveform: Waveform = field(default_factory=Waveform)
    positive_doppler: str | None = None
    channel: int | None = None
    channel_delays: np.ndarray | None = None
    cell_size_m: float | None = None
    code_zero: complex | None = None
    maybe_reversed: bool = False
    antenna_positions: np.ndarray | None = None
    antennas_assumed: str | None = None
    notes: tuple[str, ...] = ()
    frame_period_s: float | None = None


Reader = Callable[[Path, Variable], Source]
