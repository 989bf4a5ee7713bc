"""Captures with their `.cfg`, written here from TI's description of the format."""

from pathlib import Path

import numpy as np
import pytest
from scipy.constants import c

from metaradar import InputError, open_recording
from metaradar.readers.formats.dca1000 import Dca1000Reader

FRAME = Path(__file__).parents[3] / "shared" / "data" / "openradar" / "frame.bin"
CONFIG = """% Two transmitters in turn
sensorStop
dfeDataOutputMode 1
channelCfg 15 5 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 77 30 7 62 0 0 60 1 32 2500 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
frameCfg 0 1 16 0 50 1 0  % 20 frames a second
lvdsStreamCfg -1 0 1 0
sensorStart
"""


def target(range_m=2.0, range_rate_mps=-1.5):
    """`[5 frames, 16 loops, 2 transmitters, 4 receivers, 32 samples]`, stronger at each further antenna."""
    start_s = 92e-6 * np.arange(32).reshape(16, 2, 1, 1)
    frequency_hz = 77e9 + 60e12 * (7e-6 + np.arange(32) / 2.5e6)
    beat = np.exp(4j * np.pi * frequency_hz * (range_m + range_rate_mps * start_s) / c)
    return (np.arange(10, 15).reshape(5, 1, 1, 1, 1) * np.arange(20, 28).reshape(2, 4, 1) * beat).round()


def words(beat, lanes=2, real=False):
    groups = beat.reshape(-1, 2) if lanes == 2 else beat.swapaxes(3, 4).reshape(-1, 4)
    return np.hstack([groups.real] if real else [groups.imag, groups.real]).astype("<i2").tobytes()


@pytest.fixture
def capture(tmp_path):
    (tmp_path / "profile.cfg").write_text(CONFIG)
    (tmp_path / "adc_data.bin").write_bytes(words(target()))
    return tmp_path / "adc_data.bin"


@pytest.mark.parametrize("lanes", [2, 4])
@pytest.mark.parametrize("real", [False, True])
def test_a_capture_beside_its_config_needs_no_setting(capture, lanes, real):
    config = CONFIG.replace("adcCfg 2 1", "adcCfg 2 0") if real else CONFIG
    capture.with_name("profile.cfg").write_text(config if lanes == 2 else config.replace("-1 0 1 1 1", "0 1 0 1"))
    capture.write_bytes(words(target(), lanes, real))
    recording = open_recording(capture, channel="all")
    iq = recording.read()
    window = np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2 / 16
    expected = np.fft.fft((target().real if real else target()) * window).reshape(5, 16, 8, 32).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(iq, expected[:, :, : 16 if real else 32], atol=1e-3)
    np.testing.assert_array_equal(open_recording(capture, channel=6).read(), iq[:, 6])

    cell = abs(iq[0, 0, :, 0]).argmax()
    doppler = np.angle(np.vdot(iq[0, 0, cell, :-1], iq[0, 0, cell, 1:])) / (2 * np.pi)
    assert recording.range_m[cell] == pytest.approx(2, abs=0.1)
    assert recording.range_rate_mps(doppler) == pytest.approx(-1.5, rel=1e-3)
    assert recording.time_s(np.array([4])) == pytest.approx([0.2])
    late = np.angle(iq[0, :, cell, 0] / iq[0, 0, cell, 0]) / (2 * np.pi)
    assert late == pytest.approx(doppler * recording.channel_delays, abs=2e-3)


@pytest.mark.parametrize(("stem", "size"), [("run", 20002), ("run", 7001), ("run_Raw", 32768)])
def test_the_parts_of_a_capture_are_joined(capture, stem, size):
    content = capture.read_bytes()
    for number, start in enumerate(range(0, len(content), size)):
        capture.with_name(f"{stem}_{number}.bin").write_bytes(content[start : start + size])
    joined = open_recording(capture.with_name(f"{stem}_0.bin"))
    np.testing.assert_array_equal(np.concatenate(list(joined.blocks(2))), open_recording(capture).read())
    if stem == "run":
        with pytest.raises(InputError, match=r"starts inside a frame.*open run_0\.bin"):
            open_recording(capture.with_name("run_1.bin"))
        capture.with_name("run_2.bin").unlink()
        with pytest.raises(InputError, match=r"run_1\.bin ends .* truncated"):
            open_recording(capture.with_name("run_0.bin"))


def test_numbered_captures_stay_apart_and_a_stopped_one_can_be_read(capture):
    for name in ("run_0.bin", "run_1.bin"):
        capture.with_name(name).write_bytes(capture.read_bytes())
    assert open_recording(capture.with_name("run_0.bin")).shape[0] == 5
    capture.write_bytes(capture.read_bytes()[:-100])
    assert open_recording(capture, reader=Dca1000Reader(cut_short=True)).shape[0] == 4


def test_which_config_is_read(capture):
    capture.with_name("other.cfg").write_text(CONFIG.replace(" 16 0 50", " 8 0 50"))
    with pytest.raises(InputError, match=r"other\.cfg, profile\.cfg.*reader\.config"):
        open_recording(capture)
    assert open_recording(capture, reader=Dca1000Reader(config=capture.with_name("other.cfg"))).shape[2] == 8
    bare = open_recording(capture, reader=Dca1000Reader(32, 4, 2))
    assert bare.prf_hz is None and "reader.q_first" in bare.notes[0]
    capture.with_name("adc_data.cfg").write_text(CONFIG)
    assert open_recording(capture).shape[2] == 16


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Mode 1", "Mode 3", "advanced frames"),
        ("lvdsStreamCfg -1 0", "lvdsStreamCfg -1 1", "streams headers"),
        ("frameCfg", "% frameCfg", "no frameCfg"),
        ("adcbufCfg", "% adcbufCfg", r"reader\.lanes"),
        ("chirpCfg 1 1 0", "chirpCfg 1 1 1", "one profileCfg"),
        ("frameCfg 0 1", "frameCfg 0 2", "no chirpCfg for chirp 2"),
        (" 62 ", " 62,5 ", "line 7: profileCfg"),
    ],
)
def test_a_config_that_cannot_be_followed_is_named(capture, old, new, message):
    capture.with_name("profile.cfg").write_text(CONFIG.replace(old, new))
    with pytest.raises(InputError, match=message):
        open_recording(capture)


@pytest.mark.skipif(not FRAME.is_file(), reason=f"no measured capture at {FRAME}")
def test_the_two_movers_of_a_measured_frame():
    reader = Dca1000Reader(128, 128, 2, transmitters=2, slope_hz_per_s=60e12, sample_rate_hz=2.5e6)
    recording = open_recording(FRAME, reader=reader, channel="all", prf_hz=5435, wavelength_m=3.875e-3)
    power = (abs(np.fft.fft(recording.read()[0, :, 60] * np.hanning(128))) ** 2).sum(axis=0)
    rates_mps = recording.range_rate_mps(np.fft.fftfreq(128))
    peaks_mps = [rates_mps[(power * (sign * rates_mps > 0.3)).argmax()] for sign in (1, -1)]
    assert peaks_mps == pytest.approx([0.58, -0.82], abs=0.05)
