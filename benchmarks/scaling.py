"""Time and peak memory at one size and at ten times that size, each in a process of its own.

python benchmarks/scaling.py RUN_DIR
"""

import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import Row, seconds, show

import metaradar
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar

BLOCK_FRAMES = 20


def stream(name: str, frames: int, cells: int) -> None:
    """Blocks are drawn as they are needed, so that only the detector holds memory."""
    detector, generator = metaradar.load_detector(name).stream(), torch.Generator().manual_seed(0)
    for _ in range(frames // BLOCK_FRAMES):
        detector.push(named_clutter("IV").draw(Radar(), generator, 1, BLOCK_FRAMES, cells)[0])


def count(trials: int) -> None:
    detectors = {name: metaradar.load_detector(name) for name in ("default", "ca_cfar", "glrt")}
    count_false_alarms(detectors, Case("IV", named_clutter("IV")), trials, Context(), sets=trials // 10**4)


def recognize(run: str, scenes: int) -> None:
    from groups import pairs

    few = pairs(100)
    channels = (each.repeat(scenes // 100, 1, 1) for each in (few.sum, few.difference))
    metaradar.load_recognizer(run).recognize(*channels, few.range_m)


def measure(work: Callable[[int], None], warm_up: int, size: int) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MiB."""
    work(warm_up)
    return seconds(partial(work, size), 1), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def all_rows(run: str) -> Iterator[Row]:
    works = {
        "default, cells by 200 frames": (partial(stream, "default", 200), 40, 1000),
        "default, frames of 240 cells": (partial(stream, "default", cells=240), 40, 1000),
        "ca_cfar, cells by 1000 frames": (partial(stream, "ca_cfar", 1000), 40, 1000),
        "recognition, scenes": (partial(recognize, run), 100, 1000),
        "Monte Carlo, trials": (count, 10**4, 2 * 10**5),
    }
    for name, (work, warm_up, size) in works.items():
        # A spawned process would start with this one's peak memory.
        with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
            small, large = (pool.apply(measure, (work, warm_up, each)) for each in (size, 10 * size))
        yield {"work": name, "size": size, "s": small[0], "s_at_10x": large[0], "mib": small[1], "mib_at_10x": large[1]}


if __name__ == "__main__":
    show(all_rows(sys.argv[1]))
