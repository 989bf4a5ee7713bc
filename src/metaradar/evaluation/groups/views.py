"""The default recogniser on several views of a scene, on close pairs, and how well its probabilities hold."""

import numpy as np
import pandas as pd

from metaradar.evaluation.groups.cases import GroupCase
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.trials import GroupBenchmark, SceneTrials
from metaradar.evaluation.section import Context, Section
from metaradar.groups.scoring import Tally
from metaradar.simulation.monopulse_scenes import Scenes

CASES = {
    "single_20db": GroupCase(1, 20),
    "single_20db_8_views": GroupCase(1, 20, views=8),
    "pair_12db": GroupCase(2, 12),
    "pair_20db": GroupCase(2, 20),
    "pair_20db_8_views": GroupCase(2, 20, views=8),
    "close_pair_20db": GroupCase(2, 20, layout="close"),
    "close_pair_20db_8_views": GroupCase(2, 20, layout="close", views=8),
}
GROUPS = 5
TEXT = """Each row is {scenes} scenes. The views of a scene show its vehicles in the same places, at independent \
aspects. A close pair stands 5 m apart across the beam. The labels of a row are sorted by their probability into \
fifths, and 'probability_error' is the widest gap between a fifth's mean probability and its share of right labels. \
The last two rows pool the kinds of scene above."""


class GroupViews(GroupBenchmark):
    def __init__(self, scenes: int) -> None:
        super().__init__(scenes, ("default",))

    def run(self, context: Context) -> Section:
        trials = self.trials(context)
        columns = ["rate", "low", "high", "count_right", "probability_error"]
        test = trials.data.libraries.test
        cases = CASES | {
            f"{name}_20db": GroupCase(1, 20, library=test[test.labels == at]) for at, name in enumerate(test.names)
        }
        rows, labels = zip(*(_row(trials, case) for case in cases.values()), strict=True)
        table = pd.DataFrame(rows, list(cases), columns)
        # Scenes picked by their true label cannot show whether a probability holds.
        table.loc[list(cases)[len(CASES) :], "probability_error"] = np.nan
        for name, views in {"all_of_one_view": 1, "all_of_8_views": 8}.items():
            pooled = [own for own, case in zip(labels, CASES.values(), strict=False) if case.views == views]
            table.loc[name, "probability_error"] = probability_error(*np.concatenate(pooled).T)
        shown = table[["rate", "count_right", "probability_error"]].stack().dropna()
        metrics = {f"groups/default/{name}/{column}": value for (name, column), value in shown.items()}
        tables = {"group_views": table.reset_index(names="condition")}
        return Section("Groups: views", TEXT.format(scenes=self.scenes), metrics, tables, {}, "group_views")


def probability_error(probability: np.ndarray, right: np.ndarray) -> float:
    """The widest gap between the mean probability and the hit rate, over `GROUPS` equal groups by probability."""
    gaps = np.array_split((probability - right)[probability.argsort(kind="stable")], GROUPS)
    return max((abs(float(each.mean())) for each in gaps if len(each)), default=0.0)


def _row(trials: SceneTrials, case: GroupCase) -> tuple[tuple[float, ...], np.ndarray]:
    """The figures, and `[labels, (probability, right)]`."""

    def measure(drawn: Scenes) -> pd.DataFrame:
        ((_, found, threshold),) = trials.findings(drawn, case)
        tally = Tally.of(found, drawn.formation, threshold)
        labels = np.c_[found.probability, tally.truth == found.label][found.score >= threshold]
        by_scene = np.split(labels, tally.reported.cumsum()[:-1])
        return pd.DataFrame({"right": tally.right, "chances": tally.chances, "labels": by_scene})

    scenes = trials.collect(case, measure)
    counted = (scenes["labels"].map(len) == case.count).mean()
    labels = np.concatenate(scenes["labels"].tolist())
    rate = ratio_interval(scenes["right"].to_numpy(), scenes["chances"].to_numpy())
    return (*rate, counted, probability_error(*labels.T)), labels
