"""How far the clutter around a cell has risen since its model was made, as when rain begins."""

from typing import NamedTuple

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.context import LOWER, RangeContext, live_quantiles, middle, usual_quantile
from metaradar.detection.default.filters import Filters
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import power
from metaradar.dsp.rows import rows_of

# An echo up to this many times the level around it is part of that clutter, once the rise has lasted so many frames.
ALIKE, LASTING_FRAMES = 2.0, 25


def has_risen(level: Tensor, worth: Tensor | float, significance: float) -> Tensor:
    """Whether a mean of `worth` exponential samples lies above 1 beyond chance."""
    return worth * (level - 1 - level.log()) * (level > 1) > significance**2


class Review(NamedTuple):
    """What a rise is measured from.

    Attributes:
        block, oldest: `[cells, frames, pulses]`, the last and the first frames of the history.
        recent: `[cells, dopplers]`, the mean output power of the `filters` in the `looks` live frames of `block`.
    """

    filters: Filters
    block: Tensor
    oldest: Tensor
    recent: Tensor
    looks: int


class Rise:
    """Each attribute is `[cells, dopplers]`. A level is 1 unless it is higher beyond chance.

    Attributes:
        level: The output power in the cells around.
        stale: The level that only a cell's own filters show, because the others have newer models or were censored.
        lasted: Frames for which the censor has met such a level.
    """

    def __init__(self, context: RangeContext, ones: Tensor, tuning: Tuning) -> None:
        self.context, self.significance, self.least_raised = context, tuning.significance, tuning.screen_power / 2
        self.level, self.stale, self._censored, self.lasted = ones, ones, ones, 0 * ones

    def prominence(self, review: Review) -> Tensor:
        """`[cells]`: the most by which a cell's output exceeds what spikes and the rise would explain."""
        return (review.recent / (self.level * review.filters.bounds[:, -1].clamp(min=1))).amax(1)

    def lasting_clutter(self, review: Review, suspects: Tensor) -> Tensor:
        """What is clutter in these cells whatever the censor says, which could otherwise keep a mistake for ever.

        The rise must have lasted, since the echoes that follow a walker through a room are wide too.
        """
        self._censored = self._through_own_filters(review, suspects)
        self.lasted = (self.lasted + review.block.shape[1]) * (self._censored > 1)
        return (self.lasted > LASTING_FRAMES) & (review.recent < ALIKE * self._censored)

    def learn(self, review: Review, holding: Tensor) -> None:
        """After the censor, which found targets in the `holding` `[cells]`, and after the new models."""
        context, recent, usual = self.context, review.recent, usual_quantile(review.looks, 0.5)
        if not context.exists:
            return

        def level(quantiles: Tensor) -> Tensor:
            return self._beyond_chance((middle(quantiles[..., 0]) / usual).nan_to_num_(1), review.looks)

        self.level = context.levels(recent * (recent / recent), (0.5,), level, apart=context.length // 2)
        unexplained = self._through_own_filters(review, (self.prominence(review) > self.least_raised).nonzero()[:, 0])
        self.stale = unexplained.maximum(self._censored.where(holding[:, None], 1))
        self.level = self.level.maximum(self.stale)

    def _beyond_chance(self, level: Tensor, looks: int) -> Tensor:
        return level.where(has_risen(level, looks * self.context.worth, self.significance), 1)

    def _through_own_filters(self, review: Review, cells: Tensor) -> Tensor:
        """The level of the loudest window around each of `cells` whose output is raised.

        Clutter that was there all along, beyond an edge, is no rise, nor is clutter that stops short of the cell.
        """
        context, bank, level = self.context, review.filters.bank, torch.ones_like(review.recent)
        cells = cells[(review.recent[cells].amax(1) > self.least_raised) & context.exists]
        for own in cells.split(batch_size(cells.device, 2**12 // bank.shape[1])) if len(cells) else []:
            beside, recent = (
                _levels(bank, own, context.beside(own, (2, 3, 4)), review.block).amax(1),
                review.recent[own],
            )
            (row,) = ((recent > self.least_raised) & (recent < ALIKE * beside)).any(1).nonzero(as_tuple=True)
            if len(row):
                own, windows = own[row], context.windows(own[row])[..., ::2]
                now, before = (_levels(bank, own, windows, each) for each in (review.block, review.oldest))
                # Clutter that keeps drifting had left the model even before the history began, so all of it counts.
                now = now.where(self._beyond_chance(now / before.clamp(min=1), review.looks) > 1, 1)
                level[own] = self._beyond_chance(now.amax(1).minimum(beside[row]), review.looks)
        return level


def _levels(bank: Tensor, own: Tensor, near: Tensor, frames: Tensor) -> Tensor:
    """`[own, windows, dopplers]`: the level of the cells `near` `[own, windows, size]` through the filters of `own`."""
    looks, samples = frames.shape[1], rows_of(frames, near.flatten()).view(len(own), -1, frames.shape[2])
    outputs = power(samples @ rows_of(bank, own), overwrite=True).view(*near.shape, looks, -1)
    means = outputs.sum(3) / outputs[..., :1].sign().sum(3)
    return live_quantiles(means.mT, (LOWER,))[..., 0].nan_to_num_(0) / usual_quantile(looks, LOWER)
