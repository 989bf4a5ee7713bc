"""Correcting the threshold from the recording itself, where its clutter is unlike any in training."""

import math

from torch import Tensor

from metaradar.detection.tuning import Tuning


class TailSlope:
    """Counts how often the statistic passes a low level, which clutter does far more often than targets.

    If that is more often than promised, the tail falls more slowly than it should, and `value` is below 1. The rate
    is the posterior mean of a Poisson count, with a gamma prior around the promised one.
    """

    def __init__(self, tuning: Tuning) -> None:
        self.level, self.prior = tuning.counted_level, tuning.trusted_crossings
        self.crossings, self.promised, self.value = 0.0, 0.0, 1.0

    def count(self, statistic: Tensor, worth: float = 1.0) -> None:
        """Add statistics that were multiplied by `value`, from cells without a known target. Each is `worth`
        this part of an independent one.
        """
        self.add(worth * int(self.crossed(statistic, self.value).sum()), worth * statistic.numel())

    def crossed(self, statistic: Tensor, value: Tensor | float) -> Tensor:
        """Where a statistic that was multiplied by `value` passes the level."""
        return statistic > self.level * value

    def add(self, crossings: float, trials: float) -> None:
        promised = -math.expm1(-(10**-self.level)) * trials
        # A rate known ten times better than the prior is known well enough, so older counts fade.
        kept = math.exp(-promised / (10 * self.prior))
        self.crossings = kept * self.crossings + crossings
        self.promised = kept * self.promised + promised
        excess = math.log10((self.crossings + self.prior) / (self.promised + self.prior))
        self.value = min(1, max(1 - excess / self.level, 1 / 2))
