"""What the encoder is trained on, and how the trained networks become the default recogniser."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from metaradar.data.hrrp import HrrpDataModule, SceneBatch
from metaradar.data.seeded import Split
from metaradar.groups.learned.density import Density
from metaradar.groups.learned.gallery import DECOYS, GHOST, LARGER, Gallery
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.scoring import MATCH_M

# Far past any step of training or validation, so that these batches are new.
FIRST_STEP = 2**40


@dataclass(frozen=True)
class Examples:
    """A batch's findings, embedded and labelled.

    Attributes:
        extent_m: `[findings, 2]`, the size of the nearest true vehicle.
        counted: The share of scenes in which the locator found as many objects as there are.
    """

    density: Density
    embeddings: Tensor
    labels: Tensor
    extent_m: Tensor
    counted: Tensor

    @classmethod
    def of(cls, model: GroupModel, batch: SceneBatch, vehicles: int) -> "Examples":
        """The encoder sees what the locator found, so it learns the locator's errors and can overrule them."""
        density = model.locate(batch.moments)
        position_m, found = density.peaks()
        counted = (found.sum(1) == batch.present.sum(1)).float().mean()
        if not 0.5 < found.sum() / batch.present.sum() < 2:  # The locator has not learned its job yet.
            position_m, found = batch.position_m, batch.present
        absent = ~(found[:, :, None] & batch.present[:, None])
        distance_m = (position_m[:, :, None] - batch.position_m[:, None]).norm(dim=-1).masked_fill(absent, torch.inf)
        apart_m, nearest = distance_m.min(2)
        labels = batch.labels.gather(1, nearest)
        paired = (apart_m <= MATCH_M) & (apart_m == distance_m.amin(1).gather(1, nearest))
        labels = labels.where(paired | (labels == vehicles + LARGER), vehicles + GHOST)
        extent_m = batch.extent_m.gather(1, nearest[..., None].expand(-1, -1, 2))
        return cls(density, model.embed(batch.moments, position_m, found)[0], labels[found], extent_m[found], counted)


@torch.no_grad()
def fit_default(
    model: GroupModel, head: nn.Linear, data: HrrpDataModule, scenes: int, rejected: float
) -> LearnedRecognizer:
    """Class means come from training views; the threshold rejects the share `rejected` of validation vehicles."""
    model.eval()
    vehicles = len(data.names)

    def embedded(split: Split) -> tuple[Tensor, Tensor]:
        steps = range(FIRST_STEP, FIRST_STEP + scenes // data.batch_size(split) + 1)
        batches = (data.batch_at(split, step, device=model.bins_m.device) for step in steps)
        parts = [Examples.of(model, batch, vehicles) for batch in batches]
        return torch.cat([each.embeddings for each in parts]).cpu(), torch.cat([each.labels for each in parts]).cpu()

    weight, bias = (each[: vehicles + DECOYS].cpu().clone() for each in (head.weight, head.bias))
    gallery = Gallery.fit(*embedded("train"), weight, bias)
    embeddings, labels = embedded("val")
    _, scores = gallery.classify(embeddings[labels < vehicles])
    return LearnedRecognizer(data.names, data.radar, float(np.quantile(scores, rejected)), model, gallery)
