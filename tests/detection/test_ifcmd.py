import math
from pathlib import Path

import numpy as np
import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.detection.ifcmd.boosted import boosted_spectra
from metaradar.dsp.doppler import power, steering
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms
from metaradar.evaluation.section import Context
from metaradar.networks.ifcmd_whitening import Whitening
from metaradar.simulation.clutter import background_power, named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.texture import Texture


@pytest.mark.parametrize("name", ["I", "II", "III", "IV"])
def test_the_tail_threshold_holds_its_pfa(name):
    detector = load_detector("ifcmd", pfa=1e-2, draws=4096)
    assert (
        0.5e-2
        < count_false_alarms({"": detector}, Case(name, named_clutter(name)), 4e4, Context(), 40)[""].pfa()[0]
        < 2e-2
    )


def test_the_gaussian_threshold_says_what_it_really_gave():
    detector = load_detector("ifcmd", pfa=1e-4, threshold="gaussian")
    with pytest.warns(UserWarning, match="does not hold its Pfa"):
        detector.stream()
    assert detector.real_pfa() > 5e-4


def test_more_pulses_than_dft_points_are_refused():
    with pytest.raises(InputError, match="at most 32 pulses"):
        load_detector("ifcmd").detect(torch.ones(30, 1, 64, dtype=torch.complex64))


def test_the_pfa_holds_behind_a_window_while_cells_die_and_wake():
    scene = Scene(["III"], frames=240, cells=18, receiver=Receiver("hamming", 2))
    iq = scene.draw(torch.Generator().manual_seed(0))
    iq[::9], iq[60:, 4:8], iq[:60, 12:14], iq[5::20, :, 7] = 0, 0, 0, 0
    stream = load_detector("ifcmd", pfa=3e-2, draws=2048).stream()
    result = stream.push(iq)
    judged = result.statistic.isfinite() & (iq != 0).any(2)
    assert stream.stride > 2 and judged[100, 12] and not judged[80, 12]
    assert 0.5 < result.detected.sum() / judged.sum() / 3e-2 < 2


@pytest.mark.parametrize(
    ("texture", "receiver", "cells"),
    [(None, Receiver("hann"), 24), (Texture(0.5), Receiver(), 16), (Texture(1, frames=5), Receiver(), 16)],
)
def test_following_holds_the_pfa_behind_a_window_and_in_spiky_clutter(texture, receiver, cells):
    scene = Scene([named_clutter("III", texture=texture)], frames=500, cells=cells, receiver=receiver)
    detected = load_detector("ifcmd", pfa=1e-2).detect(scene.draw(torch.Generator().manual_seed(0))).detected
    assert 0.7 < detected[100:].float().mean() / 1e-2 < 1.4


def test_clutter_that_rises_in_every_cell_is_followed_whatever_the_blocks():
    iq = complex_normal(torch.Generator().manual_seed(0), 200, 12, 32)
    rain = named_clutter("IV").draw(Radar(), torch.Generator().manual_seed(1), 1, 160, 12)[0]
    iq[40:] += 4 * rain / power(rain).mean().sqrt()
    detector = load_detector("ifcmd", pfa=1e-3)
    whole, stream = detector.detect(iq), detector.stream()
    assert load_detector("ifcmd", pfa=1e-3, follow=False).detect(iq).detected[150:].float().mean() > 0.5
    assert whole.detected[150:].sum() <= 2
    blocks = torch.cat([stream.push(block).statistic for block in iq.tensor_split([49, 50, 51, 140])])
    torch.testing.assert_close(blocks, whole.statistic, rtol=1e-3, atol=1e-2, equal_nan=True)


@pytest.mark.parametrize("kind", ["weak", "fluctuating", "moving"])
def test_a_target_that_stays_is_not_followed_as_clutter(kind):
    generator, frame = torch.Generator().manual_seed(0), torch.arange(40, 240)
    iq, amplitude = complex_normal(generator, 240, 6, 32), complex_normal(generator, 200, 1)
    amplitude = {"weak": amplitude.sgn(), "fluctuating": 2 * amplitude, "moving": 100 * amplitude.sgn()}[kind]
    cell = frame // 4 % 6 if kind == "moving" else torch.full_like(frame, 2)
    iq[frame, cell] += amplitude * steering(torch.tensor(0.2), 32)
    once, followed = (
        load_detector("ifcmd", pfa=1e-4, follow=follow).detect(iq).detected[frame, cell][100:].float().mean()
        for follow in (False, True)
    )
    assert followed > 0.95 * once > 0.6


@pytest.mark.parametrize(("correlation", "doppler", "scnr_db"), [(0, 0.2, -50), (0, -0.22, 13), (0.9, -0.22, 6.5)])
def test_the_shipped_weights_find_a_target_near_the_floor_at_its_doppler(correlation, doppler, scnr_db):
    # Each SCNR is 6 dB above the floor at Pfa 1e-4.
    clutter = named_clutter("IV", frame_correlation=correlation)
    iq = clutter.draw(Radar(), torch.Generator().manual_seed(1), 1, 85, 3)[0]
    iq[26::3, 1] += (
        steering(torch.tensor(doppler), 32) * (background_power(clutter, Radar()) * 10 ** (scnr_db / 10)) ** 0.5
    )
    result = load_detector("ifcmd", pfa=1e-4).detect(iq)
    assert result.detected[26::3, 1].float().mean() >= 0.9
    # The frame after a target still holds it in its difference.
    assert not result.detected[28::3].any() and result.detected[:, ::2].sum() <= 2
    assert abs(result.doppler[26::3, 1].median() - doppler) < 1 / 64


def test_the_statistic_grows_with_the_target_up_to_any_strength():
    iq = named_clutter("IV").draw(Radar(), torch.Generator().manual_seed(0), 1, 26, 3)[0]
    detector = load_detector("ifcmd")
    echoes = 10 ** torch.arange(0.5, 5)[:, None, None] * steering(torch.tensor(0.2), 32) * torch.eye(3)[1, :, None]
    for seed in range(4):
        cell = detector.tune(iq[:25], seed)
        statistic = cell.statistic(cell.distance(iq[25] + echoes, iq[24].expand_as(echoes)))
        assert (statistic.diff() > 0).all() and statistic[0] > 6 and statistic[-1] < 1e3


def test_importance_sampling_gives_the_rayleigh_tail():
    generator = torch.Generator().manual_seed(0)
    spectra, chance = boosted_spectra(complex_normal(generator, 20_000, 3, 2, 8), 8, 20_000, generator)
    for level in (5, 10, 15):
        # Of the largest of 16 independent unit exponentials.
        expected = 1 - (1 - math.exp(-level)) ** 16
        assert chance[power(spectra[:, 1]).amax((1, 2)) > level].sum() == pytest.approx(expected, rel=0.3)


def test_whitened_filters_have_unit_power_and_the_gain_of_the_true_covariance():
    lag = torch.arange(32.0)[:, None] - torch.arange(32)
    covariance = 0.95 ** lag.abs() * torch.exp(1j * lag)
    iq = complex_normal(torch.Generator().manual_seed(0), 1200, 3, 32) @ torch.linalg.cholesky(covariance).T
    whitening = Whitening.fit(iq[1:600], iq[:599], 64)
    assert (power(whitening.spectra(iq[601:], iq[600:-1])).mean(0).log().abs() < 0.3).all()
    targets = steering(torch.arange(64) / 64, 32)
    best = (targets.conj() * torch.linalg.solve(covariance, targets.T).T).sum(1).real
    assert (32 / whitening.level / best).log().abs().max() < 0.2


def test_a_centred_model_of_format_2_answers_as_it_did():
    stored = Path(__file__).parent / "ifcmd_centred"
    result = load_detector(stored / "detector.safetensors", pfa=1e-3).detect(
        np.load(stored.parents[1] / "format_1/scene.npy")
    )
    np.testing.assert_allclose(result.statistic, np.load(stored / "statistic.npy"), 0.02, 0.05)
