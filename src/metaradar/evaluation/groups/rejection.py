"""What is reported where there is nothing, and what becomes of vehicles that are not in the library."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from metaradar.evaluation.groups.cases import GroupCase
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.plots import roc_figure
from metaradar.evaluation.groups.trials import GroupBenchmark, SceneTrials
from metaradar.evaluation.section import Context, Section
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.scoring import match
from metaradar.simulation.monopulse_scenes import ABSENT, Scenes
from metaradar.simulation.vehicles import Library
from metaradar.simulation.vehicles_measured import profiles_of

SNR_DB = 20
KEPT = 0.9
VIEWS = 8
ENROLLED_PROFILES = 10
EMPTY_SCENES_FACTOR = 5
TEXT = """Empty scenes hold only noise. The other scenes hold one vehicle at 20 dB. An unknown vehicle counts as \
labelled noise only if it is found and nothing in its scene passes the threshold: one that is missed, or split into \
known vehicles, is a failure. 'At 90%' moves the threshold to where 90% of the library's vehicles are found and kept; \
the default is also given 8 views of each vehicle, at independent aspects. \
Last, the unknown vehicles are enrolled from ten profiles each, of other views than those scored; 'by mean' is the \
control that keeps only their mean embedding."""


class GroupRejection(GroupBenchmark):
    def run(self, context: Context) -> Section:
        trials, rows, curves = self.trials(context), [], {}
        thresholds = {name: recognizer.threshold for name, recognizer in trials.recognizers.items()}
        for method, each in scene_scores(trials, GroupCase(0, SNR_DB), EMPTY_SCENES_FACTOR * self.scenes).items():
            rows.append((method, "empty_scene_with_a_vehicle", *ratio_interval(each["highest"] >= thresholds[method])))
        known, unknown = scene_scores(trials, GroupCase(1, SNR_DB)), trials.data.libraries.unknown
        for method, each in known.items():
            lost = each["own"].between(0, thresholds[method], inclusive="left")
            rows.append((method, "known_labelled_noise", *ratio_interval(lost)))
        for name, library in _each_vehicle(unknown):
            for method, each in scene_scores(trials, GroupCase(1, SNR_DB, library=library)).items():
                highest = np.where(each["own"] >= 0, each["highest"], np.inf)
                at_90 = known[method]["own"].quantile(1 - KEPT)
                rows.append((method, f"{name}_labelled_noise", *ratio_interval(highest < thresholds[method])))
                rows.append((method, f"{name}_labelled_noise_at_90", *ratio_interval(highest < at_90)))
                rows.append((method, f"{name}_reported_twice", *ratio_interval(each["reported"] > 1)))
                curves[method, name] = known[method]["own"].to_numpy(), highest
        if "default" in self.methods and unknown is not None:
            rows += _over_views(SceneTrials(context, ["default"], self.scenes))
            rows += _enrolment(SceneTrials(context, ["default"], self.scenes), by_mean=False)
            rows += _enrolment(SceneTrials(context, ["default"], self.scenes), by_mean=True)
        table = pd.DataFrame(rows, columns=["method", "event", "share", "low", "high"])
        metrics = {f"groups/{row.method}/{row.event}": row.share for row in table.itertuples()}
        figures = {"group_rejection": roc_figure(curves, KEPT)} if curves else {}
        return Section("Groups: rejection", TEXT, metrics, {"group_rejection": table}, figures, "group_rejection")


def _each_vehicle(library: Library | None) -> list[tuple[str, Library]]:
    return [(name, library.only((name,))) for name in library.names] if library else []


def _over_views(trials: SceneTrials) -> list[tuple[str, str, float, float, float]]:
    rows, at_90 = [], scene_scores(trials, GroupCase(1, SNR_DB, views=VIEWS))["default"]["own"].quantile(1 - KEPT)
    for name, library in _each_vehicle(trials.data.libraries.unknown):
        each = scene_scores(trials, GroupCase(1, SNR_DB, library=library, views=VIEWS))["default"]
        rejected = ((each["own"] >= 0) & (each["highest"] < at_90)).to_numpy()
        rows.append(("default", f"{name}_labelled_noise_at_90_from_{VIEWS}_views", *ratio_interval(rejected)))
    return rows


def _enrolment(trials: SceneTrials, by_mean: bool) -> list[tuple[str, str, float, float, float]]:
    """Enrol every unknown vehicle in the default recogniser, then score vehicles old and new.

    Args:
        by_mean: As a control, keep only the mean embedding, and use nothing that was learned from made-up kinds.
    """
    libraries, recognizer = trials.data.libraries, trials.recognizers["default"]
    if by_mean and isinstance(recognizer, LearnedRecognizer):
        recognizer.gallery = replace(recognizer.gallery, spread=None, head_start=None)
    for name, library in _each_vehicle(libraries.enrolment):
        views = torch.linspace(0, len(library) - 1, ENROLLED_PROFILES).long()
        recognizer.enrol(name, profiles_of(library[views], trials.data.radar.range_step_m))
    cases, ending = {}, "_by_mean" if by_mean else ""
    for name, library in [("known", libraries.test), *_each_vehicle(libraries.unknown)]:
        case = cases[f"{name}_right_after_enrolling{ending}"] = GroupCase(
            1, SNR_DB, library=library.only(recognizer.names)
        )
        if not by_mean:
            other = (
                {"pairs": replace(case, count=2)} if name == "known" else {f"{VIEWS}_views": replace(case, views=VIEWS)}
            )
            cases |= {f"{name}_right_after_enrolling_in_{key}": each for key, each in other.items()}
    rates = {event: trials.rates(case).iloc[0] for event, case in cases.items()}
    return [("default", event, each["rate"], each["low"], each["high"]) for event, each in rates.items()]


def scene_scores(trials: SceneTrials, case: GroupCase, scenes: int | None = None) -> dict[str, pd.DataFrame]:
    """By method, each scene's highest score and the score of the finding at its vehicle, or -1 for none; and how
    many findings are not labelled noise."""

    def measure(drawn: Scenes) -> pd.DataFrame:
        tables = []
        for name, found, threshold in trials.findings(drawn, case):
            highest, own = np.full((2, len(drawn.sum)), -1.0)
            np.maximum.at(highest, found.scene, found.score)
            paired = match(found, drawn.formation) != ABSENT
            own[found.scene[paired]] = found.score[paired]
            reported = np.bincount(found.scene[found.score >= threshold], minlength=len(own))
            tables.append(pd.DataFrame({"method": name, "highest": highest, "own": own, "reported": reported}))
        return pd.concat(tables)

    return {str(name): each for name, each in trials.collect(case, measure, scenes).groupby("method", sort=False)}
