"""Lowering the statistic of a peak where the clutter is not what its test assumes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot, softplus

from metaradar.batches import batch_size
from metaradar.detection.default.background import Background
from metaradar.detection.default.peaks import ENCODER, MARGINAL, MATCHED, RANGE, TESTS, Peaks
from metaradar.detection.default.surroundings import Surroundings, marginal_inputs
from metaradar.networks.cell_model import at_doppler

# From the arbiter's inputs and the peaks that they describe, to the log odds `[peaks]` that each is a target's.
Arbiter = Callable[[Tensor, Peaks], Tensor]
# Below this statistic the encoder's test stands alone.
ARBITRATED = 1.5
# The arbiter's bound at even odds, for a trusted peak and for another; and how far below or above them it steepens.
AT_EVEN_ODDS, BEND = (3.8, 2.5), 2.0


def most_statistic(log_odds: Tensor, trusted: Tensor) -> Tensor:
    """The statistic that the arbiter allows.

    The matched test holds its Pfa wherever the model fits, so it is `trusted` unless the odds are low. The others have
    only the odds to go by. The bound rises ever faster, since training cannot tell very high odds apart.
    """
    even = torch.where(trusted, *AT_EVEN_ODDS)
    bend = torch.where(trusted, -BEND, BEND)
    return even + log_odds / math.log(10) + softplus(log_odds - bend).square() / 2


@dataclass
class Arbitration:
    """Of the peaks in the frames that `surroundings` shows.

    Attributes:
        statistic: From a peak's evidence and the log of its share of the false alarms.
        slope: `[cells]`, by which a positive statistic is multiplied afterwards.
    """

    background: Background
    surroundings: Surroundings
    arbiter: Arbiter
    statistic: Callable[[Tensor, Tensor], Tensor]
    slope: Tensor

    def __call__(self, peaks: Peaks) -> Peaks:
        """Those of `peaks` that their own test finds worth a look, with their final statistic."""
        if not len(peaks.cell):
            return peaks
        share, encoders = self._shares(peaks), peaks.test == ENCODER
        (hopeful,) = (encoders | (self.statistic(peaks.power, share) > ARBITRATED)).nonzero(as_tuple=True)
        peaks, share = peaks[hopeful], share[hopeful]
        most = self._limited(peaks, share)
        own = replace(peaks, statistic=peaks.statistic.minimum(most))[peaks.test == ENCODER]
        (doubted,) = ((peaks.test != ENCODER) & (most > ARBITRATED)).nonzero(as_tuple=True)
        pieces = doubted.split(batch_size(doubted.device, 2**10)) if len(doubted) else []
        return Peaks.joined([own, *(self._judged(peaks[at], share[at], most[at]) for at in pieces)])

    def _judged(self, peaks: Peaks, share: Tensor, most: Tensor) -> Peaks:
        background, context = self.background, self.background.context
        inputs = marginal_inputs(
            background.filters, context, background.recent, background.looks, peaks.cell, peaks.doppler
        )
        evidence = background.network.scene.marginal(inputs).evidence(peaks.power).nan_to_num(0)
        evidence = torch.where(peaks.test == RANGE, background.view.evidence(peaks.power), evidence)
        statistic = self.statistic(evidence, share)
        measures = torch.stack([statistic, 1 + evidence / 4, peaks.power / 4], 1).log().nan_to_num(0, 0, 0)
        (kept,) = (statistic > ARBITRATED).nonzero(as_tuple=True)
        own = replace(peaks, statistic=statistic.minimum(most))[kept]
        if not len(kept):
            return own
        seen = [self.surroundings(own.cell, own.frame, own.doppler), inputs[kept], one_hot(own.test, TESTS)]
        log_odds = self.arbiter(torch.cat([*seen, measures[kept].asinh()], 1), own)
        # Without range context the arbiter has little to doubt the marginal test by.
        most = most_statistic(log_odds, (own.test == MATCHED) | (not context.exists))
        return replace(own, statistic=own.statistic.minimum(most / self.slope[own.cell]))  # the slope is for the tests

    def _limited(self, peaks: Peaks, share: Tensor) -> Tensor:
        """`[peaks]`: the most statistic that a rise of the clutter around allows; infinite where there is none."""
        background = self.background
        if not background.context.exists or not len(share):
            return torch.full_like(share, torch.inf)
        least, middle = self.surroundings.range_limits(peaks, background.looks, background.tuning.significance)
        # A target's echoes by way of walls fill one side, so the marginal test goes by the middle window.
        limit = torch.where(peaks.test == MARGINAL, middle, least)
        return self.statistic(limit.clamp(max=1e30), share).where((peaks.test != RANGE) & limit.isfinite(), torch.inf)

    def _shares(self, peaks: Peaks) -> Tensor:
        """`[peaks]`: the log of each one's share of the false alarms, which a test earns by the odds of a target."""
        background, tuning, doppler = self.background, self.background.tuning, peaks.doppler[:, None]
        earned = at_doppler(background.expected, doppler, peaks.cell)[:, 0] - tuning.least_odds
        earned.clamp_(max=math.log(tuning.most_share))
        share = torch.where(peaks.test == MATCHED, earned.clamp(min=-math.log(2 * background.matched.looks)), earned)
        return share + background.filters.share_at(peaks.cell, doppler)[:, 0] * (peaks.test != RANGE)
