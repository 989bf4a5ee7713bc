"""Whether two neighbouring findings are two vehicles, one vehicle, or the ends of something larger."""

from dataclasses import dataclass, replace

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import pad

TWO, ONE, ONE_LARGER = range(3)
CLASSES = 3
# The locator puts the halves of a trained vehicle within the first distance, and those of a bus within the second.
NEAR_M, FAR_M = 9.0, 11.0
# The prior of a pair, against a single vehicle: most groups stand well apart.
CLOSE_M, CLOSE_WEIGHT, APART_WEIGHT = 8.5, 0.25, 3.0
KEPT_PAIRS = 1500
# The inverse strength of the ridge penalty. An enrolled vehicle is one shape, and bears a closer fit than a library.
FREEDOM, ENROLLED_FREEDOM = 0.03, 0.15
# In a model of format 3, findings this close are the ends of a long enrolled vehicle, unless the odds are this high.
ENDS_M, ENDS_LOG_ODDS = 8.5, 7.0


def pair_weights(apart_m: Tensor) -> Tensor:
    """How common pairs this far apart are taken to be."""
    return torch.where(apart_m < CLOSE_M, CLOSE_WEIGHT, APART_WEIGHT)


@dataclass(frozen=True)
class Arbiter:
    """A linear classifier of `Neighbours.features`.

    Attributes:
        weight: `[CLASSES, features]`.
        pairs: `[samples, features]`, of true pairs, against which an enrolled vehicle's halves are learned. It and
            what follows are None in a model of format 3, whose encoder cannot judge two findings as one.
        split: The share of the trained vehicles that are still taken for two, in the scenes that enrolment stages.
        enrolled: `[enrolled, features]`, for the log-odds of each enrolled vehicle against `TWO`.
    """

    weight: Tensor
    pairs: Tensor | None = None
    split: Tensor | None = None
    enrolled: Tensor | None = None

    @classmethod
    def fit(cls, features: Tensor, answers: Tensor, weights: Tensor | None = None) -> "Arbiter":
        """`weights` `[samples]` say how common each one's kind of scene is."""
        weight = _regression(features, answers, CLASSES, FREEDOM, weights)
        return cls(weight, features[answers == TWO][:KEPT_PAIRS].half(), torch.zeros(()), weight[:0])

    def odds_of_two(self, features: Tensor, against: int = ONE) -> Tensor:
        """`[pairs]`, the log-odds against one trained vehicle, or against `ONE_LARGER`."""
        return features @ (self.weight[TWO] - self.weight[against])

    @property
    def reach_m(self) -> float:
        return NEAR_M if self.enrolled is not None and not len(self.enrolled) else FAR_M

    def with_vehicle(self, index: int, halves: Tensor, scenes: int, apart_m: Tensor) -> "Arbiter":
        """Learn enrolled vehicle `index` from the features of its `halves` in this many scenes of it alone.

        Its odds are then raised until these scenes are split no more often than the trained vehicles' are, but never so
        far that a greater share than that of true pairs is joined. `apart_m` `[samples]` is their findings' distance.
        """
        assert self.pairs is not None and self.split is not None and self.enrolled is not None
        pairs, weights = self.pairs.float(), pair_weights(apart_m)
        answers = pad(torch.ones(len(halves), dtype=torch.long), (len(pairs), 0))
        both = torch.cat([pairs, halves])
        row = _regression(both, answers, 2, ENROLLED_FREEDOM, pad(weights, (0, len(halves)), value=1))[0]
        needed = exceeded_by(-halves[self.odds_of_two(halves) >= 0] @ row, self.split * scenes).clamp(min=0)
        row[-1] += needed.minimum(-exceeded_by(pairs @ row, self.split * weights.sum(), weights))
        return replace(self, enrolled=torch.cat([self.enrolled[:index], row[None], self.enrolled[index + 1 :]]))

    def chances(self, features: Tensor, apart_m: Tensor, long_enrolled: bool, views: float = 1) -> Tensor:
        """`[pairs, CLASSES]`, from sightings that are worth this many `views`. `ONE` includes enrolled vehicles."""
        logits = features @ self.weight.T.to(features)
        if self.enrolled is None:
            logits[:, ONE_LARGER] += long_enrolled * ENDS_LOG_ODDS * (apart_m < ENDS_M) / views
        else:
            logits = torch.cat([logits, logits[:, TWO, None] + features @ self.enrolled.T.to(features)], 1)
        chances = (views * logits).softmax(1)
        two, larger = chances[:, TWO], chances[:, ONE_LARGER] * (not long_enrolled)
        return torch.stack([two, (1 - two - larger).clamp(min=0), larger], 1)


def exceeded_by(values: Tensor, most: Tensor | float, weights: Tensor | None = None) -> Tensor:
    """The lowest level that at most `most` of `values` exceed, by count or by `weights`. Infinite if there is none."""
    values, order = values.sort(descending=True)
    counts = torch.arange(len(values) + 1) if weights is None else pad(weights[order].cumsum(0), (1, 0))
    return torch.cat([torch.tensor([torch.inf]), values, torch.tensor([-torch.inf])])[(counts <= most).sum()]


def _regression(features: Tensor, answers: Tensor, classes: int, freedom: float, weights: Tensor | None) -> Tensor:
    # One blank pair of each kind keeps the fit defined on any sample.
    features, answers = pad(features, (0, 0, classes, 0)), torch.cat([torch.arange(classes), answers])
    regression = LogisticRegression(C=freedom, fit_intercept=False, solver="newton-cholesky")
    regression.fit(features.double(), answers, None if weights is None else pad(weights, (classes, 0), value=1))
    return torch.tensor(regression.coef_).float().contiguous()
