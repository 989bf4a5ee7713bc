"""A model learns a weak target that stays as a line of clutter. The cells around show what it would be without."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d, pad

from metaradar.detection.default.context import RangeContext, live_quantiles

# In the log of the clutter's power: the most between the quartiles of an even stretch of range; the most by which a
# like cell differs from it over a band; and the highest line that a target too weak for the censor leaves.
EVEN, ALIKE, HIGHEST_LINE = 0.35, 0.25, math.log(12)
# The most level_spread of even clutter. In spiky clutter, a cell's own model knows of spikes that the others have not.
STEADY = 0.3


class LikeCells:
    """The median model of long stretches of range.

    A model here is `[cells, values, dopplers]`. Its values start with the log of the clutter's power, and its `level`
    and `level_spread`.
    """

    def __init__(self, context: RangeContext, device: torch.device) -> None:
        # Twice as long as other windows, since a target that moves leaves its line in many cells.
        context, self.hop = replace(context, length=2 * context.length), int(context.length * context.step)
        self.windows = context.windows(torch.arange(0, context.cells, self.hop, device=device) + self.hop // 2)[:, 1]

    def learn(self, models: Tensor) -> None:
        """From all cells, with NaN in those that have no model."""
        quartiles = live_quantiles(models[self.windows].movedim(1, -1).contiguous(), (0.25, 0.5, 0.75))
        self.median = quartiles[..., 1].contiguous()
        self.even = (quartiles[:, 0, :, 2] - quartiles[:, 0, :, 0] < EVEN) & (self.median[:, 2] < STEADY)

    def __getitem__(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The median model around each of `cells`, and at which Dopplers the clutter is even there."""
        return self.median.index_select(0, cells // self.hop), self.even.index_select(0, cells // self.hop)


def is_line(excess: Tensor, beside: Tensor) -> Tensor:
    """Where a cell's log `excess` `[cells, dopplers]` over the median is at most a line, given its mean `beside`."""
    return (beside.abs() < ALIKE) & (excess.amax(1, keepdim=True) < HIGHEST_LINE)


def leakage(excess: Tensor, reach: int) -> Tensor:
    """The log of the factor by which a filter that avoids a learned line lets more clutter in than the best one.

    By the matrix inversion lemma, from the parts of their gain that the filters have lost: `lost` here, and `most` on
    the line itself, which is within `reach` Dopplers.
    """
    lost = -(-excess.clamp(min=0)).expm1()
    most = max_pool1d(pad(lost[None], (reach, reach), "circular"), 2 * reach + 1, 1)[0]
    return (lost * (most - lost) / (1 - lost).square()).log1p()
