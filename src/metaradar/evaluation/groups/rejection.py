"""What is reported where there is nothing, and what becomes of vehicles that are not in the library."""

import numpy as np
import pandas as pd
import torch

from metaradar.evaluation.groups.cases import Case
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.plots import roc_figure
from metaradar.evaluation.groups.trials import GroupBenchmark, SceneTrials
from metaradar.evaluation.section import Context, Section
from metaradar.groups.scoring import match
from metaradar.simulation.monopulse_scenes import ABSENT, Scenes
from metaradar.simulation.vehicles import Library
from metaradar.simulation.vehicles_measured import profiles_of

SNR_DB = 20
KEPT = 0.9
ENROLLED_PROFILES = 10
EMPTY_SCENES_FACTOR = 5
TEXT = """Empty scenes hold only noise. The other scenes hold one vehicle at 20 dB. An unknown vehicle counts as \
labelled noise only if it is found and nothing in its scene passes the threshold: one that is missed, or split into \
known vehicles, is a failure. 'At 90%' moves the threshold to where 90% of the library's vehicles are found and kept. \
Last, the unknown vehicles are enrolled from ten profiles each, of other views than those scored."""


class GroupRejection(GroupBenchmark):
    def run(self, context: Context) -> Section:
        trials, rows, curves = self.trials(context), [], {}
        thresholds = {name: recognizer.threshold for name, recognizer in trials.recognizers.items()}
        for method, each in _scores(trials, Case(0, SNR_DB), EMPTY_SCENES_FACTOR * self.scenes).items():
            rows.append((method, "empty_scene_with_a_vehicle", *ratio_interval(each["highest"] >= thresholds[method])))
        known, unknown = _scores(trials, Case(1, SNR_DB)), trials.data.libraries.unknown
        for method, each in known.items():
            lost = each["own"].between(0, thresholds[method], inclusive="left")
            rows.append((method, "known_labelled_noise", *ratio_interval(lost)))
        for name, library in _each_vehicle(unknown):
            for method, each in _scores(trials, Case(1, SNR_DB, library=library)).items():
                highest = np.where(each["own"] >= 0, each["highest"], np.inf)
                at_90 = known[method]["own"].quantile(1 - KEPT)
                rows.append((method, f"{name}_labelled_noise", *ratio_interval(highest < thresholds[method])))
                rows.append((method, f"{name}_labelled_noise_at_90", *ratio_interval(highest < at_90)))
                curves[method, name] = known[method]["own"].to_numpy(), highest
        rows += _enrolment(trials)
        table = pd.DataFrame(rows, columns=["method", "event", "share", "low", "high"])
        metrics = {f"groups/{row.method}/{row.event}": row.share for row in table.itertuples()}
        figures = {"group_rejection": roc_figure(curves, KEPT)} if curves else {}
        return Section("Groups: rejection", TEXT, metrics, {"group_rejection": table}, figures, "group_rejection")


def _each_vehicle(library: Library | None) -> list[tuple[str, Library]]:
    return [(name, library.only((name,))) for name in library.names] if library else []


def _enrolment(trials: SceneTrials) -> list[tuple[str, str, float, float, float]]:
    """Enrol every unknown vehicle in the default recogniser, then score single vehicles, old and new."""
    libraries, recognizer = trials.data.libraries, trials.recognizers.get("default")
    if recognizer is None or libraries.unknown is None:
        return []
    for name, library in _each_vehicle(libraries.enrolment):
        views = torch.linspace(0, len(library) - 1, ENROLLED_PROFILES).long()
        recognizer.enrol(name, profiles_of(library[views], trials.data.radar.range_step_m))
    rows = []
    for name, library in [("known", libraries.test), *_each_vehicle(libraries.unknown)]:
        rates = trials.rates(Case(1, SNR_DB, library=library.only(recognizer.names))).set_index("method")
        rate, low, high = rates.loc["default", ["rate", "low", "high"]]
        rows.append(("default", f"{name}_right_after_enrolling", rate, low, high))
    return rows


def _scores(trials: SceneTrials, case: Case, scenes: int | None = None) -> dict[str, pd.DataFrame]:
    """By method, each scene's highest score and the score of the finding at its vehicle, or -1 for none."""

    def measure(drawn: Scenes) -> pd.DataFrame:
        tables = []
        for name, found, _ in trials.findings(drawn):
            highest, own = np.full((2, len(drawn.sum)), -1.0)
            np.maximum.at(highest, found.scene, found.score)
            paired = match(found, drawn.formation) != ABSENT
            own[found.scene[paired]] = found.score[paired]
            tables.append(pd.DataFrame({"method": name, "highest": highest, "own": own}))
        return pd.concat(tables)

    return {str(name): each for name, each in trials.collect(case, measure, scenes).groupby("method", sort=False)}
