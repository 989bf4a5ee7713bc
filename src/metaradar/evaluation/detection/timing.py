"""The time that each detector takes for one cell under test."""

import time

import numpy as np
import pandas as pd
import torch

from metaradar.detection.base import Stream
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar

# Every detector has adapted after this many frames.
OPENING, REPEATS, LEAST_CELLS = 26, 3, 70
# The IfCMD paper's Table 4, in microseconds. Its IfCMD ran on a GTX 1080.
PAPER_US = {"ifcmd": 12.5, "ca_cfar": 6.5e3, "mti_mtd": 1.74e5, "glrt": 1.28e6, "anmf": 3e6, "clutter_map": 5e3}


class TimePerCell(Benchmark):
    """Times a recording of Clutter III: the opening frames, in which detectors adapt, then three blocks of `frames`."""

    def __init__(self, detectors: Lineup, cells: int = 240, frames: int = 200, pfa: float = 1e-6) -> None:
        if cells < LEAST_CELLS or frames < 1:
            raise InputError(f"timing needs {LEAST_CELLS} cells and a frame, got {cells} and {frames}")
        check_lineup(detectors)
        self.detectors, self.cells, self.frames, self.pfa = detectors, cells, frames, pfa

    def run(self, context: Context) -> Section:
        generator, count = torch.Generator().manual_seed(context.seed), OPENING + REPEATS * self.frames
        iq = named_clutter("III").draw(Radar(), generator, 1, count, self.cells)[0].numpy()
        rows = []
        for label, detector in build_detectors(self.detectors, self.pfa, context, variants=False).items():
            stream = detector.stream()
            opening_ms = 1e3 * _seconds(stream, iq[:OPENING]) / self.cells
            times = [_seconds(stream, block) for block in np.split(iq[OPENING:], REPEATS)]
            low, middle, high = 1e6 * np.sort(times) / (self.frames * self.cells)
            rows.append((label, middle, low, high, opening_ms, PAPER_US.get(label, np.nan)))
        columns = ["detector", "us_per_cell", "fastest_us", "slowest_us", "opening_ms_per_cell", "paper_us"]
        return Section(
            "Time for one cell under test",
            f"The IfCMD paper's Table 4, on {context.device} with {torch.get_num_threads()} threads: the median of "
            f"{REPEATS} blocks of {self.frames} frames by {self.cells} cells. The first {OPENING} frames, which "
            "include adapting or fine-tuning, are timed apart.",
            tables={"paper_timing": pd.DataFrame(rows, columns=columns)},
            headline="paper_timing",
        )


def _seconds(stream: Stream, block: np.ndarray) -> float:
    """NumPy results wait for the device, so this is the whole time on a GPU too."""
    start = time.perf_counter()
    stream.push(block)
    return time.perf_counter() - start
