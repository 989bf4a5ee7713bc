from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch.nn.functional import normalize

from metaradar import InputError, load_detector
from metaradar.detection.default.dwell_tail import DwellTail
from metaradar.detection.default.filters import adapt_cells
from metaradar.detection.default.like_cells import leakage
from metaradar.detection.default.looks import even_grid
from metaradar.detection.default.paths import Paths, credited, false_alarm_curve
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import power, steering
from metaradar.evaluation.detection.dwell import DwellFalseAlarms, DwellGain
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.sea_series import draw_sea
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture
from metaradar.tracking.stream import TrackStream


def draw(clutter, frames, cells, targets=()):
    return Scene([clutter], targets, frames, cells).draw(torch.Generator().manual_seed(0))


def test_one_look_is_the_ratio_of_scipys_densities():
    paths, output = Paths(16, 0.1, 0.05), torch.linspace(0.1, 30, 20)
    expected = stats.ncx2.logpdf(2 * output, 2, 2 * paths.snr) - stats.chi2.logpdf(2 * output, 2)
    np.testing.assert_allclose(paths.exact_log_ratio(output), expected, atol=1e-4)
    np.testing.assert_allclose(paths.log_ratio(output), expected.clip(max=paths.cap), atol=0.03)


def test_the_forward_sum_is_the_sum_over_every_path():
    ratios = torch.rand(3, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    across, turn, expected = {-1: 0.1, 0: 0.8, 1: 0.1}, {-1: 0.2, 0: 0.6, 1: 0.2}, 0
    for a, b, c, d in product((-1, 0, 1), repeat=4):
        chance = across[a] * turn[b] * across[c] * turn[d]
        expected += chance * ratios[2, 2, 0] * ratios[1, 2 + a, b] * ratios[0, 2 + a + c, b + d]
    assert Paths(3, 0.1, 0.2).summed(list(ratios))[2, 0] == pytest.approx(float(expected))


def test_importance_sampling_agrees_with_counting():
    paths, noise = Paths(4, 0.1, 0.05), complex_normal(torch.Generator().manual_seed(1), 4, 40, 2000, 16)
    summed = paths.summed(list(paths.log_ratio(power(torch.fft.fft(noise, 48)) / 16).exp()))
    statistic = false_alarm_curve(4, 0.1, 0.05, 3, False)(credited(summed / 3, 1)[0]) - np.log10(16)
    assert [float((statistic > level).float().mean()) * 10**level for level in (2, 3)] == pytest.approx(
        [1, 1], abs=0.35
    )


def test_the_grid_loses_under_half_a_decibel_inside_narrow_clutter():
    history = draw("II", 25, 4).transpose(0, 1)
    with torch.no_grad():
        model = adapt_cells(load_detector().network, history, torch.arange(4), Tuning()).model
    whitening = model.whitening[0] * model.carrier[0]
    filters, targets = (
        normalize(steering(each, 32) @ whitening.T, dim=1) for each in (even_grid(model), torch.linspace(0, 1, 2000))
    )
    assert len(filters) < 5 * 32 and power(targets @ filters.mH).amax(1).min() > 10**-0.05


@pytest.mark.parametrize(("name", "doppler", "continuous"), [("II", 0.22, False), ("III", 0.0, True)])
def test_sixteen_frames_gain_over_six_decibels_and_hold_the_pfa(name, doppler, continuous):
    cases, lineup = {name: {"dopplers": [doppler], "continuous": continuous}}, {"default": {"name": "default"}}
    gain_db = DwellGain(lineup, cases, dwells=[], targets=12).run(Context()).tables["dwell_gain"].default[0]
    assert 6 < gain_db < 12.1  # Sixteen frames hold 12 dB more energy.
    rates = DwellFalseAlarms(lineup, cases, asked=[1e-2], cells=48, frames=150).run(Context()).tables["dwell_pfa"]
    assert 0.2 < rates.ratio[0] < 2 and rates.tracks[0] == 0


def test_the_tail_follows_clutter_that_is_worse_than_promised_but_not_a_target_that_stays():
    def statistics(seed):
        return -torch.rand(500, 400, generator=torch.Generator().manual_seed(seed)).log10() * 1.5

    everywhere, nowhere = torch.ones(500, dtype=torch.bool), torch.zeros(500, dtype=torch.bool)
    tail, counted = DwellTail(500, 4, torch.device("cpu")), statistics(0)
    counted[:50] = 15
    for block in counted.split(10, 1):
        tail.count(block, everywhere, nowhere)
    corrected = tail(statistics(1), everywhere)
    assert [float((corrected > each).float().mean()) * 10**each for each in (1, 2, 3)] == pytest.approx([1] * 3, 0.3)


def test_the_trained_sum_finds_a_floating_target_that_the_hand_made_one_misses():
    generator = torch.Generator().manual_seed(3)
    sea = draw_sea(generator, 1, 700, 32)[0].transpose(0, 1)
    support, quiet = sea[:500], sea[500:]
    phase = (0.6 * torch.sin(torch.arange(200 * 32) / (32 * 9)) * 2 * np.pi / 32).cumsum(0)
    loud = quiet + (0.3 * power(quiet).median()).sqrt() * (1j * phase).exp().view(200, 1, 32)
    found = []
    for trained_sum in ("default", None):
        detector = load_detector(dwell=32, contiguous=True, trained_sum=trained_sum, correct=False)
        with_target, without = (detector.detect(each, support).statistic[31:] for each in (loud, quiet))
        found.append(float((with_target > without.max()).float().mean()))
    assert found[0] > max(0.7, found[1])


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


def test_detect_joins_the_frames_of_a_series_and_tracks_what_one_frame_misses(cli, capsys):
    iq = draw(named_clutter("III", continuous=True), 120, 1, [Target(0, 20, -69, start=40, fade_frames=5)])
    np.save("series.npy", iq.flatten().numpy())
    for output, dwell in (("one", "null"), ("many", 32)):
        cli("detect", "input=series.npy", "pfa=1e-6", f"dwell={dwell}", f"output={output}")
    assert len(pd.read_csv("one/detections.csv")) < 10 and capsys.readouterr().out.count("1 began too weak") == 1
    tracks = pd.read_csv("many/tracks.csv")
    assert tracks.track.nunique() == 1 and tracks.frame.min() < 60 and tracks.frame.max() == 119
    assert "dwell of 128" in cli.error("detect", "input=series.npy", "dwell=128")


def test_a_dwell_works_behind_a_range_window():
    scene = Scene(["noise"], [Target(20.3, 10, -6, start=26)], 50, 48, receiver=Receiver("hann", 1.5))
    detected = load_detector(dwell=16).detect(scene.draw(torch.Generator().manual_seed(0))).detected
    assert detected[-5:, 19:23].any(1).all() and not detected[:, :10].any() and not detected[:, 32:].any()


def test_a_weak_target_that_is_there_from_the_first_frame_is_not_learned_as_clutter():
    clutter, doppler = named_clutter("IV"), -0.2
    scnr_db = Floor(clutter, Radar()).scnr_db(doppler, 1e-6) - 7
    iq = draw(clutter, 80, 48, [Target(20, doppler / Radar().doppler(1), scnr_db)])
    detected = load_detector(pfa=1e-5, dwell=16).detect(iq).detected[35:]
    assert detected[:, 20].float().mean() > 0.9 and not detected[:, :17].any() and not detected[:, 24:].any()


def test_single_precision_holds_the_greatest_sum_and_a_small_one():
    paths = Paths(16, 0.1, 0.08)
    for output, expected in ((1e9, paths.cap), (0.5, float(paths.exact_log_ratio(torch.tensor(0.5))))):
        ratios = paths.log_ratio(torch.full((16, 8, 1, 64), float(output))).sub(paths.shift).exp()
        total = credited(paths.summed(list(ratios)) / 64, 1)[0] + 16 * paths.shift
        assert ratios.dtype == paths.dtype and total == pytest.approx(16 * expected, rel=0.01)


def test_leakage_is_the_extra_clutter_that_a_filter_with_a_learned_line_lets_in():
    tones = steering(torch.arange(64).double() / 64, 16).T / 4
    filters = torch.linalg.solve(torch.eye(16) + 8 * tones[:, 30, None] * tones[:, 30].conj(), tones)
    gain = (tones.conj() * filters).sum(0).real
    expected = (power(filters).sum(0) / gain.square()).log()
    assert torch.allclose(leakage(-gain.log()[None], 8)[0, 22:39], expected[22:39]) and expected.max() > 0.5


def test_a_dwell_on_several_antennas_finds_what_one_frame_misses_and_holds_the_pfa():
    iq = complex_normal(torch.Generator().manual_seed(0), 70, 2, 24, 16)
    iq[28:, :, 12] += 0.42 * (1.3j * torch.arange(16) + 1j * torch.tensor([[0], [np.pi / 2]])).exp()
    result, tracks = TrackStream(load_detector(pfa=1e-5, dwell=16)).push(iq)
    assert result.detected[45:, 12].float().mean() > 0.9
    assert load_detector(pfa=1e-5).detect(iq[:55]).detected[45:, 12].float().mean() < 0.4
    far = result.statistic[20:, abs(torch.arange(24) - 12) > 5]
    assert 0.02 < (far > 1).float().mean() < 0.2 and far.max() < 5
    assert tracks.track.nunique() == 1 and tracks.angle_deg.median() == pytest.approx(30, abs=8)


def test_a_stretch_of_clutter_that_steps_or_drifts_up_is_no_target():
    iq = draw("IV", 75, 80)
    iq[40:, :30] *= 10 ** (2 / 20)
    iq[:, 50:] *= 10 ** (0.03 * torch.arange(75) / 20)[:, None, None]
    statistic = load_detector(dwell=16).detect(iq).statistic[45:]
    assert all((each > 2).float().mean() < 0.05 for each in (statistic[:, :30], statistic[:, 50:]))


def test_a_track_too_weak_for_one_frame_has_its_true_snr():
    targets = [Target(10 + 30 * index, 10 + index, 5.5 - 10 * np.log10(32), start=10) for index in range(3)]
    tracks = TrackStream(load_detector(pfa=1e-4)).push(draw("noise", 65, 80, targets))[1]
    assert tracks.track.nunique() == 3 and tracks.snr_db[tracks.frame > 50].mean() == pytest.approx(5.5, abs=1)
