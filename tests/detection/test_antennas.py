"""Several antennas, on echoes that are written out here and not taken from the simulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from metaradar import InputError, load_detector, open_recording
from metaradar.detection.antennas.bank import merged_statistic
from metaradar.detection.base import Detector
from metaradar.dsp.antennas import Antennas, SumAndDifference
from metaradar.evaluation.detection.antennas import AntennaBenchmark, sine_bound
from metaradar.evaluation.section import Context
from metaradar.readers.formats.dca1000 import Dca1000Reader

FRAME = Path(__file__).parents[3] / "shared" / "data" / "openradar" / "frame.bin"
LINE, IN_TURN = np.arange(8) / 2, np.arange(8) // 4 / 2


def noise(frames=1, channels=8, cells=48, pulses=32):
    return np.random.default_rng(0).normal(0, 0.5**0.5, (frames, channels, cells, pulses, 2)).view(complex)[..., 0]


def echo(angle_deg, doppler, positions=LINE, delays=0, pulses=32):
    """`[channels, pulses]`."""
    cycles = np.multiply(positions, np.sin(np.radians(angle_deg))) + np.multiply(doppler, delays)
    return np.exp(2j * np.pi * (cycles[:, None] + doppler * np.arange(pulses)))


@pytest.mark.parametrize("name", ["default", "ca_cfar", "os_cfar", "mti_mtd", "glrt"])
def test_phase_that_rises_with_the_channel_is_a_positive_angle(name):
    iq = noise(1, 4, 48, 16)
    iq[0, :, 10] += 3 * echo(25, 0.2, LINE[:4], pulses=16)
    iq[0, :, 37] += 3 * echo(-40, -0.3, LINE[:4], pulses=16)
    result = load_detector(name).detect(iq)
    assert result.detected.shape == (1, 48) and result.targets.cell.tolist() == [10, 37]
    assert result.targets.angle_deg.tolist() == pytest.approx([25, -40], abs=2)


@pytest.mark.parametrize("doppler", [0.4, -0.31, 0.498, -0.499, 0.7, -0.85])
@pytest.mark.parametrize("name", ["ca_cfar", "glrt"])
def test_the_doppler_phase_between_transmitters_is_taken_out(name, doppler):
    iq = noise(cells=80)
    iq[0, :, 20] += 10 * echo(-17, doppler, delays=IN_TURN)
    (angle_deg,) = load_detector(name).detect(iq, antennas=Antennas(LINE, IN_TURN)).targets.angle_deg
    assert angle_deg == pytest.approx(-17, abs=0.2)


@pytest.mark.parametrize("doppler", [0.3, 0.8, -0.7, 1.3])
def test_three_transmitters_give_the_angle_of_a_target_whose_doppler_has_folded(doppler):
    positions, delays, iq = np.arange(12) / 2, np.arange(12) // 4 / 3, noise(channels=12)
    iq[0, :, 20] += echo(33, doppler, positions, delays)
    (angle_deg,) = load_detector("ca_cfar").detect(iq, antennas=Antennas(positions, delays)).targets.angle_deg
    assert angle_deg == pytest.approx(33, abs=0.7)


def test_an_l_takes_the_wrong_side_only_as_often_as_noise_wraps_its_phase():
    positions, iq, snr = np.array([[0.5, 0], [0, 0.5], [0, 0]]), noise(600, 3), 25
    iq[:, :, 20] += (snr / 32) ** 0.5 * echo(65, 0.2, positions[:, 0])
    found = load_detector("ca_cfar", pfa=1e-3).detect(iq, antennas=positions).targets.query("cell == 20")
    # The best estimator is told the Doppler, and takes the phase between the two antennas across.
    outputs = iq[:, :, 20] @ echo(0, 0.2, [0])[0].conj()
    wrapped = (np.angle(outputs[:, 0] / outputs[:, 2]) < 0).mean()
    assert len(found) > 590 and (found.angle_deg < 0).mean() == pytest.approx(wrapped, rel=0.2)


def test_antennas_in_a_plane_give_the_elevation_too():
    positions, (azimuth, elevation) = np.array([[0, 0], [0.5, 0], [1.5, 0], [0.5, 0.5]]), np.radians([30, -20])
    cycles = positions @ [np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    iq = noise(channels=4)
    iq[0, :, 20] += 20 * echo(90, 0.1, cycles)
    targets = load_detector("ca_cfar").detect(iq, antennas=positions).targets
    assert targets[["angle_deg", "elevation_deg"]].to_numpy().tolist() == [pytest.approx([30, -20], abs=0.5)]


def test_a_monopulse_pair_gives_the_angle_of_its_ratio():
    iq = noise(channels=2)
    iq[0, :, 20] += 30 * np.array([[1], [1.6 * -1.5 / 4]]) * echo(0, 0.1, [0])
    (angle_deg,) = load_detector("ca_cfar").detect(iq, antennas=SumAndDifference(4)).targets.angle_deg
    assert angle_deg == pytest.approx(-1.5, abs=0.05)


@pytest.mark.parametrize(("bins", "stronger_db"), [(4, 0), (5, 20), (16, 50)])
def test_two_dopplers_in_one_cell_have_an_angle_each_and_sidelobes_have_none(bins, stronger_db):
    iq = noise(5)
    iq[:, :, 20] += 10 ** (stronger_db / 20) * 3 * echo(10, -0.2) + 3 * echo(-30, -0.2 + bins / 32)
    iq[:, :, 40] += 1e4 * echo(50, 0.417)
    targets = load_detector("ca_cfar").detect(iq).targets
    assert targets.angle_deg.tolist() == pytest.approx([10, -30, 50] * 5, abs=1.5)


def test_ground_from_another_direction_does_not_pull_the_angle():
    iq = noise(pulses=128)
    iq += 300 * noise(1, 1, 48, 1) * echo(-20, 0, pulses=128)[:, None]
    iq[0, :, 20] += 3 * echo(15, 0.05, pulses=128)
    targets = load_detector("ca_cfar").detect(iq).targets.query("cell == 20")
    assert targets.angle_deg.tolist() == pytest.approx([15], abs=0.3)


def test_beams_behind_the_filters_judge_as_streams_on_each_beam_do():
    iq, detector = torch.from_numpy(noise(6)).to(torch.complex64), load_detector("ca_cfar")
    iq[:, :, 5:9], iq[2] = 0, 0
    plain = Detector.open_beams(detector, Antennas(LINE), None).judge(iq)[0]
    np.testing.assert_allclose(detector.detect(iq).statistic, plain.clamp(min=-3), atol=1e-3)


@pytest.mark.parametrize(("name", "cells"), [("ca_cfar", 48), ("ca_cfar", 3), ("doppler_map", 12)])
def test_blocks_do_not_matter_and_a_sample_that_one_channel_lost_is_no_target(name, cells):
    iq = noise(40, 4, cells, 16) + 30 * noise(40, 1, cells, 1)
    iq[35:, :, 1] += 3 * echo(20, 0.3, LINE[:4], pulses=16)
    iq[0], iq[32, 2, 2, 7] = 0, 0
    detector = load_detector(name)
    whole, stream = detector.detect(iq), detector.stream()
    parts = [stream.push(block) for block in np.split(iq, [1, 1, 9, 33])]
    np.testing.assert_allclose(np.concatenate([each.statistic for each in parts]), whole.statistic, atol=1e-2)
    pd.testing.assert_frame_equal(
        pd.concat([each.targets for each in parts], ignore_index=True), whole.targets, atol=1e-2
    )
    assert whole.detected[35, 1] and not whole.detected[:35].any()


@pytest.mark.parametrize("shared", [0, 0.9, 1])
def test_the_merged_rate_holds_however_the_beams_are_tied(shared):
    beams = noise(1, 13, 100_000, 1)[0, ..., 0]
    powers = abs(shared**0.5 * beams[0] + (1 - shared) ** 0.5 * beams[1:]) ** 2
    assert 0.85 < (merged_statistic(torch.from_numpy(powers / np.log(10))) > 2.5).double().mean() * 10**2.5 < 1.4


def test_the_bound_is_that_of_a_tone_across_the_line():
    expected = (6 / (100 * np.pi**2 * (8**2 - 1))) ** 0.5
    assert sine_bound(Antennas(LINE), np.array([[0.3, 0]]), np.array([100.0])) == pytest.approx(expected, rel=1e-3)


def test_eight_antennas_gain_and_point_as_they_should_and_hold_the_pfa_in_shared_clutter():
    backgrounds = {"": {"clutter": "IV", "spread_deg": 3}}
    benchmark = AntennaBenchmark({"": {"name": "ca_cfar"}}, {"": 8}, backgrounds, [3e-3, 1e-6], [18], 800, 2e4)
    gain, angle, pfa = benchmark.run(Context()).tables.values()
    assert 7.5 < gain.gain_db[1] < 8.5 and 0.9 < angle.over_bound[0] < 1.25 and 0.7 < pfa.ratio[0] < 1.6


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((1, 8, 48, 32), {"antennas": 4}, "4 channels"),
        ((1, 48, 32), {"antennas": 4}, "4 channels"),
        ((1, 8, 48, 2), {}, "4 to 4096 pulses"),
        ((1, 8, 2, 32), {}, "too few frames"),
        ((0, 8, 48, 32), {}, "no frames"),
        ((1, 8, 48, 32), {"support": np.ones((9, 48, 32), complex)}, "support must have"),
        ((1, 2, 48, 32), {"antennas": [0, np.nan]}, "finite"),
        ((1, 2, 48, 32), {"antennas": [0, 5000]}, "in wavelengths"),
    ],
)
def test_what_does_not_fit_is_refused(shape, settings, message):
    with pytest.raises(InputError, match=message):
        load_detector("ca_cfar").detect(np.full(shape, 1 + 1j), **settings)


@pytest.mark.skipif(not FRAME.exists(), reason="needs the public recording openradar/frame.bin")
def test_two_real_movers_in_one_cell_are_where_a_plain_fft_chain_puts_them():
    reader = Dca1000Reader(samples=128, chirps=128, lanes=2, transmitters=2)
    recording = open_recording(FRAME, reader=reader, channel="all")
    targets = load_detector("ca_cfar").detect(recording.read(), antennas=recording.antennas).targets
    assert targets.query("cell == 60").angle_deg.tolist() == pytest.approx([-12, 7], abs=1)
