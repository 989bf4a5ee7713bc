from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from metaradar import InputError, load_detector
from metaradar.detection.default.paths import Paths, false_alarm_curve
from metaradar.dsp.doppler import power
from metaradar.evaluation.detection.dwell import DwellGain
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture


def draw(clutter, frames, cells, targets=()):
    return Scene([clutter], targets, frames, cells).draw(torch.Generator().manual_seed(0))


def test_one_look_is_the_ratio_of_scipys_densities():
    paths, output = Paths(16, 0.1, 0.05), torch.linspace(0.1, 30, 20)
    expected = stats.ncx2.logpdf(2 * output, 2, 2 * paths.snr) - stats.chi2.logpdf(2 * output, 2)
    np.testing.assert_allclose(paths.log_ratio(output), expected, atol=1e-4)


def test_the_forward_sum_is_the_sum_over_every_path():
    ratios = torch.rand(3, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    across, turn, expected = {-1: 0.1, 0: 0.8, 1: 0.1}, {-1: 0.2, 0: 0.6, 1: 0.2}, 0
    for a, b, c, d in product((-1, 0, 1), repeat=4):
        chance = across[a] * turn[b] * across[c] * turn[d]
        expected += chance * ratios[2, 2, 0] * ratios[1, 2 + a, b] * ratios[0, 2 + a + c, b + d]
    assert Paths(3, 0.1, 0.2).summed(list(ratios))[2, 0] == pytest.approx(float(expected))


def test_importance_sampling_agrees_with_counting():
    paths, noise = Paths(4, 0.1, 0.05), complex_normal(torch.Generator().manual_seed(1), 4, 40, 4000, 16)
    value = paths.best(paths.summed(list(paths.ratio(power(torch.fft.fft(noise, 32)) / 16))))[0]
    statistic = false_alarm_curve(4, 0.1, 0.05, False)(value.clamp(min=-1e3)) - np.log10(16)
    assert [float((statistic > level).float().mean()) * 10**level for level in (2, 3)] == pytest.approx(
        [1, 1], abs=0.35
    )


@pytest.mark.parametrize("continuous", [False, True])
def test_sixteen_frames_gain_over_six_decibels_and_hold_the_pfa(continuous):
    cases = {"III": {"dopplers": [0.0, 0.03], "continuous": continuous}}
    tables = DwellGain(cases, dwells=[16], asked=[1e-2], targets=12, cells=48, frames=150).run(Context()).tables
    assert 6 < tables["dwell_gain"].gain_db[0] < 12.1  # Sixteen frames hold 12 dB more energy.
    assert 0.2 < tables["dwell_pfa"].ratio[0] < 2


@pytest.mark.parametrize(("contiguous", "cells"), [(False, 24), (True, 1)])
def test_blocks_give_the_whole_recordings_result(contiguous, cells):
    iq = draw(named_clutter("IV", texture=Texture(2), continuous=contiguous), 60, cells)
    detector = load_detector(dwell=12, contiguous=contiguous)
    whole, stream = detector.detect(iq).statistic, detector.stream()
    assert torch.allclose(torch.cat([stream.push(b).statistic for b in iq.split(7)]), whole, 1e-3, 1e-2, True)
    assert whole[:11].isnan().all() and whole[16:].isfinite().all()


def test_a_strong_target_is_found_at_once_and_in_its_own_cell_alone():
    result = load_detector(dwell=16).detect(draw("noise", 60, 32, [Target(16, 10, 15, start=30)]))
    assert result.detected[30:, 16].all() and result.detected.sum() == 30
    assert result.targets.doppler.tolist() == pytest.approx([0.2] * 30, abs=0.003)


@pytest.mark.parametrize("dwell", [0, -4, 2.5, "16", True, 129, 9])
def test_a_bad_dwell_is_refused(dwell):
    with pytest.raises(InputError, match="dwell"):
        load_detector(dwell=dwell).detect(draw("noise", 8, 16))


def test_detect_joins_the_frames_of_a_series_and_tracks_what_one_frame_misses(cli):
    iq = draw(named_clutter("III", continuous=True), 120, 1, [Target(0, 20, -69, start=40, fade_frames=5)])
    np.save("series.npy", iq.flatten().numpy())
    for output, dwell in (("one", "null"), ("many", 32)):
        cli("detect", "input=series.npy", "pfa=1e-6", f"dwell={dwell}", f"output={output}")
    assert len(pd.read_csv("one/detections.csv")) < 10
    tracks = pd.read_csv("many/tracks.csv")
    assert tracks.track.nunique() == 1 and tracks.frame.min() < 60 and tracks.frame.max() == 119
    assert "dwell of 128" in cli.error("detect", "input=series.npy", "dwell=128")
