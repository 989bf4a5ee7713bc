"""The interface that every detector has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from metaradar.detection.antennas.bank import BeamBank
from metaradar.detection.targets import Lines, Scores, TargetList
from metaradar.detection.tuning import Tuning
from metaradar.dsp.antennas import Antennas, as_antennas
from metaradar.dsp.doppler import wrap
from metaradar.errors import InputError
from metaradar.simulation.trials import Trials

if TYPE_CHECKING:
    import pandas as pd

# The statistic of a frame with nothing in it, and the least that any frame gets.
LEAST_STATISTIC = -3.0
MOST_DWELL = 128  # frames
MAX_PULSES = 4096

Samples = np.ndarray | Tensor
# Takes echoes to add to the tested frames, or None, and gives the middle cell's statistic `[sets, tests]`.
Scorer = Callable[[Tensor | None], Tensor]


@dataclass(frozen=True)
class Detections:
    """Results `[frames, cells]`: NumPy arrays for NumPy input, tensors for tensors.

    Attributes:
        statistic: Minus log10 of the false-alarm rate at which this cell would just be detected. NaN where there
            is too little history to judge.
        doppler: Normalised, in [-0.5, 0.5).
    """

    detected: Any
    statistic: Any
    doppler: Any
    _list: TargetList = field(repr=False, compare=False)

    @cached_property
    def targets(self) -> "pd.DataFrame":
        """One row for each target in each frame; several may share a cell.

        Columns:
            frame: Counted from the start of the stream.
            cell, doppler, statistic: At the peak of the target's echo; of several like peaks, the clearest.
            position: In fractional cells; the centroid of an extended target.
            snr_db: Of that echo, at the Doppler filter's output.
            first_cell, last_cell: The hits that were merged, range sidelobes included.
            angle_deg: Only with several channels; and `elevation_deg` if the antennas are not all level.
        """
        return self._list.table()


def as_frames(iq: Samples, name: str, device: torch.device) -> Tensor:
    """Check a user's array and return it as complex64 on `device`."""
    if not isinstance(iq, Tensor):
        iq = np.asarray(iq)
    if iq.ndim not in (3, 4) or 0 in iq.shape[1:]:
        raise InputError(
            f"{name} must have the shape [frames, cells, pulses] or [frames, channels, cells, pulses], "
            f"got {list(iq.shape)}"
        )
    if not (iq.is_complex() if isinstance(iq, Tensor) else np.iscomplexobj(iq)):
        raise InputError(f"{name} must hold complex samples (I + 1j * Q), got {iq.dtype}")
    if not isinstance(iq, Tensor):
        iq = torch.from_numpy(np.require(iq, np.complex64, ("C", "W")))
    frames = iq.detach().to(device, torch.complex64).resolve_conj()
    # One sum finds any NaN or infinity without a mask as large as the input.
    if not torch.view_as_real(frames).sum().isfinite():
        bad = (~frames.isfinite()).nonzero()
        place = "frame {}, cell {}, pulse {}" if frames.ndim == 3 else "frame {}, channel {}, cell {}, pulse {}"
        where = f" (first in {place.format(*bad[0].tolist())})" if len(bad) else ""
        raise InputError(f"{name} holds NaN or infinite samples{where}")
    return frames


def as_device(device: str | torch.device) -> torch.device:
    """Check a user's choice of device."""
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {device!r} is not available: {str(error).splitlines()[0]}") from error


class Stream(ABC):
    """Judges a recording block by block. It is causal, and the results do not depend on the block sizes."""

    # The spacing at which range cells are independent: more than 1 behind a range window or oversampling.
    stride = 1
    # None for one channel. Unless they were given, they are known from the first block.
    antennas: Antennas | None = None

    def __init__(self, detector: "Detector", support: Tensor | None) -> None:
        self.threshold, self.device, self.tuning = detector.threshold, detector.device, detector.tuning
        self.support = support
        self.frames = 0
        self._shape: tuple[int, ...] | None = None
        self._open_beams = detector.open_beams
        self._bank: BeamBank | None = None

    @abstractmethod
    def start(self, cells: int, pulses: int) -> int:
        """Get ready for frames of this shape, and return how many must pass before one can be judged."""

    @abstractmethod
    def judge(
        self, block: Tensor, statistic: Tensor, doppler: Tensor
    ) -> Lines | Callable[[Tensor], Lines | None] | None:
        """Fill in `statistic` and `doppler` `[frames, cells]`, which start as NaN. `self.frames` came before.

        Returns:
            The lines above the threshold, or None for one line in each detected cell. If they are costly: a function
            that gives those of the detected cells in a mask `[frames, cells]`.
        """

    @torch.inference_mode(False)  # a detector that adapts takes gradients, and keeps its state for later calls
    def push(self, block: Samples) -> Detections:
        """Judge the next frames, complex `[frames, cells, pulses]` or `[frames, channels, cells, pulses]`."""
        frames, first = as_frames(block, "iq", self.device), self.frames
        if frames.ndim == 4 and self._bank is None and self._shape is None:
            self.use_antennas(Antennas.line(frames.shape[1]), self.support)
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            if self._bank is None:
                statistic, doppler, lines_in = self.score(frames)
                lines = lines_in(statistic > self.threshold)
            else:
                self._check_shape(*frames.shape[-2:])
                statistic, doppler, lines, frames = self._bank.judge(frames)
                self.stride, self.frames = self._bank.stride, first + len(frames)
        targets = TargetList(lines, frames, first, int(self.stride), self.tuning, self.antennas)
        detected, floored, wrapped = (
            each.to(block.device) if isinstance(block, Tensor) else each.cpu().numpy()
            for each in (statistic > self.threshold, statistic.clamp_(min=LEAST_STATISTIC), wrap(doppler))
        )
        return Detections(detected, floored, wrapped, targets)

    def score(self, frames: Tensor) -> Scores:
        """Judge the next checked frames of one channel."""
        self._check_shape(*frames.shape[1:])
        statistic, doppler = torch.full((2, *frames.shape[:2]), torch.nan, device=self.device)
        found = self.judge(frames, statistic, doppler)
        self.frames += len(frames)
        return Scores(statistic, doppler, partial(_lines_in, found, statistic, doppler))

    def use_antennas(self, antennas: Antennas, support: Tensor | None) -> None:
        """Leave the judging to a bank of beams. `support` has the channels too."""
        self.antennas, self._bank, self._warm_up = antennas, self._open_beams(antennas, support), 0

    def finish(self) -> None:
        """Raise an `InputError` if the recording ended before any frame could be judged."""
        if self._bank is not None:
            self._bank.finish()
        if not self.frames:
            raise InputError("iq has no frames")
        if self.frames <= self._warm_up:
            raise InputError(
                f"too few frames: this detector needs more than {self._warm_up} and got {self.frames}; give a longer "
                "recording or a target-free support"
            )

    def _check_shape(self, *shape: int) -> None:
        if self._shape is None:
            cells, pulses = shape
            if not 4 <= pulses <= MAX_PULSES:
                raise InputError(f"a frame must have 4 to {MAX_PULSES} pulses, got {pulses} on the last axis")
            if self.support is not None and (
                self.support.shape[1] not in (1, cells) or self.support.shape[2] != pulses
            ):
                raise InputError(
                    f"support must have {pulses} pulses and 1 or {cells} cells like iq, got {list(self.support.shape)}"
                )
            if self._bank is None:
                self._warm_up = self.start(cells, pulses)
            self._shape = (cells, pulses)
        if shape != self._shape:
            raise InputError(f"each block must have the first one's cells and pulses {self._shape}, got {shape}")


def _lines_in(
    found: Lines | Callable[[Tensor], Lines | None] | None, statistic: Tensor, doppler: Tensor, mask: Tensor
) -> Lines:
    """The lines in the cells of `mask`, from whatever `Stream.judge` gave."""
    lines = found(mask) if callable(found) else found
    if lines is not None:
        return lines.where(mask[lines.frame, lines.cell])
    frame, cell = mask.nonzero().unbind(1)
    return Lines(frame, cell, doppler[frame, cell], statistic[frame, cell], None)


class Detector(ABC):
    """Decides, for each frame and range cell, whether a target is there.

    Args:
        pfa: Probability of a false alarm per cell and frame, over all Dopplers.
    """

    tuning = Tuning()

    def __init__(self, pfa: float = 1e-6, device: str | torch.device = "cpu") -> None:
        if isinstance(pfa, bool) or not isinstance(pfa, int | float | np.floating) or not 0 < pfa < 1:
            raise InputError(f"pfa must be a number above 0 and below 1, got {pfa!r}")
        self.pfa = float(pfa)
        self.threshold = self.threshold_for(pfa)
        self.device = as_device(device)

    @staticmethod
    def threshold_for(pfa: float) -> float:
        """The statistic that a target-free cell exceeds with probability `pfa`."""
        return -math.log10(-math.log1p(-pfa))

    @abstractmethod
    def open_stream(self, support: Tensor | None) -> Stream:
        """A fresh stream, given checked `support`."""

    def open_beams(self, antennas: Antennas, support: Tensor | None) -> BeamBank:
        """What judges several channels: a fresh stream on each beam."""
        return BeamBank(self.open_stream, antennas, support, self.device, self.tuning)

    @abstractmethod
    def prepare(self, trials: Trials) -> Scorer:
        """Adapt once to each set of Monte Carlo trials."""

    def stream(self, support: Samples | None = None, antennas: Any = None) -> Stream:
        """Start a recording.

        Args:
            support: Target-free frames to adapt to first: `[frames, cells or 1, pulses]`, with the recording's channels
                after the frames if it has them.
            antennas: `Antennas`, or their positions in wavelengths. By default a uniform line at half a wavelength.
        """
        frames = None if support is None else as_frames(support, "support", self.device)
        if antennas is None and frames is not None and frames.ndim == 4:
            antennas = Antennas.line(frames.shape[1])
        stream = self.open_stream(frames if antennas is None else None)
        if antennas is not None:
            with torch.no_grad():
                stream.use_antennas(as_antennas(antennas), frames)
        return stream

    def detect(self, iq: Samples, support: Samples | None = None, antennas: Any = None) -> Detections:
        """Judge a whole recording from a fresh start. `stream` and `Stream.push` explain the arguments."""
        stream = self.stream(support, antennas)
        result = stream.push(iq)
        stream.finish()
        return result
