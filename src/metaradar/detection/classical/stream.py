"""Which samples are a cell's references as a recording goes by: other cells, earlier frames, or a support."""

from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.base import Stream
from metaradar.dsp.peaks import Peaks, largest
from metaradar.errors import InputError

if TYPE_CHECKING:
    from metaradar.detection.classical.reference import ReferenceDetector

MAX_SUPPORT_FRAMES = 1024


def reference_cells(cells: int, count: int, guard: int, device: torch.device) -> Tensor:
    """Indices `[cells, count]`, in rising order. Near the ends the window slides inward and keeps its size."""
    cell = torch.arange(cells, device=device)[:, None]
    below = (cell - guard).clamp(0, count // 2).maximum(count - (cells - 1 - cell - guard).clamp(min=0))
    slot = torch.arange(count, device=device) - below
    return cell + torch.where(slot < 0, slot - guard, slot + guard + 1)


class ReferenceStream(Stream):
    def __init__(self, detector: "ReferenceDetector", support: Tensor | None) -> None:
        super().__init__(detector, support)
        self.detector = detector
        self.past: Tensor | None = None

    def start(self, cells: int, pulses: int) -> int:
        detector = self.detector
        least, self.count = detector.reference_counts(pulses)[0], detector.wanted_references(pulses)
        room = (cells - 2 * detector.guard - 1) // 2 * 2
        if self.support is not None:
            self.support = self.support[-MAX_SUPPORT_FRAMES:]
            self.count = len(self.support)
            if self.count < least:
                raise InputError(f"support has too few frames: this detector needs {least}, got {self.count}")
        elif detector.source == "range" and room >= least:
            self.count = min(self.count, room)
            self.index = reference_cells(cells, self.count, detector.guard, self.device)
        else:
            self.past = torch.empty(0, cells, pulses, dtype=torch.complex64, device=self.device)
            return self.count
        return 0

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        _, cells, pulses = block.shape
        size = batch_size(self.device, self.detector.PIECE_SAMPLES // pulses)
        series, unjudged = block, 0
        if self.past is not None:
            series, unjudged = torch.cat([self.past, block]), self.count - len(self.past)
            self.past = series[-self.count :].clone()
        if len(block) <= unjudged:
            return
        # Earlier frames are read again by every piece, so a piece then takes many frames of few cells.
        step = max(1, size // cells) if self.past is None else max(4 * self.count, size // cells)
        width = cells if self.past is None else max(1, size // step)
        ratio = torch.empty_like(statistic[unjudged:])
        index = torch.empty_like(ratio, dtype=torch.long)
        for first, cell in product(range(0, len(ratio), step), range(0, cells, width)):
            at = slice(first, first + step), slice(cell, cell + width)
            ratio[at], index[at] = self._peaks(series[first : first + step + len(series) - len(ratio), at[1]])
        statistic[unjudged:] = self.detector.statistic(ratio, self.count, pulses)
        doppler[unjudged:] = self.detector.dopplers(pulses).float().take(index)

    def _peaks(self, frames: Tensor) -> Peaks:
        """For `[frames, cells, pulses]`, less the first `count` frames if those are the references."""
        if self.support is not None:
            ratio, index = largest(self.detector.ratios(self._fitted_support, frames.transpose(0, 1)))
        elif self.past is None:
            return self.detector.indexed_peaks(frames, self.index)
        else:
            windows = torch.arange(len(frames) - 1, device=self.device).unfold(0, self.count, 1)
            ratio, index = self.detector.indexed_peaks(frames.transpose(0, 1), windows)
        return ratio.T, index.T

    @cached_property
    def _fitted_support(self) -> Any:
        assert self.support is not None
        return self.detector.fit(self.support.transpose(0, 1))
