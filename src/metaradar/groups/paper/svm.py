"""An RBF support vector machine: fitted by scikit-learn, kept as plain arrays so that it is stored without pickle."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC

GRID = {"C": [1.0, 10.0, 100.0], "gamma": [0.05, 0.2, 0.8]}
CROSS_VALIDATED = 2000
BLOCK = 128


@dataclass(frozen=True)
class Svm:
    """One-against-one classifiers over the library's vehicles and, as the last class, noise.

    Attributes:
        vectors: `[support vectors, features]`, standardised and multiplied by the root of gamma.
        weights: `[support vectors, classes, classes]`; with `bias`, the margin of each class over each other.
    """

    mean: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, labels: np.ndarray, classes: int, tune: bool = True) -> "Svm":
        """With `tune`, the penalty and the kernel's width are chosen by three-fold cross-validation."""
        mean, deviation = features.mean(0), features.std(0) + 1e-9
        standard = (features - mean) / deviation
        chosen = {"C": 1.0, "gamma": 0.2}
        if tune:
            search = GridSearchCV(SVC(), GRID, cv=KFold(3), refit=False)
            chosen = search.fit(standard[:CROSS_VALIDATED], labels[:CROSS_VALIDATED]).best_params_
        return cls.of(SVC(**chosen).fit(standard, labels), mean, deviation, classes)

    @classmethod
    def of(cls, svc: SVC, mean: np.ndarray, deviation: np.ndarray, classes: int) -> "Svm":
        """From a classifier fitted on standardised features. A class it never saw loses to all that it did."""
        seen = np.isin(np.arange(classes), svc.classes_).astype(float)
        weights, bias = np.zeros((len(svc.support_), classes, classes)), 2 * (seen[:, None] - seen)
        owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        # scikit-learn flips the sign when there are only two classes.
        sign = -1 if len(svc.classes_) == 2 else 1
        for pair, (i, j) in enumerate(combinations(range(len(svc.classes_)), 2)):
            first, second = svc.classes_[i], svc.classes_[j]
            weights[:, first, second] = sign * (svc.dual_coef_[j - 1] * (owner == i) + svc.dual_coef_[i] * (owner == j))
            weights[:, second, first] = -weights[:, first, second]
            bias[first, second], bias[second, first] = sign * svc.intercept_[pair], -sign * svc.intercept_[pair]
        root_gamma = svc.gamma**0.5
        return cls(mean, root_gamma / deviation, svc.support_vectors_ * root_gamma, weights, bias)

    def margins(self, features: np.ndarray) -> np.ndarray:
        """`[samples, classes, classes]`."""
        points = (features - self.mean) * self.scale
        # With these two extra columns, one product gives minus the squared distances.
        left = np.c_[2 * points, -np.square(points).sum(1), -np.ones(len(points))].astype(np.float32)
        right = np.c_[self.vectors, np.ones(len(self.vectors)), np.square(self.vectors).sum(1)].astype(np.float32)
        weights = self.weights.reshape(len(right), -1).astype(np.float32)
        blocks = np.array_split(left, len(left) // BLOCK + 1)
        sums = np.concatenate([np.exp(np.maximum(block @ right.T, -30)) @ weights for block in blocks])
        return sums.reshape(len(points), *self.bias.shape) + self.bias

    def vote(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vehicle with most votes, and `[samples, 2]`: its margins over its nearest rival and over noise."""
        margins = self.margins(features)
        among = margins[:, :-1, :-1]
        label = ((among > 0).sum(2) + expit(among.sum(2)) / 2).argmax(1)
        own = margins[np.arange(len(label)), label]
        rivals = np.where(np.arange(len(self.bias) - 1) == label[:, None], 3, own[:, :-1])
        return label, np.stack([rivals.min(1), own[:, -1]], 1)
