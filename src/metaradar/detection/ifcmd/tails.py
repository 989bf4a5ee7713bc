"""From the distances of target-free draws, the curve that maps a distance to the statistic."""

import math

import torch
from torch import Tensor

from metaradar.detection.thresholds import Curve

# Parts of the draws above each knot of a cell's tail. A knot needs some draws above it.
TAIL_KNOTS, LEAST_ABOVE = (0.9, 0.5, 0.2, 0.08, 0.03, 0.01, 0.003, 0.0006), 24
# Each cell's tail is estimated with some error, which on average raises the false-alarm rate.
CAUTION = 1.07
# Minus log10 of the rates at the knots of a tail that importance sampling finds.
BOOSTED_LEVELS = (0.05, 0.3, 0.7, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8)


def tail_curve(distance: Tensor) -> Curve:
    """From target-free draws, the map from distance to minus log10 of its tail probability."""
    largest = distance.nan_to_num(0).double().sort(descending=True).values
    ranks = (torch.tensor(TAIL_KNOTS, device=distance.device) * len(distance)).long()
    ranks = ranks[ranks >= LEAST_ABOVE]
    level = -((ranks + 1) / len(distance)).double().log10()
    # Beyond the last knot the tail is exponential, with the mean excess of the draws that passed it.
    decade = (largest[: ranks[-1]] - largest[ranks[-1]]).mean() * math.log(10) * CAUTION
    # The ramp keeps the knots apart in a silent cell, whose draws are all alike.
    x = torch.cat([largest[ranks], largest[ranks[-1:]] + decade]) + 1e-7 * torch.arange(len(ranks) + 1).to(largest)
    return Curve(x, torch.cat([level, level[-1:] + 1]))


def weighted_curve(distance: Tensor, chance: Tensor) -> Curve:
    """The same, from draws that each stand for a `chance` of their own."""
    largest, order = distance.nan_to_num(0).double().sort(descending=True)
    level = torch.tensor(BOOSTED_LEVELS).to(largest)
    ranks = torch.searchsorted(chance[order].cumsum(0), 10**-level).clamp(max=len(largest) - 1)
    x = largest[ranks] + 1e-7 * torch.arange(len(level)).to(largest)
    # One heavy draw can put two knots together, so the tail goes on with the mean slope of several decades.
    return Curve(*(torch.cat([each, 2 * each[-1:] - each[-5]]) for each in (x, level)))
