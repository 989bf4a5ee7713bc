"""Unbroken series of one cell: a random sea, and targets that float or manoeuvre in it.

Times are in frames and Dopplers in bins of one frame, so what is learned from them suits any number of pulses.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn.functional import interpolate

from metaradar.simulation.draws import complex_normal, normal, phasors, uniform

# The slow waves that ride the swell, the breaking ones, and the splatter of a saturating receiver.
LOBES = 3
# Single scatterers that may live at one time, and the frames from one's birth to the next.
SCATTERERS, SCATTERER_FRAMES = 2, 16


def _log_uniform(generator: Generator, low: float, high: float, *shape: int) -> Tensor:
    return uniform(generator, *shape, low=math.log(low), high=math.log(high)).exp()


def _wander(generator: Generator, length: Tensor, frames: int) -> Tensor:
    """Smooth unit normal series `[..., frames]`, correlated over `length` `[..., 1]` frames."""
    size = 2 * frames
    shape = (-(math.pi * length * torch.fft.fftfreq(size, device=length.device)).square()).exp()
    white = complex_normal(generator, *shape.shape) * (2 * shape / shape.sum(-1, keepdim=True)).sqrt()
    return torch.fft.fft(white).real[..., :frames]


def _modulated(level_db: Tensor, bins: Tensor, pulses: int) -> Tensor:
    """Tones `[..., frames * pulses]` that follow a level and a Doppler `[..., frames]`."""
    both = torch.stack(torch.broadcast_tensors(level_db, bins), -2)
    level_db, bins = interpolate(both.flatten(0, -3), scale_factor=pulses, mode="linear").unbind(1)
    amplitude, phase = (level_db * (math.log(10) / 20)).exp(), bins.cumsum(-1) * (2 * math.pi / pulses)
    return torch.complex(amplitude * phase.cos(), amplitude * phase.sin()).view(*both.shape[:-2], -1)


def draw_sea(generator: Generator, cells: int, frames: int, pulses: int) -> tuple[Tensor, Tensor, Tensor]:
    """Unrelated seas on unit noise `[cells, frames, pulses]`, and the centre and width `[cells, 1]` of each."""

    def between(low: float, high: float, *shape: int) -> Tensor:
        return uniform(generator, cells, *shape, 1, low=low, high=high)

    def wander(low: float, high: float, *shape: int) -> Tensor:
        return _wander(generator, _log_uniform(generator, low, high, cells, *shape, 1), frames)

    def by_lobe(*values: float) -> Tensor:
        return torch.tensor(values, device=generator.device)[:, None]

    width = _log_uniform(generator, 0.35, 1.4, cells, 1)
    centre = between(-1, 1) * torch.where(between(0, 1) < 0.75, 2.0, 6.0)
    swell, bursts = wander(20, 150), wander(4, 50, LOBES)
    level_db = (between(5, 38) + between(1, 8) * swell)[:, None] - between(0.2, 1, LOBES) * by_lobe(0, 20, 70)
    level_db = level_db + between(0, 1, LOBES) * by_lobe(4, 9, 9) * (0.8 * bursts + 0.6 * swell[:, None])
    level_db = level_db + between(0, 4, LOBES) * wander(0.7, 5, LOBES)
    bins = between(-3, 3, LOBES) * by_lobe(0, 1, 1) + between(0, 1.2, LOBES) * wander(15, 100, LOBES)
    bins = centre[:, None] + width[:, None] * (bins + between(0, 0.7, LOBES) * wander(1, 8, LOBES))

    spread = width[:, None] * between(0.5, 1, LOBES) * by_lobe(1, 1.5, 8)
    offset = (torch.fft.fftfreq(frames * pulses, device=generator.device) * pulses / spread).square()
    skirt = between(0.01, 0.35, LOBES)
    spectrum = (-(skirt * offset / 2).log1p() / skirt).exp()
    speckle = complex_normal(generator, *spectrum.shape) * (spectrum / spectrum.sum(-1, keepdim=True)).sqrt()
    series = (torch.fft.fft(speckle) * _modulated(level_db.clamp(max=60), bins, pulses)).sum(1)

    # A crest is a line too, but for a few frames only.
    time = torch.arange(frames, device=generator.device) + between(0, SCATTERER_FRAMES, SCATTERERS)
    birth, age = (time // SCATTERER_FRAMES).long(), time % SCATTERER_FRAMES - SCATTERER_FRAMES / 2
    draws = normal(generator, 4, cells, SCATTERERS, frames // SCATTERER_FRAMES + 2)
    strength, life, place, turn = (each.gather(2, birth) for each in draws)
    fading_db = 4.34 * (age / (between(0.6, 2, 1) * (0.4 * life).exp()).clamp(max=3)).square()
    crest_db = level_db[:, :1] + between(-16, -2, 1) + 5 * strength - fading_db
    crest_bins = bins[:, :1] + width[:, None] * (1.4 * place + 0.06 * turn * age)
    series += _modulated(crest_db.clamp(-60, 60), crest_bins, pulses).sum(1)

    impulses = uniform(generator, *series.shape) < between(-1e-3, 5e-4)
    series += complex_normal(generator, *series.shape) * (1 + 30 * impulses)
    series += phasors(generator, cells, 1) * _log_uniform(generator, 0.1, 10, cells, 1) * (between(0, 1) < 0.2)
    return series.view(cells, frames, pulses), centre, width


def draw_wanderers(generator: Generator, near: Tensor, frames: int, pulses: int) -> tuple[Tensor, Tensor]:
    """Echoes `[targets, frames, pulses]` of about unit power, and their Dopplers `[targets, frames]` in bins.

    Half of them float: the waves swing their Doppler about zero. The others manoeuvre about `near` `[targets, 1]`.
    """
    count, time = len(near), torch.arange(frames, device=near.device)
    period = _log_uniform(generator, 30, 300, count, 2, 1)
    deviation = _log_uniform(generator, 0.1, 1.2, count, 2, 1).minimum(period / 50)
    waves = (deviation * (2 * math.pi * (time / period + uniform(generator, count, 2, 1))).sin()).sum(1)
    floating, calm = uniform(generator, 2, count, 1) < 0.5
    bins = torch.where(floating, 0.15 * normal(generator, count, 1) + waves, near + waves * ~calm)
    jitter = _wander(generator, _log_uniform(generator, 1, 8, count, 1), frames)
    fading = _wander(generator, _log_uniform(generator, 2, 40, count, 1), frames)
    bins = bins + uniform(generator, count, 1, high=0.3) * jitter
    echo = _modulated(uniform(generator, count, 1, low=1, high=9) * fading, bins, pulses) * phasors(generator, count, 1)
    return echo.view(count, frames, pulses), bins
