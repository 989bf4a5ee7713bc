"""How well one detector follows the targets of one random scene."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from metaradar.detection.base import Detections, Detector
from metaradar.detection.echoes import wrapped
from metaradar.simulation.random_scenes import RandomScene

# A detector has this many frames to settle, and to pick up a new target. A target is scored on at least as many.
SETTLING_FRAMES = 10
HELD_SHARE = 0.9


def equal_pfa_threshold(quiet: np.ndarray, pfa: float) -> float:
    """The least threshold that no more than the share `pfa` of the target-free statistics `[trials]` exceed."""
    return float(np.quantile(quiet, 1 - pfa, method="inverted_cdf")) if len(quiet) else -np.inf


def doppler_distance(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    return abs(wrapped(first - second))


class Truth:
    """Where a scene's targets count as found.

    Attributes:
        live: `[frames, cells]`, false in lost frames and dead cells.
        scored: `[targets, frames]`, from the tenth frame after each appears.
    """

    def __init__(self, scene: RandomScene) -> None:
        frames, cells, pulses = scene.iq.shape
        self.position, self.doppler = scene.target_position.numpy(), scene.target_doppler.numpy()
        self.reach_cells = (scene.target_length.numpy() / 2 + 1) * scene.receiver.oversampling
        self.reach_doppler = 1.5 / pulses + 3 * scene.echo_spread[: len(self.position)].numpy()
        self.live = (scene.damage.gain != 0).any(-1).expand(frames, cells).numpy()
        present, cell = scene.target_present.numpy(), self.position.round().clip(0, cells - 1).astype(int)
        self.scored = present & (present.cumsum(1) > SETTLING_FRAMES) & self.live[np.arange(frames), cell]

    @property
    def scorable(self) -> np.ndarray:
        """`[targets]`: those that move, and stay long enough."""
        return (self.scored.sum(1) >= SETTLING_FRAMES) & (self.doppler != 0).any(1)

    def near(self, rows: pd.DataFrame) -> np.ndarray:
        """`[targets, rows]`: whether a row's cell and Doppler are the target's."""
        frame, cell, doppler = (rows[name].to_numpy() for name in ("frame", "cell", "doppler"))
        in_range = abs(cell - self.position[:, frame]) <= self.reach_cells[:, None]
        return in_range & (doppler_distance(doppler, self.doppler[:, frame]) <= self.reach_doppler[:, None])

    def best_statistic(self, result: Detections) -> np.ndarray:
        """`[targets, frames]`, of the hits and listed targets near each; minus infinity where there is none."""
        frame, cell = result.detected.nonzero()
        own = {"frame": frame, "cell": cell, "doppler": result.doppler[frame, cell]}
        best = np.full(self.position.shape, -np.inf)
        for rows in (pd.DataFrame(own | {"statistic": result.statistic[frame, cell]}), result.targets):
            target, row = self.near(rows).nonzero()
            np.maximum.at(best, (target, rows.frame.to_numpy()[row]), rows.statistic.to_numpy()[row])
        return best

    def found_share(self, best_statistic: np.ndarray, threshold: float) -> np.ndarray:
        """`[targets]`, of the scored frames."""
        return ((best_statistic > threshold) & self.scored).sum(1) / self.scored.sum(1).clip(min=1)

    def range_error(self, rows: pd.DataFrame) -> np.ndarray:
        """`[targets, frames]`, in cells, of the nearest listed target; NaN where there is none or it is not scored."""
        target, row = self.near(rows).nonzero()
        frame, error = rows.frame.to_numpy()[row], np.full(self.position.shape, np.nan)
        np.fmin.at(error, (target, frame), abs(rows.position.to_numpy()[row] - self.position[target, frame]))
        return np.where(self.scored, error, np.nan)


@dataclass(frozen=True)
class Holding:
    """One detector's results on a scene, with and without its targets.

    Attributes:
        quiet: The statistics `[trials]` without targets, once the detector has settled.
        threshold: For an equal measured Pfa: the detector's own, raised if it gives too many false alarms here.
        found: For `equal` and `asked` Pfa, each target's share of frames.
        by_chance: The same in the scene without targets, as when a building stands where a slow target would be.
        range_error: `[targets, frames]`.
        other_rows: Listed targets that are near no true one.
    """

    quiet: np.ndarray
    threshold: float
    found: dict[str, np.ndarray]
    by_chance: dict[str, np.ndarray]
    range_error: np.ndarray
    other_rows: int

    @classmethod
    def measure(cls, detector: Detector, scene: RandomScene, truth: Truth) -> "Holding":
        # A rival with too few independent cells may judge no frame at all, which `detect` would refuse.
        without = detector.stream().push(scene.damage(scene.background).numpy())
        result = detector.stream().push(scene.iq.numpy()) if scene.target_kind else without
        quiet = without.statistic[SETTLING_FRAMES:][truth.live[SETTLING_FRAMES:]]
        quiet = quiet[~np.isnan(quiet)]
        thresholds = {"equal": max(equal_pfa_threshold(quiet, detector.pfa), detector.threshold)}
        thresholds["asked"] = detector.threshold
        found, by_chance = (
            {basis: truth.found_share(best, threshold) for basis, threshold in thresholds.items()}
            for best in map(truth.best_statistic, (result, without))
        )
        rows = result.targets
        other_rows = int((~truth.near(rows).any(0) & (rows.frame.to_numpy() >= SETTLING_FRAMES)).sum())
        return cls(quiet, thresholds["equal"], found, by_chance, truth.range_error(rows), other_rows)
