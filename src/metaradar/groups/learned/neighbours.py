"""Findings that stand so close that they may be one vehicle."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from metaradar.groups.learned.arbiter import FAR_M, ONE, TWO
from metaradar.groups.learned.density import Places
from metaradar.groups.learned.sightings import Sightings


@dataclass(frozen=True)
class Neighbours:
    """Findings that are each other's nearest. All are `[pairs]`, and the locator found `first` first."""

    scene: Tensor
    first: Tensor
    second: Tensor

    @classmethod
    def of(cls, peaks: Places, reach_m: float = FAR_M) -> "Neighbours":
        place = torch.arange(peaks.found.shape[1], device=peaks.found.device)
        apart_m, other = peaks.apart_m().min(2)
        scene, first = ((apart_m < reach_m) & (other.gather(1, other) == place) & (place < other)).nonzero().unbind(1)
        return cls(scene, first, other[scene, first])

    def both(self, values: Tensor) -> Tensor:
        """`[pairs, 2, ...]` from `[scenes, places, ...]`."""
        return values[self.scene[:, None], torch.stack([self.first, self.second], 1)]

    def as_one(self, peaks: Places) -> tuple[Places, Tensor]:
        """For each pair, its scene's places with that pair joined, and which of them is the joined one."""
        (position_m, found, masses), middle_m = peaks.of_scenes(self.scene), self._middle_m(peaks)
        first, second = (one_hot(each, found.shape[1]).bool() for each in (self.first, self.second))
        return Places(torch.where(first[..., None], middle_m[:, None], position_m), found & ~second, masses), first

    def features(self, peaks: Places, seen: Sightings) -> Tensor:
        """`[pairs, features]` of the two as they were found, from `LearnedRecognizer.look`. The last is 1."""
        apart_m, mass = self.both(peaks.position_m).diff(dim=1)[:, 0].abs(), self.both(peaks.mass)[:, 1:]
        geometry = [apart_m / 3, apart_m.norm(dim=1, keepdim=True) / 3, mass.clamp(max=0.98).logit()]
        looks = [self.both(each).mean(2).flatten(1) for each in (seen.embeddings, 4 * seen.conditions)]
        return torch.cat([*looks, *geometry, torch.ones_like(mass)], 1)

    def joined(self, peaks: Places, chances: Tensor) -> tuple[Places, Tensor]:
        """Join the pairs that are more likely one vehicle of the library than two, by the arbiter's `chances`.

        Returns:
            The findings that are left, and `[scenes, places, 2]`: the probability that each is only a part of a
            vehicle of the library, and of an object too large for it.
        """
        one = chances[:, ONE] > chances[:, TWO]
        position_m, found, parts = peaks.position_m.clone(), peaks.found.clone(), torch.zeros_like(peaks.position_m)
        position_m[self.scene[one], self.first[one]] = self._middle_m(peaks)[one]
        found[self.scene[one], self.second[one]] = False
        parts[self.scene, self.first] = parts[self.scene, self.second] = chances[:, ONE:] * ~one[:, None]
        return Places(position_m, found, peaks.mass), parts

    def _middle_m(self, peaks: Places) -> Tensor:
        mass = self.both(peaks.mass)
        return (self.both(peaks.position_m) * mass[..., None]).sum(1) / mass.sum(1, keepdim=True)
