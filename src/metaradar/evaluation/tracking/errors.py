"""Tracking error on random whole scenes, beside CA-CFAR with a Stone Soup tracker."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from torch import Generator

from metaradar.detection.catalogue import load_detector
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.bounds import ratio_interval
from metaradar.evaluation.detection.lineup import TRAINED, build_detectors
from metaradar.evaluation.section import Context, Section
from metaradar.evaluation.tracking.gospa import gospa
from metaradar.evaluation.tracking.peer import StoneSoupTracker
from metaradar.simulation.random_scenes import RandomScene, draw_random_scene
from metaradar.tracking.stream import track

CUTOFF_CELLS, RESAMPLES = 3.0, 1000
# What the rival's tuning may try. It steps through each setting's values for as long as the error falls.
CHOICES: dict[str, tuple[Any, ...]] = {
    "pfa": (3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8),
    "window": ("hann", "chebwin:50", "chebwin:70", "chebwin:90"),
    "hits": (3, 5, 8, 12, 18, 27, 40, 60),
    "position_sd": (0.05, 0.1, 0.2, 0.4, 0.7, 1.4),
    "doppler_sd": (0.001, 0.002, 0.005, 0.01, 0.03, 0.08),
    "acceleration": (0.0003, 0.001, 0.003, 0.01, 0.03, 0.1),
    "coast": (2, 4, 8, 16, 32),
    "tentative_coast": (1, 2, 3, 6, 12),
}


def scene_error(scene: RandomScene, tracks: pd.DataFrame, order: float = 1) -> float:
    """The mean over the frames of GOSPA, in resolution cells."""
    scale, frame, position = scene.receiver.oversampling, tracks.frame.to_numpy(), tracks.position.to_numpy()
    truths = zip(scene.target_position.T.numpy(), scene.target_present.T.numpy(), strict=True)
    errors = [
        gospa(truth[present] / scale, position[frame == number] / scale, CUTOFF_CELLS, order)
        for number, (truth, present) in enumerate(truths)
    ]
    return float(np.mean(errors))


def rival_tracks(scene: RandomScene, pfa: float, window: str, **settings: Any) -> pd.DataFrame:
    """It is given the receiver's oversampling, which ours has to measure."""
    targets = load_detector("ca_cfar", pfa, window=window, oversampling=4).detect(scene.iq).targets
    return StoneSoupTracker(**settings)(targets, len(scene.iq), scene.receiver.oversampling)


class TrackingError(Benchmark):
    """Scores what `metaradar detect` would write, with its own settings.

    Args:
        rival: A value for each key of `CHOICES`.
        tuning_scenes: Tune the rival further on this many other scenes first.
    """

    def __init__(
        self,
        rival: Mapping[str, Any],
        scenes: int = 100,
        tuning_scenes: int = 0,
        frames: int = 80,
        cells: int = 64,
        pulses: int = 32,
        pfa: float = 1e-4,
    ) -> None:
        if scenes < 1 or set(rival) != set(CHOICES):
            raise InputError(f"the tracking benchmark needs a scene, and the rival's {', '.join(CHOICES)}")
        self.rival, self.scenes, self.tuning_scenes = dict(rival), scenes, tuning_scenes
        self.size, self.pfa = (frames, cells, pulses), pfa

    def scene(self, seed: int, number: int) -> RandomScene:
        return draw_random_scene(Generator().manual_seed(1_000_000 * (seed + 1) + number), *self.size)

    def run(self, context: Context) -> Section:
        (detector,) = build_detectors({"default": {"name": TRAINED}}, self.pfa, context).values()
        rival, rows = self._tuned([self.scene(context.seed, -1 - each) for each in range(self.tuning_scenes)]), []
        for number in context.share(range(self.scenes), "Tracking error"):
            scene = self.scene(context.seed, number)
            both = {"ours": track(scene.iq, detector), "rival": rival_tracks(scene, **rival)}
            row = {"scene": number, "kind": scene.kind, "targets": len(scene.target_kind)}
            row |= {f"{name}_tracks": tracks.track.nunique() for name, tracks in both.items()}
            rows.append(row | {f"{n}_{p}": scene_error(scene, tracks, p) for n, tracks in both.items() for p in (1, 2)})
        table, summary = pd.DataFrame(context.joined(rows)), []
        for order in (1, 2):
            ours, theirs = (table[f"{name}_{order}"].to_numpy() for name in ("ours", "rival"))
            low, high = ratio_interval(ours, theirs, RESAMPLES)
            means = {"ours": ours.mean(), "rival": theirs.mean(), "ratio": ours.sum() / max(theirs.sum(), 1e-9)}
            summary.append({"order": order, **means, "low": low, "high": high})
        return Section(
            "Tracking error",
            f"GOSPA of the position, with a cutoff of {CUTOFF_CELLS:g} resolution cells, as a mean over the frames of "
            f"{self.scenes} random scenes. Multipath counts as false targets. The rival is CA-CFAR with Stone Soup's "
            f"tracker, at {rival}. The interval of the ratio is 95%, over the scenes.",
            metrics={f"tracks/gospa_ratio_{row['order']}": row["ratio"] for row in summary},
            tables={"gospa": pd.DataFrame(summary), "gospa_scenes": table},
            headline="gospa",
        )

    def _tuned(self, scenes: list[RandomScene]) -> dict[str, Any]:
        def error(settings: dict[str, Any]) -> float:
            return sum(scene_error(scene, rival_tracks(scene, **settings)) for scene in scenes)

        best, least = self.rival, error(self.rival)
        for name, values in CHOICES.items() if scenes else ():
            start = values.index(best[name]) if best[name] in values else 0
            for onward in (values[start + 1 :], values[:start][::-1]):
                for value in onward:
                    if (found := error(best | {name: value})) >= least:
                        break
                    best, least = best | {name: value}, found
        return best
