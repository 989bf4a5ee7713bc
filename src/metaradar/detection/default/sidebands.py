"""Phase noise, vibration and ripple modulate every still echo alike, so the strongest ones seem to hold a target."""

import torch
from torch import Tensor

from metaradar.detection.default.context import RangeContext

# The strongest still echoes that are compared, and how many of them must show the same sidebands.
COMPARED, AGREEING = 8, 3


def shared_sidebands(context: RangeContext, still: Tensor, excess: Tensor, most: float) -> Tensor:
    """`[cells, dopplers]`: the power that a modulation of the whole range gives each cell.

    Args:
        still: `[cells]`, the power of the still echoes.
        excess: `[cells, dopplers]`, the power of the moving echoes where it stands out of the cells around; else 0.
        most: A greater part of a still echo's power than this is no modulation.
    """
    # Echoes that are over a quarter of a window apart, so that one long target is at most two of them.
    reach = int(context.length * context.step / 4)
    around = still[context.inside(torch.arange(-reach, len(still) + reach, device=still.device))]
    peaks = still * (still >= around.unfold(0, 2 * reach + 1, 1).amax(1))
    strongest, cell = peaks.topk(min(COMPARED, len(peaks)))
    parts = excess[cell] / strongest[:, None]
    return still[:, None] * parts.where(parts < most, 0).topk(AGREEING, 0).values[-1]
