"""Groups of vehicles in one beam: where they stand, and what the radar receives."""

from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.simulation.draws import normal
from metaradar.simulation.monopulse import MonopulseRadar, echo, noise, range_window
from metaradar.simulation.monopulse_impairments import Impairments
from metaradar.simulation.vehicles import Library, extent_m, uniform_between

MAX_GROUP = 4
ABSENT = -1
WEAKER_DB = 6.3
CLOSEST_M = 4.5  # between the centres of two vehicles in training
BEAM_LATITUDE = 2.6  # Training scenes have beams up to this many times wider or narrower, in metres.


@dataclass(frozen=True)
class Formation:
    """Four places in each scene.

    Attributes:
        labels: `[scenes, 4]`, `ABSENT` for an empty place.
        position_m: `[scenes, 4, 2]`, range from the middle of the window, and cross-range.
        level_db: `[scenes, 4]`, mean power per range cell against the strongest vehicle's.
    """

    labels: Tensor
    position_m: Tensor
    level_db: Tensor

    def __getitem__(self, scenes: slice | Tensor) -> "Formation":
        return Formation(*(each[scenes] for each in vars(self).values()))

    def repeated(self, times: int) -> "Formation":
        """Each scene this many times in a row."""
        return Formation(*(each.repeat_interleave(times, 0) for each in vars(self).values()))


@dataclass(frozen=True)
class Scenes:
    """What the radar received, and the truth behind it.

    Attributes:
        sum: Complex `[scenes, looks, cells]`, as is `difference`.
        ratio_m: `[scenes]`, each scene's `MonopulseRadar.ratio_m`.
        extent_m: `[scenes, 4, 2]`, each vehicle's size in range and cross-range.
    """

    sum: Tensor
    difference: Tensor
    radar: MonopulseRadar
    ratio_m: Tensor
    formation: Formation
    extent_m: Tensor

    @property
    def range_m(self) -> Tensor:
        return self.radar.axis_m(self.sum.shape[-1])


def draw_labels(count: Tensor, shares: Tensor, generator: torch.Generator) -> Tensor:
    """`[scenes, 4]`: `count` independent labels for each scene, in proportion to `shares`, then `ABSENT`."""
    labels = shares.to(count.device).expand(len(count), -1).multinomial(MAX_GROUP, True, generator=generator)
    return labels.masked_fill(torch.arange(MAX_GROUP, device=count.device) >= count[:, None], ABSENT)


def rows(labels: Tensor, generator: torch.Generator, wander_m: float = 5, apart_m: Tensor | float = 10) -> Formation:
    """The benchmark's formation: pairs `apart_m` across the beam, a second pair 12 to 20 m from the first.

    A pair is offset in range by up to 5 m, and a random one of the two is 6.3 dB weaker.

    Args:
        wander_m: How far the centre may be from the middle of the window and of the beam.
    """
    scenes, present = len(labels), labels != ABSENT
    side = labels.new_tensor([-0.5, 0.5, -0.5, 0.5], dtype=torch.float32)

    def by_row(values: Tensor) -> Tensor:
        return values.repeat_interleave(2, 1) * side

    gap_m = uniform_between(12, 20, (scenes, 1), generator) * normal(generator, scenes, 1).sign() * present[:, 2:3]
    range_m = by_row(uniform_between(-5, 5, (scenes, 2), generator)) + gap_m * side.sort().values
    cross_range_m = apart_m * by_row(normal(generator, scenes, 2).sign()) * present[:, 1:2]
    position_m = torch.stack([range_m, cross_range_m], -1) + uniform_between(
        -wander_m, wander_m, (scenes, 1, 2), generator
    )
    paired = present[:, 1::2].repeat_interleave(2, 1)
    weaker = (by_row(normal(generator, scenes, 2)) > 0) & paired
    return Formation(labels, position_m, -WEAKER_DB * weaker)


def loose(labels: Tensor, generator: torch.Generator) -> Formation:
    """Formations to train on: roughly in rows or anywhere, at any levels, so that no one layout is learned."""
    scenes = len(labels)
    untidiness_m = uniform_between(-1, 2, (scenes, 1, 1), generator).clamp(min=0)
    close = uniform_between(0, 1, (scenes, 1), generator) < 0.4 * (labels[:, 2:3] == ABSENT) + 0.05
    apart_m = torch.where(close, CLOSEST_M + 4 * uniform_between(0, 1, (scenes, 1), generator).square(), 10)
    tidy = rows(labels, generator, wander_m=2, apart_m=apart_m)
    in_rows = tidy.position_m + untidiness_m * normal(generator, scenes, MAX_GROUP, 2)
    in_rows[..., 1] += uniform_between(-6, 6, (scenes, 1), generator)
    anywhere = uniform_between(-1, 1, (scenes, MAX_GROUP, 2), generator) * in_rows.new_tensor([15, 12])
    is_tidy = uniform_between(0, 1, (scenes, 1), generator) < 0.75
    position_m = torch.where(is_tidy[..., None], in_rows, anywhere)
    crowded = (torch.cdist(position_m, position_m) < CLOSEST_M).tril(-1).any(-1)
    level_db = uniform_between(-1, 1, (scenes, MAX_GROUP), generator)
    level_db = torch.where(is_tidy, tidy.level_db + 2.5 * level_db, 6 * level_db)
    labels = labels.masked_fill(crowded, ABSENT)
    strongest_db = level_db.masked_fill(labels == ABSENT, -20).amax(1, keepdim=True)
    return Formation(labels, position_m, level_db - strongest_db)


def observe(
    library: Library,
    formation: Formation,
    snr_db: Tensor | float,
    radar: MonopulseRadar,
    generator: torch.Generator,
    looks: int = 1,
    cells: int = 512,
    vary: bool = False,
    views: Tensor | None = None,
    impairments: Impairments | None = None,
) -> Scenes:
    """Put a view of each vehicle in its place and receive the scene, with a random gain and range taper.

    Args:
        snr_db: The strongest vehicle's mean sum-channel power per cell, over its extent in range, against the noise.
        vary: For training: also vary the views, the beam's width, the noise's colour and the point spread.
        views: `[scenes, 4]`, indices into the library. Random views of the formation's labels by default.
    """
    scenes = len(formation.labels)

    def sometimes(probability: float) -> Tensor:
        return uniform_between(0, 1, (scenes,), generator) < probability * vary

    if views is None:
        views = library.pick(formation.labels.clamp(min=0), generator)
    amplitude, offset_m = library.scatterers(views, generator, vary)
    size_m = extent_m(amplitude, offset_m)
    power = 10 ** ((torch.as_tensor(snr_db, device=size_m.device).reshape(-1, 1) + formation.level_db) / 10)
    energy = power * (size_m[..., 0] / radar.range_step_m + 1) * (formation.labels != ABSENT)
    amplitude = amplitude * (energy / amplitude.square().sum(-1)).sqrt()[..., None]

    radar_has = impairments or Impairments()
    amplitude, position_m = amplitude.flatten(1), (offset_m + formation.position_m[:, :, None]).flatten(1, 2)
    if radar_has.buildings:
        amplitude = torch.cat([amplitude, radar_has.buildings.amplitude], 1)
        position_m = torch.cat([position_m, radar_has.buildings.position_m], 1)
    range_m, cross_range_m = position_m.unbind(-1)
    ratio_m = radar.ratio_m * BEAM_LATITUDE ** (uniform_between(-1, 1, (scenes,), generator) * sometimes(0.3))
    ratio = cross_range_m / (ratio_m[:, None] * (1 + range_m / radar.range_m))
    cell = range_m / radar.range_step_m + cells // 2
    on_grid = sometimes(0.15)
    cell = torch.where(on_grid[:, None], cell.round(), cell)
    taper = uniform_between(-0.2, 0.6, (scenes,), generator).clamp(0, 0.5) * ~on_grid
    if radar_has.taper is not None:
        taper = torch.full_like(taper, radar_has.taper)
    echoes = echo(amplitude, cell, ratio, taper, looks, cells, generator, radar_has.band)
    noise_taper = taper * (sometimes(0.3) | (radar_has.taper is not None))
    thermal = noise(noise_taper, looks, cells, generator, radar_has.band)
    if radar_has.ground:
        spectrum = torch.fft.fft(radar_has.ground.draw(scenes, looks, cells, generator))
        echoes += torch.fft.ifft(spectrum * range_window(taper * ~sometimes(0.3), cells, radar_has.band))
    channels = radar_has.combine(echoes, thermal)
    channels *= 10 ** uniform_between(-1, 1, (scenes, 1, 1, 1), generator)
    return Scenes(channels[:, :, 0], channels[:, :, 1], radar, ratio_m, formation, size_m)
