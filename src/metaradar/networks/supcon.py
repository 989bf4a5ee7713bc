"""The supervised contrastive loss."""

import torch
from torch import Tensor, nn

from metaradar.errors import InputError
from metaradar.networks.parts import TARGET, Recipe, blaming, build_module, require_shape

# At higher temperatures the exponential of a similarity, and its square, fit single precision as they are.
SHIFTED_BELOW = 0.04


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
    classes = len(labels.unique())
    if classes == len(labels) or (negatives_only and classes < 2):
        raise InputError("SupCon needs two samples of one class, and a second class if negatives_only is set")
    return SupCon(temperature, negatives_only)(embeddings, labels)


class SupCon(nn.Module):
    """`supcon_loss` as a part: like any loss that replaces it, it is called with embeddings and labels.

    It reads no value on the host, so it checks no label: without two samples of one class, it is zero.
    """

    def __init__(self, temperature: float = 0.1, negatives_only: bool = False) -> None:
        super().__init__()
        self.temperature, self.negatives_only = temperature, negatives_only

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        # A class is numbered by its first place among the sorted labels.
        labels = labels.contiguous()
        ordered = labels.sort().values
        classes = torch.searchsorted(ordered, labels)
        partners = torch.searchsorted(ordered, labels, right=True) - classes - 1
        paired = partners > 0
        embeddings = embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))
        unit = embeddings * embeddings.square().sum(1, keepdim=True).clamp(min=1e-12).rsqrt()
        # A class's sum holds all its pairs, and each of its samples once with itself.
        sums = torch.zeros_like(unit).index_add(0, classes, unit)
        weight = paired / (self.temperature * partners.clamp(min=1))
        positive = (sums.square().sum(1).gather(0, classes) / (partners + 1) - unit.detach().square().sum(1)) * weight
        return (self._log_denominator(unit, labels).where(paired, 0) - positive).sum() / paired.sum().clamp(min=1)

    def _log_denominator(self, unit: Tensor, labels: Tensor) -> Tensor:
        if self.temperature < SHIFTED_BELOW:
            whole = unit, labels
            return self._logits(whole, whole).logsumexp(1)
        # The similarities are symmetric, so those between the two halves serve both.
        half = len(labels) // 2
        halves = list(zip(unit.tensor_split([half]), labels.tensor_split([half]), strict=True))
        between = self._logits(*halves).exp_()
        within = torch.cat([self._logits(each, each).exp_().sum(1) for each in halves])
        return (within + torch.cat([between.sum(1), between.sum(0)])).log()

    def _logits(self, rows: tuple[Tensor, Tensor], columns: tuple[Tensor, Tensor]) -> Tensor:
        """Between two sets of unit embeddings with their labels, or within one."""
        logits = (rows[0] / self.temperature) @ columns[0].T
        # Excluded pairs have no gradient once exp has zeroed them, so autograd need not follow the mask.
        with torch.no_grad():
            if self.negatives_only:
                logits.masked_fill_(rows[1][:, None] == columns[1], -torch.inf)
            if rows is columns:
                logits.diagonal().fill_(-torch.inf)
        return logits


def build_loss(recipe: Recipe, features: int, classes: int, temperature: float) -> nn.Module:
    """A loss in SupCon's place, tried once on embeddings `[samples, features]` and labels `[samples]`."""
    loss = build_module(recipe, features=features, classes=classes, temperature=temperature)
    embeddings = torch.randn(2 * classes, features, generator=torch.Generator().manual_seed(0))
    with blaming(recipe[TARGET]):
        require_shape("the loss", embeddings, loss.eval()(embeddings, torch.arange(2 * classes) // 2))
    return loss.train()
