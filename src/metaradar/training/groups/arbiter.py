"""Fitting the classifier that says whether two neighbouring findings are one object."""

from dataclasses import replace

import torch
from torch import Tensor

from metaradar.data.hrrp import HrrpDataModule
from metaradar.groups.learned.arbiter import ONE, ONE_LARGER, TWO, Arbiter, exceeded_by, pair_weights
from metaradar.groups.learned.gallery import LARGER
from metaradar.groups.learned.neighbours import Neighbours
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.moments import Moments
from metaradar.simulation.monopulse_scenes import draw_labels, observe, rows
from metaradar.simulation.vehicles import Library
from metaradar.simulation.vehicles_made_up import MadeUpKinds

BLOCK_SCENES = 256
LARGER_KINDS = 64
LARGER_WEIGHT = 0.7  # The prior, against a vehicle of the library.
# The resolution: this share of validation pairs, this far apart and this bright, is counted as two. The more there
# are, the more single vehicles are counted twice.
RESOLVED, RESOLUTION_M, RESOLUTION_SNR_DB = 0.84, 5.0, 20.0
MOST_SHIFT = 2.0


def fit_arbiter(recognizer: LearnedRecognizer, data: HrrpDataModule, scenes: int) -> Arbiter:
    """By logistic regression on scenes of training views."""
    generator = torch.Generator().manual_seed(data.seed)
    features, answers, weights = [], [], []
    for count in (torch.arange(2 * scenes) % 2 + 1).split(BLOCK_SCENES):
        batch = data.plain_batch(draw_labels(count, torch.ones(len(data.names)), generator), generator)
        own, scene, _ = recognizer.neighbours(batch.moments)
        truth = torch.where(batch.present[:, 1], TWO, ONE)
        features.append(own)
        answers.append(truth[scene])
        apart_m = (batch.position_m[:, 0] - batch.position_m[:, 1]).norm(dim=1)
        weights.append(torch.where(truth == TWO, pair_weights(apart_m), 1)[scene])
    features.append(halves := recognizer.halves(_larger_vehicles(data, scenes // 3, generator)))
    answers.append(torch.full((len(halves),), ONE_LARGER))
    weights.append(torch.full((len(halves),), LARGER_WEIGHT))
    arbiter = Arbiter.fit(*map(torch.cat, (features, answers, weights)))
    library = data.libraries.calibration or data.libraries.val
    arbiter.weight[ONE:] -= resolving_shifts(recognizer, arbiter, library, data.cells, scenes // 2, generator)
    alone = library[torch.linspace(0, len(library) - 1, scenes // 3 + 1).long()]
    return replace(arbiter, split=(arbiter.odds_of_two(recognizer.halves(alone)) >= 0).sum() / len(alone))


def _larger_vehicles(data: HrrpDataModule, views: int, generator: torch.Generator) -> Library:
    """Views of made-up kinds that are longer than any of the library's, from as narrow as its own to in proportion."""
    library, kind = data.libraries.train, torch.full((views // LARGER_KINDS + 1,), LARGER)
    drawn = [MadeUpKinds.draw(data.sizes_m, 0, generator).views(library, kind, generator) for _ in range(LARGER_KINDS)]
    amplitude, offset_m = map(torch.cat, zip(*drawn, strict=True))
    return replace(library, labels=kind.repeat(LARGER_KINDS), amplitude=amplitude, offset_m=offset_m)


def resolving_shifts(
    recognizer: LearnedRecognizer,
    arbiter: Arbiter,
    library: Library,
    cells: int,
    scenes: int,
    generator: torch.Generator,
) -> Tensor:
    """`[2, features]`, the least weights to take from `ONE` and `ONE_LARGER`, so that close pairs are counted right.

    `ONE` leaves the share `RESOLVED` of them. `ONE_LARGER`, which loses both vehicles, takes no more than `ONE` does.
    The weights act only on bright findings. Faint ones cannot be resolved, and would just be counted twice more often.
    """
    parts, unresolved, brightness = [], 0, Neighbours.brightness(arbiter.weight.shape[1])
    for count in torch.full((scenes,), 2).split(BLOCK_SCENES):
        formation = rows(draw_labels(count, torch.ones(len(library.names)), generator), generator, 2, RESOLUTION_M)
        seen = observe(library, formation, RESOLUTION_SNR_DB, recognizer.radar, generator, cells=cells)
        features, scene, found = recognizer.neighbours(Moments.of_scenes(seen).in_noise_units())
        parts.append(features[found[scene] == 2])
        unresolved += int((found != 2).sum())
    features = torch.cat(parts)
    one, larger = (-arbiter.odds_of_two(features, each) / (features @ brightness) for each in (ONE, ONE_LARGER))
    one_shift = exceeded_by(one, (1 - RESOLVED) * scenes - unresolved).clamp(-MOST_SHIFT, MOST_SHIFT)
    larger_shift = exceeded_by(larger, (one > one_shift).sum()).clamp(min=0)
    return torch.stack([one_shift, larger_shift])[:, None] * brightness
