"""What a dwell gains over one frame, and the false alarms that it gives."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Generator, Tensor

from metaradar.detection.base import Detector
from metaradar.dsp.doppler import steering
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import rate_interval
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.lineup import TRAINED, build_cases, build_detectors
from metaradar.evaluation.detection.monte_carlo import Case, needed_scnr_db
from metaradar.evaluation.detection.plots import draw_pd, panel_grid
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.clutter import background_power
from metaradar.simulation.draws import phasors, uniform

SPACING, FASTEST_CELLS, FADE_FRAMES = 8, 0.25, 3


class DwellGain(Benchmark):
    """Runs `detect` on whole recordings, with the default detector at each of `dwells`.

    Args:
        cases: Arguments of `build_case` by name; `shared` holds those that all have.
        pfa: Asked of the detector, which keeps its own threshold. `asked` are the rates at which that is checked.
        targets: For each PD. Each gets one of its case's Dopplers.
        cells, frames: Of the target-free recording.
        below_db: PD is also measured this far below the one-frame floor.
    """

    def __init__(
        self,
        cases: Mapping[str, Any],
        shared: Mapping[str, Any] | None = None,
        dwells: Sequence[int] = (2, 4, 8, 16, 32),
        pfa: float = 1e-6,
        asked: Sequence[float] = (1e-2, 1e-3, 1e-4, 1e-5),
        targets: int = 200,
        cells: int = 512,
        frames: int = 2000,
        below_db: float = 7.0,
    ) -> None:
        self.cases, self.dwells, self.pfa, self.asked = build_cases(cases, shared), dwells, pfa, asked
        self.targets, self.cells, self.frames, self.below_db = targets, cells, frames, below_db
        if min(targets, cells, len(dwells)) < 1 or frames <= max(dwells) + max(case.history for case in self.cases):
            raise InputError("the dwell benchmark needs a target, a cell, a dwell, and frames beyond history and dwell")

    def run(self, context: Context) -> Section:
        gains, rates = list[dict[str, Any]](), list[dict[str, Any]]()
        for case in self.cases:
            for dwell in self.dwells:
                entry = {"name": TRAINED, "dwell": dwell, "contiguous": getattr(case.clutter, "continuous", False)}
                (detector,) = build_detectors({"default": entry}, self.pfa, context).values()
                generator, row = (
                    Generator(context.device).manual_seed(context.seed),
                    {"case": case.name, "dwell": dwell},
                )
                rates += [row | rate for rate in self._rates(detector, case, dwell, generator)]
                if case.dopplers:
                    gains.append(row | self._gain(detector, case, dwell, generator))
        tables, figures = {"dwell_pfa": pd.DataFrame(rates)}, {}
        if gains:
            table = tables["dwell_gain"] = pd.DataFrame(gains)
            figures["dwell_pd"], (axes,) = panel_grid(1)
            draw_pd(axes, table.assign(detector=table.case), "dwell")
            axes.set(xlabel="Dwell (frames)", ylabel=f"PD, {self.below_db:g} dB below the one-frame floor")
            axes.legend(frameon=False)
        return Section(
            "Dwell",
            f"The gain is how far below the one-frame floor PD reaches 0.8, at the detector's own threshold for a Pfa "
            f"of {self.pfa:g}. A target is there for the whole dwell, crosses up to one cell in four frames, and "
            "counts if the cell that it ends in is detected. Its phase is random in each frame. In continuous "
            "clutter it is coherent instead, fades in before the dwell and stays in its cell. "
            "Intervals of the Pfa are 95%, over the cells.",
            metrics={f"dwell/{row['case']}/gain_db_at_{row['dwell']}": row["gain_db"] for row in gains},
            tables=tables,
            figures=figures,
            headline=list(tables)[-1],
        )

    def _rates(self, detector: Detector, case: Case, dwell: int, generator: Generator) -> list[dict[str, float]]:
        iq = case.clutter.draw(case.radar, generator, 1, self.frames, self.cells)[0]
        statistic, rows = detector.detect(iq).statistic[case.history + dwell :], []
        for asked in self.asked:
            rates = rate_interval((statistic > Detector.threshold_for(asked)).sum(0).cpu().numpy(), len(statistic))
            ratios = {name: rate / asked for name, rate in zip(("ratio", "low", "high"), rates, strict=True)}
            rows.append({"asked_pfa": asked, "trials": statistic.numel(), **ratios})
        return rows

    def _gain(self, detector: Detector, case: Case, dwell: int, generator: Generator) -> dict[str, float]:
        pulses, device, count = case.radar.pulses, generator.device, self.targets
        spacing = SPACING + math.ceil(dwell * FASTEST_CELLS)
        iq = case.clutter.draw(case.radar, generator, 1, case.history + dwell, (count + 1) * spacing)[0]
        floor = Floor(case.clutter, case.radar, case.history)
        # Off the Doppler grid by up to a quarter of a bin.
        doppler = torch.tensor(case.dopplers, device=device).repeat(count)[:count]
        doppler = doppler + uniform(generator, count, low=-0.25, high=0.25) / pulses
        floor_db = torch.tensor([floor.scnr_db(each, self.pfa) for each in doppler.tolist()], device=device)
        # An echo that switches on in a continuous series would be found by its step. So it fades in, and stays put.
        continuous = getattr(case.clutter, "continuous", False)
        age = torch.arange(dwell + FADE_FRAMES * continuous - 1, -1, -1, device=device)
        echo = steering(doppler.double(), len(age) * pulses).to(iq.dtype)
        if continuous:
            rising = torch.arange(echo.shape[1], device=device) / ((FADE_FRAMES - 1) * pulses)
            echo *= (rising.clamp(max=1) * math.pi / 2).sin().square()
        echo = echo.view(count, -1, pulses) * phasors(generator, count, 1 if continuous else dwell, 1)
        echo *= (background_power(case.clutter, case.radar) * 10 ** (floor_db / 10)).sqrt()[:, None, None]
        offset = uniform(generator, count, 1, low=-FASTEST_CELLS, high=FASTEST_CELLS) * age * (not continuous)
        offset += uniform(generator, count, 1, low=-0.499, high=0.499)
        cell = spacing * torch.arange(1, count + 1, device=device)[:, None] + offset.round().long()
        pd_at = partial(_pd, detector, iq, (len(iq) - 1 - age).expand_as(cell), cell, echo)
        above_db, interval_db = needed_scnr_db(pd_at, -6.5 * math.log10(dwell))
        found = dict(zip(("pd", "pd_low", "pd_high"), pd_at(-self.below_db), strict=True))
        return {"gain_db": -above_db, "interval_db": interval_db, **found}


def _pd(
    detector: Detector, iq: Tensor, frame: Tensor, cell: Tensor, echo: Tensor, above_db: float
) -> tuple[float, float, float]:
    detected = detector.detect(iq.index_put((frame, cell), echo * 10 ** (above_db / 20), accumulate=True)).detected
    return rate_interval(detected[-1, cell[:, -1]].long().cpu().numpy(), 1)
