import numpy as np
import pytest
import torch
from scipy.signal import get_window

from metaradar.dsp.doppler import power
from metaradar.errors import InputError
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.faults import Faults
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.still import Building, Ground
from metaradar.simulation.targets import Target


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def correlation(iq, lag):
    return complex((iq[:, lag:] * iq[:, : iq.shape[1] - lag].conj()).mean())


def damage(**faults):
    return Receiver(faults=Faults(**faults)).draw_damage(seeded(), 400, 10, 32)


@pytest.mark.parametrize(("window", "oversampling"), [("hann", 1), ("hamming", 2), ("boxcar", 3), ("blackman", 1.5)])
def test_noise_keeps_its_power_and_correlates_by_the_transform_of_the_squared_window(window, oversampling):
    iq = Scene(["noise"], frames=60, cells=96, receiver=Receiver(window, oversampling)).draw(seeded())
    samples = round(96 / oversampling) + 8
    squared = get_window(window, samples, fftbins=False) ** 2
    expected = np.fft.fft(squared / squared.sum(), round(samples * oversampling))
    assert [correlation(iq, lag) for lag in range(5)] == pytest.approx(expected[:5], abs=0.02)


@pytest.mark.parametrize(
    ("window", "first_null", "sidelobe_db"), [("boxcar", 1, -13.26), ("hann", 2, -31.47), ("chebwin:80", 3.2, -80)]
)
def test_an_echo_peaks_at_its_position_and_has_the_windows_sidelobes(window, first_null, sidelobe_db):
    level_db = 10 * power(Receiver(window, 8).response(torch.tensor(400.0), 800)).log10()
    assert (int(level_db.argmax()), float(level_db.max())) == pytest.approx((400, 0), abs=1e-4)
    assert level_db[400 + round(8 * first_null) + 1 :].max() == pytest.approx(sidelobe_db, abs=0.2)


def test_an_echo_between_two_cells_has_the_straddle_loss():
    for window, loss_db in (("boxcar", 3.92), ("hann", 1.42)):
        level_db = 10 * power(Receiver(window).response(torch.tensor(100.5), 200)).log10()
        assert level_db[100:102].tolist() == pytest.approx([-loss_db] * 2, abs=0.02)


def test_echoes_and_clutter_share_one_response_and_do_not_wrap_around():
    receiver = Receiver("hann", 2, phase_per_cell=0.2)
    position = receiver.resolution_cells(40)
    compressed = receiver.compress(torch.eye(len(position), dtype=torch.complex64), 40)[:, 9]
    response = receiver.response(position[9], 40)
    torch.testing.assert_close(compressed / compressed.norm(), response / response.norm())
    assert receiver.response(torch.tensor(39.0), 40)[:3].abs().max() < 0.01
    assert not receiver.response(torch.tensor(60.0), 40).any()


def test_ground_and_buildings_are_still_and_have_their_levels():
    receiver = Receiver("hann")
    ground = Ground(cnr_db=30, first_cell=1000, last_cell=2999).draw(receiver, seeded(), 5, 4000, 8)
    assert ground.shape == (1, 4000, 1)
    assert power(ground[0, 1000:3000]).mean() == pytest.approx(1000, rel=0.1)
    assert power(ground[0, :990]).max() < 0.01
    level_db = 10 * power(Ground(cnr_db=30, spread_db=6).draw(Receiver(), seeded(), 1, 4000, 8)).log10()
    assert (float(level_db.median()), float(level_db.std())) == pytest.approx((30, 6), abs=0.3)
    building = Building(cnr_db=60, cell=3, drift_deg=2, drift_db=0.1).draw(receiver, seeded(), 5000, 6, 4)[:, 3]
    assert (building[:, 0] / building.mean()).angle().rad2deg().std() == pytest.approx(2, rel=0.1)
    level_db = 10 * power(building[:, 0]).log10()
    assert (float(level_db.mean()), float(level_db.std())) == pytest.approx((60, 0.1), abs=0.02)


@pytest.mark.parametrize(("fault", "axes"), [("lost_samples", ()), ("lost_pulses", (1,)), ("lost_frames", (1, 2))])
def test_losses_have_their_share_and_extent(fault, axes):
    lost = damage(**{fault: 0.2})(complex_normal(seeded(1), 400, 10, 32)) == 0
    assert lost.float().mean() == pytest.approx(0.2, abs=0.05)
    for axis in range(3):
        assert torch.equal(lost.all(axis), lost.any(axis)) == (axis in axes)


@pytest.mark.parametrize("burst", [1, 4])
def test_interference_hits_whole_pulses_in_bursts(burst):
    added = damage(interference=0.1, interference_db=20, burst_pulses=burst)(torch.zeros(400, 10, 32))
    hit = (added != 0).all(1).flatten().float()
    assert hit.mean() == pytest.approx(0.1, abs=0.02)
    assert power(added).mean() / hit.mean() == pytest.approx(100, rel=0.05)
    assert hit.sum() / (hit.diff() > 0).sum() == pytest.approx(burst, rel=0.15)


def test_tapers_steps_the_first_chirp_and_dead_cells():
    assert damage(pulse_window="hann").gain[7, 0].real.numpy() == pytest.approx(np.hanning(32), abs=1e-6)
    stepped = damage(gain_step_db=-20, phase_step_deg=90, step_frame=5).gain[4:6, 0, 0]
    assert stepped.tolist() == pytest.approx([1, 0.1j], abs=1e-6)
    chirps = damage(first_chirp_error=0.3, first_chirp_jitter=0.05).gain[:, 0]
    assert (chirps[:, 1:] == 1).all()
    assert (float((chirps[:, 0].mean() - 1).abs()), float(chirps[:, 0].std())) == pytest.approx((0.3, 0.05), abs=0.01)
    assert (damage(dead_cells=[2, 4]).gain == 0).all(0).all(-1).nonzero().flatten().tolist() == [2, 3, 4]


def test_a_target_crosses_cells_smoothly_and_leaves_the_rest_of_the_scene_alone():
    receiver = Receiver("hann", 2, faults=Faults(interference=0.05))
    settings = {"frames": 20, "cells": 40, "receiver": receiver, "still": [Ground(cnr_db=30)]}
    scene = Scene(["noise"], [Target(10.25, 10, 40, start=2, stop=18, cells_per_frame=0.7)], **settings)
    echo = power(scene.draw(seeded()) - Scene(["noise"], **settings).draw(seeded())).mean(-1)
    truth = scene.truth()
    assert [row["frame"] for row in truth] == echo.any(1).nonzero().flatten().tolist() == list(range(2, 18))
    centroid = (echo[2:18] * torch.arange(40)).sum(1) / echo[2:18].sum(1)
    assert [row["position"] for row in truth] == pytest.approx(centroid.tolist(), abs=0.02)
    assert [row["cell"] for row in truth] == echo[2:18].argmax(1).tolist()
    assert echo.max() == pytest.approx(1e4, rel=0.01)


def test_a_long_target_is_independent_scatterers():
    iq = Scene(["noise"], [Target(5, 10, 70, spread_mps=9, cells=10)], 200, 20, receiver=Receiver("hann")).draw(
        seeded()
    )
    # Hann's response is 1/2 in the neighbouring cells, so its squares sum to 1.5.
    assert power(iq[:, 7:13]).mean() == pytest.approx(1.5e6, rel=0.1)
    assert abs(correlation(iq[:, 6:14], 4)) < 0.03 * 1.5e6


@pytest.mark.parametrize(
    "build",
    [
        lambda: Receiver("round"),
        lambda: Receiver(oversampling=0.5),
        lambda: Faults(lost_pulses=2),
        lambda: Faults(burst_pulses=0),
        lambda: Faults(dead_cells=[5]),
        lambda: Faults(dead_cells=[5, 2]),
        lambda: Faults(pulse_window="round"),
        lambda: Ground(cnr_db=200),
        lambda: Ground(cnr_db=20, first_cell=5, last_cell=2),
        lambda: Building(cnr_db=20, cell=-1),
        lambda: Target(float("nan"), 1, 1),
        lambda: Target(1, 1, 1, cells=2.5),
        lambda: Scene(still=[Building(cnr_db=20, cell=500)]),
        lambda: Scene(receiver=Receiver(faults=Faults(step_frame=500))),
    ],
)
def test_impossible_settings_are_refused(build):
    with pytest.raises(InputError):
        build()
