"""What each value of `Tuning` is for: one small scene, with the value and without it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pandas as pd
import torch
from torch import Generator, Tensor

from metaradar.detection.base import Detections, Detector
from metaradar.detection.front_end import FrontEnd
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.lineup import TRAINED, Lineup, build_detectors
from metaradar.evaluation.detection.monte_carlo import Case, TargetTrials
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.clutter import Clutter, ClutterModel, Lobe, named_clutter
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture

PFA = 1e-4
SPIKY, WIDE = named_clutter("III", texture=Texture(0.5)), Clutter([Lobe(60, 0, 2.5)])


@dataclass(frozen=True)
class Probe:
    """`off` is the value that takes the mechanism away, and `measure` gives the `figure`."""

    off: float
    figure: str
    measure: Callable[[Detector], float]


def _draw(clutter: str | ClutterModel = "noise", targets: Sequence[Target] = (), **options: object) -> Tensor:
    return Scene([clutter], targets, **{"frames": 50, "cells": 48} | options).draw(Generator().manual_seed(0))  # type: ignore[arg-type]


def _pfa_ratio(result: Detections, first: int = 25) -> float:
    return float((result.statistic[first:] > Detector.threshold_for(1e-2)).float().mean()) / 1e-2


def _mended(detector: Detector, iq: Tensor) -> Tensor:
    return FrontEnd(iq.shape[1], iq.shape[2], iq.device, detector.tuning)(iq)


def _altered(detector: Detector, iq: Tensor) -> float:
    return float((_mended(detector, iq) != iq).any((1, 2)).float().mean())


def _refill_error_db(detector: Detector) -> float:
    clean = _draw(WIDE, radar=Radar(16))
    mended = _mended(detector, clean.index_fill(2, torch.tensor(0), 0))
    return 10 * math.log10((mended - clean)[..., 0].abs().square().mean())


def _rows(detector: Detector, *targets: Target, **options: object) -> float:
    return len(detector.detect(_draw("noise", targets, **options)).targets.query("frame >= 10")) / 40


def _pd(detector: Detector, case: Case, above_floor_db: float, doppler: float = 0.0) -> float:
    scnr_db = Floor(case.clutter, case.radar).scnr_db(doppler, PFA) + above_floor_db
    return TargetTrials({"": detector}, case, 3000, Context()).pd("", detector.threshold, doppler, scnr_db)[0]


def _held(detector: Detector, *targets: Target) -> float:
    return float(detector.detect(_draw("noise", targets)).detected[35:, int(targets[0].cell)].float().mean())


def _changing(frames: int, cells: int) -> Tensor:
    """Clutter III replaces noise at frame 26."""
    return torch.cat([_draw("noise", frames=26, cells=cells), _draw("III", frames=frames - 26, cells=cells)])


def _fitting_after_change(detector: Detector) -> float:
    stream = detector.stream()
    stream.push(_changing(76, 288))
    return float((stream.background.recent.mean(1) < 10).float().mean())  # type: ignore[attr-defined]


def _examined(detector: Detector) -> float:
    rows = []
    hook = detector.network.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output[0])))  # type: ignore[attr-defined]
    judged = detector.detect(_draw("III")).statistic.numel()
    hook.remove()
    return sum(rows) / judged


def _drift(detector: Detector) -> float:
    return _pfa_ratio(detector.detect(_draw(named_clutter("III", drift_db=0.05, drift_mps=0.01), frames=200)), 100)


def _censored_spikes(detector: Detector) -> float:
    stream, shares = detector.stream(), []
    for block in _draw(SPIKY, frames=60, cells=96).split(5):
        stream.push(block)
        shares.append(float(stream.background.holding.float().mean()))  # type: ignore[attr-defined]
    return sum(shares) / len(shares)


def _least_slope(detector: Detector) -> float:
    stream, slopes = detector.stream(), []
    for block in _draw("III", frames=150, cells=4).split(5):
        stream.push(block)
        slopes.append(stream.slope.value)  # type: ignore[attr-defined]
    return min(slopes)


LONG = Target(20.2, 10, 25, cells=10, spread_mps=0.5)
STEADY = Case("III", named_clutter("III"))
HANN, FINE = Receiver("hann"), Receiver("blackmanharris", 3)
PROBES = {
    "significance": Probe(1, "Clean frames that the front end alters", lambda d: _altered(d, _draw("III"))),
    "independent_below": Probe(
        1, "Pfa ratio at 3x oversampling", lambda d: _pfa_ratio(d.detect(_draw("III", cells=96, receiver=FINE)), 5)
    ),
    "order_share": Probe(0.25, "Error of a refilled first pulse in wide clutter, dB over the noise", _refill_error_db),
    "least_cells": Probe(
        1, "Frames of one glinting cell that the front end alters", lambda d: _altered(d, _glinting())
    ),
    "context_cells": Probe(10_000, "PD of a target there from the start", lambda d: _held(d, Target(20, 10, 5))),
    "modelled_part": Probe(0, "Models that fit 50 frames after new clutter, 288 cells", _fitting_after_change),
    "least_odds": Probe(0, "Cells of spiky clutter taken to hold a target", _censored_spikes),
    "screen_power": Probe(0, "Share of frames that the encoder must see", _examined),
    "level_deviations": Probe(0, "PD of a faint target in spiky clutter", lambda d: _pd(d, Case("K", SPIKY), -8)),
    "most_share": Probe(1e-300, "PD of a spread target", lambda d: _held(d, Target(20, 10, 8, spread_mps=2.5))),
    "hard_zone_bonus": Probe(0, "PD inside Clutter III, at the floor", lambda d: _pd(d, STEADY, 0)),
    "loud_frame_bonus": Probe(
        0, "PD in spiky clutter", lambda d: _pd(d, Case("K", named_clutter("II", texture=Texture(0.5))), 3, 0.25)
    ),
    "pair_share": Probe(1e-300, "PD of a target split between cells", lambda d: _pd(d, replace(STEADY, split=True), 1)),
    "pair_ratio": Probe(
        math.inf,
        "Hits in each frame of one point target, 8 cells",
        lambda d: float(d.detect(_draw("noise", [Target(4, 10, 10, start=25)], cells=8)).detected.sum()) / 25,
    ),
    "counted_level": Probe(30, "Pfa ratio in drifting clutter", _drift),
    "trusted_crossings": Probe(0.01, "Least tail slope in steady clutter", _least_slope),
    "peak_edge_db": Probe(1, "Rows in each frame of one long target", lambda d: _rows(d, LONG)),
    "sidelobe_margin": Probe(
        100,
        "Rows in each frame of a strong and a weak target",
        lambda d: _rows(d, Target(12.3, 10, 55), Target(32.3, 10, 10), receiver=HANN),
    ),
    "longest_gap": Probe(0, "Rows in each frame of one long target", lambda d: _rows(d, LONG)),
    "widest_spread": Probe(
        0, "Rows in each frame of one spread target", lambda d: _rows(d, Target(20.2, 10, 25, cells=4, spread_mps=2.5))
    ),
}


def _glinting() -> Tensor:
    """One cell, with an echo that lasts one pulse in every second frame."""
    iq = _draw(cells=1)
    iq[::2, 0, 9] += 1000
    return iq


def with_and_without(name: str, context: Context) -> tuple[float, float]:
    probe = PROBES[name]
    lineup: Lineup = {"with": {"name": TRAINED}, "without": {"name": TRAINED, "tuning": {name: probe.off}}}
    with torch.no_grad():
        first, second = map(probe.measure, build_detectors(lineup, PFA, context).values())
    return first, second


class TunedValues(Benchmark):
    """Takes away each of `names` in turn; by default all. It runs on the CPU."""

    def __init__(self, names: Sequence[str] = tuple(PROBES)) -> None:
        self.names = names

    def run(self, context: Context) -> Section:
        alone = Context(model_dir=context.model_dir, trust_code=context.trust_code)
        rows = [
            (
                name,
                getattr(Detector.tuning, name),
                PROBES[name].off,
                PROBES[name].figure,
                *with_and_without(name, alone),
            )
            for name in self.names
        ]
        return Section(
            "Tuned values",
            f"Each value on one small seeded scene, at a Pfa of {PFA:g}. Pfa ratios are measured over asked, at 1e-2.",
            tables={"tuned_values": pd.DataFrame(rows, columns=["name", "value", "off", "figure", "with", "without"])},
            headline="tuned_values",
        )
