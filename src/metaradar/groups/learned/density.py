"""The map of expected vehicles over range and cross-range: its training loss, and reading positions off it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

CAPTURE_M = 4.1


@dataclass(frozen=True)
class Density:
    """Expected vehicles in each bin.

    Attributes:
        log_mass: `[scenes, cross bins, range bins]`.
        range_m: `[range bins]`, evenly spaced.
        cross_range_m: `[scenes, cross bins]`, evenly spaced.
        min_mass: `[scenes]`, the expected vehicles around a spot that make it a finding.
    """

    log_mass: Tensor
    range_m: Tensor
    cross_range_m: Tensor
    min_mass: Tensor

    def loss(self, position_m: Tensor, present: Tensor) -> Tensor:
        """Poisson negative log-likelihood per scene of the vehicles at `[scenes, vehicles, 2]`."""
        along = _share(position_m[..., 0], self.range_m[None])
        across = _share(position_m[..., 1], self.cross_range_m) * present[..., None]
        return (self.log_mass.exp() - across.mT @ along * self.log_mass).sum((1, 2)).mean()

    def peaks(self) -> tuple[Tensor, Tensor]:
        """Take away the densest spot, while the vehicles expected around it exceed `min_mass`.

        Returns:
            Positions `[scenes, vehicles, 2]`, and which of them hold a vehicle.
        """
        mass = self.log_mass.detach().clamp(-30, 0).exp()
        positions, found = [], []
        while True:
            smooth = pad(mass, (1, 1, 1, 1))
            smooth = smooth[:, :-2] + smooth[:, 1:-1] + smooth[:, 2:]
            spot = (smooth[..., :-2] + smooth[..., 1:-1] + smooth[..., 2:]).flatten(1).argmax(1, keepdim=True)
            across_m = self.cross_range_m - self.cross_range_m.gather(1, spot // len(self.range_m))
            along_m = self.range_m - self.range_m[spot % len(self.range_m)]
            taken = mass * (across_m.abs() < CAPTURE_M)[:, :, None] * (along_m.abs() < CAPTURE_M)[:, None]
            total = taken.sum((1, 2))
            moment = torch.stack([taken.sum(1) @ self.range_m, (taken.sum(2) * self.cross_range_m).sum(1)], 1)
            positions.append(moment / total[:, None].clamp(min=1e-20))
            found.append(total > self.min_mass)
            mass = mass - taken
            if not found[-1].any():
                kept = max(len(found) - 1, 1)
                return torch.stack(positions[:kept], 1), torch.stack(found[:kept], 1)


def _share(position_m: Tensor, bins_m: Tensor) -> Tensor:
    """Split each position between its two nearest bins, which keeps the mean exact."""
    position_m = position_m.clamp(bins_m[:, :1], bins_m[:, -1:])
    return (1 - (position_m[..., None] - bins_m[:, None]).abs() / (bins_m[0, 1] - bins_m[0, 0])).clamp(min=0)
