"""Times a dwell with tracks beside detection alone, and the tracker beside Stone Soup on the same detections.

python benchmarks/tracking.py [--cpu]
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import torch
from timing import Row, row, seconds, show, sized

from metaradar import load_detector
from metaradar.evaluation.tracking.peer import StoneSoupTracker
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture
from metaradar.tracking.stream import track
from metaradar.tracking.tracker import Tracker

PFA = 1e-4


def scene(frames: int, cells: int, spacing: int, **changes: object) -> torch.Tensor:
    """Clutter IV, with a target clear of it in every `spacing` cells."""
    targets = [
        Target(cell, 5 + cell % 13, -48, cells_per_frame=0.05 * (cell % 3 - 1))
        for cell in range(spacing // 2, cells, spacing)
    ]
    return Scene([named_clutter("IV", **changes)], targets, frames, cells).draw(torch.Generator().manual_seed(1))


def dwell_rows() -> Iterator[Row]:
    sea = {"continuous": True, "texture": Texture(1, frames=20)}
    cases = {"steady": (240, {}), "steady, wide": (1200, {}), "contiguous sea": (120, sea)}
    for name, (cells, changes) in cases.items():
        iq, contiguous = scene(sized(100, 20), sized(cells, 24), 100, **changes), bool(changes)
        alone, dwell = load_detector(pfa=PFA), load_detector(pfa=PFA, dwell=16, contiguous=contiguous)
        track(iq[:20, :24], dwell)  # a dwell's threshold is worked out once in a process
        ours_s, alone_s = seconds(partial(track, iq, dwell), 1), seconds(partial(alone.detect, iq), 1)
        note = f"{ours_s / alone_s:.2f} times detection alone"
        yield row(f"dwell and tracks, {name}, {iq.shape[1]} cells x {len(iq)}", ours_s, alone_s, note)


def our_tracks(targets: pd.DataFrame, cells: int) -> pd.DataFrame:
    return Tracker(cells, 32, PFA).push(targets)


def tracker_rows() -> Iterator[Row]:
    for count, frames in sized(((3, 100), (30, 40)), ((3, 100),)):
        cells = 80 * count
        targets = load_detector("ca_cfar", PFA).detect(scene(frames, cells, 80)).targets
        works = partial(our_tracks, targets, cells), partial(StoneSoupTracker(), targets, frames)
        ours, theirs = (np.sort(each.position[each.frame == frames - 1]) for each in (work() for work in works))
        assert len(ours) == len(theirs) == count and abs(ours - theirs).max() < 1
        yield row(f"tracker, {count} targets x {frames} frames", *(seconds(work, 3) for work in works))


def all_rows() -> list[Row]:
    return [*dwell_rows(), *tracker_rows()]


if __name__ == "__main__":
    show(all_rows())
