"""Scoring findings against the truth."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from metaradar.groups.recognizer import Findings
from metaradar.simulation.monopulse_scenes import ABSENT, Formation

MATCH_M = 5.0


def match(found: Findings, formation: Formation, among: np.ndarray | None = None) -> np.ndarray:
    """Pair findings with vehicles one to one within `MATCH_M`: as many pairs as possible, then the closest.

    Labels play no part in the pairing.

    Args:
        among: `[findings]`, which of them may be paired. All by default.

    Returns:
        `[findings]`, the true label of each one's vehicle, or `ABSENT`.
    """
    labels, position_m = formation.labels.numpy(force=True), formation.position_m.numpy(force=True)
    distance_m = np.linalg.norm(found.position_m[:, None] - position_m[found.scene], axis=-1)
    allowed = (distance_m <= MATCH_M) & (labels[found.scene] != ABSENT)
    if among is not None:
        allowed &= among[:, None]
    cost = np.where(allowed, distance_m, 1e3)
    nearest, near = cost.argmin(1), allowed.any(1)
    truth = np.where(near, labels[found.scene, nearest], ABSENT)
    # That is the best pairing, except in scenes where two findings have the same nearest vehicle.
    claims = np.bincount((found.scene * labels.shape[1] + nearest)[near], minlength=labels.size).reshape(labels.shape)
    edges = np.searchsorted(found.scene, np.arange(len(labels) + 1))
    for scene in np.flatnonzero((claims > 1).any(1)):
        start, stop = edges[scene : scene + 2]
        rows, places = linear_sum_assignment(cost[start:stop])
        truth[start:stop] = ABSENT
        truth[start + rows] = np.where(allowed[start + rows, places], labels[scene, places], ABSENT)
    return truth


@dataclass(frozen=True)
class Tally:
    """For each scene: its vehicles, the findings not labelled noise, and how many of those are right.

    Attributes:
        truth: `[findings]`, as from `match`, with findings labelled noise left unpaired.
    """

    vehicles: np.ndarray
    reported: np.ndarray
    right: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, found: Findings, formation: Formation, threshold: float) -> "Tally":
        accepted = found.score >= threshold
        truth = match(found, formation, accepted)
        vehicles = (formation.labels != ABSENT).sum(1).numpy(force=True)
        reported, right = (
            np.bincount(found.scene[rows], minlength=len(vehicles)) for rows in (accepted, truth == found.label)
        )
        return cls(vehicles, reported, right, truth)

    @property
    def chances(self) -> np.ndarray:
        return np.maximum(self.vehicles, self.reported)

    @property
    def rate(self) -> float:
        """Right subtargets over the larger of the true and the reported count."""
        return float(self.right.sum() / max(self.chances.sum(), 1))
