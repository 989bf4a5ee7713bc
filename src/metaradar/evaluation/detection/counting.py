"""Counting exceedances in constant memory, with intervals taken over the sets of trials."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from metaradar.evaluation.bounds import clopper_pearson

# Histogram bins are even in asinh(statistic): 0.006 wide at 6, and they reach 80,000.
BIN_WIDTH, LOWEST, BINS = 1e-3, -2.0, 14_000
LEAST_ALARMS = 10
# What tables call the `rate_interval` of a PD.
PD_COLUMNS = ("pd", "pd_low", "pd_high")


def rate_interval(counts: np.ndarray, trials_each: float) -> tuple[float, float, float]:
    """The rate and its interval from each set's count. Trials that share a set are not independent."""
    hits, trials = float(counts.sum()), trials_each * len(counts)
    rate = hits / trials
    # Clopper-Pearson on the number of independent trials that would scatter as the sets do.
    binomial = trials_each * rate * (1 - rate)
    effect = max(1.0, counts.var(ddof=1) / binomial) if binomial and len(counts) > 1 else 1.0
    return rate, *clopper_pearson(rate, trials / effect)


@dataclass
class AlarmCounts:
    """Target-free statistics of one detector.

    Attributes:
        histogram: Of all statistics.
        alarms: Per group of sets, how many exceeded the detector's own threshold.
    """

    histogram: np.ndarray
    alarms: np.ndarray

    GROUPS = 200

    @classmethod
    def empty(cls, sets: int) -> "AlarmCounts":
        return cls(np.zeros(BINS, np.int64), np.zeros(min(sets, cls.GROUPS), np.int64))

    def add(self, statistic: Tensor, threshold: float, first_set: int) -> None:
        """Count `[sets, tests]`."""
        bins = ((statistic.nan_to_num(-10).asinh() - LOWEST) / BIN_WIDTH).clamp(0, BINS - 1).int()
        self.histogram += torch.bincount(bins.flatten(), minlength=BINS).cpu().numpy()
        group = (first_set + np.arange(len(statistic))) % len(self.alarms)
        np.add.at(self.alarms, group, (statistic > threshold).sum(1).cpu().numpy())

    def __add__(self, other: "AlarmCounts") -> "AlarmCounts":
        return AlarmCounts(self.histogram + other.histogram, self.alarms + other.alarms)

    @property
    def trials(self) -> int:
        return int(self.histogram.sum())

    def pfa(self) -> tuple[float, float, float]:
        """The rate at the detector's own threshold, and its 95% interval."""
        return rate_interval(self.alarms, self.trials / len(self.alarms))

    def enough_for(self, pfa: float) -> bool:
        return self.trials * pfa >= LEAST_ALARMS

    def threshold(self, pfa: float) -> float:
        """The threshold that these trials exceed at the rate `pfa`."""
        above = self.histogram[::-1].cumsum()
        index = BINS - 1 - int(np.searchsorted(above, pfa * self.trials, side="right"))
        return math.sinh(LOWEST + (index + 0.5) * BIN_WIDTH)
