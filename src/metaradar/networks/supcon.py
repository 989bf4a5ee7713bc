"""The supervised contrastive loss."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from metaradar.errors import InputError


def supcon_loss(embeddings: Tensor, labels: Tensor, temperature: float = 0.1, negatives_only: bool = False) -> Tensor:
    """Mean over anchors of minus the mean log-probability of picking a sample of the anchor's class.

    Args:
        embeddings: `[samples, features]`.
        labels: `[samples]`. A sample alone in its class serves only as a negative.
        temperature: Divides the cosine similarities.
        negatives_only: Put only other classes in the denominator (IfCMD's equation 11), not all other samples.
    """
    if not temperature > 0:
        raise InputError(f"temperature must be positive, got {temperature}")
    _, classes, sizes = labels.unique(return_inverse=True, return_counts=True)
    partners = sizes[classes] - 1
    if not partners.any() or (negatives_only and len(sizes) < 2):
        raise InputError("SupCon needs two samples of one class, and a second class if negatives_only is set")
    unit = normalize(embeddings, dim=1)
    logits = (unit / temperature) @ unit.T
    # Excluded pairs have no gradient once exp has zeroed them, so autograd need not follow the masking or the shift.
    with torch.no_grad():
        if negatives_only:
            logits.masked_fill_(labels[:, None] == labels, -torch.inf)
        logits.fill_diagonal_(-torch.inf)
        shift = logits.amax(1)
        logits -= shift[:, None]
    denominator = logits.exp_().sum(1).log() + shift
    # Summing each class first avoids a second pass over all pairs.
    class_sums = unit.new_zeros(len(sizes), unit.shape[1]).index_add(0, classes, unit)
    numerator = (unit * (class_sums[classes] - unit)).sum(1) / (temperature * partners.clamp(min=1))
    return (denominator - numerator)[partners > 0].mean()
