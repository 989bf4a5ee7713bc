"""Did fine-tuning help? The trained model against the one it started from, on the same frames and targets."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

START = "start"
ALL = "all"


@dataclass(frozen=True)
class Estimate:
    """A figure, and its value in each bootstrap resample."""

    value: float
    resampled: np.ndarray

    def columns(self, name: str) -> dict[str, float]:
        low, high = np.quantile(self.resampled, [0.025, 0.975])
        return {name: self.value, f"{name}_low": low, f"{name}_high": high}


# By measure, then by recording.
Estimates = Mapping[str, Mapping[str, Estimate]]


def paired_changes(start: Estimates, trained: Estimates) -> pd.DataFrame:
    """Both were resampled alike, so what the frames do to both cancels in the change. `all` is the recordings' mean."""
    rows = []
    for measure in trained:
        pairs = {name: (start[measure][name], after) for name, after in trained[measure].items()}
        if len(pairs) > 1:
            pairs[ALL] = (_mean([each for each, _ in pairs.values()]), _mean([each for _, each in pairs.values()]))
        for name, (before, after) in pairs.items():
            change = Estimate(after.value - before.value, after.resampled - before.resampled)
            row = {"recording": name, "measure": measure, START: before.value, "trained": after.value}
            rows.append(row | change.columns("change") | {"verdict": _verdict(measure, before, after)})
    return pd.DataFrame(rows)


def _mean(estimates: list[Estimate]) -> Estimate:
    return Estimate(float(np.mean([each.value for each in estimates])), np.mean([e.resampled for e in estimates], 0))


def _verdict(measure: str, before: Estimate, after: Estimate) -> str:
    def cost(values: np.ndarray) -> np.ndarray:
        if measure.startswith("ratio"):  # as bad too low as too high
            return np.abs(np.log(values.clip(min=1e-3)))
        return -values if measure == "pd" else values

    low, high = np.quantile(cost(after.resampled) - cost(before.resampled), [0.025, 0.975])
    return "better" if high < 0 else "worse" if low > 0 else "no clear change"
