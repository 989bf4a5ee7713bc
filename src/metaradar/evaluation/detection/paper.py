"""The IfCMD paper's Figures 7 to 13, and its claims beside what is measured."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metaradar.detection.base import Detector
from metaradar.errors import InputError
from metaradar.evaluation.detection.counting import AlarmCounts
from metaradar.evaluation.detection.curves import PD_COLUMNS, DetectionCurves, Variants
from metaradar.evaluation.detection.lineup import Lineup
from metaradar.evaluation.detection.monte_carlo import Case, TargetTrials
from metaradar.evaluation.detection.paper_plots import plot_clutters, plot_pd_panels
from metaradar.evaluation.detection.plots import FLOORS
from metaradar.evaluation.section import Context, Section

IFCMD, OWN_THRESHOLD, DEFAULT = "ifcmd", "ifcmd, own threshold", "default"
LEARNED = (IFCMD, OWN_THRESHOLD, DEFAULT)
# The paper's test points, with its gain in dB over the best classical detector. At zero Doppler it gives no figure.
CLAIMED_DB = {
    "II": {0.22: 1.8, 0.25: 2.0},
    "III": {-0.06: 2.8, -0.03: 3.0, 0.0: np.nan, 0.03: 3.9},
    "IV": {-0.25: 3.2, -0.22: 4.0, -0.19: 2.8},
}
POINTS = {name: {"dopplers": list(claims)} for name, claims in CLAIMED_DB.items()}
# Each of these is compared with the plain case of its clutter.
CHANGED: dict[str, dict[str, Any]] = {
    "II beside III": {"clutter": "II", "beyond": "III"},
    "III beside II": {"clutter": "III", "beyond": "II"},
    "II, split target": {"clutter": "II", "split": True, **POINTS["II"]},
    "III, split target": {"clutter": "III", "split": True, **POINTS["III"]},
}
FIGURES = {
    8: ["II"],
    9: ["III"],
    10: ["II beside III", "III beside II"],
    11: ["II, split target"],
    12: ["III, split target"],
    13: ["IV"],
}
TEXT = """Gains are over the best classical detector at each point, at PD 0.8, or 0.6 where the paper uses that; minus \
infinity means that the PD is never reached. No detector that holds the Pfa can gain more than the bound. \
"ifcmd, own threshold" keeps the threshold that the detector sets itself, whatever its real Pfa, which the table of \
rates gives. In Figures 11 and 12 the thin lines are for a point target."""


class IfcmdPaper(DetectionCurves):
    """The detectors labelled `ifcmd` and `default` against all others, in the paper's scenes.

    Args:
        figures: Which of Figures 8 to 13 to rebuild. Figures 10 to 12 need 8 and 9.
        options: As for `DetectionCurves`, without `cases`.
    """

    def __init__(self, detectors: Lineup, figures: list[int] | None = None, **options: Any) -> None:
        self.figures = sorted(figures or FIGURES)
        names = [name for number in self.figures for name in FIGURES.get(number, [""])]
        if "" in names or any(CHANGED[name]["clutter"] not in names for name in names if name in CHANGED):
            raise InputError(f"figures must be among 8 to 13, and 10 to 12 need 8 and 9; got {self.figures}")
        if not detectors.get(IFCMD) or not any(each for label, each in detectors.items() if label not in LEARNED):
            raise InputError("the paper's figures need a detector labelled ifcmd, and a classical one")
        cases = {name: (POINTS | CHANGED)[name] for name in names}
        super().__init__(detectors, cases, **{"name": "paper", "title": "The IfCMD paper's figures", **options})

    def variants(
        self, detectors: Mapping[str, Detector], tallies: Mapping[str, AlarmCounts], trials: TargetTrials
    ) -> Variants:
        first = f"{IFCMD}/0"
        own = partial(trials.pd, first, detectors[first].threshold)
        return super().variants(detectors, tallies, trials) | {OWN_THRESHOLD: [own]}

    def wanted_pd(self, case: Case, doppler: float) -> float:
        return 0.6 if doppler == 0.22 else 0.8

    def run(self, context: Context) -> Section:
        tables = self.measure(context)
        gains = gain_table(tables["needed_scnr"])
        summaries = {"gains": gains, "split_loss": split_table(tables["needed_scnr"])}
        figures = {"figure_7": plot_clutters(self.cases[0].radar, context.seed)}
        if "pd_doppler" in tables and "pd_scnr" in tables:
            summaries["mean_pd"] = mean_pd_table(tables["pd_doppler"])
            curves = tables["pd_doppler"], tables["pd_scnr"], self.hard_zones(), self.scan_scnr_db
            for number in self.figures:
                changed = CHANGED.get(FIGURES[number][0], {})
                beside = changed["clutter"] if changed.get("split") else None
                figures[f"figure_{number}"] = plot_pd_panels(FIGURES[number], beside, *curves)
        metrics = {}
        for label, own in gains.groupby("detector", sort=False).gain_db:
            metrics[f"{self.name}/{label}/median_gain_db"] = own.median()
            metrics[f"{self.name}/{label}/points_reached"] = (own > -np.inf).sum()
        return Section(
            self.title,
            f"{self.method()} {TEXT}",
            metrics,
            {f"{self.name}_{key}": table for key, table in (summaries | tables).items() if len(table)},
            {f"{self.name}_{key}": figure for key, figure in figures.items()},
            headline=f"{self.name}_gains",
        )


def gain_table(needed: pd.DataFrame) -> pd.DataFrame:
    """Each learned detector's gain over the best classical one at the paper's points, beside the claim."""
    points, learned = needed[needed.case.isin(CLAIMED_DB)], needed.detector.isin(LEARNED)
    best = points[~learned[points.index]].sort_values("scnr_db").drop_duplicates(["case", "doppler"])
    table = points[learned[points.index]].merge(best, on=["case", "doppler"], suffixes=("", "_rival"))
    return table[["case", "doppler", "detector"]].assign(
        gain_db=table.scnr_db_rival - table.scnr_db,
        interval_db=np.hypot(table.interval_db, table.interval_db_rival),
        claimed_db=[CLAIMED_DB[row.case][row.doppler] for row in table.itertuples()],
        bound_db=table.scnr_db_rival - table.known_doppler_floor_db,
        rival=table.detector_rival,
    )


def split_table(needed: pd.DataFrame) -> pd.DataFrame:
    """The extra SCNR that a target needs when it is split over two cells."""
    plain_of = {name: case["clutter"] for name, case in CHANGED.items() if case.get("split")}
    split = needed.assign(case=needed.case.map(plain_of)).dropna(subset="case").astype({"case": needed.case.dtype})
    table = needed.merge(split, on=["case", "doppler", "detector"], suffixes=("", "_split"))
    return table[["case", "doppler", "detector"]].assign(
        loss_db=table.scnr_db_split - table.scnr_db, interval_db=np.hypot(table.interval_db, table.interval_db_split)
    )


def mean_pd_table(scan: pd.DataFrame) -> pd.DataFrame:
    """PD averaged over Doppler. All Dopplers share their trials, so the intervals are averaged too."""
    means = scan[~scan.detector.isin(FLOORS)].groupby(["case", "detector"], sort=False)[list(PD_COLUMNS)].mean()
    return means.reset_index()
