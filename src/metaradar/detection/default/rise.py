"""How far the clutter around a cell has risen since its model was made, as when rain begins."""

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.context import LOWER, RangeContext, live_quantiles, middle, usual_quantile
from metaradar.dsp.doppler import power
from metaradar.dsp.rows import rows_of

# An echo up to this many times the level around it is part of that clutter.
ALIKE = 2.0


def has_risen(level: Tensor, worth: Tensor | float, significance: float) -> Tensor:
    """Whether a mean of `worth` exponential samples lies above 1 beyond chance."""
    return worth * (level - 1 - level.log()) * (level > 1) > significance**2


def rise_of_all(recent: Tensor, looks: int, context: RangeContext) -> Tensor:
    """The level around each cell, from each one's mean output power `[cells, dopplers]` in `looks` frames."""

    def level(quantiles: Tensor) -> Tensor:
        return (middle(quantiles[..., 0]) / usual_quantile(looks, 0.5)).nan_to_num_(1)

    return context.levels(recent * (recent / recent), (0.5,), level, apart=context.length // 2)


def rise_through(
    bank: Tensor, raised: Tensor, cell: Tensor, block: Tensor, oldest: Tensor, context: RangeContext
) -> Tensor:
    """`[cells, dopplers]`: the level of the loudest window around each of `cell`, through that cell's own filters.

    The others' own outputs hide a rise once they have been modelled again. Clutter that was there all along, beyond
    an edge, is no rise, and neither is clutter that does not reach up to the cell. Elsewhere the level is 1.

    Args:
        bank: `[cells, pulses, dopplers]`.
        raised: `[cells, dopplers]`, the mean output power where that is raised, and otherwise infinite.
        block, oldest: `[cells, frames, pulses]`, the last and the first frames of the history.
    """

    def levels(own: Tensor, near: Tensor, frames: Tensor) -> Tensor:
        """`[own, windows, dopplers]` over the cells `near` `[own, windows, size]`."""
        looks, samples = frames.shape[1], rows_of(frames, near.flatten()).view(len(own), -1, frames.shape[2])
        outputs = power(samples @ rows_of(bank, own), overwrite=True).view(*near.shape, looks, -1)
        means = outputs.sum(3) / outputs[..., :1].sign().sum(3)
        return live_quantiles(means.mT, (LOWER,))[..., 0].nan_to_num_(0) / usual_quantile(looks, LOWER)

    level = torch.ones_like(raised)
    for own in cell.split(batch_size(cell.device, 2**12 // bank.shape[1])) if len(cell) else []:
        beside = levels(own, context.beside(own, (2, 3, 4)), block).amax(1)
        (row,) = (raised[own] < ALIKE * beside).any(1).nonzero(as_tuple=True)
        if len(row):
            now, before = (levels(own[row], context.windows(own[row])[..., ::2], each) for each in (block, oldest))
            level[own[row]] = (now / before.clamp(min=1)).amax(1).minimum(beside[row]).clamp(min=1)
    return level
