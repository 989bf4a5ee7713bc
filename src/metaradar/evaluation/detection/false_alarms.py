"""Measured against asked false-alarm rate."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import LEAST_ALARMS, AlarmCounts
from metaradar.evaluation.detection.lineup import Lineup, build_cases, build_detectors, check_lineup
from metaradar.evaluation.detection.monte_carlo import check_trials, count_false_alarms
from metaradar.evaluation.detection.plots import plot_false_alarms
from metaradar.evaluation.section import Context, Section


def pfa_row(counts: AlarmCounts, asked: float) -> dict[str, Any]:
    measured, low, high = counts.pfa()
    return {
        "asked_pfa": asked,
        "measured_pfa": measured,
        "ratio": measured / asked,
        "ratio_low": low / asked,
        "ratio_high": high / asked,
        "trials": counts.trials,
        "note": "" if counts.enough_for(asked) else f"too few trials: needs {LEAST_ALARMS / asked:.0e}",
    }


class FalseAlarmRates(Benchmark):
    """Counts each detector's false alarms at its own threshold.

    Args:
        cases: Arguments of `build_case` by name; `shared` holds those that all have.
        alarms: Trials are enough for this many false alarms at each Pfa, within `least_trials` and `most_trials`.
        sets: Histories and reference sets that the trials are spread over.
        name: Starts the names of its table, plot and metrics.
    """

    def __init__(
        self,
        detectors: Lineup,
        cases: Mapping[str, Any],
        shared: Mapping[str, Any] | None = None,
        pfas: Sequence[float] = (1e-2, 1e-3, 1e-4),
        alarms: float = 100,
        least_trials: float = 1e4,
        most_trials: float = 1e8,
        sets: int = 400,
        name: str = "false_alarms",
        title: str = "False-alarm rate",
    ) -> None:
        if not pfas or not all(0 < pfa < 1 for pfa in pfas) or sets < 1:
            raise InputError(f"each Pfa must be above 0 and below 1, and sets 1 or more; got {list(pfas)} and {sets}")
        check_lineup(detectors)
        self.detectors, self.cases, self.sets = detectors, build_cases(cases, shared), sets
        self.trials = {pfa: check_trials(min(most_trials, max(least_trials, alarms / pfa))) for pfa in pfas}
        self.name, self.title = name, title

    def run(self, context: Context) -> Section:
        rows = []
        for pfa, trials in self.trials.items():
            detectors = build_detectors(self.detectors, pfa, context, variants=False)
            for case in self.cases:
                alarms = count_false_alarms(detectors, case, trials, context, self.sets)
                rows += [{"case": case.name, "detector": name, **pfa_row(each, pfa)} for name, each in alarms.items()]
        table = pd.DataFrame(rows)
        ratios = table.groupby("detector", sort=False).ratio.agg(["min", "max"])
        return Section(
            self.title,
            "False alarms per range cell and frame, over all Dopplers, at each detector's own threshold. "
            "Intervals are 95%, taken over the histories that the trials share.",
            metrics={f"{self.name}/{name}/{end}_ratio": row[end] for name, row in ratios.iterrows() for end in ratios},
            tables={self.name: table},
            figures={self.name: plot_false_alarms(table)},
            headline=self.name,
        )
