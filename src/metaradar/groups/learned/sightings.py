"""What the encoder makes of the objects that were found, and how well each could be seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

# Steps from faint to clear, in a vehicle's echo summed over its cells, in noise units.
ENERGIES = (100.0, 500.0, 2500.0, 12500.0)
CONDITIONS, PARTS = len(ENERGIES) + 3, 3


@dataclass(frozen=True)
class Sightings:
    """One row for each object.

    Attributes:
        values: `[objects, views, features + CONDITIONS + PARTS + 1]`. First is the embedding. Its conditions are 0 for
            a bright vehicle on its own, and near 1 if it is faint, is not alone, or has many looks. Its parts are the
            probabilities that it is only a part of a vehicle and that it belongs to something too large, and how near
            the next object stands, from 0 to 1. Last is its `stray_share`.
    """

    values: Tensor

    @classmethod
    def of(cls, embeddings: Tensor, power: Tensor, scene: Tensor, looks: Tensor) -> "Sightings":
        """One view of each object, from its separated `power` `[objects, cells]`, its `scene`, and `[scenes]` looks."""
        others = power.new_zeros(len(looks), power.shape[1]).index_add_(0, scene, power)[scene] - power
        energy = power.sum(1, keepdim=True)
        shared = power.sqrt().minimum(others.clamp(min=0).sqrt()).sum(1) / power.sqrt().sum(1).clamp(min=1)
        faint = 1 / (1 + energy * looks[scene, None].sqrt() / energy.new_tensor(ENERGIES))
        crowded = 1 - energy / (energy + others.sum(1, keepdim=True)).clamp(min=1e-20)
        conditions = [faint, shared[:, None], crowded, 1 - 1 / looks[scene, None]]
        return cls(pad(torch.cat([embeddings, *conditions], 1), (0, PARTS + 1))[:, None].cpu())

    @classmethod
    def joined(cls, parts: Sequence["Sightings"]) -> "Sightings":
        return cls(torch.cat([each.values for each in parts]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def embeddings(self) -> Tensor:
        return self.values[..., : -CONDITIONS - PARTS - 1]

    @property
    def conditions(self) -> Tensor:
        return self.values[..., -CONDITIONS - PARTS - 1 : -PARTS - 1]

    @property
    def alone(self) -> Tensor:
        """`[objects]`, the share of views in which no other object holds a hundredth of the echo."""
        return (self.conditions[..., -2] < 0.01).float().mean(1)

    @property
    def parts(self) -> Tensor:
        return self.values[..., -PARTS - 1 : -1]

    @property
    def stray(self) -> Tensor:
        return self.values[..., -1]
