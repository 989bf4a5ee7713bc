"""Fitting the classifier that says whether two neighbouring findings are one object."""

from dataclasses import replace

import torch
from torch import Tensor

from metaradar.data.hrrp import HrrpDataModule
from metaradar.groups.learned.arbiter import ONE, ONE_LARGER, TWO, Arbiter
from metaradar.groups.learned.gallery import LARGER
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.moments import Moments
from metaradar.simulation.monopulse_scenes import draw_labels, observe, rows
from metaradar.simulation.vehicles import Library, uniform_between

BLOCK_SCENES = 256
LARGER_SHARE = 0.15  # Of the scenes with one object. They are half of all scenes, and the rest are pairs.
# The prior, against a single vehicle: most groups stand well apart.
CLOSE_M, CLOSE_WEIGHT, APART_WEIGHT = 8.5, 0.25, 3.0
# The resolution: this share of validation pairs, this far apart and this bright, is counted as two. The more there
# are, the more single vehicles are counted twice.
RESOLVED, RESOLUTION_M, RESOLUTION_SNR_DB = 0.84, 5.0, 20.0
MOST_SHIFT = 1.5


def fit_arbiter(recognizer: LearnedRecognizer, data: HrrpDataModule, scenes: int) -> Arbiter:
    """By logistic regression on scenes of training views."""
    generator = torch.Generator().manual_seed(data.seed)
    features, answers, weights = [], [], []
    for count in (torch.arange(2 * scenes) % 2 + 1).split(BLOCK_SCENES):
        labels = draw_labels(count, torch.ones(len(data.names)), generator)
        larger = (count == 1) & (uniform_between(0, 1, count.shape, generator) < LARGER_SHARE)
        labels[larger, 0] = len(data.names) + LARGER
        batch = data.plain_batch(labels, generator)
        own, scene, _ = recognizer.neighbours(batch.moments)
        truth = torch.where(batch.present[:, 1], TWO, torch.where(larger, ONE_LARGER, ONE))
        features.append(own)
        answers.append(truth[scene])
        close = (batch.position_m[:, 0] - batch.position_m[:, 1]).norm(dim=1) < CLOSE_M
        weights.append(torch.where(truth == TWO, torch.where(close, CLOSE_WEIGHT, APART_WEIGHT), 1)[scene])
    arbiter = Arbiter.fit(*map(torch.cat, (features, answers, weights)))
    library = data.libraries.calibration or data.libraries.val
    arbiter.weight[TWO, -1] += _resolving_shift(recognizer, arbiter, library, data.cells, scenes // 2, generator)
    alone = library[torch.linspace(0, len(library) - 1, scenes // 3 + 1).long()]
    return replace(arbiter, split=(arbiter.odds_of_two(recognizer.halves(alone)) >= 0).sum() / len(alone))


def _resolving_shift(
    recognizer: LearnedRecognizer,
    arbiter: Arbiter,
    library: Library,
    cells: int,
    scenes: int,
    generator: torch.Generator,
) -> Tensor:
    """The least log-odds to add for two vehicles, so that the share `RESOLVED` of close pairs is counted right."""
    margins = []
    for count in torch.full((scenes,), 2).split(BLOCK_SCENES):
        formation = rows(draw_labels(count, torch.ones(len(library.names)), generator), generator, 2, RESOLUTION_M)
        seen = observe(library, formation, RESOLUTION_SNR_DB, recognizer.radar, generator, cells=cells)
        features, scene, found = recognizer.neighbours(Moments.of_scenes(seen).in_noise_units())
        margin = torch.full(count.shape, MOST_SHIFT).index_put((scene,), arbiter.odds_of_two(features))
        margins.append(margin.where(found == 2, -MOST_SHIFT))
    return -torch.cat(margins).quantile(1 - RESOLVED).clamp(-MOST_SHIFT, MOST_SHIFT)
