"""Which samples are a cell's references: other cells, its earlier frames, or a support. Silent ones never are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.classical.ratios import RatioTest
from metaradar.dsp.peaks import Peaks, largest
from metaradar.dsp.silence import live_cells
from metaradar.errors import InputError

Index = Tensor | slice
EVERY = slice(None)


@dataclass(frozen=True)
class Tested:
    """The largest ratios of some of a block's cells, which all have the same number of references.

    Attributes:
        at: Indexes `[frames, cells]` to give the shape of `ratio`, and of `index`, the index of its Doppler.
        references: Takes one index `[hits]` for each axis of `ratio`, and gives `[hits, count, pulses]`.
        excess: The sum of one reference's squared correlations with the others.
    """

    at: tuple[Index, Index]
    ratio: Tensor
    index: Tensor
    count: int
    references: Callable[..., Tensor]
    excess: float = 0.0


@lru_cache(8)
def reference_cells(cells: int, count: int, guard: int, device: torch.device) -> Tensor:
    """Indices `[cells, count]`, in rising order. Near the ends the window slides inward and keeps its size."""
    cell = torch.arange(cells, device=device)[:, None]
    below = (cell - guard).clamp(0, count // 2).maximum(count - (cells - 1 - cell - guard).clamp(min=0))
    slot = torch.arange(count, device=device) - below
    return cell + torch.where(slot < 0, slot - guard, slot + guard + 1)


def excess_correlation(correlation: Tensor, stride: int) -> float:
    """The sum of one reference's squared correlations with the others of its comb."""
    return round(2 * float(correlation[stride::stride].abs().square().sum()), 2)


def _in_pieces(peaks: Callable[[Tensor], Peaks], frames: Tensor, step: int) -> Peaks:
    ratio = torch.empty(frames.shape[:2], device=frames.device)
    index = torch.empty_like(ratio, dtype=torch.long)
    for first in range(0, len(frames), step):
        at = slice(first, first + step)
        ratio[at], index[at] = peaks(frames[at])
    return ratio, index


class RangeSource:
    """The live cells `stride` apart are independent, so each such comb is judged as a recording of its own."""

    def __init__(self, test: RatioTest, pulses: int) -> None:
        self.test, self.least, self.wanted = test, test.reference_counts(pulses)[0], test.wanted_references(pulses)

    def count(self, cells: int) -> int:
        """The references that each of so many independent cells gets; 0 if too few."""
        room = (cells - 2 * self.test.guard - 1) // 2 * 2
        return min(self.wanted, room) if room >= self.least else 0

    def __call__(self, frames: Tensor, live: Tensor, stride: int, correlation: Tensor) -> Iterator[Tested]:
        for at, index in self.combs(live, stride):
            some = frames[at]
            step = batch_size(frames.device, self.test.PIECE_SAMPLES // some.shape[1:].numel())
            peaks = _in_pieces(partial(self.test.indexed_peaks, index=index), some, step)
            references = partial(self._references, some, index)
            yield Tested(at, *peaks, index.shape[1], references, excess_correlation(correlation, stride))

    def combs(self, live: Tensor, stride: int) -> Iterator[tuple[tuple[Index, Index], Tensor]]:
        """Where each comb with enough cells is in `[frames, cells]`, and its `reference_cells`."""
        for first in range(min(stride, live.shape[1])):
            comb = slice(first, None, stride)
            places: list[tuple[Index, Index]] = [(EVERY, comb)]
            if not live[:, comb].all():
                masks, which = live[:, comb].unique(dim=0, return_inverse=True)
                places = [((which == at).nonzero(), first + stride * mask.nonzero().T) for at, mask in enumerate(masks)]
            for at in places:
                if count := self.count(cells := live[at].shape[1]):
                    yield at, reference_cells(cells, count, self.test.guard, live.device)

    @staticmethod
    def _references(frames: Tensor, index: Tensor, frame: Tensor, cell: Tensor) -> Tensor:
        return frames[frame[:, None], index[cell]]


class TimeSource:
    """Each cell's latest `count` live frames. A cell that has not had so many is not judged."""

    def __init__(self, test: RatioTest, pulses: int) -> None:
        self.test, self.count = test, test.wanted_references(pulses)
        # Zeros come first in a cell that has had fewer live frames than the others.
        self.past: Tensor | None = None

    def __call__(self, frames: Tensor, live: Tensor, first: int = 0) -> Iterator[Tested]:
        """Take in `frames[first:]`."""
        count, past = self.count, frames[:0] if self.past is None else self.past
        series, live = torch.cat([past, frames[first:]]), torch.cat([live_cells(past), live[first:]])
        start = first - len(past)  # the frame of the block that `series` starts at
        if live.all():
            self.past = series[-count:].clone()
            if len(series) > count:
                at = slice(start + count, None), EVERY
                yield Tested(at, *self._peaks(series), count, partial(self._references, series))
            return
        # Move each cell's live frames together, and put the results back where they came from.
        origin, lengths = live.byte().argsort(dim=0, descending=True, stable=True), live.sum(0)
        cell = torch.arange(series.shape[1], device=series.device)
        series = series[origin[: int(lengths.max())], cell]
        latest = lengths + torch.arange(-min(count, len(series)), 0, device=series.device)[:, None]
        self.past = series[latest.clamp(min=0), cell] * (latest >= 0)[..., None]
        cell = cell[lengths > count]
        if len(cell):
            series = series[:, cell]
            place = torch.arange(count, len(series), device=series.device)[:, None]
            row, column = (place < lengths[cell]).nonzero().unbind(1)
            ratio, index = (each[row, column] for each in self._peaks(series))
            places = start + origin[row + count, cell[column]], cell[column]
            yield Tested(places, ratio, index, count, lambda hit: self._references(series, row[hit], column[hit]))

    def _references(self, series: Tensor, row: Tensor, cell: Tensor) -> Tensor:
        return series[row[:, None] + torch.arange(self.count, device=row.device), cell[:, None]]

    def _peaks(self, series: Tensor) -> Peaks:
        """For `[frames, cells, pulses]`, less the first `count` frames."""
        (frames, cells, pulses), count = series.shape, self.count
        size = batch_size(series.device, self.test.PIECE_SAMPLES // pulses)
        # Earlier frames are read again by every piece, so a piece takes many frames of few cells.
        step = max(4 * count, size // cells)
        width = max(1, size // step)
        ratio = torch.empty(frames - count, cells, device=series.device)
        index = torch.empty_like(ratio, dtype=torch.long)
        for first, cell in product(range(0, len(ratio), step), range(0, cells, width)):
            at = slice(first, first + step), slice(cell, cell + width)
            piece = series[first : first + step + count, at[1]]
            windows = torch.arange(len(piece) - 1, device=series.device).unfold(0, count, 1)
            ratio[at], index[at] = (each.T for each in self.test.indexed_peaks(piece.transpose(0, 1), windows))
        return ratio, index


class SupportSource:
    """Each cell's live frames in `support` `[frames, cells or 1, pulses]`. A cell with too few is not judged."""

    def __init__(self, test: RatioTest, support: Tensor) -> None:
        self.test, self.groups = test, []
        live, least = live_cells(support).T, test.reference_counts(support.shape[2])[0]
        lengths = live.sum(1)
        if lengths.max() < least:
            raise InputError(f"support has too few frames: this detector needs {least}, got {int(lengths.max())}")
        for count in lengths[lengths >= least].unique().tolist():
            alike = lengths == count
            references = support.transpose(0, 1)[live & alike[:, None]].view(-1, count, support.shape[2])
            self.groups.append((EVERY if alike.all() else alike.nonzero()[:, 0], references, test.fit(references)))

    def __call__(self, frames: Tensor) -> Iterator[Tested]:
        for cells, references, fitted in self.groups:
            some = frames[:, cells]
            step = batch_size(frames.device, self.test.PIECE_SAMPLES // some[0].numel())
            peaks = _in_pieces(partial(self._peaks, fitted), some, step)
            each = references.expand(some.shape[1], -1, -1)
            yield Tested((EVERY, cells), *peaks, references.shape[1], partial(self._references, each))

    def _peaks(self, fitted: object, frames: Tensor) -> Peaks:
        ratio, index = largest(self.test.ratios(fitted, frames.transpose(0, 1)))
        return ratio.T, index.T

    @staticmethod
    def _references(references: Tensor, frame: Tensor, cell: Tensor) -> Tensor:
        return references[cell]
