"""Calibrating the default recogniser's probabilities, on scenes of validation views."""

from dataclasses import replace

import numpy as np
import torch

from metaradar.data.hrrp import HrrpDataModule
from metaradar.groups.calibration import fit_platt
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.learned.sightings import Sightings
from metaradar.groups.moments import Moments
from metaradar.groups.recognizer import Findings
from metaradar.groups.scoring import match
from metaradar.simulation.monopulse_scenes import ABSENT, CLOSEST_M, Formation, draw_labels, loose, observe, rows
from metaradar.simulation.vehicles import uniform_between

SNR_DB = (9, 32)
VIEWS = 8
COUNTS = (1, 1, 2, 2, 2, 2, 2, 2, 3, 4)


def calibrate(recognizer: LearnedRecognizer, data: HrrpDataModule, scenes: int, rejected: float) -> None:
    """Set its `platts`, `correlations` and `leniencies`. The threshold loses the share `rejected` of vehicles."""
    generator, weight = torch.Generator().manual_seed(data.seed), recognizer.gallery.weight[: len(data.names)]
    for name, views in {"single": 1, "views": VIEWS, "frames": VIEWS // 2}.items():
        found, truth = _trial(recognizer, data, scenes // views + 1, views, name == "frames", generator)
        seen = Sightings(torch.from_numpy(found.sightings))
        if views > 1:
            logits = (seen.embeddings @ (weight - weight.mean(0)).T).numpy()
            recognizer.correlations[name] = error_correlation(logits[truth != ABSENT], truth[truth != ABSENT])
            scores = recognizer.weigh(seen, name)[1][truth != ABSENT]
            recognizer.leniencies[name] = leniency(scores, recognizer.threshold, rejected)
        label, score, evidence = recognizer.weigh(seen, "frames" if name == "frames" else "views")
        # A track is no object only if the tracker is misled too.
        reported = (score >= recognizer.threshold) & ((truth != ABSENT) | (name != "frames"))
        recognizer.platts[name] = fit_platt(evidence[reported], (truth == label)[reported])


def leniency(scores: np.ndarray, threshold: float, rejected: float) -> float:
    """The power, at most 1, that lifts all but the share `rejected` of `scores` over the threshold."""
    lowest = float(np.quantile(scores, rejected)) if len(scores) else 1.0
    return float(np.log(threshold) / np.log(max(lowest, 1e-300))) if lowest < threshold < 1 else 1.0


def error_correlation(logits: np.ndarray, labels: np.ndarray) -> float:
    """Between two views of one object, about its class's mean. `logits` is `[objects, views, classes]`."""
    errors, views = logits.astype(float), logits.shape[1]
    for label in np.unique(labels):
        errors[labels == label] -= errors[labels == label].mean((0, 1))
    total = np.square(errors).sum()
    return float(np.clip((np.square(errors.sum(1)).sum() - total) / ((views - 1) * total + 1e-30), 0, 1))


def _trial(
    recognizer: LearnedRecognizer,
    data: HrrpDataModule,
    scenes: int,
    views: int,
    one_aspect: bool,
    generator: torch.Generator,
) -> tuple[Findings, np.ndarray]:
    """The findings in groups of one to four vehicles, and their true labels."""
    library = data.libraries.calibration or data.libraries.val
    count = torch.tensor(COUNTS).repeat(scenes)[:scenes]
    labels = draw_labels(count, torch.ones(len(data.names)), generator)
    # One scene in four is untidy, as in training. Of the others, one pair in three is close.
    close = (count == 2) & (uniform_between(0, 1, count.shape, generator) < 1 / 3)
    apart_m = torch.where(close, uniform_between(CLOSEST_M, 6, count.shape, generator), 10)[:, None]
    parts = loose(labels[: scenes // 4 + 1], generator), rows(labels, generator, 2, apart_m)[scenes // 4 + 1 :]
    standing = Formation(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))
    formation = standing.repeated(views)
    shown = library.pick(formation.labels.clamp(min=0), generator)
    shown = shown[::views].repeat_interleave(views, 0) if one_aspect else shown
    snr_db = uniform_between(*SNR_DB, (scenes,), generator).repeat_interleave(views)
    seen = observe(library, formation, snr_db, data.radar, generator, cells=data.cells, views=shown)
    found = recognizer.find(replace(Moments.of_scenes(seen), views=views))
    return found, match(found, standing)
