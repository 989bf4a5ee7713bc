"""Weighted mean shift: the kernel, the function, and a scikit-learn estimator."""

from math import dist
from numbers import Integral
from typing import Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from metaradar.errors import InputError, positive_number


def climb(
    start: int, points: np.ndarray, moments: np.ndarray, bandwidth: float, tolerance: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Move to the weighted mean of the points within the bandwidth until the step is below `tolerance`.

    Args:
        start: The index of the point to start at.
        points: `[dimensions, points]`.
        moments: `[dimensions + 1, points]`, the points times their weights, and then the weights.

    Returns:
        The mode, which points were within the bandwidth on the way, and the number of steps.
    """
    centre, visited, steps = points[:, start], np.zeros(points.shape[1], bool), 0
    while steps < max_iter:
        offsets = points - centre[:, None]
        offsets *= offsets
        near = np.add.reduce(offsets) <= bandwidth * bandwidth
        visited |= near
        total = moments.dot(near)
        previous, centre, steps = centre, total[:-1] / total[-1], steps + 1
        if dist(centre.tolist(), previous.tolist()) <= tolerance:
            break
    return centre, visited, steps


def mean_shift(
    points: np.ndarray,
    weight: np.ndarray,
    bandwidth: float,
    priority: np.ndarray | None = None,
    merge: float = 0.5,
    tol: float = 1e-3,
    max_iter: int = 300,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Climb from the first point not yet visited, until all are; then give each point to its nearest mode.

    Args:
        points: `[points, dimensions]`.
        weight: `[points]`, not negative. A point of no weight gets a label and has no other effect.
        priority: `[points]`, positive; the highest starts first. The weights by default.
        merge: A mode within this many bandwidths of an earlier one is the same mode.

    Returns:
        Modes `[clusters, dimensions]`, labels `[points]`, and the most steps that a climb took.
    """
    columns = np.ascontiguousarray(points.T)
    moments = np.concatenate([columns * weight, weight[None]])
    waiting = weight.copy() if priority is None else priority * (weight > 0)
    modes: list[list[float]] = []
    most_steps = 0
    while waiting[start := int(waiting.argmax())] > 0:
        mode, visited, steps = climb(start, columns, moments, bandwidth, tol * bandwidth, max_iter)
        waiting[visited] = 0
        most_steps = max(most_steps, steps)
        candidate = mode.tolist()
        if all(dist(candidate, earlier) > merge * bandwidth for earlier in modes):
            modes.append(candidate)
    centres = np.array(modes)
    labels = nearest(points, centres)
    used = np.bincount(labels, minlength=len(modes)) > 0
    return (centres, labels, most_steps) if used.all() else (centres[used], used.cumsum()[labels] - 1, most_steps)


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return cdist(points, centres, "sqeuclidean").argmin(1)


class WeightedMeanShift(ClusterMixin, BaseEstimator):
    """Mean shift with a flat kernel, in which heavier points pull harder and start first (Guo, Liu and Wang).

    Args:
        bandwidth: The kernel's radius. By default, 0.6 of the points' weighted RMS distance from their mean.
        merge: Modes within this many bandwidths of each other are one cluster.
        tol: A climb ends with a step shorter than this many bandwidths.

    Attributes:
        cluster_centers_: `[clusters, features]`, in the order found: the heaviest point's comes first.
        labels_: `[samples]`, each point's nearest centre.
        n_iter_: The most steps that a climb took.
    """

    cluster_centers_: np.ndarray

    def __init__(
        self, bandwidth: float | None = None, *, merge: float = 0.5, tol: float = 1e-3, max_iter: int = 300
    ) -> None:
        self.bandwidth = bandwidth
        self.merge = merge
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster `[samples, features]`. A weight of 2 is the same as giving the point twice."""
        points = self._points(X)
        weight = _weights(sample_weight, len(points))
        bandwidth = _default_bandwidth(points, weight) if self.bandwidth is None else self.bandwidth
        for name, value in {"bandwidth": bandwidth, "merge": self.merge, "tol": self.tol}.items():
            positive_number(name, value)
        if not (isinstance(self.max_iter, Integral) and self.max_iter > 0):
            raise InputError(f"max_iter must be a positive integer, got {self.max_iter!r}")
        # Sorting makes the result independent of the order of the rows, also among equal weights.
        order = np.argsort(points[:, 0])
        priority = None
        if (points[order[1:], 0] == points[order[:-1], 0]).any():
            order = np.lexsort(points.T[::-1])
            copies = np.r_[0, np.diff(points[order], axis=0).any(1).cumsum()]
            priority = np.bincount(copies, weight[order])[copies]
        self.cluster_centers_, labels, self.n_iter_ = mean_shift(
            points[order], weight[order], bandwidth, priority, self.merge, self.tol, self.max_iter
        )
        self.labels_ = np.empty_like(labels)
        self.labels_[order] = labels
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The nearest cluster of each point."""
        check_is_fitted(self)
        return nearest(validate_data(self, X, dtype=np.float64, reset=False), self.cluster_centers_)

    def _points(self, X: ArrayLike) -> np.ndarray:
        # scikit-learn's validation takes longer than clustering a scene, so a plain finite array goes round it.
        if _is_plain(X, 2) and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
            return X.astype(np.float64, copy=False)
        return validate_data(self, X, dtype=np.float64)


def _default_bandwidth(points: np.ndarray, weight: np.ndarray) -> float:
    offsets = points - np.average(points, 0, weight)
    return 0.6 * float(np.average(np.square(offsets).sum(1), weights=weight)) ** 0.5 or 1.0


def _is_plain(values: object, ndim: int) -> TypeGuard[np.ndarray]:
    if type(values) is not np.ndarray or values.ndim != ndim or values.dtype.kind != "f":
        return False
    return values.size > 0 and bool(np.isfinite(values).all())


def _weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weight = (
        sample_weight
        if _is_plain(sample_weight, 1)
        else check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    )
    if weight.shape != (count,):
        raise InputError(f"sample_weight has shape {weight.shape}, but there are {count} points")
    if weight.min() < 0 or weight.max() == 0:
        raise InputError("sample_weight must have no negative weight, and the weights must not all be zero")
    return weight.astype(np.float64, copy=False)
