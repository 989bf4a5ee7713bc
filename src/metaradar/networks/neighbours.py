"""Sharing history between range cells whose clutter looks the same."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from metaradar.dsp.spectra import smoothed


def _log_determinant(covariance: Tensor) -> Tensor:
    return 2 * torch.linalg.cholesky_ex(covariance).L.diagonal(dim1=-2, dim2=-1).real.log().sum(-1)


class Neighbourhood:
    """Each cell's weights on the cells within `reach`. Absent and unlike cells weigh nothing.

    Args:
        covariance: `[cells, pulses, pulses]`, each from `frames` frames.
        position: `[cells]`, increasing range indices.
    """

    def __init__(self, covariance: Tensor, position: Tensor, frames: int, reach: int) -> None:
        cells = len(position)
        reach = min(reach, cells - 1)
        small = smoothed(covariance, min(8, covariance.shape[-1] // 2))
        own = _log_determinant(small)
        # Box's statistic: near 1 / frames between two samples of one clutter.
        distance = torch.full((cells, 2 * reach + 1), torch.inf, device=position.device)
        for step in range(1, reach + 1):
            apart = _log_determinant((small[step:] + small[:-step]) / 2) - (own[step:] + own[:-step]) / 2
            apart = torch.where(position[step:] - position[:-step] == step, apart, torch.inf)
            distance[:-step, reach + step] = distance[step:, reach - step] = apart
        # Spiky or slowly changing clutter makes all its samples look less alike.
        tolerance = 8 / frames + 2 * distance.amin(1, keepdim=True).clamp(max=0.75)
        weights = (-(distance / tolerance).square()).exp()
        weights[:, reach] = 1
        self.reach, self.distance, self.frames = reach, distance.nan_to_num(posinf=0), frames
        self.weights = weights / weights.sum(1, keepdim=True)

    def sizes(self) -> tuple[Tensor, Tensor]:
        """`[cells]` each: how many cells a mean is worth, and how unlike they are."""
        return 1 / self.weights.square().sum(1), (self.weights * self.distance).sum(1) * self.frames

    def mean_among(self, rows: Tensor, values: Tensor) -> Tensor:
        """The `mean` at the cells `rows`, of `values` `[rows, features]` that only they have."""
        known = values.new_zeros(len(self.weights), values.shape[1] + 1)
        total = self.mean(known.index_copy_(0, rows, pad(values, (0, 1), value=1)))[rows]
        return total[:, :-1] / total[:, -1:]

    def mean(self, values: Tensor) -> Tensor:
        """Weighted mean of `[cells, ...]` over each cell's neighbourhood."""
        flat = (torch.view_as_real(values) if values.is_complex() else values).flatten(1)
        weights = self.weights.to(flat.dtype)
        total = flat * weights[:, self.reach, None]
        for step in range(1, self.reach + 1):
            total[:-step].addcmul_(flat[step:], weights[:-step, self.reach + step, None])
            total[step:].addcmul_(flat[:-step], weights[step:, self.reach - step, None])
        return total.view(values.dtype).view(values.shape)
