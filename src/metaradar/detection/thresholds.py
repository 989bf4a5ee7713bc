"""Turning a detector's raw output into its false-alarm rate."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

LOG_RATIOS = np.linspace(-12, 24, 36 * 32 + 1)
TRUSTED_KNOTS = 8


@dataclass(frozen=True)
class Curve:
    """A rising, piecewise linear function, continued straight beyond its ends."""

    x: Tensor
    y: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        x, y = self.x.to(values), self.y.to(values)
        index = self._segment(values, x).clamp_(0, len(x) - 2)
        return y.take(index) + (values - x.take(index)) * (y.diff() / x.diff()).take(index)

    def _segment(self, values: Tensor, x: Tensor) -> Tensor:
        return torch.bucketize(values.contiguous(), x) - 1

    def inverse(self) -> "Curve":
        return Curve(self.y, self.x)


class EvenCurve(Curve):
    """Evenly spaced knots need no search."""

    def _segment(self, values: Tensor, x: Tensor) -> Tensor:
        return ((values - x[0]) / (x[1] - x[0])).long()


def searched_statistic(evidence: Callable[[np.ndarray], np.ndarray], dopplers: int, overlap: float) -> Curve:
    """Map the log of the largest ratio over `dopplers` filters to minus log10 of its false-alarm rate.

    Args:
        evidence: Minus the log of the chance that one filter's ratio exceeds a value.
        overlap: Magnitude of the correlation between adjacent filters' outputs.
    """
    ratio = np.exp(LOG_RATIOS)
    with np.errstate(all="ignore"):
        single = evidence(ratio)
    known = np.logical_and.accumulate(np.isfinite(single))
    # Rice's count of independent chances on a fine grid, which levels off at one per filter on a coarse one.
    gaussian = ratio * single[0] / ratio[0]
    chances = np.maximum(1, dopplers * special.erf(math.acos(min(overlap, 1)) * np.sqrt(gaussian) / 2))
    # Below the peak of the expected count, the statistic should still rise with the ratio.
    statistic = np.minimum.accumulate(((single - np.log(chances))[known] - 1e-3 * LOG_RATIOS[known])[::-1])[::-1]
    statistic = (statistic + 1e-3 * LOG_RATIOS[known]) / math.log(10)
    return EvenCurve(torch.tensor(LOG_RATIOS[known]), torch.tensor(statistic))


def counted_curve(largest: Tensor, trials: int, least_count: int = 100) -> Curve:
    """Map a statistic to minus log10 of its counted false-alarm rate.

    Args:
        largest: In falling order, at least the top third of the statistic in `trials` target-free trials.
        least_count: Trials that the last knot must leave above it.
    """
    levels = torch.arange(0.5, max(1.01, math.log10(trials / least_count) + 1e-9), 0.5, dtype=torch.float64)
    x = largest.double().cpu()[(trials * 10**-levels).long()]
    y = -(-(-(10**-levels)).log1p()).log10()
    return continued(x, y)


def continued(x: Tensor, y: Tensor) -> Curve:
    """Continue counted knots with the slope of their last decade, or with a slope of 1 if they are too few to trust."""
    step = (x[-1:] - x[-3]) / (y[-1] - y[-3]) if len(x) >= TRUSTED_KNOTS else 1
    return Curve(torch.cat([x[:1] - 1, x, x[-1:] + step]), torch.cat([y[:1] - 1, y, y[-1:] + 1]))


def nearest_curve(curves: Mapping[str, Curve], pulses: int) -> Curve:
    """Of curves named by their number of pulses."""
    return curves[min(curves, key=lambda name: abs(math.log(int(name) / pulses)))]
