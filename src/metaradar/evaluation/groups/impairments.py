"""What ground, buildings and an imperfect receiver cost, with no setting changed."""

from dataclasses import replace

import pandas as pd

from metaradar.evaluation.groups.cases import GroupCase
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.rejection import EMPTY_SCENES_FACTOR, scene_scores
from metaradar.evaluation.groups.trials import GroupBenchmark
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.monopulse_impairments import BeamGround, Impairments

PAIRS = GroupCase(2, 25)
GROUNDS = {
    "ground": Impairments(BeamGround(10)),
    "pointlike_ground": Impairments(BeamGround(10, pointlike=1)),
    "half_ground": Impairments(BeamGround(10, span=(0.5, 1))),
}
BUILDINGS_DB = {"faint_building": 12, "bright_building": 25}
RECEIVERS = {
    "quadrature": Impairments(phase_deg=90),
    "phase_30deg": Impairments(phase_deg=30),
    "difference_noise_6db": Impairments(difference_noise_db=6),
}
TEXT = """Pairs at 25 dB, {scenes} scenes a row, and the share of the clean rate that each condition keeps. Ground is \
10 dB over the noise, fills the beam and has a gamma texture of shape 1; pointlike ground has one azimuth in each \
cell, and half ground begins in the middle of the window. A building is 16 to 36 m long, 12 or 25 dB over the noise, \
and behind the pair. 'Alone' gives the recogniser one scene in a call, so that it cannot pool them to measure the \
phase. The second table is the share of scenes without a vehicle that report one."""


class GroupImpairments(GroupBenchmark):
    def run(self, context: Context) -> Section:
        trials = self.trials(context)
        cases = {"clean": PAIRS} | {name: replace(PAIRS, impairments=it) for name, it in (GROUNDS | RECEIVERS).items()}
        cases |= {name: replace(PAIRS, building_db=it) for name, it in BUILDINGS_DB.items()}
        cases |= {f"{name}_alone": replace(cases[name], alone=True) for name in ("clean", "quadrature", "phase_30deg")}
        cases |= {"half_step": replace(PAIRS, step_factor=0.5), "double_step": replace(PAIRS, step_factor=2)}
        rates = pd.concat({name: trials.rates(case) for name, case in cases.items()}, names=["condition"])
        rates = rates.reset_index(level=0)
        rates["kept"] = rates["rate"] / rates["method"].map(rates.groupby("method")["rate"].first()).clip(lower=1e-9)

        rows, backgrounds = [], {"noise": None, "hann_noise": Impairments(taper=0.5), **GROUNDS}
        empties = {name: GroupCase(0, 0, impairments=it) for name, it in backgrounds.items()}
        empties |= {name: GroupCase(0, 0, building_db=it) for name, it in BUILDINGS_DB.items()}
        for name, empty in empties.items():
            for method, each in scene_scores(trials, empty, EMPTY_SCENES_FACTOR * self.scenes).items():
                rows.append((name, method, *ratio_interval(each["highest"] >= trials.recognizers[method].threshold)))
        false = pd.DataFrame(rows, columns=["condition", "method", "share", "low", "high"])
        metrics = {f"groups/{row.method}/kept_{row.condition}": row.kept for row in rates.itertuples()}
        metrics |= {f"groups/{row.method}/vehicle_in_{row.condition}": row.share for row in false.itertuples()}
        tables = {"group_impairments": rates, "group_false_vehicles": false}
        title = "Groups: ground and imperfect channels"
        return Section(title, TEXT.format(scenes=self.scenes), metrics, tables, {}, "group_impairments")
