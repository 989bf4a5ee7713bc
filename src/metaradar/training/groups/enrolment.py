"""Meta-training for enrolment."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from metaradar.data.hrrp import HrrpDataModule
from metaradar.groups.learned.gallery import Gallery
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.sightings import Sightings
from metaradar.groups.learned.staging import stage
from metaradar.simulation.vehicles_made_up import MadeUpKinds

# After training, kinds are drawn this many at a time.
KINDS, KIND_VIEWS = 24, 10
KNOWN_VIEWS = 256
SNR_DB, KNOWN_SNR_DB = (18, 28), (8, 24)
MOST_LOST = 0.1
HEAD_STARTS = torch.linspace(0, 2, 21)


def prototype_loss(embeddings: Tensor, labels: Tensor) -> Tensor:
    """How well each sample is named when every class is enrolled from its other samples in the batch.

    This is the prototypical loss of Snell, Swersky and Zemel (2017). Every class weighs the same, so the few samples
    of a made-up kind count as much as a trained vehicle's many.

    Args:
        embeddings: `[samples, features]`.
        labels: `[samples]`.
    """
    with torch.autocast(embeddings.device.type, enabled=False):
        classes = labels.unique(return_inverse=True)[1]
        members = one_hot(classes).float()
        others = members.sum(0) - members
        means = (members.T @ embeddings - members[..., None] * embeddings[:, None]) / others.clamp(min=1)[..., None]
        # A mean of few samples is itself uncertain, which widens its class.
        spread = 1 + 1 / others.clamp(min=1)
        fit = -(embeddings[:, None] - means).square().sum(-1) / (2 * spread)
        weight = (members * (others > 0) / members.sum(0).clamp(min=4)).sum(1)
        losses = cross_entropy(fit.masked_fill(others == 0, -1e4), classes, reduction="none")
        return (losses * weight).sum() / weight.sum().clamp(min=1e-6)


def made_up_kinds(model: GroupModel, data: HrrpDataModule, scenes: int) -> Sightings:
    """A row of views for each of many kinds of vehicle that the library does not have, but of its sizes."""
    generator, library, parts = torch.Generator().manual_seed(data.seed), data.libraries.train, []
    # The first two of a draw are the odd sizes, which have classes of their own.
    kind = torch.arange(KINDS).repeat_interleave(KIND_VIEWS) + 2
    for _ in range(scenes // (2 * len(kind)) + 1):
        amplitude, offset_m = MadeUpKinds.draw(data.sizes_m, KINDS, generator).views(library, kind, generator)
        parts.append(
            stage(model, replace(library, labels=kind, amplitude=amplitude, offset_m=offset_m), data.radar, 1, SNR_DB)
        )
    return Sightings(Sightings.joined(parts).values[:, 0].unflatten(0, (-1, KIND_VIEWS)))


def fair_head_start(gallery: Gallery, kinds: Sightings, model: GroupModel, data: HrrpDataModule) -> Tensor:
    """The largest head start that costs the trained vehicles no more than `MOST_LOST` of their hits."""
    library, count = data.libraries.val, gallery.trained_vehicles
    known = library[torch.linspace(0, len(library) - 1, KNOWN_VIEWS).long()]
    old = stage(model, known, data.radar, 1, KNOWN_SNR_DB)
    hits = torch.zeros(len(HEAD_STARTS))
    for views in kinds.values[:, :, None]:
        logits = gallery.with_vehicle(Sightings(views), count).logits(old)[0]
        best, label = logits[:, :count].max(1)
        hits += ((best > logits[:, count] + HEAD_STARTS[:, None]) & (label == known.labels)).sum(1)
    return HEAD_STARTS[hits >= (1 - MOST_LOST) * hits[0]].max()
