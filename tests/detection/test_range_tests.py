"""The two tests along range, and the arbiter that weighs them against the others."""

import pytest
import torch
from scipy import signal

from metaradar import load_detector
from metaradar.detection.default.context import RangeContext
from metaradar.detection.default.range_filter import OFFSETS, RangeFilter
from metaradar.detection.default.range_view import RangeView, moving_spectra
from metaradar.dsp.doppler import doppler_grid, power, steering
from metaradar.simulation.clutter import Clutter, Lobe, named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target


def draw(clutter="noise", targets=(), seed=0, **options):
    return Scene([clutter], targets, **options).draw(torch.Generator().manual_seed(seed))


def test_the_windowed_spectrum_is_scipys_and_ignores_a_still_echo():
    frames, window = complex_normal(torch.Generator().manual_seed(0), 3, 32), signal.get_window("hann", 34, False)[1:-1]
    still = (frames.numpy() * window).sum(1, keepdims=True) / window.sum()
    _, expected = signal.periodogram(frames.numpy() - still, 1, window, 64, False, False, "spectrum")
    torch.testing.assert_close(
        moving_spectra(frames + 30)[:, 1:], torch.tensor(expected[:, 1:]).float(), rtol=1e-2, atol=1e-5
    )


def test_the_range_view_finds_two_targets_in_a_cell_but_not_clutter_that_begins():
    noise = draw(frames=6, cells=64).transpose(0, 1)
    view = RangeView(RangeContext(64, 1, 24), noise[:, :5])
    now = draw(Clutter([Lobe(25, 0, 2)]), seed=1, frames=1, cells=64).transpose(0, 1)
    now[30, 0] += 5 * steering(torch.tensor([0.3, 0.45]), 32).sum(0)
    cell, _, doppler, _ = view.peaks(now, moving_spectra(now), 40)
    assert cell.tolist() == [30, 30]
    assert doppler.sort().values.tolist() == pytest.approx([0.3, 0.45], abs=0.004)


def test_the_flicker_of_a_still_echo_is_no_target_but_a_slow_echo_of_its_strength_is():
    noise = draw(frames=6, cells=64).transpose(0, 1)
    view, now = RangeView(RangeContext(64, 1, 24), noise[:, :5]), noise[:, 5:].clone()
    now[[20, 40], 0] += torch.tensor([[1000], [10]]) + 10 * steering(torch.tensor(1.5 / 32), 32)
    assert view.peaks(now, moving_spectra(now), 40)[0].tolist() == [40]


@pytest.mark.parametrize(("window", "loss_db"), [("hann", 1.76), ("blackman", 2.37)])
def test_the_filter_along_range_wins_back_most_of_a_windows_loss(window, loss_db):
    receiver, learned = Receiver(window), RangeFilter(2, 64, torch.device("cpu"))
    noise = draw(frames=40, cells=64, receiver=receiver).transpose(0, 1)
    bank = steering(doppler_grid(64), 32).mH.cfloat().expand(64, -1, -1) / 32**0.5
    learned.learn(noise[:, :20], bank, (noise[:, :20] @ bank).abs().square())
    unseen = learned.taps @ noise[:, 20:].flatten(1)[learned.near]
    assert float(power(unseen).mean() / power(noise).mean()) == pytest.approx(1, abs=0.05)

    centred, beside = receiver.response(torch.tensor([32, 32 + OFFSETS[1]]), 64)
    output = power(learned.taps[32, 1] @ beside[learned.near[32]].to(torch.complex64))
    assert loss_db - 0.9 < 10 * (output / power(centred[32])).log10() < loss_db + 0.1


def test_the_arbiter_lets_a_target_at_the_floor_pass_a_high_threshold():
    clutter, target = named_clutter("III"), steering(torch.tensor(0.0), 32)
    gain = (
        target.cdouble().conj() @ torch.linalg.solve(clutter.covariance(Radar()) + torch.eye(32), target.cdouble())
    ).real
    iq, detector = draw("III", frames=65, cells=96), load_detector(pfa=1e-6)
    stream, echo = detector.open_stream(None), torch.zeros(40, 96, 32, dtype=torch.complex64)
    stream.push(iq[:25])
    # With a known covariance and an unknown Doppler, 14.2 dB at the filter's output gives a PD near 0.9.
    echo[:, 8::16] = target * (10**1.42 / gain).sqrt().float()
    with torch.no_grad():
        assert (stream.trial(iq[25:])(echo)[:, 8::16] > detector.threshold).float().mean() > 0.75


def test_a_target_is_held_as_clutter_begins_beside_it():
    targets = [Target(30, 15, 20)]
    iq = draw(targets=targets, frames=50, cells=96)
    iq[28:] += draw(Clutter([Lobe(30, -5, 1)]), seed=1, frames=22, cells=96)
    detected = load_detector(pfa=1e-4).detect(iq).detected[10:]
    assert detected[:, 30].float().mean() >= 0.95 and detected.sum() - detected[:, 30].sum() <= 4


@pytest.mark.parametrize("lobe", [Lobe(10, 5, 0.1), Lobe(0, 5, 1), Lobe(30, 5, 1)])
def test_clutter_that_begins_in_every_cell_raises_no_flood(lobe):
    iq = draw(frames=36, cells=48)
    iq[26:] += draw(Clutter([lobe]), seed=1, frames=10, cells=48)
    assert load_detector(pfa=1e-4).detect(iq).detected[26:].float().mean() < 0.02


@pytest.mark.parametrize("bins", [17.0, 17.25])
def test_a_line_that_fills_the_range_is_clutter_even_between_two_filters(bins):
    generator = torch.Generator().manual_seed(0)
    noise, speckle = complex_normal(generator, 20, 64, 64), complex_normal(generator, 20, 64, 1)
    amplitude = 500 * (complex_normal(generator, 64, 1) + speckle)
    iq = noise + amplitude * steering(torch.tensor(bins / 64), 64)
    assert load_detector(pfa=1e-4).detect(iq).detected[5:].sum() <= 3
