from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from metaradar import load_detector
from metaradar.evaluation.detection.counting import AlarmCounts, rate_interval
from metaradar.evaluation.detection.curves import DetectionCurves
from metaradar.evaluation.detection.drone import DroneTrial
from metaradar.evaluation.detection.false_alarms import FalseAlarmRates
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms, needed_scnr_db
from metaradar.evaluation.detection.staying import StayingTargets, recovery_frames
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar

FLOOR_TABLE = Path(__file__).parents[4] / "shared" / "floor.csv"


@pytest.mark.skipif(not FLOOR_TABLE.exists(), reason="the reference floor table is not beside the checkout")
def test_the_floor_agrees_with_the_reference_table():
    for row in pd.read_csv(FLOOR_TABLE).itertuples():
        floor = Floor(named_clutter(row.clutter, frame_correlation=row.frame_correlation), Radar())
        ours = [floor.scnr_db(row.doppler, row.pfa, searched) for searched in (False, True)]
        assert ours == pytest.approx([row.known_doppler_db, row.searched_doppler_db], abs=0.02)


def test_the_floor_in_noise_is_the_textbook_pd():
    floor = Floor(named_clutter("noise"), Radar())
    assert floor.pd(13 - 10 * np.log10(32), 0.1, 1e-6, searched=False) == pytest.approx(0.87444, abs=1e-5)


def test_the_interval_is_clopper_pearson_and_widens_when_sets_differ():
    exact = stats.binomtest(40, 4000).proportion_ci()
    assert rate_interval(np.full(4, 10), 1000) == pytest.approx((0.01, exact.low, exact.high))
    assert rate_interval(np.array([40, 0, 0, 0]), 1000)[2] > 2 * exact.high


def test_a_tally_finds_the_quantile():
    statistic, tally = 3 * torch.randn(10, 10_000, generator=torch.Generator().manual_seed(0)), AlarmCounts.empty(10)
    tally.add(statistic, 6.0, 0)
    assert tally.threshold(1e-3) == pytest.approx(float(statistic.quantile(0.999)), abs=0.03)
    assert tally.pfa()[0] == pytest.approx(float((statistic > 6).float().mean()))


@pytest.mark.parametrize("start_db", [-20, 4, 30])
def test_the_search_finds_the_crossing(start_db):
    def pd_at(scnr_db):
        return (stats.ncx2.sf(28, 2, 2 * 10 ** (scnr_db / 10)),) * 3

    assert pd_at(needed_scnr_db(pd_at, start_db)[0])[0] == pytest.approx(0.8, abs=0.01)
    assert needed_scnr_db(lambda _: (0.5, 0.4, 0.6), start_db)[0] == np.inf


def test_ranks_share_out_the_same_trials():
    detectors, case = {"": load_detector("ca_cfar", pfa=1e-2)}, Case("II", named_clutter("II"))
    whole = count_false_alarms(detectors, case, 2e4, Context())[""]
    first, second = (
        count_false_alarms(detectors, case, 2e4, replace(Context(), rank=r, world_size=2))[""] for r in (0, 1)
    )
    assert 0 < first.trials < whole.trials and np.array_equal((first + second).histogram, whole.histogram)


def test_the_best_variant_counts_and_too_few_trials_are_said():
    lineup = {"cfar": [{"name": "ca_cfar", "window": "boxcar"}, {"name": "ca_cfar"}]}
    section = DetectionCurves(lineup, {"II": {"dopplers": [0.22, -0.2]}}, pfa_trials=1000, pd_trials=1000).run(
        Context()
    )
    needed = section.tables["detection_needed_scnr"]
    assert needed.variant.tolist() == [0, 1] and (needed.gap_db > 0).all()
    assert "Too few trials" in section.text and "too few trials" in section.tables["detection_summary"].note[0]


def test_false_alarm_rates_are_measured_at_each_pfa():
    table = (
        FalseAlarmRates({"glrt": {"name": "glrt"}}, {"noise": {"pulses": 8}}, pfas=[1e-1, 1e-2]).run(Context()).tables
    )
    assert table["false_alarms"].ratio.between(0.5, 2).tolist() == [True, True]


def test_recovery_counts_the_frames_that_still_alarm():
    alarms = torch.zeros(100, 50, dtype=torch.bool)
    alarms[:7] = True
    assert recovery_frames(alarms, 3e-4) == 7


def test_a_clutter_map_learns_a_target_that_stays():
    table = StayingTargets({"map": {"name": "doppler_map"}}, targets=5, frames=130).run(Context()).tables["staying"]
    assert table.pd_entering[0] < 0.05


def test_the_drone_is_scaled_to_cfar():
    trial = DroneTrial({"ca_cfar": {"name": "ca_cfar"}}, pfa=1e-2, cells=80, frames=300)
    assert trial.run(Context()).metrics["drone/ca_cfar/pd"] == pytest.approx(0.6, abs=0.02)
