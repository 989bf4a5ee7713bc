"""The wide random family of clutter that the default detector trains on, with the truth behind each frame."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power, steering, toeplitz
from metaradar.simulation.clutter import lobe_autocorrelation
from metaradar.simulation.draws import complex_normal, correlate, normal, phasors, uniform
from metaradar.simulation.texture import log_quantiles, texture_from_scores

LOBES, BROAD, LINE = 4, 2, 3
STEADY, SPIKY, SEA = range(3)
# How strongly each lobe of the sea follows its swell, bursts and flicker.
SEA_SWINGS = ((1, 1.4, 1.8, 1), (4, 7, 10, 8), (1, 1, 1, 2.5))


@dataclass
class RandomClutter:
    """Strips of range cells, laid end to end. Lobe `l` of a frame is `envelope * (factor @ white)`.

    Attributes:
        iq: `[cells, frames, pulses]`, on unit noise.
        position: `[cells]`, range indices with a gap between strips.
        style: `[cells]`, `STEADY`, `SPIKY` or `SEA`.
        factor: `[cells, lobes, pulses, pulses]`, real.
        envelope: `[cells, lobes, frames, pulses]`: power, Doppler and texture.
        correlation: `[cells, lobes]`, of `white` from frame to frame.
    """

    iq: Tensor
    position: Tensor
    style: Tensor
    factor: Tensor
    envelope: Tensor
    correlation: Tensor

    def covariance(self, frame: int) -> Tensor:
        """`[cells, pulses, pulses]`, noise included."""
        factor, envelope = self.factor.double(), self.envelope[:, :, frame].to(torch.complex128)
        lobes = (factor @ factor.mT) * envelope[..., None] * envelope[..., None, :].conj()
        return lobes.sum(1) + torch.eye(factor.shape[-1], device=factor.device)

    def output_power(self, frame: int, filters: Tensor, persistence: Tensor) -> Tensor:
        """Mean power of `y[frame] - persistence * y[frame - 1]`, where `y = filters.conj() @ iq`.

        Args:
            filters: `[cells, dopplers, pulses]`.
            persistence: `[cells, dopplers]`, complex.
        """
        factor = self.factor.to(filters.dtype)
        now, before = ((filters.conj()[:, None] * self.envelope[:, :, at, None]) @ factor for at in (frame, frame - 1))
        correlation = self.correlation[..., None, None]
        inherited = power(correlation * now - persistence[:, None, :, None] * before)
        clutter = (inherited + (1 - power(correlation)) * power(now)).sum((1, 3))
        return clutter + (1 + power(persistence)) * power(filters).sum(-1)


@cache
def _texture_tables(device: torch.device) -> Tensor:
    gamma = [log_quantiles("gamma", shape) for shape in np.geomspace(0.25, 6, 24)]
    inverse = [log_quantiles("inverse_gamma", shape) for shape in np.geomspace(2, 8, 5)]
    return torch.stack(gamma + inverse).to(device)


class _Dice:
    """Draws that are shared along each region of a strip. A quarter of the strips hold two regions."""

    def __init__(self, generator: Generator, strips: int, cells: int) -> None:
        self.generator, self.strips, self.cells = generator, strips, cells
        strip = torch.arange(strips, device=generator.device)[:, None]
        cell = torch.arange(cells, device=generator.device)
        kind, edge = uniform(generator, 2, strips, 1)
        self.beyond_edge = (cell >= 1 + edge * (cells - 1)).flatten()
        region = strip + strips * (self.beyond_edge.view(strips, cells) & (kind < 0.25))
        # In a few strips no two cells are related.
        self.region = torch.where(kind > 0.96, strip + strips * cell, region).flatten()
        self.position = (strip * 2 * (cells + 16) + cell).flatten()

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return uniform(self.generator, self.strips * max(self.cells, 2), *shape, low=low, high=high)[self.region]

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def series(self, length: Tensor, frames: int) -> Tensor:
        """Unit normal `[cells, rows, frames]`, correlated over `length` `[cells, rows]` frames, often along range."""
        white = normal(self.generator, self.strips, self.cells, length.shape[1], frames)
        along = uniform(self.generator, self.strips, 1, 1, 1, low=-1.5, high=0.95).clamp(min=0)
        return correlate(correlate(white, along, 1).flatten(0, 1), (-1 / length).exp()[..., None], 2)


def _lobes(dice: _Dice, style: Tensor, pulses: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """CNR in dB, centre and width `[cells, lobes]`, and each lobe's factor."""
    sea, order = style == SEA, torch.arange(LOBES, device=style.device)
    narrow = dice.uniform(0, 1, LOBES) < torch.where(style == STEADY, 0.25, 0.04)
    width = torch.where(narrow, dice.log_uniform(1e-6, 2e-3, LOBES), dice.log_uniform(2e-3, 0.09, LOBES))
    present = dice.uniform(0, 1, LOBES) < torch.tensor([0.93, 0.25, 0.08, 0.02], device=sea.device)
    cnr_db = torch.where(dice.chance(0.5, LOBES), dice.uniform(0, 70, LOBES), dice.uniform(35, 65, LOBES))
    cnr_db = torch.where(present, cnr_db, -100)
    offset = torch.where(dice.chance(0.6, 1), dice.uniform(-0.5, 0.5, LOBES), dice.uniform(-0.08, 0.08, LOBES))

    # Sea: a main lobe, a faster one from breaking waves, weak broad splatter from a saturating receiver, and
    # single scatterers that come and go inside the main lobe.
    main = dice.log_uniform(0.004, 0.045, 1)
    broad, line = order == BROAD, order == LINE
    sea_width = main * torch.where(line, dice.log_uniform(0.03, 0.4, 1), dice.log_uniform(0.6, 1.6, LOBES))
    sea_width = torch.where(broad, dice.log_uniform(0.03, 0.4, 1), sea_width)
    sea_offset = torch.where(broad, dice.uniform(-0.5, 0.5, 1), main * (order == 1) * dice.uniform(-3.5, 3.5, 1))
    weaker_db = dice.uniform(0, 18, LOBES) * (order > 0) + dice.uniform(20, 55, 1) * broad
    sea_cnr_db = dice.uniform(-5, 45, 1) - weaker_db
    cnr_db, offset, width = (
        torch.where(sea, *pair) for pair in ((sea_cnr_db, cnr_db), (sea_offset, offset), (sea_width, width))
    )

    skirt = dice.uniform(0, 1, LOBES).square() * (dice.chance(0.35, LOBES) | (sea & dice.chance(0.6, LOBES)))
    flat = (dice.uniform(1, 8, LOBES) * dice.chance(0.08, LOBES) * width).double()
    lorentz = (dice.log_uniform(1e-4, 1, LOBES) * dice.chance(0.08, LOBES) * width).double()
    lag = torch.arange(pulses, device=sea.device)
    shape = lobe_autocorrelation(width.double(), skirt.double(), pulses)
    shape = shape * (flat[..., None] * lag).sinc() * (-lorentz[..., None] * lag).exp()
    factor = torch.linalg.cholesky_ex(toeplitz(shape) + 1e-11 * torch.eye(pulses, device=sea.device)).L
    return cnr_db, offset + dice.uniform(-0.5, 0.5, 1), width, factor.float()


def _spiky_texture(dice: _Dice, frames: int) -> Tensor:
    """`[cells, 1, frames]`: redrawn each frame, wandering, or held for a few frames at a time."""
    length = dice.log_uniform(1.5, 20, 1)
    kind = dice.uniform(0, 1, 1)
    scores = dice.series(torch.where((kind > 0.45) & (kind < 0.85), length, 1e-3), frames)[:, 0]
    time = torch.arange(frames, device=scores.device)
    block = ((time + dice.uniform(0, 1, 1) * length) / length.round()).long().clamp(max=frames - 1)
    scores = scores.gather(1, torch.where(kind >= 0.85, block, time))
    tables = _texture_tables(scores.device)
    return texture_from_scores(scores, tables[dice.uniform(0, len(tables) - 1e-3).long()])[:, None]


def _sea_levels(dice: _Dice, frames: int) -> Tensor:
    """`[cells, lobes, frames]` in dB: swell that lifts all lobes, bursts of each one, and flicker."""
    swell = dice.series(dice.log_uniform(8, 150, 1), frames) * dice.uniform(1, 10, 1, 1)
    bursts = dice.series(dice.log_uniform(3, 60, LOBES), frames) * dice.uniform(0, 1, LOBES, 1)
    flicker = dice.series(dice.log_uniform(0.3, 3, LOBES), frames) * dice.uniform(0, 2.5, LOBES, 1)
    swell_db, burst_db, flicker_db = torch.tensor(SEA_SWINGS, device=swell.device)[..., None]
    return swell * swell_db + bursts * burst_db + flicker * flicker_db


def draw_random_clutter(
    generator: Generator,
    strips: int,
    cells: int,
    frames: int,
    pulses: int,
    spiky_share: float = 0.25,
    sea_share: float = 0.25,
    correlated_share: float = 0.3,
) -> RandomClutter:
    """Draw `strips` unrelated stretches of `cells` range cells each."""
    dice = _Dice(generator, strips, cells)
    count, device = strips * cells, generator.device
    roll = dice.uniform(0, 1)
    style = (roll < spiky_share + sea_share).long() + (roll < sea_share)
    sea = (style == SEA)[:, None]
    cnr_db, centre, width, factor = _lobes(dice, style[:, None], pulses)

    # Neighbours may differ in level, by a step or cell by cell, and in Doppler.
    cnr_db = cnr_db + normal(generator, count, 1) * dice.log_uniform(1, 8, 1) * dice.chance(0.2, 1)
    cnr_db = cnr_db + dice.beyond_edge[:, None] * dice.uniform(-12, 12, 1) * dice.chance(0.08, 1)
    centre = centre + normal(generator, count, 1) * width * dice.uniform(0, 0.5, 1) * dice.chance(0.1, 1)

    time = torch.linspace(-1, 0, frames, device=device)
    drifting = dice.chance(0.05, 1, 1)
    past_step = time < -dice.uniform(min(12 / frames, 1), 1, 1, 1)
    level_db = cnr_db.clamp(max=70)[..., None] + drifting * dice.uniform(-6, 6, 1, 1) * time
    level_db = level_db + dice.chance(0.04, 1, 1) * dice.uniform(-15, 10, 1, 1) * past_step
    level_db = level_db + sea[..., None] * _sea_levels(dice, frames)
    texture = torch.where((style == SPIKY)[:, None, None], _spiky_texture(dice, frames), 1)
    line = torch.arange(LOBES, device=device) == LINE
    pace = torch.where(line, dice.log_uniform(0.5, 30, 1), dice.log_uniform(3, 100, LOBES))
    reach = torch.where(line, width[:, :1] * dice.uniform(0.5, 2.2, 1), width * dice.uniform(0, 1.3, LOBES))
    doppler = centre[..., None] + (sea * reach)[..., None] * dice.series(pace, frames)
    doppler = doppler + width[..., None] * drifting * dice.uniform(-1, 1, 1, 1) * time
    slope = sea[..., None] * normal(generator, count, LOBES, frames) * dice.uniform(0, 0.5, 1, 1)
    within = (slope[..., None] * torch.linspace(-0.5, 0.5, pulses, device=device)).exp()
    amplitude = (10 ** (level_db.clamp(max=75) / 10) * texture).sqrt()[..., None] * within
    envelope = amplitude * steering(doppler.double(), pulses, rounded=True)

    lasting = torch.where(dice.chance(0.6, 1), dice.uniform(0.3, 0.97, 1), 1 - dice.log_uniform(1e-4, 0.2, LOBES))
    turn = torch.where(dice.chance(0.5, 1), phasors(generator, strips * max(cells, 2), LOBES)[dice.region], 1)
    correlation = (
        lasting * turn * (dice.uniform(0, 1, 1) < torch.where(style == STEADY, correlated_share, 0.1)[:, None])
    )
    white = correlate(complex_normal(generator, count, LOBES, frames, pulses), correlation[..., None, None], 2)
    speckle = envelope * (white @ factor.mT.to(white.dtype))
    iq = speckle.sum(1) + complex_normal(generator, count, frames, pulses)
    return RandomClutter(iq, dice.position, style, factor, envelope, correlation)
