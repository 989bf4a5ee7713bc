"""Echo that no vehicle accounts for. A finding in the midst of it is likely to be a piece of a building."""

import torch
from torch import Tensor

from metaradar.groups.learned.separation import REACH_M
from metaradar.groups.moments import Moments

NEIGHBOURHOOD_M = 10.0
# A cell counts by its power beyond this many times the noise, and beyond more for each unit of spikiness.
STRONG, STRONG_IF_SPIKY = 5.0, 15.0


def stray_share(moments: Moments, position_m: Tensor, is_vehicle: Tensor, range_step_m: float) -> Tensor:
    """Of the strong echo near each place in range, the share that is out of every vehicle's reach.

    Args:
        moments: In noise units.
        position_m: `[scenes, places, 2]`, of which `is_vehicle` `[scenes, places]` can account for echo.

    Returns:
        `[scenes, places]`.
    """
    power, _, in_phase, _ = moments.products.unbind(1)
    excess = (power - STRONG - STRONG_IF_SPIKY * moments.spikiness[:, None]).clamp(min=0)
    cross_range_m = in_phase / power.clamp(min=1) * moments.ratio_m
    error_m = moments.ratio_m * (2 * power.clamp(min=1)).rsqrt()

    cells = power.shape[1]
    along_m = ((torch.arange(cells, device=power.device) - cells // 2) * range_step_m - position_m[..., :1]).abs()
    reached = (along_m < REACH_M) & is_vehicle[..., None]
    across_m = (REACH_M**2 - along_m.square()).clamp(min=0).sqrt().masked_fill(~reached, -torch.inf)
    # A cell that holds two vehicles reads an angle between them.
    low_m, high_m = (position_m[..., 1:] - across_m).amin(1), (position_m[..., 1:] + across_m).amax(1)
    stray = (cross_range_m + error_m < low_m) | (cross_range_m - error_m > high_m)
    near = (along_m < NEIGHBOURHOOD_M) * excess[:, None]
    return (near * stray[:, None]).sum(-1) / near.sum(-1).clamp(min=1)
