"""Simulated vehicles: scatterers on and inside a rectangle, whose strength depends on the aspect."""

import math
import zlib
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from metaradar.simulation.draws import normal
from metaradar.simulation.vehicles import Library, rotate, uniform_between

MAX_SCATTERERS = 48
CORNERS = torch.tensor([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]])


def simulate_library(
    sizes_m: Mapping[str, Sequence[float]], views: int, generator: torch.Generator, strangers: float = 0.0
) -> Library:
    """Draw `views` of each vehicle, at uniform aspects and with jittered scatterers.

    Args:
        sizes_m: Length and width by name. A name fixes that vehicle's own scatterers.
        strangers: The share of views that show some other vehicle of about that size, each with scatterers of its
            own. Training on them keeps a classifier from depending on one layout.
    """
    amplitudes, offsets_m = [], []
    for name, size_m in sizes_m.items():
        own = _designs(size_m, 1, torch.Generator().manual_seed(zlib.crc32(name.encode())), variety=0.0)
        designs = _designs(size_m, views, generator, variety=1.0)
        familiar = uniform_between(0, 1, (views,), generator) >= strangers
        designs[familiar] = own
        x_m, y_m, strength, facing_rad, floor, sharpness = designs.unbind(-1)
        aspect_rad = uniform_between(0, 2 * math.pi, (views,), generator)
        # The radar looks along +range, so a scatterer is brightest when it faces the other way.
        towards = (1 - (facing_rad + aspect_rad[:, None]).cos()) / 2
        jitter = (0.1 * normal(generator, *strength.shape)).exp()
        amplitudes.append(strength * jitter * (floor + (1 - floor) * towards**sharpness))
        offset_m = rotate(torch.stack([x_m, y_m], -1), aspect_rad)
        offsets_m.append(offset_m + 0.05 * normal(generator, *offset_m.shape))
    labels = torch.arange(len(sizes_m)).repeat_interleave(views)
    return Library(tuple(sizes_m), labels, torch.cat(amplitudes), torch.cat(offsets_m))


def _designs(size_m: Sequence[float], count: int, generator: torch.Generator, variety: float) -> Tensor:
    """`[count, scatterers, (x, y, strength, facing, floor, sharpness)]`. No `variety` gives middling traits."""

    def trait(low: float, high: float) -> Tensor:
        return low + (high - low) * (0.5 + variety * uniform_between(-0.5, 0.5, (count, 1), generator))

    def chance(probability: Tensor | float) -> Tensor:
        return uniform_between(0, 1, shape, generator) < probability

    shape = (count, MAX_SCATTERERS)
    length_m, width_m = size_m
    place = uniform_between(-1, 1, (*shape, 2), generator)
    on_outline, on_side = chance(trait(0.0, 1.2)), chance(length_m / (length_m + width_m))
    place = torch.where(torch.stack([on_outline & ~on_side, on_outline & on_side], -1), place.sign(), place)
    place[trait(0, 1)[:, 0] < 0.7, :4] = CORNERS
    x_m = place[..., 0] * length_m / 2 * trait(0.94, 1.06)
    y_m = place[..., 1] * width_m / 2 * trait(0.92, 1.08)

    scatterers = (trait(math.log(8), math.log(32)).exp() * (length_m / 4.5) ** 0.75).clamp(min=4)
    strength = (trait(0.15, 0.7) * normal(generator, *shape)).exp() * (torch.arange(MAX_SCATTERERS) < scatterers)
    outward_rad = torch.atan2(place[..., 1], place[..., 0])
    facing_rad = torch.where(chance(trait(-0.3, 1.0)), outward_rad, uniform_between(0, 2 * math.pi, shape, generator))
    floor, sharpness = trait(0.1, 0.6).expand(shape), uniform_between(0.5, 3, shape, generator)
    return torch.stack([x_m, y_m, strength, facing_rad, floor, sharpness], -1)
