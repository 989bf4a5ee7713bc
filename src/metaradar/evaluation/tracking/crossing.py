"""Whether each target keeps one track."""

import numpy as np
import pandas as pd
from torch import Generator

from metaradar.errors import whole_number
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.bounds import clopper_pearson
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.holding import doppler_distance
from metaradar.evaluation.detection.lineup import TRAINED, build_detectors
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.choices import Choices
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.tracking.stream import track

CELLS, FLOOR_PFA, BELOW_DB = 64, 1e-6, 7.0
# A track follows a target while it is this near, and is unbroken if it does so in this share of the target's frames.
NEAR_CELLS, UNBROKEN = 2.0, 0.85


def crossing_scene(generator: Generator, frames: int) -> Scene:
    """Two targets that cross in range, 3 to 20 dB above the one-frame floor, and a third `BELOW_DB` under it.

    Half of the Dopplers are inside the clutter. The third target is there from the first frame in half of the scenes.
    """
    choose, radar = Choices(generator), Radar()
    clutter = named_clutter(choose.choice(("II", "III", "IV")))
    floor, lobe, dopplers = Floor(clutter, radar), clutter.lobes[0], list[float]()
    while len(dopplers) < 3:
        inside = radar.doppler(lobe.velocity_mps + lobe.spread_mps * choose.uniform(-2, 2))
        doppler = inside if choose.chance(0.5) else choose.uniform(-0.5, 0.5)
        # One frame cannot tell two targets apart that share a cell and a Doppler.
        if (doppler_distance(np.array(dopplers), doppler) > 2 / radar.pulses).all():
            dopplers.append(doppler)
    fastest, meeting = min(0.25, 0.6 * CELLS / frames), choose.uniform(0.45, 0.55) * CELLS
    targets = []
    for doppler, sign in zip(dopplers, (1, -1, 0), strict=True):
        rate = fastest * (sign * choose.uniform(0.3, 1) if sign else choose.uniform(-1, 1))
        start = 0 if sign or choose.chance(0.5) else frames // 8
        middle = meeting if sign else CELLS / 2 + choose.uniform(-1, 1) * ((CELLS - abs(rate) * frames) / 2 - 2)
        scnr_db = floor.scnr_db(doppler, FLOOR_PFA) + (choose.uniform(3, 20) if sign else -BELOW_DB)
        cell = round(middle - rate * (frames / 2 - start))
        targets.append(Target(cell, doppler / radar.doppler(1), scnr_db, start=start, cells_per_frame=rate))
    return Scene([clutter], targets, frames, CELLS)


def followed(scene: Scene, tracks: pd.DataFrame) -> list[float]:
    """For each target, the largest share of its frames in which one track is near it."""
    shares = []
    for target in scene.targets:
        frame, position = (each.numpy() for each in target.track(scene.receiver, scene.frames))
        near = abs(tracks.position - np.interp(tracks.frame, frame, position[:, 0], np.nan)) <= NEAR_CELLS
        shares.append(max(near.groupby(tracks.track).sum(), default=0) / len(frame))
    return shares


class CrossingTargets(Benchmark):
    """Scenes of `crossing_scene`, tracked as `metaradar detect` would."""

    def __init__(self, scenes: int = 100, frames: int = 200, pfa: float = 1e-4) -> None:
        self.scenes, self.frames, self.pfa = whole_number("scenes", scenes, 1), whole_number("frames", frames, 40), pfa

    def run(self, context: Context) -> Section:
        (detector,), rows = build_detectors({"default": {"name": TRAINED}}, self.pfa, context).values(), []
        for number in context.share(range(self.scenes), "Crossing targets"):
            generator = Generator().manual_seed(1_000_000 * context.seed + number)
            scene = crossing_scene(generator, self.frames)
            tracks = track(scene.draw(generator), detector)
            shares, count = followed(scene, tracks), tracks.track.nunique()
            rows.append((number, count == 3 and min(shares) >= UNBROKEN, count, *shares))
        table = pd.DataFrame(context.joined(rows), columns=["scene", "right", "tracks", "rising", "falling", "weak"])
        means = table.drop(columns="scene").mean()
        means["right_low"], means["right_high"] = clopper_pearson(means.right, self.scenes)
        return Section(
            "Crossing targets",
            f"Two targets cross in range in Clutter II, III or IV, beside one {BELOW_DB:g} dB under the one-frame "
            f"floor for Pfa {FLOOR_PFA:g}, for {self.frames} frames. A scene is right if it has just three tracks, and "
            f"each target has one within {NEAR_CELLS:g} cells in {UNBROKEN:.0%} of its frames or more.",
            metrics={"tracks/crossing_right": means.right},
            tables={"crossing": pd.DataFrame([means]), "crossing_scenes": table},
            headline="crossing",
        )
