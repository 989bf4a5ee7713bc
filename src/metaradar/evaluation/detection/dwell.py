"""What a dwell gains over one frame and over its rivals, and the false alarms that it gives."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor

from metaradar.detection.base import Detector
from metaradar.detection.classical.over_time import DwellDetector
from metaradar.dsp.doppler import steering
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import PD_COLUMNS, rate_interval
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.lineup import Lineup, build_cases, build_detectors, label_of, with_dwell
from metaradar.evaluation.detection.monte_carlo import Case, needed_scnr_db
from metaradar.evaluation.detection.plots import draw_pd, panel_grid, with_legend
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.clutter import background_power
from metaradar.simulation.draws import phasors, uniform
from metaradar.tracking.stream import TrackStream

SPACING, FASTEST_CELLS, FADE_FRAMES, BLOCK_FRAMES = 8, 0.25, 3, 100
# A CFAR's targets stand outside each other's references.
CFAR_SPACING = 20
# Under the one-frame floor: the targets of the curves of PD against the dwell.
BELOW_DB = 7.0


def _is_continuous(case: Case) -> bool:
    return getattr(case.clutter, "continuous", False)


class StayingEchoes:
    """A recording whose last `dwell` frames can be given `count` targets, at any level above the one-frame floor."""

    def __init__(
        self, case: Case, dopplers: Sequence[float], dwell: int, count: int, pfa: float, generator: Generator, gap: int
    ) -> None:
        pulses, device, spacing = case.radar.pulses, generator.device, gap + math.ceil(dwell * FASTEST_CELLS)
        self.iq = case.clutter.draw(case.radar, generator, 1, case.history + dwell, (count + 1) * spacing)[0]
        floor = Floor(case.clutter, case.radar, case.history)
        # Off the Doppler grid by up to a quarter of a bin.
        doppler = torch.tensor(dopplers, device=device).repeat(count)[:count]
        doppler = doppler + uniform(generator, count, low=-0.25, high=0.25) / pulses
        floor_db = torch.tensor([floor.scnr_db(each, pfa) for each in doppler.tolist()], device=device)
        # An echo that switches on in a continuous series would be found by its step. So it fades in, and stays put.
        continuous = _is_continuous(case)
        age = torch.arange(dwell + FADE_FRAMES * continuous - 1, -1, -1, device=device)
        echo = steering(doppler.double(), len(age) * pulses).to(self.iq.dtype)
        if continuous:
            rising = torch.arange(echo.shape[1], device=device) / ((FADE_FRAMES - 1) * pulses)
            echo *= (rising.clamp(max=1) * math.pi / 2).sin().square()
        echo = echo.view(count, -1, pulses) * phasors(generator, count, 1 if continuous else dwell, 1)
        self.echo = echo * (background_power(case.clutter, case.radar) * 10 ** (floor_db / 10)).sqrt()[:, None, None]
        offset = uniform(generator, count, 1, low=-FASTEST_CELLS, high=FASTEST_CELLS) * age * (not continuous)
        offset += uniform(generator, count, 1, low=-0.499, high=0.499)
        self.cell = spacing * torch.arange(1, count + 1, device=device)[:, None] + offset.round().long()
        self.frame = (len(self.iq) - 1 - age).expand_as(self.cell)

    def pd(self, detector: Detector, above_db: float) -> tuple[float, float, float]:
        """In the last frame and the cell that each target ends in, with its 95% interval."""
        iq = self.iq.index_put((self.frame, self.cell), self.echo * 10 ** (above_db / 20), accumulate=True)
        iq = iq[-detector.dwell :] if isinstance(detector, DwellDetector) else iq
        detected: Tensor = detector.detect(iq).detected
        return rate_interval(detected[-1, self.cell[:, -1]].long().cpu().numpy(), 1)


class DwellGain(Benchmark):
    """Runs `detect` on whole recordings. The first detector is the subject, and the others are its rivals.

    Args:
        cases: Arguments of `build_case` by name; `shared` holds those that all have.
        dwell: For the gains. `dwells` are those of the curves of PD, which is `BELOW_DB` under the one-frame floor.
        pfa: Asked of each detector, which keeps its own threshold.
        targets: For each PD.
    """

    def __init__(
        self,
        detectors: Lineup,
        cases: Mapping[str, Any],
        shared: Mapping[str, Any] | None = None,
        dwell: int = 16,
        dwells: Sequence[int] = (2, 4, 8, 16, 32),
        pfa: float = 1e-6,
        targets: int = 200,
    ) -> None:
        self.detectors, self.cases, self.dwell, self.dwells = detectors, build_cases(cases, shared), dwell, dwells
        self.pfa, self.targets = pfa, targets
        if targets < 1 or not all(case.dopplers for case in self.cases):
            raise InputError("the dwell benchmark needs a target, and Dopplers in each case")

    def run(self, context: Context) -> Section:
        points = [(case, doppler) for case in self.cases for doppler in case.dopplers]
        rows = (row for point in context.share(points, "Dwell") for row in self._gains(*point, context))
        table = pd.DataFrame(context.joined(rows))
        # Each detector's best variant at each point.
        table = table.loc[table.groupby(["case", "doppler", "detector"], sort=False).gain_db.idxmax()]
        means = table.pivot_table("gain_db", "case", "detector", sort=False)
        tables, figures = {"dwell_points": table, "dwell_gain": means.reset_index()}, {}
        if self.dwells:
            curves = pd.DataFrame([row for case in self.cases for row in self._curves(case, table, context)])
            tables["dwell_pd"] = curves
            figure, panels = panel_grid(len(self.cases))
            for axes, (name, own_curves) in zip(panels, curves.groupby("case", sort=False), strict=True):
                draw_pd(axes, own_curves, "dwell")
                axes.set(title=name, xlabel="Dwell (frames)", ylabel=f"PD, {BELOW_DB:g} dB under the floor")
            figures["dwell_pd"] = with_legend(figure)
        return Section(
            "Dwell",
            f"The gain is how far below the one-frame floor PD reaches 0.8 in {self.dwell} frames, at each detector's "
            f"own threshold for a Pfa of {self.pfa:g}, and with its best variant at each Doppler. A target stays for "
            "the whole dwell, crosses up to one cell in four frames, and counts if the cell that it ends in is "
            "detected. Its phase is random in each frame. In continuous clutter it is coherent instead, fades in "
            "before the dwell and stays in its cell.",
            metrics={f"dwell/{case}/{name}_gain_db": gain for (case, name), gain in means.stack().items()},
            tables=tables,
            figures=figures,
            headline="dwell_gain",
        )

    def _trials(
        self, case: Case, dopplers: Sequence[float], dwell: int, context: Context
    ) -> dict[str, partial[tuple[float, float, float]]]:
        """Each variant's PD as a function of the level."""
        detectors = build_detectors(with_dwell(self.detectors, dwell, _is_continuous(case)), self.pfa, context)
        gaps = {name: CFAR_SPACING if isinstance(each, DwellDetector) else SPACING for name, each in detectors.items()}
        seed = hash((context.seed, dwell, *dopplers)) % 2**62
        scenes = {
            gap: StayingEchoes(
                case, dopplers, dwell, self.targets, self.pfa, Generator(context.device).manual_seed(seed), gap
            )
            for gap in set(gaps.values())
        }
        return {name: partial(scenes[gaps[name]].pd, detector) for name, detector in detectors.items()}

    def _gains(self, case: Case, doppler: float, context: Context) -> list[dict[str, Any]]:
        rows, best = [], dict[str, float]()
        for name, pd_at in self._trials(case, [doppler], self.dwell, context).items():
            label = label_of(name)
            # One trial shows that a variant is no better than the best so far.
            if label in best and pd_at(best[label])[0] < 0.8:
                continue
            above_db, interval_db = needed_scnr_db(pd_at, best.get(label, -6.5 * math.log10(self.dwell)), reach_db=40)
            best[label] = min(above_db, best.get(label, 30))
            point = {"case": case.name, "doppler": doppler, "detector": label, "variant": name}
            rows.append(point | {"gain_db": -above_db, "interval_db": interval_db})
        return rows

    def _curves(self, case: Case, gains: pd.DataFrame, context: Context) -> list[dict[str, Any]]:
        """With the variant of each detector that is best at most of the case's Dopplers."""
        variants, rows = gains[gains.case == case.name].groupby("detector", sort=False).variant, []
        chosen = variants.agg(lambda names: names.mode()[0])
        for dwell in self.dwells:
            trials = self._trials(case, case.dopplers, dwell, context)
            for label, name in chosen.items():
                found = dict(zip(PD_COLUMNS, trials[name](-BELOW_DB), strict=True))
                rows.append({"case": case.name, "detector": label, "dwell": dwell, **found})
        return rows


class DwellFalseAlarms(Benchmark):
    """Counts false alarms and false tracks in whole target-free recordings of `cells` by `frames`.

    Args:
        dwell: With 1, the tracks are those that `metaradar detect` writes by default.
        pfa: Asked of each detector, for its tracks. `asked` are the rates at which its threshold is checked.
    """

    def __init__(
        self,
        detectors: Lineup,
        cases: Mapping[str, Any],
        dwell: int = 16,
        pfa: float = 1e-4,
        asked: Sequence[float] = (1e-2, 1e-3, 1e-4, 1e-5),
        cells: int = 1000,
        frames: int = 2000,
    ) -> None:
        self.detectors, self.cases, self.dwell = detectors, build_cases(cases, None), dwell
        self.pfa, self.asked, self.cells, self.frames = pfa, asked, cells, frames
        if cells < 1 or frames <= dwell + max(case.history for case in self.cases):
            raise InputError("counting false alarms needs a cell, and frames beyond the history and the dwell")

    def run(self, context: Context) -> Section:
        rows = (row for case in context.share(self.cases, "False alarms") for row in self._rates(case, context))
        table = pd.DataFrame(context.joined(rows))
        return Section(
            "False alarms and false tracks",
            f"Measured over asked Pfa with a dwell of {self.dwell}, after the first history and dwell. Intervals are "
            f"95%, over the cells. Tracks are counted from the first frame, at a Pfa of {self.pfa:g}.",
            metrics={f"dwell/{r.case}/{r.detector}_ratio_at_{r.asked_pfa:g}": r.ratio for r in table.itertuples()},
            tables={"dwell_pfa": table},
            headline="dwell_pfa",
        )

    def _rates(self, case: Case, context: Context) -> list[dict[str, Any]]:
        generator, rows = Generator(context.device).manual_seed(context.seed), []
        iq = case.clutter.draw(case.radar, generator, 1, self.frames, self.cells)[0]
        lineup = with_dwell(self.detectors, self.dwell, _is_continuous(case))
        for name, detector in build_detectors(lineup, self.pfa, context, variants=False).items():
            stream = TrackStream(detector, contiguous=_is_continuous(case))
            parts = [stream.push(block)[0].statistic.cpu().numpy() for block in iq.split(BLOCK_FRAMES)]
            statistic = np.concatenate(parts)[case.history + self.dwell :]
            for asked in self.asked:
                rates = rate_interval((statistic > Detector.threshold_for(asked)).sum(0), len(statistic))
                ratios = {key: rate / asked for key, rate in zip(("ratio", "low", "high"), rates, strict=True)}
                row = {"case": case.name, "detector": name, "asked_pfa": asked, "trials": statistic.size}
                rows.append(row | ratios | {"tracks": stream.tracker.confirmed})
        return rows
