"""Findings that stand so close that they may be one vehicle."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from metaradar.groups.learned.arbiter import FAR_M, ONE, TWO
from metaradar.groups.learned.density import Places
from metaradar.groups.learned.sightings import CONDITIONS, Sightings

# Conditions lie between 0 and 1. This puts them on the scale of the other features, which share a ridge penalty.
CONDITION_SCALE = 4
DISTANCE_UNIT_M = 3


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
        apart = self.both(peaks.position_m).diff(dim=1)[:, 0].abs() / DISTANCE_UNIT_M
        mass = self.both(peaks.mass)[:, 1:]
        geometry = [apart, apart.norm(dim=1, keepdim=True), mass.clamp(max=0.98).logit()]
        looks = [self.both(each).mean(2).flatten(1) for each in (seen.embeddings, CONDITION_SCALE * seen.conditions)]
        return torch.cat([*looks, *geometry, torch.ones_like(mass)], 1)

    @staticmethod
    def distance_m(features: Tensor) -> Tensor:
        """`[pairs]`, between the two findings that gave these `features`."""
        return features[:, -3].float() * DISTANCE_UNIT_M

    @staticmethod
    def brightness(features: int) -> Tensor:
        """Weights of the `features` that give near 0 where the first finding is faint, and near 1 where it is clear."""
        weight, last_five = torch.zeros(features), 5  # the geometry and the constant
        weight[-1], weight[1 - 2 * CONDITIONS - last_five] = 1, -1 / CONDITION_SCALE
        return weight

    def joined(self, peaks: Places, chances: Tensor) -> tuple[Places, Tensor]:
        """Join the pairs whose likeliest account is one object, by the arbiter's `chances`.

        Returns:
            The findings that are left, and `[scenes, places, 2]`: the probability that each is only a part of a
            vehicle of the library, and that it is all or part of an object too large for the library.
        """
        one = chances.argmax(1) != TWO
        position_m, found, parts = peaks.position_m.clone(), peaks.found.clone(), torch.zeros_like(peaks.position_m)
        position_m[self.scene[one], self.first[one]] = self._middle_m(peaks)[one]
        found[self.scene[one], self.second[one]] = False
        single = chances[:, ONE:]
        once_joined = normalize(single, p=1) * single.new_tensor([0, 1])
        parts[self.scene, self.first] = parts[self.scene, self.second] = once_joined.where(one[:, None], single)
        return Places(position_m, found, peaks.mass), parts

    def _middle_m(self, peaks: Places) -> Tensor:
        mass = self.both(peaks.mass)
        return (self.both(peaks.position_m) * mass[..., None]).sum(1) / mass.sum(1, keepdim=True)
