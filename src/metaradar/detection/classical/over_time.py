"""What the classical detectors that decide over several frames share."""

from typing import Any

import torch
from torch import Tensor

from metaradar.detection.base import MOST_DWELL, Detector, Scorer, Stream
from metaradar.errors import InputError, whole_number
from metaradar.simulation.trials import Trials


class DwellDetector(Detector):
    """Rests each decision on the last `dwell` frames.

    Args:
        contiguous: The frames were cut from one series without gaps.
    """

    def __init__(self, dwell: int = 16, contiguous: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.dwell, self.contiguous = whole_number("dwell", dwell, 1, MOST_DWELL), contiguous

    def prepare(self, trials: Trials) -> Scorer:
        raise InputError("this benchmark adds a target to one frame, so it takes no dwell: use experiment=dwell")


class DwellStream(Stream):
    def __init__(self, detector: DwellDetector, support: Tensor | None) -> None:
        super().__init__(detector, support)
        self.detector = detector
        self._past: list[Tensor] = []

    def with_past(self, frames: Tensor) -> tuple[Tensor, int]:
        """The next `[frames, ...]` after the earlier ones that their dwells need, and how many dwells that makes."""
        joined = torch.cat([*self._past, frames])
        count = max(0, len(joined) + 1 - self.detector.dwell)
        self._past = [joined[count:]]
        return joined, count

    def finish(self) -> None:
        if 0 < self.frames < self.detector.dwell:
            raise InputError(f"a dwell of {self.detector.dwell} is longer than the recording's {self.frames} frames")
        super().finish()
