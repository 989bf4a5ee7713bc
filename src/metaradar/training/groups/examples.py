"""What the encoder is trained on: the locator's findings in a batch, with their labels."""

from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.data.hrrp import SceneBatch
from metaradar.groups.learned.density import Places
from metaradar.groups.learned.gallery import GHOST, LARGER
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.neighbours import Neighbours
from metaradar.groups.scoring import MATCH_M
from metaradar.simulation.monopulse_scenes import ABSENT

# A vehicle further than this from every finding was missed, not merged.
MERGED_M = 7.0


@dataclass(frozen=True)
class GroupExamples:
    """A batch's findings, embedded and labelled.

    Attributes:
        power: `[findings, cells]`, separated, and `scene` `[findings]`.
        extent_m: `[findings, 2]`, the size of the nearest true vehicle.
        labels: `[findings]`, `ABSENT` where two vehicles were joined on purpose.
        merged: `[findings]`, whether it is the nearest finding to two vehicles.
        counted: The share of scenes in which the locator found as many objects as there are.
    """

    locator_loss: Tensor
    embeddings: Tensor
    power: Tensor
    scene: Tensor
    labels: Tensor
    extent_m: Tensor
    merged: Tensor
    counted: Tensor

    @classmethod
    def of(cls, model: GroupModel, batch: SceneBatch, vehicles: int, training: bool = False) -> "GroupExamples":
        """The encoder sees what the locator found, so it learns the locator's errors and can overrule them.

        Args:
            training: Also show it the drills, and each pair of neighbouring findings as one.
        """
        scenes = len(batch.labels)
        groups = batch[: scenes - batch.drills]
        density = model.locate(groups.moments)
        peaks, true = density.peaks(), Places(batch.position_m, batch.present, batch.present.float())
        counted = (peaks.found.sum(1) == groups.present.sum(1)).float().mean()
        if not 0.5 < peaks.found.sum() / groups.present.sum() < 2:  # The locator has not learned its job yet.
            peaks = true.of_scenes(slice(len(groups.labels)))
        position_m, found, _ = peaks
        wanted = found
        if training:
            pairs = Neighbours.of(peaks)
            joined, which = pairs.as_one(peaks)
            drills = Places(*(each[len(found) :, :1].repeat_interleave(found.shape[1], 1) for each in true))
            drills.found[:, 1:] = False
            batch = batch[torch.cat([torch.arange(scenes, device=found.device), pairs.scene])]
            position_m, found, _ = map(torch.cat, zip(peaks, drills, joined, strict=True))
            wanted = torch.cat([wanted, drills.found, which])
        absent = ~(found[:, :, None] & batch.present[:, None])
        distance_m = (position_m[:, :, None] - batch.position_m[:, None]).norm(dim=-1).masked_fill(absent, torch.inf)
        apart_m, nearest = distance_m.min(2)
        labels = batch.labels.gather(1, nearest)
        its_nearest = distance_m == distance_m.amin(1, keepdim=True)
        paired = (apart_m <= MATCH_M) & its_nearest.gather(2, nearest[..., None])[..., 0]
        merged = (its_nearest & (distance_m < MERGED_M)).sum(2) > 1
        labels = labels.where(paired | (labels == vehicles + LARGER), vehicles + GHOST)
        labels[scenes:] = labels[scenes:].masked_fill(merged[scenes:], ABSENT)
        extent_m = batch.extent_m.gather(1, nearest[..., None].expand(-1, -1, 2))
        embeddings, power = model.embed(batch.moments, position_m, found, wanted)
        truth = labels[wanted], extent_m[wanted], merged[wanted]
        loss = density.loss(groups.position_m, groups.present)
        return cls(loss, embeddings, power, wanted.nonzero()[:, 0], *truth, counted)
