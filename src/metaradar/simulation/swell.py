"""Moving clutter whose level and Doppler vary along the range: a sea under travelling waves, or rain in a wind."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import steering, toeplitz
from metaradar.simulation.choices import Choices
from metaradar.simulation.clutter import lobe_autocorrelation
from metaradar.simulation.draws import complex_normal, correlate, normal
from metaradar.simulation.texture import log_quantiles, texture_from_scores


@dataclass(frozen=True)
class Swell:
    """Lobes of one shape each, which every cell and frame scales and shifts in Doppler.

    Attributes:
        shape: `[lobes, pulses, pulses]`, the real covariance of each lobe at zero Doppler and unit power.
        envelope: `[lobes, frames, cells, pulses]`, its amplitude and Doppler.
    """

    shape: Tensor
    envelope: Tensor

    def draw(self, generator: Generator) -> Tensor:
        """`[frames, cells, pulses]`, on unit noise."""
        factor = torch.linalg.cholesky_ex(self.shape).L.to(self.envelope.dtype)
        speckle = complex_normal(generator, *self.envelope.shape) @ factor.mT[:, None]
        return (speckle * self.envelope).sum(0) + complex_normal(generator, *self.envelope.shape[1:])

    def covariance(self, frame: int, cell: int) -> Tensor:
        """`[pulses, pulses]`, noise included."""
        envelope = self.envelope[:, frame, cell].to(torch.complex128)
        lobes = self.shape * envelope[:, :, None] * envelope[:, None].conj()
        return lobes.sum(0) + torch.eye(lobes.shape[1], device=lobes.device)


def random_swell(generator: Generator, frames: int, cells: int, pulses: int) -> Swell:
    """Crests are louder than troughs, and the water's orbital motion shifts their Doppler.

    The level may also fall with range, as from a low antenna, and the Doppler may change along it, as in a wind shear.
    """
    choose, device = Choices(generator), generator.device
    frame, cell = torch.arange(frames, device=device)[:, None], torch.arange(cells, device=device)

    def roughness() -> Tensor:
        in_time = correlate(normal(generator, frames, cells), math.exp(-1 / choose.log_uniform(3, 100)), 0)
        return correlate(in_time, math.exp(-1 / choose.log_uniform(0.2, 4)), 1)

    length, period = choose.log_uniform(5, 60), choose.sign() * choose.log_uniform(25, 1000)
    trains = [(choose.uniform(0.7, 1.4), choose.random()) for _ in range(choose.randint(1, 4))]
    phases = torch.stack([2 * math.pi * (cell / length / k + frame / period / k**0.5 + start) for k, start in trains])
    height, motion = ((phases + lead).cos().sum(0) * (2 / len(trains)) ** 0.5 for lead in (0, choose.uniform(-1, 1)))

    regular, calm = choose.uniform(0, 0.95), choose.chance(0.15)
    scores = regular * height + (1 - regular**2) ** 0.5 * roughness()
    # Rounded, since each new shape costs a table of quantiles.
    table = log_quantiles("gamma", 30.0 if calm else round(choose.log_uniform(0.3, 6), 1)).to(device)
    texture = texture_from_scores(scores.reshape(1, -1), table[None]).view_as(scores)

    nearest = cells * choose.log_uniform(0.05, 2)
    fall = (1 + cell / nearest) ** (-choose.uniform(2, 4) * choose.chance(0.6 if calm else 0.3))
    level = (10 ** choose.uniform(0.5, 4.5) * fall / fall.median()).clamp(max=1e7) * texture
    width = choose.log_uniform(0.004, 0.05)
    shear = choose.uniform(-0.3, 0.3) * choose.chance(0.6 if calm else 0.15) * (cell - cells / 2)
    shift = choose.uniform(0, 1.2) * (not calm) * motion + choose.uniform(0, 0.5) * roughness() + shear
    doppler = choose.choice((choose.uniform(-0.15, 0.15), choose.uniform(-0.5, 0.5))) + width * shift

    levels, dopplers, widths = [level], [doppler], [width]
    if not calm and choose.chance(0.3):  # breaking crests, which are faster than the water
        levels.append(level * texture.clamp(max=10) * 10 ** -choose.uniform(0.5, 2))
        dopplers.append(doppler + width * choose.sign() * choose.uniform(1, 3))
        widths.append(width * choose.uniform(0.7, 1.5))
    skirt = torch.tensor(choose.random() ** 2 * choose.chance(0.4), dtype=torch.float64, device=device)
    shape = toeplitz(lobe_autocorrelation(skirt.new_tensor(widths), skirt, pulses))
    envelope = torch.stack(levels).sqrt()[..., None] * steering(torch.stack(dopplers).double(), pulses, rounded=True)
    return Swell(shape + 1e-11 * torch.eye(pulses, device=device), envelope)
