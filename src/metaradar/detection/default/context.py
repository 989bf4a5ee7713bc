"""Range context: robust statistics of the cells around each cell."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy import special
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.dsp.range_correlation import ends_adjoin
from metaradar.dsp.rows import rows_of
from metaradar.dsp.sorting import sorted_rows

# The quantile of a window that gives its level. Below the median, it lets a convoy fill half of the window.
LOWER = 1 / 3


def live_quantiles(values: Tensor, parts: tuple[float, ...]) -> Tensor:
    """Quantiles `[..., parts]` along the last axis, NaNs aside."""
    ordered = sorted_rows(values)
    size, shares = values.shape[-1], ordered.new_tensor(parts)
    count = (ordered == ordered).sum(-1) if ordered[..., -1].sum().isnan() else ordered.new_tensor(size)
    rank = ((count[..., None] - 1).clamp(min=0) * shares + 0.49).long()
    return ordered.gather(-1, rank.expand(*values.shape[:-1], -1))


def usual_quantile(looks: int, part: float) -> float:
    """Of the mean power in `looks` frames of Gaussian clutter, which is gamma-distributed, over its expectation."""
    return float(special.gammaincinv(looks, part)) / looks


def middle(windows: Tensor) -> Tensor:
    """The median of `[cells, 3, ...]`. A window of dead cells, which is NaN, leaves it to the others."""
    left, centre, right = windows.unbind(1)
    return centre.fmax(left.fmin(right)).fmin(left.fmax(right))


@dataclass
class RangeContext:
    """Three windows for each cell: one that ends at it, one around it and one that starts at it.

    Attributes:
        stride: The spacing at which cells are independent.
        length: Resolution cells in a window.
        circular: The last cell is the first one's neighbour, so windows go round the ends.
        separate: Each cell is a recording of its own.
    """

    cells: int
    stride: int
    length: int
    circular: bool = False
    separate: bool = False

    @property
    def step(self) -> float:
        """Cells to a resolution cell: a range window makes about every second one independent.

        A short range takes a smaller step, to have a context at all.
        """
        return max(1, min(self.stride / 2, 2 * self.cells // self.length))

    @property
    def size(self) -> int:
        return 1 if self.separate else min(self.length, int((self.cells - 1) / self.step) + 1)

    @property
    def worth(self) -> float:
        """Independent cells in a window."""
        return self.size * self.step / self.stride

    @property
    def exists(self) -> bool:
        """In fewer cells, one target could fill a window."""
        return 2 * self.size >= self.length and self.cells >= 4 * self.stride

    def learn(self, frames: Tensor) -> None:
        """Find whether the range is `circular`, from `[cells, frames, pulses]`."""
        self.circular = self.exists and ends_adjoin(frames)

    def inside(self, cell: Tensor) -> Tensor:
        """The cells that stand for indices which may lie past an end."""
        return cell % self.cells if self.circular else cell.clamp(0, self.cells - 1)

    def distance(self, cell: Tensor, other: Tensor) -> Tensor:
        apart = (cell - other).abs()
        return apart.minimum(self.cells - apart) if self.circular else apart

    def windows(self, cell: Tensor) -> Tensor:
        """Indices `[len(cell), 3, size]`. At the ends of a range that is not circular, they slide inward."""
        steps = (torch.arange(self.size, device=cell.device) * self.step).long()
        return self.inside(self._starts(cell)[..., None] + steps)

    def beside(self, cell: Tensor, distances: tuple[int, ...]) -> Tensor:
        """Indices `[len(cell), 2, distances]`, in resolution cells. At an open end, the other side stands in."""
        steps = cell.new_tensor([[-1], [1]]) * (cell.new_tensor(distances) * self.step).ceil().long()
        along = cell[:, None, None] + steps
        return self.inside(along.where(self.circular | ((along >= 0) & (along < self.cells)), along - 2 * steps))

    def _starts(self, cell: Tensor) -> Tensor:
        span = int((self.size - 1) * self.step)
        starts = cell[:, None] - torch.tensor([span, span // 2, 0], device=cell.device)
        return starts if self.circular else starts.clamp(0, self.cells - 1 - span)

    def quantiles(self, values: Tensor, cell: Tensor, parts: tuple[float, ...], apart: int = 4) -> Tensor:
        """`[len(cell), 3, ..., parts]` of `values` `[cells, ...]`, which are NaN in dead cells.

        Windows that start less than `apart` resolution cells from each other are taken as one.
        """
        hop = int(apart * self.step)
        starts, which = self._starts(cell // hop * hop + hop // 2).div(hop).round().unique(return_inverse=True)
        flat, windows = values.flatten(1), self.windows(starts.long() * hop)[:, 2]

        def piece(near: Tensor) -> Tensor:
            return live_quantiles(rows_of(flat, near.flatten()).unflatten(0, near.shape).mT.contiguous(), parts)

        pieces = windows.split(batch_size(cell.device, 2**17 // (self.size * flat.shape[1])))
        found = torch.cat(list(map(piece, pieces)))
        return rows_of(found, which.flatten()).view(len(cell), 3, *values.shape[1:], len(parts))  # type: ignore[no-any-return]

    def levels(
        self, values: Tensor, parts: tuple[float, ...], level_of: Callable[[Tensor], Tensor], apart: int = 4
    ) -> Tensor:
        """For every cell, `level_of` its `quantiles`. It is worked out once for the cells that share their windows."""
        cell, hop = torch.arange(self.cells, device=values.device), int(apart * self.step)
        return level_of(self.quantiles(values, cell[::hop], parts, apart)).index_select(0, cell // hop)

    def references(self, live: Tensor, usable: Tensor, count: int) -> Tensor:
        """`[live cells, up to count]`: each one's nearest independent `usable` cells, beyond two on each side."""
        (cell,), (source,) = live.nonzero(as_tuple=True), usable.nonzero(as_tuple=True)
        if self.circular:
            source = torch.cat([source - self.cells, source, source + self.cells])
        away = torch.arange(0, self.stride * count, self.stride, device=live.device)
        below = torch.searchsorted(source, cell - 2 - self.stride, right=True)[:, None] - 1 - away
        above = torch.searchsorted(source, cell + 2 + self.stride)[:, None] + away
        rank = torch.stack([below, above], 2).flatten(1)
        inside = (rank >= 0) & (rank < len(source))
        if self.circular and len(source):  # each side has half of the circle
            inside &= 2 * (source[rank * inside] - cell[:, None]).abs() < self.cells
        nearest = (~inside).byte().argsort(stable=True)[:, : min(count, int(inside.sum(1).min()))]
        return self.inside(source[rank.gather(1, nearest)])
