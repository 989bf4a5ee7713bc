"""Monte Carlo trials in chunks: the same samples for every detector, shared out among the ranks."""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np
import torch
from scipy import special
from torch import Generator, Tensor

from metaradar.batches import batch_size
from metaradar.detection.base import Detector, Scorer
from metaradar.dsp.doppler import steering
from metaradar.errors import InputError
from metaradar.evaluation.detection.counting import AlarmCounts, rate_interval
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import ClutterModel, background_power
from metaradar.simulation.draws import derived_seed, phasors
from metaradar.simulation.radar import Radar
from metaradar.simulation.trials import EDGE_CELLS, Trials, draw_trials

MAX_TRIALS, MAX_TESTS, MAX_PD_TRIALS = 10**9, 10**4, 10**5
PD_TESTS = 50
# Cells from one target to the next, so that together they do not look like a change in the clutter.
TARGET_SPACING = 8
# Cells in a chunk's recording, at the least.
RANGE_CELLS = 32


@dataclass(frozen=True)
class Case:
    """What surrounds the tested cell.

    Attributes:
        beyond: The clutter of all cells above the tested one, if it stands at an edge.
        split: Whether half of a target's power is in the next cell.
        dopplers: Where targets are tested.
        most_tests: Frames that one history may serve. Keep it small where the clutter changes with time.
    """

    name: str
    clutter: ClutterModel
    radar: Radar = field(default_factory=Radar)
    history: int = 25
    beyond: ClutterModel | None = None
    split: bool = False
    dopplers: tuple[float, ...] = ()
    most_tests: int = MAX_TESTS


def check_trials(trials: float, most: float = MAX_TRIALS) -> float:
    if not 1 <= trials <= most:
        raise InputError(f"the number of trials must be 1 to {most:.0e}, got {trials:g}")
    return trials


def _chunks(
    case: Case, purpose: str, sets: int, tests: int, context: Context, spacing: int = 1
) -> Iterator[tuple[int, Trials, Generator]]:
    """This rank's share of the sets. Chunks are seeded by their number, so the ranks' sum is one process's result."""
    cells = batch_size(context.device, 2**20) // (case.radar.pulses * (tests + 4 * case.history))
    cells = max(RANGE_CELLS, min(cells, batch_size(context.device, 2**18 // case.radar.pulses**2), 2048))
    step = math.ceil(cells / (spacing if case.beyond is None else 2 * EDGE_CELLS))
    for first in context.share(range(0, sets, step), f"{case.name}, {purpose}"):
        seed = derived_seed(context.seed, zlib.crc32(f"{purpose} {case.name}".encode()), first)
        generator, count = Generator(context.device).manual_seed(seed), min(step, sets - first)
        trials = draw_trials(case.clutter, case.radar, generator, count, tests, case.history, case.beyond, spacing)
        yield first, trials, generator


@torch.no_grad()
def count_false_alarms(
    detectors: Mapping[str, Detector], case: Case, trials: float, context: Context, sets: int = 400
) -> dict[str, AlarmCounts]:
    """Run at least `trials` target-free trials, on `sets` histories or as many as keep `case.most_tests` to each."""
    tests = min(case.most_tests, max(PD_TESTS, math.ceil(trials / sets)))
    sets = math.ceil(trials / tests)
    counts = {name: AlarmCounts.empty(sets) for name in detectors}
    for first, chunk, _ in _chunks(case, "false alarms", sets, tests, context):
        for name, detector in detectors.items():
            counts[name].add(detector.prepare(chunk)(None), detector.threshold, first)
    ranks = context.gather(counts)
    return {name: reduce(add, (rank[name] for rank in ranks)) for name in detectors}


class TargetTrials:
    """Trials to which a Swerling 0 target of any Doppler and strength can be added, each adapted to only once."""

    @torch.no_grad()
    def __init__(self, detectors: Mapping[str, Detector], case: Case, trials: float, context: Context) -> None:
        self.case, self.context = case, context
        self.background = background_power(case.clutter, case.radar)
        shares = torch.tensor([0, 0.5, 0.5] if case.split else [0, 1, 0], device=context.device).sqrt()
        self.tests = min(PD_TESTS, case.most_tests)
        self.chunks: list[tuple[dict[str, Scorer], Tensor]] = []
        # A ROC curve asks for the same statistics at each threshold.
        self._latest: tuple[object, list[Tensor]] = None, []
        sets = math.ceil(trials / self.tests)
        for _, chunk, generator in _chunks(case, "targets", sets, self.tests, context, TARGET_SPACING):
            scorers = {name: detector.prepare(chunk) for name, detector in detectors.items()}
            self.chunks.append((scorers, (phasors(generator, *chunk.tests.shape[:3]) * shares)[..., None]))

    def pd(self, name: str, threshold: float, doppler: float, scnr_db: float) -> tuple[float, float, float]:
        """The probability of detection and its 95% interval."""
        if self._latest[0] != (point := (name, doppler, scnr_db)):
            self._latest = point, self._statistics(*point)
        counts = self.context.joined(count for each in self._latest[1] for count in (each > threshold).sum(1).tolist())
        return rate_interval(np.array(counts), self.tests)

    @torch.no_grad()
    def _statistics(self, name: str, doppler: float, scnr_db: float) -> list[Tensor]:
        tone = steering(torch.tensor(doppler, dtype=torch.float64), self.case.radar.pulses)
        echo = (tone * math.sqrt(self.background * 10 ** (scnr_db / 10))).to(self.context.device, torch.complex64)
        return [scorers[name](amplitude * echo) for scorers, amplitude in self.chunks]


def needed_scnr_db(
    pd_at: Callable[[float], tuple[float, float, float]], start_db: float, wanted: float = 0.8, reach_db: float = 70
) -> tuple[float, float]:
    """The SCNR at which PD reaches `wanted`, and the half-width of its 95% interval. Infinite if it never does."""
    goal = special.ndtri(wanted)
    below: tuple[float, float] | None = None
    above: tuple[float, float] | None = None
    scnr_db, stride = start_db, 1.0
    while scnr_db < start_db + reach_db:
        pd, low, high = pd_at(scnr_db)
        # PD against decibels is nearly straight on a probit scale, so few evaluations are needed.
        point = (scnr_db, float(special.ndtri(np.clip(pd, 1e-4, 1 - 1e-4))))
        below, above = (point, above) if pd < wanted else (below, point)
        if below is None or above is None:
            scnr_db += math.copysign(max(0.4, stride * abs(goal - point[1])), goal - point[1] or -1) * 1.2
            stride *= 1.4
            if scnr_db < start_db - reach_db:
                return -math.inf, math.nan
            continue
        slope = max((above[1] - below[1]) / (above[0] - below[0]), 1e-6)
        crossing = below[0] + (goal - below[1]) / slope
        if abs(point[1] - goal) < 0.1 or above[0] - below[0] < 1.5:
            spread = special.ndtri(np.clip([low, high], 1e-5, 1 - 1e-5))
            return crossing, float(spread[1] - spread[0]) / (2 * slope)
        margin = 0.1 * (above[0] - below[0])
        scnr_db = min(max(crossing, below[0] + margin), above[0] - margin)
    return math.inf, math.nan
