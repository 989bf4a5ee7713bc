"""Raw samples to range cells, against the physics of a point target and SciPy's correlation."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import signal
from scipy.constants import c
from scipy.io import savemat

from metaradar import InputError, open_recording

WALKING = Path(__file__).parents[3] / "shared" / "data" / "infineon" / "walking"
RATE_HZ, PRF_HZ, CARRIER_HZ = 2e6, 2500, 61e9


def beat(slope_hz_per_s, range_m=3.0, range_rate_mps=1.0, frames=3):
    """What a mixer gives for a point target, as `[frames, 32 chirps, 64 samples]`."""
    delay_s = 2 * (range_m + range_rate_mps * np.arange(32)[:, None] / PRF_HZ) / c
    frequency_hz = CARRIER_HZ + slope_hz_per_s * (np.arange(64) - 32) / RATE_HZ
    return np.tile(500 * np.exp(2j * np.pi * frequency_hz * delay_s), (frames, 1, 1))


def strongest(recording):
    """Range and range rate."""
    spectrum = abs(np.fft.fft(recording.read(0, 1)[0], 1024))
    cell, line = np.unravel_index(spectrum.argmax(), spectrum.shape)
    return recording.range_m[cell], recording.range_rate_mps(np.fft.fftfreq(1024)[line])


def noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]


@pytest.mark.parametrize("slope", [3e13, -3e13])
@pytest.mark.parametrize("form", ["complex", "real", "pairs"])
def test_fmcw_gives_the_range_and_the_range_rate(tmp_path, slope, form):
    raw = beat(slope)
    stored = {"complex": raw, "real": (raw.real + 2048).astype("u2"), "pairs": np.stack([raw.real, raw.imag], -1)}
    np.save(tmp_path / "a.npy", stored[form])
    radar = {"slope_hz_per_s": slope, "sample_rate_hz": RATE_HZ, "prf_hz": PRF_HZ, "wavelength_m": c / CARRIER_HZ}
    recording = open_recording(tmp_path / "a.npy", axes="frames,pulses,samples", **radar)
    assert recording.shape == (3, 32 if form == "real" else 64, 32)
    range_m, range_rate_mps = strongest(recording)
    assert (range_m, range_rate_mps) == (pytest.approx(3, abs=0.08), pytest.approx(1, abs=0.01))
    assert abs(recording.read()[:, :2]).max() < 1


@pytest.mark.parametrize("given", ["lfm", "variable", "file", "array"])
def test_the_matched_filter_is_a_correlation(tmp_path, given):
    time_s = np.arange(20) / 10e6
    pulse = signal.chirp(time_s, -4e6, 2e-6, 4e6) + 1j * signal.chirp(time_s, -4e6, 2e-6, 4e6, phi=-90)
    pulse *= np.exp(1j * np.pi * 8e6 * 2e-6 / 4)
    echoes = noise(64, 90)
    echoes[:, 33:53] += 50 * pulse
    savemat(tmp_path / "a.mat", {"echo": echoes.T, "tx": pulse})
    np.savetxt(tmp_path / "tx.txt", np.c_[pulse.real, pulse.imag])
    forms = {"variable": "tx", "file": tmp_path / "tx.txt", "array": np.pad(pulse, (0, 70))}
    waveform = {"waveform": forms[given]} if given in forms else {"bandwidth_hz": 8e6, "pulse_width_s": 2e-6}
    recording = open_recording(
        tmp_path / "a.mat", variable="echo", axes="samples,pulses", sample_rate_hz=10e6, range_m=100, **waveform
    )
    expected = signal.correlate(echoes, pulse[None], "valid") / 20
    np.testing.assert_allclose(np.concatenate(recording.read(), -1).T, expected, atol=1e-4)
    assert recording.range_m[33] == pytest.approx(100 + 33 * c / 20e6)


def test_a_window_lowers_the_range_sidelobes(tmp_path):
    pulse = np.exp(1j * np.pi * 0.5 / 400 * (np.arange(400) - 200) ** 2)
    np.save(tmp_path / "a.npy", np.tile(np.pad(pulse, 50), (32, 1)))
    for window, lowest_db, highest_db in [(None, -14, -13), ("hamming", -45, -35)]:
        recording = open_recording(tmp_path / "a.npy", axes="pulses,samples", waveform=pulse, range_window=window)
        cells = abs(recording.read()[0, :, 0])
        peaks = np.sort(cells[signal.find_peaks(cells)[0]])
        assert peaks[-1] == pytest.approx(1, abs=1e-5)
        assert lowest_db < 20 * np.log10(peaks[-2]) < highest_db


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_a_raw_cube_is_not_taken_as_compressed(tmp_path, caplog, order):
    raw = beat(3e13, 0.4, 0) + beat(3e13, 3, 1) / 3 + 20 * noise(3, 32, 64)
    np.save(tmp_path / "a.npy", raw.transpose(order))
    with pytest.raises(InputError, match=r"axes=\[frames,pulses,samples\]"):
        open_recording(tmp_path / "a.npy")
    open_recording(tmp_path / "a.npy", axes="frames,cells,pulses")
    assert "are not range-compressed" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "waveform=fmcw, waveform=lfm"),
        ({"waveform": "lfm"}, "needs bandwidth_hz, pulse_width_s and sample_rate_hz"),
        ({"waveform": "barker"}, "waveform=barker is not"),
        ({"waveform": np.ones(65)}, "has 65 samples"),
        ({"waveform": [0, 0]}, "not all zero"),
        ({"bandwidth_hz": 1e6, "pulse_width_s": 10, "sample_rate_hz": 2e6}, "must be 1 to 64"),
        ({"bandwidth_hz": 3e6, "pulse_width_s": 1e-5, "sample_rate_hz": 2e6}, "cannot exceed"),
        ({"slope_hz_per_s": "steep"}, "slope_hz_per_s must be"),
        ({"waveform": "fmcw", "axes": "frames,pulses,cells"}, "name the raw axis"),
        ({"waveform": "fmcw", "axes": "cells,pulses,samples"}, "either cells"),
        ({"waveform": "fmcw", "channel": 1}, "no channel 1"),
        ({"waveform": "fmcw", "positive_doppler": "up"}, "approaching or receding"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    np.save(tmp_path / "a.npy", noise(3, 32, 64))
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / "a.npy", **{"axes": "frames,pulses,samples", **settings})


@pytest.fixture
def infineon(tmp_path):
    folder = tmp_path / "run" / "RadarIfxAvian_00"
    folder.mkdir(parents=True)
    codes = np.stack([beat(1e9 * RATE_HZ / 64, range_m).real + 2000 for range_m in (3, 1.5)], axis=1)
    np.save(folder / "radar.npy", codes.astype("u2"))
    sweep = {"start_frequency_Hz": 60.5e9, "end_frequency_Hz": 61.5e9, "sample_rate_Hz": RATE_HZ}
    sweep |= {"num_chirps_per_frame": 32, "num_samples_per_chirp": 64}
    sweep |= {"chirp_repetition_time_s": 1 / PRF_HZ, "frame_repetition_time_s": 0.1}
    (folder / "config.json").write_text(json.dumps({"device_config": {"fmcw_single_shape": sweep}}))
    return folder


def test_an_infineon_folder_needs_no_setting(infineon):
    for path in (infineon, infineon.parent, infineon / "radar.npy"):
        assert strongest(open_recording(path)) == pytest.approx((3, 1), abs=0.01)
    recording = open_recording(infineon, channel=1)
    assert strongest(recording) == pytest.approx((1.5, 1), abs=0.01)
    assert recording.time_s(np.arange(3)) == pytest.approx([0, 0.1, 0.2])
    np.testing.assert_array_equal(open_recording(infineon, channel="all").read()[:, 1], recording.read())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('chirp": 64', 'chirp": 128', "describes .*128 samples"),
        ("sample_rate", "rate", "positive number for sample_rate_Hz"),
        ("fmcw_single_shape", "doppler", "no device_config.fmcw_single_shape"),
        ("}}}", "", "not valid JSON"),
    ],
)
def test_an_infineon_config_that_does_not_fit_is_named(infineon, old, new, message):
    config = infineon / "config.json"
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        open_recording(infineon)


@pytest.mark.skipif(not WALKING.is_dir(), reason=f"no measured recording in {WALKING}")
def test_measured_walkers_move_the_way_their_range_rate_says():
    recording = open_recording(WALKING)
    iq = recording.read()
    spectra = abs(np.fft.fft((iq - iq.mean(-1, keepdims=True)) * np.hanning(64))).reshape(len(iq), -1)
    cells, lines = np.divmod(spectra.argmax(1), 64)
    rates_mps = recording.range_rate_mps(np.fft.fftfreq(64)[lines])
    steps_m = recording.range_m[cells[4:]] - recording.range_m[cells[:-4]]
    same_walker = abs(steps_m) < 0.8
    assert np.polyfit(rates_mps[2:-2][same_walker], steps_m[same_walker] / 0.4, 1)[0] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("oversampling", [2, 4])
def test_oversampled_cells_are_not_taken_for_raw_samples(tmp_path, oversampling):
    window = np.hanning(64 // oversampling)[:, None]
    cells = np.fft.fft(noise(20, len(window), 1) * window, 64, axis=1)
    np.save(tmp_path / "a.npy", 100 * cells + noise(20, 64, 16))
    assert open_recording(tmp_path / "a.npy").shape == (20, 64, 16)
