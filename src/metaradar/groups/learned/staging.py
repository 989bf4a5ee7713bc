"""Embedding a library's views. The encoder reads two channels, so each view is staged as a scene of its own."""

from collections.abc import Iterator

import torch

from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.sightings import Sightings
from metaradar.groups.moments import Moments
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_scenes import Formation, observe
from metaradar.simulation.vehicles import Library, uniform_between


def staged_scenes(
    library: Library, radar: MonopulseRadar, repeats: int, snr_db: tuple[float, float]
) -> Iterator[Moments]:
    """Blocks of scenes in noise units: `repeats` of each view, with new phases, noise and an SNR between the limits."""
    generator = torch.Generator().manual_seed(0)
    for views in torch.arange(len(library)).repeat_interleave(repeats)[:, None].split(256):
        place_m = uniform_between(-0.5, 0.5, (len(views), 1, 2), generator)
        alone = Formation(torch.zeros_like(views), place_m, 0.0 * views)
        level_db = uniform_between(*snr_db, (len(views),), generator)
        scenes = observe(library, alone, level_db, radar, generator, cells=256, views=views)
        yield Moments.of_scenes(scenes).in_noise_units()


@torch.no_grad()
def stage(
    model: GroupModel, library: Library, radar: MonopulseRadar, repeats: int, snr_db: tuple[float, float]
) -> Sightings:
    """A row for each view, of its `staged_scenes`."""
    parts = []
    for moments in (each.to(model.bins_m.device) for each in staged_scenes(library, radar, repeats, snr_db)):
        place_m = moments.products.new_zeros(len(moments), 1, 2)
        embeddings, power = model.embed(moments, place_m, place_m[..., 0] == 0)
        parts.append(Sightings.of(embeddings, power, torch.arange(len(power), device=power.device), moments.looks))
    return Sightings(Sightings.joined(parts).values.view(len(library), repeats, -1))
