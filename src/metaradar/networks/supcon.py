"""The supervised contrastive loss."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from metaradar.errors import InputError
from metaradar.networks.parts import TARGET, Recipe, blaming, build_module, require_shape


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


class SupCon(nn.Module):
    """`supcon_loss` as a part: like any loss that replaces it, it is called with embeddings and labels."""

    def __init__(self, temperature: float = 0.1, negatives_only: bool = False) -> None:
        super().__init__()
        self.temperature, self.negatives_only = temperature, negatives_only

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return supcon_loss(embeddings, labels, self.temperature, self.negatives_only)


def build_loss(recipe: Recipe, features: int, classes: int, temperature: float) -> nn.Module:
    """A loss in SupCon's place, tried once on embeddings `[samples, features]` and labels `[samples]`."""
    loss = build_module(recipe, features=features, classes=classes, temperature=temperature)
    embeddings = torch.randn(2 * classes, features, generator=torch.Generator().manual_seed(0))
    with blaming(recipe[TARGET]):
        require_shape("the loss", embeddings, loss.eval()(embeddings, torch.arange(2 * classes) // 2))
    return loss.train()
