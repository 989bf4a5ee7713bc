"""PD against SCNR and against Doppler, beside the known-covariance floor."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from metaradar.detection.base import Detector
from metaradar.detection.ifcmd.hard_zone import hard_channels
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import LEAST_ALARMS, PD_COLUMNS, AlarmCounts
from metaradar.evaluation.detection.false_alarms import pfa_row
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.lineup import Lineup, build_cases, build_detectors, check_lineup, label_of
from metaradar.evaluation.detection.monte_carlo import (
    MAX_PD_TRIALS,
    Case,
    TargetTrials,
    check_trials,
    count_false_alarms,
    needed_scnr_db,
)
from metaradar.evaluation.detection.plots import (
    FLOORS,
    plot_gaps,
    plot_pd_against_doppler,
    plot_pd_against_scnr,
    plot_roc,
)
from metaradar.evaluation.section import Context, Section

TABLES = ("needed_scnr", "pfa", "pd_scnr", "pd_doppler", "roc")
# For each label, its variants: functions from a Doppler and an SCNR to the PD and its interval.
Variants = dict[str, list[Callable[[float, float], tuple[float, float, float]]]]


class DetectionCurves(Benchmark):
    """Compares detectors at equal measured Pfa. The first one is the subject, and the others are its rivals.

    Args:
        cases: Arguments of `build_case` by name; `shared` holds those that all have.
        pfa_trials: Target-free trials per case that set the thresholds.
        pd_trials: Other trials, per point of a curve.
        sets: Histories and reference sets that the target-free trials are spread over.
        curve_points: Points of each curve of PD against SCNR, from 4 dB below the floor to `curve_span_db` above.
        scan_points: Dopplers of each curve of PD against Doppler, at `scan_scnr_db`.
        roc_points: Rates of each ROC curve, at a case's first Doppler and 2 dB above the floor.
        name: Starts the names of its tables, plots and metrics.
    """

    def __init__(
        self,
        detectors: Lineup,
        cases: Mapping[str, Any],
        shared: Mapping[str, Any] | None = None,
        pfa: float = 1e-6,
        pfa_trials: float = 1e8,
        pd_trials: float = 1e4,
        sets: int = 400,
        curve_points: int = 0,
        curve_span_db: float = 12.0,
        scan_points: int = 0,
        scan_scnr_db: float = 6.0,
        name: str = "detection",
        title: str = "Detection",
        roc_points: int = 0,
    ) -> None:
        if not 0 < pfa < 0.5 or sets < 1:
            raise InputError(f"pfa must be above 0 and below 0.5, and sets 1 or more; got {pfa} and {sets}")
        check_lineup(detectors)
        self.detectors, self.cases, self.pfa, self.sets = detectors, build_cases(cases, shared), pfa, sets
        if not (any if scan_points else all)(case.dopplers for case in self.cases):
            raise InputError("each case of a detection benchmark needs dopplers, or some cases and scan_points")
        self.pfa_trials, self.pd_trials = check_trials(pfa_trials), check_trials(pd_trials, MAX_PD_TRIALS)
        self.offsets_db = np.linspace(-4, curve_span_db, curve_points)
        self.scan, self.scan_scnr_db = np.arange(scan_points) / max(scan_points, 1) - 0.5, scan_scnr_db
        self.roc_pfas = np.geomspace(min(pfa, 0.01), 0.1, roc_points)
        self.name, self.title = name, title

    def run(self, context: Context) -> Section:
        tables = self.measure(context)
        summary = _summary(tables["needed_scnr"], tables["pfa"])
        figures = {"gap": plot_gaps(tables["needed_scnr"])}
        if "pd_scnr" in tables:
            figures["pd_scnr"] = plot_pd_against_scnr(tables["pd_scnr"])
        if "pd_doppler" in tables:
            figures["pd_doppler"] = plot_pd_against_doppler(tables["pd_doppler"], self.hard_zones(), self.scan_scnr_db)
        if "roc" in tables:
            figures["roc"] = plot_roc(tables["roc"])
        figures_of = summary.set_index("detector").drop(columns="note")
        return Section(
            self.title,
            f"{self.method()} The gain is over the best other detector at each point, and own_pfa is the rate measured "
            "at the threshold that a detector sets itself.",
            metrics={f"{self.name}/{name}/{key}": value for (name, key), value in figures_of.stack().dropna().items()},
            tables={f"{self.name}_{key}": table for key, table in {"summary": summary, **tables}.items()},
            figures={f"{self.name}_{key}": figure for key, figure in figures.items()},
            headline=f"{self.name}_summary",
        )

    def measure(self, context: Context) -> dict[str, pd.DataFrame]:
        """The tables `needed_scnr`, `pfa`, `pd_scnr`, `pd_doppler` and `roc`, where they have rows."""
        detectors = build_detectors(self.detectors, self.pfa, context)
        rows: dict[str, list[dict[str, Any]]] = {key: [] for key in TABLES}
        counted: list[tuple[Case, dict[str, AlarmCounts]]] = []
        for case in self.cases:
            # Cases that differ only in their targets share one count of false alarms.
            quiet = replace(case, name="", split=False, dopplers=())
            alarms = next((each for other, each in counted if other == quiet), None)
            alarms = alarms or count_false_alarms(detectors, case, self.pfa_trials, context, self.sets)
            counted.append((quiet, alarms))
            trials = TargetTrials(detectors, case, self.pd_trials, context)
            found = self._curves(case, self.variants(detectors, alarms, trials))
            found["roc"] = self._roc(found["needed_scnr"][0], alarms, trials) if case.dopplers else []
            firsts = {label_of(name): counts for name, counts in alarms.items() if name.endswith("/0")}
            found["pfa"] = [{"detector": label, **pfa_row(counts, self.pfa)} for label, counts in firsts.items()]
            for key in rows:
                rows[key] += [{"case": case.name, **row} for row in found[key]]
        return {key: pd.DataFrame(found) for key, found in rows.items() if found}

    def variants(
        self, detectors: Mapping[str, Detector], alarms: Mapping[str, AlarmCounts], trials: TargetTrials
    ) -> Variants:
        variants: Variants = {}
        for name, counts in alarms.items():
            threshold = counts.threshold(self.pfa) if counts.enough_for(self.pfa) else detectors[name].threshold
            variants.setdefault(label_of(name), []).append(partial(trials.pd, name, threshold))
        return variants

    def wanted_pd(self, case: Case, doppler: float) -> float:
        return 0.8

    def _curves(self, case: Case, variants: Variants) -> dict[str, list[dict[str, Any]]]:
        floor, uneven = (Floor(case.clutter, case.radar, case.history, each) for each in (False, True))
        needed, curves, scan = [], [], []
        for doppler in case.dopplers:
            wanted = self.wanted_pd(case, doppler)
            floor_db, known_db = (floor.scnr_db(doppler, self.pfa, searched, wanted) for searched in (True, False))
            for label, options in variants.items():
                results = [needed_scnr_db(partial(each, doppler), floor_db + 1, wanted) for each in options]
                best = int(np.argmin([scnr_db for scnr_db, _ in results]))
                point = {"doppler": doppler, "detector": label}
                scnr_db, interval_db = results[best]
                needed.append(
                    point
                    | {"variant": best, "scnr_db": scnr_db, "interval_db": interval_db, "gap_db": scnr_db - floor_db}
                    | {"floor_db": floor_db, "known_doppler_floor_db": known_db}
                    | {"uneven_gap_db": scnr_db - uneven.scnr_db(doppler, self.pfa, True, wanted)}
                )
                curves += [point | _point(options[best](doppler, db), scnr_db=db) for db in floor_db + self.offsets_db]
            if len(self.offsets_db):
                fine = floor_db + np.linspace(self.offsets_db[0], self.offsets_db[-1], 49)
                for label, searched in FLOORS.items():
                    exact = zip(fine, floor.pd(fine, doppler, self.pfa, searched), strict=True)
                    curves += [_point([pd] * 3, doppler=doppler, detector=label, scnr_db=db) for db, pd in exact]
        for doppler in self.scan:
            found = {label: max(each(doppler, self.scan_scnr_db) for each in variants[label]) for label in variants}
            for label, searched in FLOORS.items():
                found[label] = (float(floor.pd(self.scan_scnr_db, doppler, self.pfa, searched)),) * 3
            scan += [_point(result, doppler=doppler, detector=label) for label, result in found.items()]
        return {"needed_scnr": needed, "pd_scnr": curves, "pd_doppler": scan}

    def _roc(self, at: dict[str, Any], alarms: Mapping[str, AlarmCounts], trials: TargetTrials) -> list[dict[str, Any]]:
        """The best variant at each rate that the trials can measure."""
        doppler, scnr_db = at["doppler"], at["floor_db"] + 2
        found: dict[tuple[str, float], list[tuple[float, float, float]]] = {}
        for name, counts in alarms.items():
            for pfa in filter(counts.enough_for, self.roc_pfas):
                result = trials.pd(name, counts.threshold(pfa), doppler, scnr_db)
                found.setdefault((label_of(name), pfa), []).append(result)
        return [
            _point(max(results), doppler=doppler, detector=label, scnr_db=scnr_db, pfa=pfa)
            for (label, pfa), results in found.items()
        ]

    def hard_zones(self) -> dict[str, np.ndarray]:
        generator = torch.Generator().manual_seed(0)
        frames = {case.name: case.clutter.draw(case.radar, generator, 1, 400, 1)[0, :, 0] for case in self.cases}
        return {name: hard_channels(each).numpy() for name, each in frames.items()}

    def method(self) -> str:
        thresholds = f"Thresholds give a measured Pfa of {self.pfa:g} in {self.pfa_trials:,.0f} other trials per case."
        if self.pfa_trials * self.pfa < LEAST_ALARMS:
            thresholds = (
                f"Too few trials to measure a Pfa of {self.pfa:g}: that takes {LEAST_ALARMS / self.pfa:.0e}, and there "
                f"were {self.pfa_trials:,.0f}. Each detector keeps its own threshold."
            )
        return (
            f"The SCNR at which a Swerling 0 target is found with PD 0.8, from {self.pd_trials:.0f} trials a point. "
            f"{thresholds} The gap is to the floor, a detector that knows the mean covariance and searches Doppler; "
            "uneven_gap_db is to one that also shares out its false alarms over Doppler as the default does. "
            "In Gaussian clutter nothing can pass the same detector given the Doppler. "
            "Intervals are 95% and leave out the threshold's own error. "
            "Cases I to IV are the IfCMD paper's clutters: still, moving, wide, and both moving and wide."
        )


def _point(result: Any, **where: Any) -> dict[str, Any]:
    return where | dict(zip(PD_COLUMNS, result, strict=True))


def _summary(needed: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    gaps = needed.set_index(["case", "doppler", "detector"]).gap_db.unstack()
    rows = []
    for label, own in rates.groupby("detector", sort=False):
        gain = (gaps.drop(columns=label).min(axis=1) - gaps[label]).mean() if gaps.shape[1] > 1 else math.nan
        rows.append(
            {"detector": label, "mean_gap_db": gaps[label].mean(), "worst_gap_db": gaps[label].max()}
            | {"points_missed": int((gaps[label] == math.inf).sum())}
            | {"mean_gain_db": gain, "own_pfa": own.measured_pfa.mean(), "note": own.note.max()}
        )
    return pd.DataFrame(rows)
