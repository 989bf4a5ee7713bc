"""Weighted mean shift and its four rivals, behind one signature.

Each takes one scene's points `[cells, 2]` in metres and their amplitudes, and returns labels from 0, or -1 for a
cell in no cluster.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.cluster import DBSCAN, KMeans

from metaradar.groups.paper.mean_shift import mean_shift


def weighted_ms(points: np.ndarray, amplitude: np.ndarray, bandwidth_m: float, merge: float) -> np.ndarray:
    return mean_shift(points, amplitude, bandwidth_m, merge=merge)[1]


def plain_ms(points: np.ndarray, amplitude: np.ndarray, bandwidth_m: float, merge: float) -> np.ndarray:
    """Equal weights, and starting points in an arbitrary but repeatable order."""
    shuffled = 1 + np.arange(len(points)) * 0.6180339887 % 1
    return mean_shift(points, np.ones(len(points)), bandwidth_m, shuffled, merge)[1]


def density_peaks(points: np.ndarray, amplitude: np.ndarray, cutoff_m: float, separation_m: float) -> np.ndarray:
    """Rodriguez and Laio: a centre is a point with no denser one nearby, and the rest follow their nearest denser."""
    distance_m = cdist(points, points)
    order = np.argsort(-np.exp(-np.square(distance_m / cutoff_m)).sum(1), kind="stable")
    to_denser_m = np.where(np.tri(len(points), k=-1, dtype=bool), distance_m[order][:, order], np.inf)
    leader = np.where(to_denser_m.min(1) > separation_m, np.arange(len(points)), to_denser_m.argmin(1))
    while (leader != leader[leader]).any():
        leader = leader[leader]
    return np.unique(leader, return_inverse=True)[1][order.argsort()]


def dbscan(points: np.ndarray, amplitude: np.ndarray, radius_m: float, min_samples: int) -> np.ndarray:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return DBSCAN(radius_m, min_samples=min_samples, algorithm="kd_tree").fit_predict(points)


def kmeans(points: np.ndarray, amplitude: np.ndarray, count: int = 2) -> np.ndarray:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return KMeans(min(count, len(points)), n_init=1, random_state=0).fit_predict(points)


@dataclass(frozen=True)
class Clusterer:
    """A method, and the values tried for each of its settings. Tuning starts from the first of each.

    Attributes:
        local: It links only points a few metres apart, so many scenes can be laid in a row and clustered in one call.
    """

    title: str
    cluster: Callable[..., np.ndarray]
    choices: dict[str, tuple[float, ...]]
    local: bool = False


_SHIFTS = {"bandwidth_m": (5.0, 3.0, 4.0, 6.0, 7.0), "merge": (1.0, 0.5, 1.25, 1.5)}
CLUSTERERS = {
    "weighted_ms": Clusterer("Weighted mean shift", weighted_ms, _SHIFTS),
    "mean_shift": Clusterer("Mean shift", plain_ms, _SHIFTS),
    "density_peaks": Clusterer(
        "Density peaks", density_peaks, {"cutoff_m": (2.0, 1.0, 3.0), "separation_m": (6.0, 4.0, 5.0, 7.0)}
    ),
    "dbscan": Clusterer(
        "DBSCAN", dbscan, {"radius_m": (3.0, 1.5, 2.0, 2.5, 4.0), "min_samples": (3, 2, 5, 8)}, local=True
    ),
    "kmeans": Clusterer("K-means++", kmeans, {}),
}
