"""The default and the paper's method under other conditions: counts, spacings, looks and unfamiliar vehicles."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, cross_val_predict

from metaradar.evaluation.groups.cases import SPACINGS, GroupCase, has_paper_scene
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.trials import GroupBenchmark, SceneTrials
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.monopulse_scenes import MAX_GROUP, Scenes
from metaradar.simulation.vehicles_measured import profiles_of

TEXT = """Each row is {scenes} scenes, with a 95% interval for the rate. 'rejected' is the share of findings labelled \
noise. Strangers are simulated vehicles of the library's sizes whose scatterers were never trained on. The controls \
are a classifier that is given each vehicle's true place and only its power, which should do no better than chance; \
and, for a library of profiles, the default recogniser on the test profiles themselves."""


class GroupConditions(GroupBenchmark):
    def run(self, context: Context) -> Section:
        trials = self.trials(context)
        tables = {name: trials.rates(case) for name, case in _cases(trials).items()}
        table = pd.concat(tables, names=["condition"]).reset_index(level=0)
        controls = pd.DataFrame(_controls(trials), columns=["control", "accuracy", "low", "high", "chance"])
        metrics = {f"groups/control/{row.control}": row.accuracy for row in controls.itertuples()}
        for row in table.itertuples():
            metrics[f"groups/{row.method}/{row.condition}"] = row.rate
        for method, each in table[table["condition"].str.startswith("group_of")].groupby("method"):
            metrics[f"groups/{method}/count_right"] = each["count_right"].mean()
        tables = {"group_conditions": table, "group_controls": controls}
        return Section(
            "Groups: other conditions", TEXT.format(scenes=self.scenes), metrics, tables, {}, "group_conditions"
        )


def _cases(trials: SceneTrials) -> dict[str, GroupCase]:
    libraries = trials.data.libraries
    cases = {f"group_of_{count}_20db": GroupCase(count, 20) for count in range(1, MAX_GROUP + 1)}
    cases |= {
        "pair_15db": GroupCase(2, 15),
        "pair_25db": GroupCase(2, 25),
        "pair_15db_8_looks": GroupCase(2, 15, looks=8),
    }
    cases |= {f"{spacing}_15db": GroupCase(2, 15, layout=spacing) for spacing in SPACINGS}
    cases |= {"single_10db": GroupCase(1, 10), "single_10db_8_looks": GroupCase(1, 10, looks=8)}
    if has_paper_scene(libraries.test):
        cases["paper_scene_15db"] = GroupCase(2, 15, layout="paper")
    if libraries.strangers:
        cases |= {f"strangers_{snr_db}db": GroupCase(2, snr_db, library=libraries.strangers) for snr_db in (9, 15, 32)}
        cases["strangers_15db_8_looks"] = GroupCase(2, 15, looks=8, library=libraries.strangers)
    return cases


def _controls(trials: SceneTrials) -> list[tuple[str, float, float, float, float]]:
    test, chance = trials.data.libraries.test, 1 / len(trials.data.names)
    powers = trials.collect(GroupCase(2, 20, layout="separate"), _powers)
    features, labels = powers[["power_db", "against_other_db"]], powers["label"]
    classifier = HistGradientBoostingClassifier(max_iter=30, max_depth=3, early_stopping=False)
    right = cross_val_predict(classifier, features, labels, cv=KFold(2)) == labels
    controls = [("power_only", *ratio_interval(right.to_numpy(float)), chance)]
    if not test.cross_range_known and "default" in trials.recognizers:
        answers = trials.recognizers["default"].classify(profiles_of(test, trials.data.radar.range_step_m))
        right = np.array([label for label, _ in answers]) == np.array(test.names)[test.labels]
        controls.append(("single_profiles", *ratio_interval(right.astype(float)), chance))
    return controls


def _powers(scenes: Scenes) -> pd.DataFrame:
    """Each vehicle's mean received power over its own cells, alone and against the other's."""
    offset_m = scenes.range_m - scenes.radar.range_m - scenes.formation.position_m[:, :2, :1]
    own = offset_m.abs() <= (scenes.extent_m[:, :2, :1] + scenes.radar.range_step_m) / 2
    power_db = 10 * ((scenes.sum.abs().square() * own).sum(-1) / own.sum(-1)).log10()
    columns = {
        "label": scenes.formation.labels[:, :2],
        "power_db": power_db,
        "against_other_db": power_db - power_db.flip(1),
    }
    return pd.DataFrame({name: values.flatten().numpy() for name, values in columns.items()})
