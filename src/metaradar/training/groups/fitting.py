"""How the trained networks become the default recogniser."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from metaradar.data.hrrp import VAL_SCENES, HrrpDataModule, SceneBatch
from metaradar.groups.learned.gallery import DECOYS, Gallery
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.learned.sightings import Sightings
from metaradar.simulation.monopulse_scenes import draw_labels
from metaradar.training.groups.arbiter import fit_arbiter
from metaradar.training.groups.calibration import calibrate
from metaradar.training.groups.enrolment import fair_head_start, made_up_kinds
from metaradar.training.groups.examples import GroupExamples

# Far past any step of training or validation, so that these batches are new.
FIRST_STEP = 2**40
# The drills make a lone vehicle of the library about ten times as common in training, against one of an odd size.
DRILL_LOG_ODDS = math.log(10)


@torch.no_grad()
def fit_default(
    model: GroupModel, head: nn.Linear, data: HrrpDataModule, scenes: int, rejected: float
) -> LearnedRecognizer:
    """The gallery comes from training views; the threshold rejects the share `rejected` of validation vehicles."""
    model.eval()
    vehicles = len(data.names)

    def embedded(batches: Iterable[SceneBatch], classes: int) -> tuple[Sightings, Tensor]:
        parts, labels = [], []
        for batch in (each.to(model.bins_m.device) for each in batches):
            each = GroupExamples.of(model, batch, vehicles)
            parts.append(Sightings.of(each.embeddings, each.power, each.scene, batch.moments.looks))
            labels.append(each.labels.cpu())
        kept = torch.cat(labels) < classes
        return Sightings(Sightings.joined(parts).values[kept]), torch.cat(labels)[kept]

    generator, count = (
        torch.Generator().manual_seed(data.seed),
        torch.tensor([1, 1, 1, 2, 2, 2, 2, 4]).repeat(VAL_SCENES // 8),
    )
    steps = range(FIRST_STEP, FIRST_STEP + scenes // VAL_SCENES + 1)
    plain = (
        data.plain_batch(draw_labels(count, data.shares, generator), generator, looks=1 if step % 6 else 8)
        for step in steps
    )
    weight, bias = (each[: vehicles + DECOYS].cpu().clone() for each in (head.weight, head.bias))
    (seen, labels), kinds = embedded(plain, vehicles + DECOYS), made_up_kinds(model, data, scenes)
    gallery = Gallery.fit(seen, labels, kinds.embeddings, weight, bias)
    gallery = replace(gallery, lone_log_odds=torch.tensor(DRILL_LOG_ODDS))
    gallery = replace(gallery, head_start=fair_head_start(gallery, kinds, model, data))
    _, scores, _ = gallery.classify(embedded((data.batch_at("val", step) for step in steps[::2]), vehicles)[0])
    recognizer = LearnedRecognizer(data.names, data.radar, float(np.quantile(scores, rejected)), model, gallery)
    recognizer.arbiter = fit_arbiter(recognizer, data, scenes)
    calibrate(recognizer, data, scenes, rejected)
    return recognizer
