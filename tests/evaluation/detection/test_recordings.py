import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from stand_ins import line, measured, noise

from metaradar import load_detector
from metaradar.dsp.compression import range_fft
from metaradar.dsp.windows import hann
from metaradar.evaluation.detection.added_targets import AddedTargets
from metaradar.evaluation.detection.recordings import strongest_movers


def test_the_strongest_mover_is_neither_still_nor_slow_nor_weak():
    iq = noise(6, 20, 32)
    iq[:, 3] += 1e4
    iq[:, 5] += 30 * line(1 / 32, 32)
    iq[2:4, 11] += 5 * line(-0.2, 32)
    iq[4, 15] += 0.7 * line(0.3, 32)
    assert [each.tolist() for each in strongest_movers(iq)] == [[2, 3], [11, 11]]


def test_added_targets_need_the_snr_of_the_closed_form():
    iq = range_fft(noise(120, 16, 128).real, hann(128)).transpose(0, 2, 1).astype(np.complex64)
    detector, random = load_detector("ca_cfar", pfa=1e-2, window="boxcar", oversampling=4), np.random.default_rng(0)
    threshold = np.nanquantile(detector.detect(iq).statistic, 0.99)
    sets = [AddedTargets.draw(iq, 8, np.arange(2, 60), 100, random) for _ in range(10)]
    needed_db = np.quantile(np.concatenate([each.needed_snr_db(detector, threshold) for each in sets]), 0.8)
    # Swerling 0 in known noise, over 16 independent filters. The CFAR and straddle losses come on top.
    snr = optimize.brentq(lambda snr: stats.ncx2.sf(-2 * np.log(1e-2 / 16), 2, 2 * snr) - 0.8, 1, 100)
    assert 0 < needed_db - 10 * np.log10(snr / 16) < 2.5


def test_the_experiment_scores_all_four_recordings(cli):
    measured("data")
    few = [f"lineup.all_rivals.{name}=null" for name in ("default", "mti_mtd", "anmf", "clutter_map", "ar_filter")]
    cli("evaluate", "experiment=recordings", "data_dir=data", "debug=tiny", *few, "hydra.run.dir=run")
    movers, rates, added, pair = (
        pd.read_csv(f"run/tables/recordings_{name}.csv", index_col="detector")
        for name in ("movers", "pfa", "added", "pair")
    )
    assert movers.found["ca_cfar"].tolist() == [1, 1]
    assert rates.expected["ca_cfar"].tolist()[::3] == pytest.approx([25 * 3 * 64 * 1e-2, 25 * 3 * 61 * 1e-2])
    assert added.index.tolist() == ["ca_cfar", "glrt", "doppler_map"]
    assert added.subject_gain_db.tolist() == pytest.approx((added.snr_db - added.snr_db["ca_cfar"]).tolist(), abs=1e-3)
    assert pair.movers_found["ca_cfar"] == 2


def test_a_folder_without_the_recordings_is_refused(cli):
    assert "lacks infineon/walking" in cli.error("evaluate", "experiment=recordings", "data_dir=.")
