"""Buildings in a monopulse radar's beam: still objects, far larger than any vehicle."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.simulation.draws import normal
from metaradar.simulation.vehicles import bounds_m, rotate, uniform_between

LENGTH_M, WIDTH_M = (16, 36), (7, 18)
SCATTERERS = (40, 240)
CROSS_RANGE_M = 10


@dataclass(frozen=True)
class Buildings:
    """One for each scene.

    Attributes:
        amplitude: `[scenes, scatterers]`, against the noise, padded with zeros.
        position_m: `[scenes, scatterers, 2]`, range from the middle of the window, and cross-range.
    """

    amplitude: Tensor
    position_m: Tensor

    @classmethod
    def random(
        cls, snr_db: Tensor, near_m: Tensor | float, range_step_m: float, generator: torch.Generator
    ) -> "Buildings":
        """Boxes at any aspect, with scatterers on the roof and on two walls.

        Args:
            snr_db: `[scenes]`, each one's mean power per cell, over its extent in range, against the noise.
            near_m: The range of its nearest corner.
        """
        scenes, shape = len(snr_db), (len(snr_db), SCATTERERS[1])

        def trait(low: float, high: float) -> Tensor:
            return uniform_between(low, high, (scenes, 1), generator)

        size_m = torch.stack([trait(*LENGTH_M), trait(*WIDTH_M)], -1)
        on_wall = uniform_between(0, 1, shape, generator) < trait(-0.2, 1.4)
        on_side = uniform_between(0, 1, shape, generator) < size_m[..., 0] / size_m.sum(-1)
        place = uniform_between(-0.5, 0.5, (*shape, 2), generator)
        place = place.masked_fill(torch.stack([on_wall & ~on_side, on_wall & on_side], -1), 0.5)
        position_m = rotate(place * size_m, trait(0, 2 * math.pi)[:, 0])
        position_m[..., 1] = position_m[..., 1] * trait(-1, 1).sign() + trait(-CROSS_RANGE_M, CROSS_RANGE_M)

        used = torch.arange(shape[1], device=generator.device) < trait(*map(math.log, SCATTERERS)).exp()
        amplitude = (trait(0.2, 1) * normal(generator, *shape)).exp() * used
        low_m, high_m = (each[:, 0] for each in bounds_m(amplitude, position_m))
        position_m[..., 0] += (near_m - low_m)[:, None]
        energy = 10 ** (snr_db / 10) * (high_m - low_m) / range_step_m
        return cls(amplitude * (energy / amplitude.square().sum(1)).sqrt()[:, None], position_m)
