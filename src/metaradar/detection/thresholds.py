"""Turning a detector's raw output into its false-alarm rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

TRUSTED_KNOTS = 8
# Starts the name of each curve among a model file's tensors.
_STORED = "curve."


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


def statistic_at(pfa: Tensor) -> Tensor:
    """`Detector.threshold_for` of many probabilities."""
    return -(-(-pfa).log1p()).log10()


def counted_curve(largest: Tensor, trials: int, least_count: int = 100) -> Curve:
    """Map a statistic to minus log10 of its counted false-alarm rate.

    Args:
        largest: In falling order, at least the top third of the statistic in `trials` target-free trials.
        least_count: Trials that the last knot must leave above it.
    """
    levels = torch.arange(0.5, max(1.01, math.log10(trials / least_count) + 1e-9), 0.5, dtype=torch.float64)
    x = largest.double().cpu()[(trials * 10**-levels).long()]
    return continued(x, statistic_at(10**-levels))


def continued(x: Tensor, y: Tensor) -> Curve:
    """Continue counted knots with the slope of their last decade, or with a slope of 1 if they are too few to trust."""
    step = (x[-1:] - x[-3]) / (y[-1] - y[-3]) if len(x) >= TRUSTED_KNOTS else 1
    return Curve(torch.cat([x[:1] - 1, x, x[-1:] + step]), torch.cat([y[:1] - 1, y, y[-1:] + 1]))


def nearest_curve(curves: Mapping[str, Curve], pulses: int) -> Curve:
    """Of curves named by their number of pulses."""
    return curves[min(curves, key=lambda name: abs(math.log(int(name) / pulses)))]


def curve_tensors(curves: Mapping[str, Curve]) -> dict[str, Tensor]:
    """As a model file holds them."""
    return {_STORED + name: torch.stack([curve.x, curve.y]) for name, curve in curves.items()}


def take_curves(tensors: dict[str, Tensor]) -> dict[str, Curve]:
    """Take the curves out of a model file's `tensors`, which leaves its weights."""
    names = [name for name in tensors if name.startswith(_STORED)]
    return {name.removeprefix(_STORED): Curve(*tensors.pop(name)) for name in names}
