"""Time and peak memory at one size and at ten times that size, each in a process of its own.

python benchmarks/scaling.py RUN_DIR
"""

from collections.abc import Iterator
from functools import partial

from scenes import stream
from timing import Row, arguments, at_ten_times, show, sized

import metaradar
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter

# Each work's warm-up and smaller size: cells or frames, scenes, and trials.
STREAMED, SCENES, TRIALS = sized(((40, 1000), (100, 1000), (10**4, 2 * 10**5)), ((12, 12), (2, 2), (20, 20)))
ADAPTIVE = sized((100, 200), (50, 50))


def count(trials: int) -> None:
    detectors = {name: metaradar.load_detector(name) for name in ("default", "ca_cfar", "glrt")}
    count_false_alarms(detectors, Case("IV", named_clutter("IV")), trials, Context(), sets=trials // TRIALS[0])


def recognize(run: str, scenes: int) -> None:
    from groups import pairs

    few = pairs(SCENES[0])
    channels = (each.repeat(scenes // SCENES[0], 1, 1) for each in (few.sum, few.difference))
    metaradar.load_recognizer(run).recognize(*channels, few.range_m)


def all_rows(run: str) -> Iterator[Row]:
    works = {
        "ca_cfar, cells by 1000 frames": (partial(stream, "ca_cfar", sized(1000, 1)), *STREAMED),
        "glrt, cells by 20 frames": (partial(stream, "glrt", sized(20, 1)), *ADAPTIVE),
        "anmf, cells by 20 frames": (partial(stream, "anmf", sized(20, 1)), *ADAPTIVE),
        "recognition, scenes": (partial(recognize, run), *SCENES),
        "Monte Carlo, trials": (count, *TRIALS),
    }
    for name, (work, warm_up, size) in works.items():
        yield at_ten_times(name, work, warm_up, size)


if __name__ == "__main__":
    show(all_rows(*arguments()))
