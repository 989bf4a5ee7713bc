"""Splitting each range cell's power among the vehicles that may reach it."""

import torch
from torch import Tensor

from metaradar.groups.moments import Moments

REACH_M = 6.0
SPREAD_M = 1.5
ITERATIONS = 3


def reach(position_m: Tensor, present: Tensor, range_m: Tensor) -> Tensor:
    """`[scenes, vehicles, cells]`: near 1 where a vehicle may have scatterers, near 0 beyond."""
    distance = ((range_m - position_m[..., :1]) / REACH_M).square().square()
    return (-distance.clamp(max=30)).exp() * present[..., None]


def separate(moments: Moments, cross_range_m: Tensor, prior: Tensor) -> Tensor:
    """Each vehicle's sum-channel power in each cell, by an iterated Wiener filter on both channels.

    A strong neighbour in the same cell ends up in the filter's null; with none, the filter is a plain beam.

    Args:
        moments: In noise units.
        cross_range_m: `[scenes, vehicles]`.
        prior: `[scenes, vehicles, cells]`, from `reach`.

    Returns:
        `[scenes, vehicles, cells]`, in noise units.
    """
    sum_power, difference_power, in_phase, _ = moments.products[:, :, None].unbind(1)
    ratio = cross_range_m[..., None] / moments.ratio_m[:, None]
    spread = (SPREAD_M / moments.ratio_m[:, None]).square()
    power = prior * (sum_power + difference_power) / prior.sum(1, keepdim=True).clamp(min=1)
    for _ in range(ITERATIONS):
        # The model's covariance [[a, b], [b, c]], inverted in closed form.
        total = power.sum(1, keepdim=True)
        a, b = 1 + total, (power * ratio).sum(1, keepdim=True)
        c = 1 + (power * ratio.square()).sum(1, keepdim=True) + total * spread
        on_sum, on_difference = c - b * ratio, a * ratio - b
        gain = (on_sum + on_difference * ratio).clamp(min=1)
        passed = on_sum * (on_sum * sum_power + 2 * on_difference * in_phase) + on_difference**2 * difference_power
        passed = passed.clamp(min=0)
        estimate = passed * (power / (a * c - b * b)).square()
        # Halfway, in logs, between the Wiener estimate and the unbiased one: sparse, yet weak returns survive.
        power = prior * torch.sqrt(estimate * passed) / gain
    return estimate
