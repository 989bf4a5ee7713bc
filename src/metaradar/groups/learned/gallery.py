"""Classifying embeddings, among the vehicles of training and any enrolled since."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, one_hot, pad

from metaradar.groups.learned.sightings import Sightings

# After the library's vehicles come objects too small for it, objects too large, and findings that are no object.
SMALLER, LARGER, GHOST = range(3)
DECOYS = 3
# Directions in which a class hardly varies have heavy tails, so they are not whitened in full.
SHRINKAGE = 0.05
STRANGER_ODDS = 0.01
# The locator often splits an enrolled vehicle that is longer than this.
LONG_M = 9.5
LEAST_SPREAD = 0.01
# Nine vehicles in ten have less stray echo about them than this share. Past it, the odds of a false finding rise.
USUAL_STRAY, STRAY_LOG_ODDS = 0.04, 35.0


def merged_log_odds(logits: Tensor) -> Tensor:
    """That a finding covers two vehicles. This is the classifier's reference class, whose logit is zero."""
    return -logits.logsumexp(-1)


@dataclass(frozen=True)
class Gallery:
    """A linear classifier over the trained classes, and one Gaussian for each class, trained or enrolled.

    The Gaussians share a covariance, and their means have a Gaussian prior: probabilistic linear discriminant analysis.
    They decide how much probability goes to the enrolled vehicles, and to a stranger whose mean is drawn from the
    prior. The linear classifier, which is the more accurate, divides the rest.

    Attributes:
        weight: `[vehicles + DECOYS, features]`, with `bias`.
        whitener: `[features, features]`, to where each class has about unit covariance and the prior a diagonal one.
        means: `[vehicles + DECOYS, features]` in that space, and `enrolled` likewise.
        trends: `[vehicles + DECOYS, conditions, features]`, how each mean moves with a sighting's conditions.
        spread: `[features]`, the prior's variances. It and what is beside it are None in a model of 0.2.0 or earlier.
        head_start: The log-odds added to an enrolled vehicle, which has no classifier trained to find it.
        lengths_m: `[enrolled]`.
        lone_log_odds: Added for the odd sizes where an object is alone in its scene, which training seldom showed.
    """

    weight: Tensor
    bias: Tensor
    whitener: Tensor
    means: Tensor
    enrolled: Tensor
    trends: Tensor | None = None
    spread: Tensor | None = None
    head_start: Tensor | None = None
    lengths_m: Tensor | None = None
    lone_log_odds: Tensor | None = None

    @classmethod
    def fit(cls, seen: Sightings, labels: Tensor, kinds: Tensor, weight: Tensor, bias: Tensor) -> "Gallery":
        """From labelled sightings of one view, and embeddings `[kinds, views, features]` of made-up vehicles."""
        members, regressors = one_hot(labels, len(bias)).float(), pad(seen.conditions[:, 0], (1, 0), value=1)
        embeddings, ridge = seen.embeddings[:, 0], 0.3 * torch.eye(regressors.shape[1])
        ridge[0, 0] = 1e-6
        weighted = members.T[:, None] * regressors.T
        lines = torch.linalg.solve(weighted @ regressors + ridge, weighted @ embeddings)
        residuals = embeddings - (regressors[:, None] @ lines[labels])[:, 0]
        variance, axes = torch.linalg.eigh(residuals[labels < len(bias) - DECOYS].T.cov())
        whitener = axes * (variance.clamp(min=0) + SHRINKAGE * variance.mean()).rsqrt()
        # Made-up kinds show how far out a new vehicle lies, but not which way: each lies by the one it was made from.
        kinds = kinds @ whitener
        spread = (kinds.mean(1).var(0).mean() - kinds.var(1).mean() / kinds.shape[1]).clamp(min=LEAST_SPREAD)
        lines, none = lines @ whitener, whitener[:0]
        return cls(weight, bias, whitener, lines[:, 0], none, lines[:, 1:], spread.repeat(len(whitener)))

    @property
    def trained_vehicles(self) -> int:
        return len(self.bias) - DECOYS

    @property
    def has_long_vehicle(self) -> bool:
        return self.lengths_m is not None and bool((self.lengths_m > LONG_M).any())

    def with_vehicle(self, seen: Sightings, label: int, length_m: float = 0) -> "Gallery":
        """Make these views, one a row, those of an enrolled vehicle, or of a new one if `label` is past the last."""

        def put(rows: Tensor, row: Tensor) -> Tensor:
            index = label - self.trained_vehicles
            return torch.cat([rows[:index], row[None], rows[index + 1 :]])

        mean = (seen.embeddings.mean(1) @ self.whitener - self._drift(seen)[1]).mean(0)
        if self.spread is None:
            return replace(self, enrolled=put(self.enrolled, mean))
        # Where the vehicle is plainly unlike any made-up one, the prior gives way.
        spread = self.spread.maximum((mean - self._centre).square())
        mean = self._centre.lerp(mean, spread / (spread + 1 / len(seen)))
        lengths_m = put(mean[:0] if self.lengths_m is None else self.lengths_m, mean.new_tensor(length_m))
        return replace(self, enrolled=put(self.enrolled, mean), lengths_m=lengths_m)

    def logits(self, seen: Sightings, views: float = 1) -> tuple[Tensor, Tensor]:
        """`[objects, vehicles]`, trained and then enrolled, and `[objects, others]`: the decoys, then any stranger."""
        embeddings, count = seen.embeddings.mean(1), self.trained_vehicles
        own_drift, usual_drift = self._drift(seen)
        white = (embeddings @ self.whitener)[:, None]

        def fit(means: Tensor, doubt: Tensor | None = None) -> Tensor:
            """The log-likelihood of Gaussians whose means have these variances, over that of a sure one at zero."""
            widening = white.new_ones(()) if doubt is None else 1 + views * doubt
            nearer = white * means - means.square() / 2 + (widening - 1) * white.square() / 2
            return (views * nearer / widening - widening.log() / 2).sum(-1)

        trained, enrolled = fit(self.means + own_drift), fit(self.enrolled + usual_drift[:, None])
        # A vehicle that was enrolled is no longer a decoy, however much it looks like one.
        trained[:, count:] -= 4
        linear = views * (embeddings @ self.weight.T + self.bias)
        linear[:, count + SMALLER] += (self.lone_log_odds or 0) * seen.alone
        # A large object that is not enrolled is cut in two, so it need not look alone.
        linear[:, count + LARGER] += (self.lone_log_odds or 0) * (seen.alone if self.has_long_vehicle else 1)
        linear[:, count + GHOST] += views * STRAY_LOG_ODDS * (seen.stray.median(1).values - USUAL_STRAY).clamp(min=0)
        shares = linear.log_softmax(1) + trained.logsumexp(1, True)
        known, others, enrolled = shares[:, :count], shares[:, count:], enrolled + (self.head_start or 0)
        if self.spread is not None:
            stranger = fit(self._centre + usual_drift[:, None], self.spread) + math.log(STRANGER_ODDS * count)
            others = torch.cat([others, stranger], 1)
        # The linear classifier knows odd sizes better than a few profiles can, so enrolled vehicles inherit them.
        for decoy, heirs in self._heirs().items():
            shares = enrolled.masked_fill(~heirs, -torch.inf).log_softmax(1)
            enrolled = enrolled.logaddexp(others[:, decoy, None] + shares + (self.head_start or 0))
            others[:, decoy] = -torch.inf
        return torch.cat([known, enrolled], 1), others

    def classify(self, seen: Sightings, views: float = 1) -> tuple[Tensor, Tensor, Tensor]:
        """Label each object from its mean embedding, which is worth this many independent `views`.

        Returns:
            The likeliest vehicle; the probability that the object is a vehicle of the library; and `[objects, 3]`,
            the evidence that the label is right: its log-odds, and the log-probabilities that the object is there
            and that it is whole.
        """
        vehicles, others = self.logits(seen, views)
        best, label = vehicles.max(1)
        known, ghost = vehicles.logsumexp(1), others[:, GHOST].clone()
        wrong = vehicles.scatter(1, label[:, None], ghost[:, None]).logsumexp(1)
        parts = seen.parts.mean(1)
        whole = (1 - parts[:, :2].sum(1)).clamp(min=1e-3).log()
        evidence = torch.stack([best - wrong, logsigmoid(known - ghost), whole], 1).clamp(-30, 30)

        # The locator has already weighed whether there is an object, so that doubt counts for less here.
        others[:, GHOST] -= 1.5
        return label, (known - others.logsumexp(1)).double().sigmoid() * (1 - parts[:, 1]), evidence

    def is_likely_false(self, seen: Sightings) -> Tensor:
        """`[objects]`, whether each is twice as likely a false finding as a vehicle of the library."""
        vehicles, others = self.logits(seen)
        return others[:, GHOST] - vehicles.logsumexp(1) > math.log(2)

    def as_one(self, embeddings: Tensor) -> Tensor:
        """For the arbiter, from `[pairs, views, features]` of neighbours that were embedded as one finding."""
        logits, count = embeddings @ self.weight.T.to(embeddings) + self.bias.to(embeddings), self.trained_vehicles
        merged = merged_log_odds(logits[..., :count])[..., None]
        return torch.cat([merged, logits[..., count + LARGER, None], embeddings], -1).mean(1)

    def merged(self, seen: Sightings) -> Tensor:
        """`[objects]`, the probability that each is really two."""
        return merged_log_odds(seen.embeddings @ self.weight.T + self.bias).mean(1).sigmoid()

    def _heirs(self) -> dict[int, Tensor]:
        """By decoy, which enrolled vehicles are of its size, if any is."""
        if self.lengths_m is None:
            return {}
        count, logits = self.trained_vehicles, self.enrolled @ self.whitener.inverse() @ self.weight.T + self.bias
        # A vehicle is small if, as that decoy's heir, it would win its own mean embedding.
        as_heir = logits[:, count + SMALLER] + (self.lone_log_odds or 0) + (self.head_start or 0)
        heirs = {SMALLER: as_heir > logits[:, :count].amax(1), LARGER: self.lengths_m > LONG_M}
        return {decoy: each for decoy, each in heirs.items() if each.any()}

    @property
    def _centre(self) -> Tensor:
        return self.means[: self.trained_vehicles].mean(0)

    def _drift(self, seen: Sightings) -> tuple[Tensor, Tensor]:
        """How far the conditions move each class's mean, `[objects, classes, features]`, and a typical vehicle's."""
        if self.trends is None:
            drift = self.means.new_zeros(len(seen), *self.means.shape)
        else:
            drift = torch.einsum("ok,ckf->ocf", seen.conditions.mean(1), self.trends)
        return drift, drift[:, : self.trained_vehicles].mean(1)
