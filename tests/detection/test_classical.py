import math

import numpy as np
import pytest
import torch
from pyriemann.geometry.covariance import covariance_mest
from scipy import integrate, stats

from metaradar import InputError, load_detector
from metaradar.detection.catalogue import CLASSICAL
from metaradar.detection.classical.sources import reference_cells
from metaradar.detection.ifcmd.hard_zone import hard_channels
from metaradar.dsp.covariance import tyler_covariance
from metaradar.dsp.doppler import steering
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.monte_carlo import Case, TargetTrials, count_false_alarms
from metaradar.evaluation.detection.receiver_rates import ReceiverRates
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.texture import Texture

SMALL = Radar(pulses=8)


def scene(clutter, frames, cells, radar=SMALL):
    return Scene([clutter], frames=frames, cells=cells, radar=radar).draw(torch.Generator().manual_seed(0))


def measure(detector, case, doppler, scnr_db):
    pfa = count_false_alarms({"": detector}, case, 1e5, Context())[""].pfa()[0]
    return pfa, TargetTrials({"": detector}, case, 2e4, Context()).pd("", detector.threshold, doppler, scnr_db)[0]


def test_ca_cfar_matches_its_closed_forms():
    detector = load_detector("ca_cfar", pfa=1e-2, window="boxcar", doppler=0.125)
    pfa, pd = measure(detector, Case("", named_clutter("noise"), SMALL, 5, most_tests=5), 0.125, -1)
    factor = 32 * (1e-2 ** (-1 / 32) - 1)
    assert pfa == pytest.approx(1e-2, rel=0.1)
    assert pd == pytest.approx(stats.ncf.sf(factor, 2, 64, 2 * 8 * 10**-0.1), abs=0.012)


def test_glrt_matches_its_closed_forms():
    case = Case("", named_clutter("IV"), SMALL, 5, most_tests=5)
    scnr_db = 11 - Floor(case.clutter, SMALL).gain_db(-0.1)
    pfa, pd = measure(load_detector("glrt", pfa=1e-2, doppler=-0.1), case, -0.1, scnr_db)
    # Given Reed's beta-distributed loss, Kelly's ratio is a non-central F.
    spare, loss = 16 - 8 + 1, stats.beta(16 - 8 + 2, 8 - 1)
    threshold = spare * (1e-2 ** (-1 / spare) - 1)
    expected = integrate.quad(lambda x: loss.pdf(x) * stats.ncf.sf(threshold, 2, 2 * spare, 2 * 10**1.1 * x), 0, 1)[0]
    assert pfa == pytest.approx(1e-2, rel=0.1)
    assert pd == pytest.approx(expected, abs=0.015)


def test_tyler_matches_pyriemann():
    samples = scene(named_clutter("III", texture=Texture(0.5)), 1, 24)[0].cdouble()
    theirs = covariance_mest(samples.numpy().T, "tyl", tol=1e-12, n_iter_max=2000, assume_centered=True)
    for tolerance, error in ((1e-9, 1e-4), (1e-2, 2e-2)):
        ratios = np.linalg.eigvals(np.linalg.solve(theirs, tyler_covariance(samples, tolerance).numpy()))
        assert np.abs(ratios - 1).max() < error


@pytest.mark.parametrize("name", ["ca_cfar", "go_cfar", "so_cfar", "os_cfar", "mti_mtd", "glrt", "anmf"])
def test_the_first_and_last_cells_hold_the_pfa(name):
    frames = 1500 if name == "anmf" else 12_000
    detected = load_detector(name, pfa=2e-2).detect(scene("noise", frames, 38)).detected.float()
    for rate in (detected[:, 0].mean(), detected[:, -1].mean(), detected.mean()):
        assert 1e-2 < rate < 3e-2


@pytest.mark.parametrize("name", ["ca_cfar", "glrt", "anmf", "clutter_map", "doppler_map"])
def test_one_cell_is_judged_against_its_earlier_frames(name):
    result = load_detector(name, pfa=2e-2).detect(scene("III", 6000, 1))
    assert result.statistic[:16].isnan().all() and result.statistic[32:].isfinite().all()
    assert 0.7e-2 < result.detected.float().mean() < 4e-2


@pytest.mark.parametrize("cells", [37, 38, 60])
def test_reference_cells_are_the_nearest_outside_the_guard(cells):
    for cell, row in enumerate(reference_cells(cells, 32, 2, torch.device("cpu")).tolist()):
        nearest = sorted(
            (other for other in range(cells) if abs(other - cell) > 2), key=lambda other: abs(other - cell)
        )
        assert row == sorted(nearest[:32])


def plain_ratios(covariance, frames, count):
    """The largest `eta / (1 - eta)` over 32 Dopplers: Kelly's, or with a `count` of 0 the ANMF's."""
    inverse, frames = np.linalg.inv(covariance), frames.cdouble().numpy()[..., None]
    targets = np.exp(2j * np.pi * np.outer(np.arange(8), np.arange(32) / 32))
    output = abs(targets.conj().T @ inverse @ frames)[..., 0] ** 2 / (targets.conj() * (inverse @ targets)).sum(-2).real
    return (output / (count + (frames.conj().mT @ inverse @ frames)[..., 0].real - output)).max(-1)


@pytest.mark.parametrize("echo_db", [0, 100])
@pytest.mark.parametrize(("cells", "count", "guard"), [(37, 32, 2), (61, 16, 0), (90, 12, 9), (15, 11, 1)])
def test_sliding_windows_give_each_windows_own_glrt(cells, count, guard, echo_db):
    iq = scene("III", 2, cells)
    iq[:, 7:10] += 10 ** (echo_db / 20) * steering(torch.tensor(0.3), 8)
    in_time = torch.arange(cells - 1).unfold(0, count, 1)
    for index in (reference_cells(cells, count, guard, iq.device), in_time, in_time[-1:]):
        samples = iq[:, index].cdouble().numpy()
        expected = plain_ratios(samples.mT @ samples.conj() / count, iq[:, -len(index) :], count)
        for gain in (1e-12, 1, 1e12):
            found = load_detector("glrt").indexed_peaks(gain * iq, index)[0]
            np.testing.assert_allclose(found, expected, rtol=0.02 if echo_db or gain != 1 else 1e-3)


@pytest.mark.parametrize(("cells", "count", "guard"), [(37, 32, 2), (61, 16, 0), (90, 12, 9)])
def test_sliding_windows_give_each_windows_own_anmf(cells, count, guard):
    iq, index = scene(named_clutter("III", texture=Texture(0.5)), 2, cells), reference_cells(cells, count, guard, "cpu")
    iq[:, 7] += 1e5 * steering(torch.tensor(0.3), 8)
    expected = plain_ratios(tyler_covariance(iq[:, index], 1e-7).numpy(), iq, 0)
    error = abs(np.log(load_detector("anmf").indexed_peaks(iq, index)[0].numpy() / expected))
    assert np.median(error) < 0.02 and error.max() < 0.15


@pytest.mark.parametrize("name", ["glrt", "anmf"])
def test_an_echo_of_any_strength_is_found_among_its_neighbours_references(name):
    for echo_db in range(40, 201, 20):
        iq = scene("III", 1, 60)
        iq[0, 29:32] += 10 ** (echo_db / 20) * steering(torch.tensor(0.375), 8)
        assert load_detector(name, 1e-4).detect(iq).detected[0].nonzero().flatten().tolist() == [29, 30, 31]


@pytest.mark.parametrize("seed", range(4))
def test_tyler_is_blind_to_each_samples_scale_and_ignores_silent_ones(seed):
    generator = torch.Generator().manual_seed(seed)
    samples = named_clutter("II").draw(SMALL, generator, 1, 1, 11 + 6 * seed)[0, 0]
    scaled = samples * 10 ** (4 * torch.rand(len(samples), 1, generator=generator) - 2)
    exact = tyler_covariance(samples, 1e-9)
    for changed in (scaled, torch.cat([samples, 0 * samples[:3]])):
        assert (torch.linalg.eigvals(torch.linalg.solve(exact, tyler_covariance(changed))) - 1).abs().max() < 0.06


def test_a_strong_target_among_the_references_does_not_upset_tyler():
    samples = scene("III", 1, 64, Radar())[0]
    samples[9] += 1e5 * torch.exp(2j * math.pi * 0.4 * torch.arange(32))
    ratios = torch.linalg.eigvals(torch.linalg.solve(tyler_covariance(samples, 1e-9), tyler_covariance(samples)))
    assert (ratios - 1).abs().max() < 0.05


@pytest.mark.parametrize("name", ["glrt", "anmf"])
def test_clutter_without_noise_is_no_detection(name):
    iq = scene("noise", 2, 40)[..., :1].expand(-1, -1, 8)
    assert not load_detector(name, pfa=1e-3).detect(iq).detected.any()


def test_the_canceller_is_blind_at_zero_doppler():
    iq = scene("noise", 1, 40, Radar())
    iq[0, 10] += 3
    iq[0, 30] += 3 * torch.exp(2j * math.pi * 0.25 * torch.arange(32))
    assert load_detector("ca_cfar").detect(iq).detected[0].nonzero().flatten().tolist() == [10, 30]
    assert load_detector("mti_mtd").detect(iq).detected[0].nonzero().flatten().tolist() == [30]


def test_the_hard_zone_covers_the_lobe_and_not_the_noise():
    hard = hard_channels(scene("II", 200, 1, Radar())[:, 0])
    assert hard[5:10].all() and not hard[13:].any()


@pytest.mark.parametrize(("name", "pulses"), [("glrt", 8), ("anmf", 8), ("clutter_map", 16), ("ar_filter", 64)])
def test_the_thresholds_that_are_approximate_hold_in_clutter(name, pulses):
    case = Case("", named_clutter("IV"), Radar(pulses=pulses), most_tests=100)
    pfa = count_false_alarms({"": load_detector(name, pfa=3e-3)}, case, 1e5, Context(), 1000)[""].pfa()[0]
    assert 0.5 < pfa / 3e-3 < 1.35


@pytest.mark.parametrize(
    "receiver",
    [
        {"window": "hann"},
        {"window": "hamming", "oversampling": 3},
        {"faults": {"dead_cells": [10, 49], "lost_frames": 0.2, "lost_pulses": 0.03}},
    ],
)
def test_every_detector_holds_its_pfa_behind_a_real_receiver(receiver):
    lineup = {name: {"name": name} for name in CLASSICAL}
    rates = ReceiverRates(lineup, {"": receiver}, "noise", pfa=3e-2, most_trials=1, frames=70, cells=160, pulses=8)
    assert rates.run(Context()).tables["receivers"].ratio.between(0.6, 1.5).all()


def faulty(frames=90, cells=48):
    iq = Scene(["III"], (), frames, cells, SMALL, Receiver("hann")).draw(torch.Generator().manual_seed(0))
    iq[:2], iq[12:15], iq[:20, 3], iq[::7, 30], iq[40:, 8:44], iq[33, :, 4] = 0, 0, 0, 0, 0, 0
    return iq


@pytest.mark.parametrize("name", ["ca_cfar", "glrt", "doppler_map"])
def test_blocks_do_not_matter_while_cells_die_and_wake(name):
    iq, detector = faulty(), load_detector(name, pfa=3e-2)
    whole, stream = detector.detect(iq), detector.stream()
    blocks = [stream.push(block) for block in iq.tensor_split([1, 1, 4, 13, 14, 39, 41, 60, 80])]
    assert torch.allclose(torch.cat([each.statistic for each in blocks]), whole.statistic, 1e-3, 1e-2, equal_nan=True)
    assert sum(len(each.targets) for each in blocks) == len(whole.targets)
    # Too few cells are left for range references, so earlier frames have taken over.
    assert stream.stride == 2 and whole.statistic[80:].isfinite().all()


@pytest.mark.parametrize(("name", "axis"), [("ca_cfar", 1), ("glrt", 1), ("doppler_map", 0), ("ar_filter", 0)])
def test_silent_references_are_as_if_they_were_not_there(name, axis):
    iq, detector = scene("III", 60, 50), load_detector(name)
    kept = torch.tensor([*range(1, 10), 11, *range(20, iq.shape[axis])])
    silenced = torch.zeros_like(iq).index_copy(axis, kept, iq.index_select(axis, kept))
    found, expected = detector.detect(silenced).statistic, detector.detect(iq.index_select(axis, kept)).statistic
    assert torch.allclose(found.index_select(axis, kept), expected, 1e-3, 1e-2, equal_nan=True)


def test_a_support_counts_only_its_live_frames():
    (support, iq), detector = scene("III", 50, 3).split([40, 10]), load_detector("glrt")
    silenced = support.clone()
    silenced[:15, 1], silenced[5:, 2] = 0, 0
    found = detector.detect(iq, silenced).statistic
    assert torch.allclose(found[:, 0], detector.detect(iq, support).statistic[:, 0], atol=1e-2)
    assert torch.allclose(found[:, 1], detector.detect(iq, support[15:]).statistic[:, 1], atol=1e-2)
    assert found[:, 2].isnan().all()
    with pytest.raises(InputError, match="too few frames"):
        detector.detect(iq, 0 * support)


def test_a_short_recording_with_too_few_independent_cells_is_refused():
    iq = Scene(["noise"], (), 3, 60, Radar(), Receiver("hann")).draw(torch.Generator().manual_seed(0))
    with pytest.raises(InputError, match="too few frames"):
        load_detector("glrt").detect(iq)


@pytest.mark.parametrize("name", ["ca_cfar", "os_cfar", "mti_mtd", "glrt", "doppler_map", "ar_filter"])
def test_each_target_in_a_cell_is_listed_once(name):
    iq = scene("noise", 26, 150, Radar())[0 if name in ("doppler_map", "ar_filter") else -1 :]
    tones = steering(torch.tensor([0.25, -0.3, 0.213], dtype=torch.float64), 32).to(iq.dtype)
    iq[-1, 20] += 10 * tones[0] + 10 * tones[1]
    iq[-1, 75] += 10**4.25 * tones[2]
    iq[-1, 130] += 30 * tones[0] * torch.exp(-torch.linspace(-2, 2, 32).square())
    targets = load_detector(name, pfa=1e-3).detect(iq).targets.query("cell in (20, 75, 130)")
    assert targets.cell.tolist() == [20, 20, 75, 130]
    assert targets.doppler.tolist() == pytest.approx([-0.3, 0.25, 0.213, 0.25], abs=0.02)
    assert targets.snr_db[:3].tolist() == pytest.approx(np.array([20, 20, 85]) + 10 * math.log10(32), abs=3.5)
