"""Classifying embeddings, among the vehicles of training and any enrolled since."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

# After the library's vehicles come objects too small for it, objects too large, and findings that are no object.
SMALLER, LARGER, GHOST = range(3)
DECOYS = 3
SHRINKAGE = 0.01


@dataclass(frozen=True)
class Gallery:
    """A linear classifier over the trained classes, and one Gaussian for each class, trained or enrolled.

    The Gaussians share a covariance, so a new vehicle needs only its mean. They decide how much probability goes to
    the enrolled vehicles; the linear classifier, which is the more accurate, divides the rest.

    Attributes:
        weight: `[vehicles + DECOYS, features]`, with `bias`.
        whitener: `[features, features]`, to where each class has unit covariance.
        means: `[vehicles + DECOYS, features]` in that space, and `enrolled` likewise.
    """

    weight: Tensor
    bias: Tensor
    whitener: Tensor
    means: Tensor
    enrolled: Tensor

    @classmethod
    def fit(cls, embeddings: Tensor, labels: Tensor, weight: Tensor, bias: Tensor) -> "Gallery":
        members = torch.nn.functional.one_hot(labels, len(bias)).to(embeddings)
        means = members.T @ embeddings / members.sum(0).clamp(min=1)[:, None]
        variance, axes = torch.linalg.eigh((embeddings - means[labels]).T.cov())
        whitener = axes * (variance.clamp(min=0) + SHRINKAGE * variance.mean()).rsqrt()
        return cls(weight, bias, whitener, means @ whitener, means[:0])

    @property
    def trained_vehicles(self) -> int:
        return len(self.bias) - DECOYS

    def with_vehicle(self, embeddings: Tensor, label: int) -> "Gallery":
        """Make these the views of an enrolled vehicle, or of a new one if `label` is one past the last."""
        index, mean = label - self.trained_vehicles, embeddings.mean(0, keepdim=True) @ self.whitener
        return replace(self, enrolled=torch.cat([self.enrolled[:index], mean, self.enrolled[index + 1 :]]))

    def classify(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """The likeliest vehicle, and the probability that it is a vehicle of the library and not a decoy."""
        means = torch.cat([self.means, self.enrolled])
        fit = embeddings @ self.whitener @ means.T - means.square().sum(1) / 2
        # A vehicle that was enrolled is no longer a decoy, however much it looks like one.
        fit[:, self.trained_vehicles : len(self.means)] -= 4
        trained = (embeddings @ self.weight.T + self.bias).log_softmax(1) + fit[:, : len(self.means)].logsumexp(1, True)
        vehicles, decoys = torch.cat([trained[:, :-DECOYS], fit[:, len(self.means) :]], 1), trained[:, -DECOYS:]
        # The locator has already weighed whether there is an object, so that doubt counts for less here.
        decoys[:, GHOST] -= 1.5
        return vehicles.argmax(1), (vehicles.logsumexp(1) - decoys.logsumexp(1)).double().sigmoid()
