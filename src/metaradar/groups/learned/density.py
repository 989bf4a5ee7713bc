"""The map of expected vehicles over range and cross-range: its training loss, and reading positions off it."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, pad

# A vehicle takes its mass from squares of these half-widths, the smallest first.
RINGS_M = (2.0, 4.1, 7.0)
SETTLING_M = 5.0


class Places(NamedTuple):
    """Positions `[scenes, places, 2]`, which of them are `found` to hold a vehicle, and the `mass` of each."""

    position_m: Tensor
    found: Tensor
    mass: Tensor

    def of_scenes(self, scenes: slice | Tensor) -> "Places":
        return Places(*(each[scenes] for each in self))

    def apart_m(self) -> Tensor:
        """`[scenes, places, places]`, infinite unless both hold a vehicle and they are two places."""
        others = ~torch.eye(self.found.shape[1], dtype=torch.bool, device=self.found.device)
        apart_m = (self.position_m[:, :, None] - self.position_m[:, None]).norm(dim=-1)
        return apart_m.where(self.found[:, :, None] & self.found[:, None] & others, torch.inf)


@dataclass(frozen=True)
class Density:
    """Expected vehicles in each bin.

    Attributes:
        log_mass: `[scenes, cross bins, range bins]`.
        range_m: `[range bins]`, evenly spaced.
        cross_range_m: `[scenes, cross bins]`, evenly spaced.
        min_mass: `[scenes]`, the expected vehicles around a spot that make it a finding.
        first_mass: The same for a scene's first finding, which alone decides whether it is empty.
        close: Whether the map was trained to count close vehicles. If not, only the two inner rings are read.
    """

    log_mass: Tensor
    range_m: Tensor
    cross_range_m: Tensor
    min_mass: Tensor
    first_mass: Tensor
    close: bool = True

    def loss(self, position_m: Tensor, present: Tensor) -> Tensor:
        """Poisson negative log-likelihood per scene of the vehicles at `[scenes, vehicles, 2]`, plus the error of
        their count, on which that likelihood alone is lax."""
        along = _share(position_m[..., 0], self.range_m[None])
        across = _share(position_m[..., 1], self.cross_range_m) * present[..., None]
        count = self.log_mass.exp().sum((1, 2))
        miscount = huber_loss(count, present.sum(1).float())
        return (count - (across.mT @ along * self.log_mass).sum((1, 2))).mean() + 2 * miscount

    def peaks(self) -> Places:
        """Take one vehicle's mass away from around the densest spot, for as long as enough is left there."""
        mass = left = self.log_mass.detach().clamp(-30, 0).exp()
        rings_m = mass.new_tensor(RINGS_M if self.close else RINGS_M[:2])
        positions: list[Tensor] = []
        found: list[Tensor] = []
        totals: list[Tensor] = []
        while not found or found[-1].any():
            smooth = pad(left, (1, 1, 1, 1))
            smooth = smooth[:, :-2] + smooth[:, 1:-1] + smooth[:, 2:]
            spot = (smooth[..., :-2] + smooth[..., 1:-1] + smooth[..., 2:]).flatten(1).argmax(1, keepdim=True)
            across_m = self.cross_range_m - self.cross_range_m.gather(1, spot // len(self.range_m))
            along_m = self.range_m - self.range_m[spot % len(self.range_m)]
            taken = _one_vehicle(left, across_m, along_m, rings_m)
            total = taken.sum((1, 2))
            positions.append(self._centre_m(taken))
            found.append(found[-1] & (total > self.min_mass) if found else total > self.first_mass)
            totals.append(total)
            left = left - taken
        places = max(len(found) - 1, 1)
        position_m, present = torch.stack(positions[:places], 1), torch.stack(found[:places], 1)
        for _ in range(2 * self.close):
            position_m = self._settled(mass, position_m, present)
        return Places(position_m, present, torch.stack(totals[:places], 1))

    def _settled(self, mass: Tensor, position_m: Tensor, present: Tensor) -> Tensor:
        """One step of K-means. It parts two vehicles that made one ridge, of which the first took the middle."""
        along = (self.range_m - position_m[..., :1]).square()
        across = (self.cross_range_m[:, None] - position_m[..., 1:]).square() + 1e6 * ~present[..., None]
        squared = across[..., None] + along[:, :, None]
        own = squared.le_(squared.amin(1, keepdim=True).clamp(max=SETTLING_M**2))
        return self._centre_m(mass * own.transpose(0, 1)).transpose(0, 1)

    def _centre_m(self, mass: Tensor) -> Tensor:
        """`[..., scenes, 2]`, of `[..., scenes, cross bins, range bins]`."""
        along, across = mass.sum(-2), mass.sum(-1)
        moment = torch.stack([(along * self.range_m).sum(-1), (across * self.cross_range_m).sum(-1)], -1)
        return moment / along.sum(-1, keepdim=True).clamp(min=1e-20)


def _one_vehicle(mass: Tensor, across_m: Tensor, along_m: Tensor, rings_m: Tensor) -> Tensor:
    """The mass within the last ring, nearest first, up to a total of one. Offsets are `[scenes, bins]`."""
    across, along = ((each.abs()[:, None] < rings_m[:, None]).float() for each in (across_m, along_m))
    with torch.autocast(mass.device.type, enabled=False):
        inside = (across @ mass * along).sum(-1)
        before = pad(inside[:, :-1], (1, 0))
        share = ((1 - before) / (inside - before).clamp(min=1e-20)).clamp(0, 1)
        # A ring is its square less the one before.
        return mass * ((across.mT * (share - pad(share[:, 1:], (0, 1)))[:, None]) @ along)


def _share(position_m: Tensor, bins_m: Tensor) -> Tensor:
    """Split each position between its two nearest bins, which keeps the mean exact."""
    position_m = position_m.clamp(bins_m[:, :1], bins_m[:, -1:])
    return (1 - (position_m[..., None] - bins_m[:, None]).abs() / (bins_m[0, 1] - bins_m[0, 0])).clamp(min=0)
