"""Each instrument's format, on files written here from its description, and on measured ones where they are present."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import sigmf
from scipy.io import netcdf_file

from metaradar.errors import InputError
from metaradar.readers.formats.dca1000 import Dca1000Reader
from metaradar.readers.formats.ipix import IpixReader
from metaradar.readers.formats.sigmf import SigmfReader
from metaradar.readers.recording import open_recording

MEASURED = Path(__file__).parents[3] / "shared" / "data"
needs_measured = pytest.mark.skipif(not MEASURED.is_dir(), reason=f"no measured recordings in {MEASURED}")
CODES = np.random.default_rng(0).integers(1, 255, size=(64, 2, 5, 4))


def series(recording):
    """`[pulses, cells]`."""
    return np.concatenate(list(recording.blocks(1)), axis=-1)[0].T


def write_ipix(path, codes, dimensions, **fields):
    with netcdf_file(path, "w") as file:
        file.TX_polarization = "V"
        for name, length in zip(dimensions, codes.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("adc_data", codes.dtype, dimensions)[:] = codes
        file.createVariable("range", "f", ["nrange"])[:] = 2500 + 15 * np.arange(5)
        for name, value in {"PRF": 1000, "RF_frequency": 9.39, **fields}.items():
            file.createVariable(name, "f", [])[...] = value
    return path


def test_ipix_1993_has_unsigned_bytes_and_names_its_channels(tmp_path):
    channels = {"adc_like_I": 2, "adc_like_Q": 3, "adc_cross_I": 0, "adc_cross_Q": 1}
    path = write_ipix(tmp_path / "a.cdf", CODES.astype(np.int8), ["nsweep", "ntxpol", "nrange", "nadc"], **channels)
    with pytest.raises(InputError, match="variable=hh, variable=hv, variable=vh, variable=vv"):
        open_recording(path)
    for name, expected in [("hh", CODES[:, 0, :, 2:]), ("vh", CODES[:, 1, :, :2])]:
        recording = open_recording(path, variable=name, correction="none")
        np.testing.assert_array_equal(series(recording), expected @ [1, 1j])
    assert (recording.prf_hz, recording.range_m[1]) == (1000, 2515)
    assert recording.wavelength_m == pytest.approx(0.03193, abs=1e-5)

    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="truncated"):
        open_recording(path, variable="hh")


def test_ipix_1998_needs_its_channels_named(tmp_path):
    path = write_ipix(tmp_path / "a.CDF", 4 * CODES[:, 0].astype(np.int16), ["nsweep", "nrange", "nadc"])
    with pytest.raises(InputError, match=r"reader\.channels=\[0,1\]"):
        open_recording(path, variable="vv")
    recording = open_recording(path, variable="vv", reader=IpixReader([2, 3]), correction="none")
    np.testing.assert_array_equal(series(recording), 4 * CODES[:, 0, :, 2:] @ [1, 1j])
    with pytest.raises(InputError, match="add the cross-polarised"):
        open_recording(path, variable="vh", reader=IpixReader([2, 3]))
    recording = open_recording(path, variable="vh", reader=IpixReader([2, 3, 0, 1]), correction="none")
    np.testing.assert_array_equal(series(recording), 4 * CODES[:, 0, :, :2] @ [1, 1j])


def test_sdrdsp_in_matlab_73(tmp_path):
    echo = CODES[:, 0, :, :2] @ [1, 1j]
    header = np.zeros((64, 48))
    header[:, [9, 10, 11, 25]] = 60, 0.0775, 0.435, 1697
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["amplitude_complex_info"] = header.T
        for name in ("amplitude_complex_T1", "amplitude_complex_T2"):
            file[name] = np.rec.fromarrays([echo.real.T, echo.imag.T], names="real,imag")
        for dataset in file.values():
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    recording = open_recording(tmp_path / "a.mat", variable="amplitude_complex_T2", correction="none")
    np.testing.assert_array_equal(series(recording), echo)
    assert recording.prf_hz == 1697
    np.testing.assert_allclose(recording.range_m, 435 + 2.4983 * np.arange(5), atol=1e-3)


def write_sigmf(tmp_path, rate_hz, channels=1):
    (CODES[:, 0, :, :2] - 128).astype("<i2").tofile(tmp_path / "a.sigmf-data")
    fields = {"core:datatype": "ci16_le", "core:sample_rate": rate_hz, "core:num_channels": channels}
    file = sigmf.SigMFFile(data_file=tmp_path / "a.sigmf-data", global_info=fields)
    file.add_capture(0, {"core:frequency": 10e9})
    file.tofile(tmp_path / "a.sigmf-meta")
    file.archive(tmp_path / "b.sigmf")
    return (CODES[:, 0, :, :2] - 128) @ [1, 1j] / 2**15


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf-data", "b.sigmf"])
def test_sigmf_at_the_prf_is_one_cell(tmp_path, name):
    expected = write_sigmf(tmp_path, 1000)
    recording = open_recording(tmp_path / name)
    np.testing.assert_array_equal(series(recording).ravel(), expected.ravel())
    assert (recording.prf_hz, recording.wavelength_m) == pytest.approx((1000, 0.0299792458))


def test_sigmf_in_fast_time_needs_the_samples_in_a_pulse(tmp_path):
    expected = write_sigmf(tmp_path, 1e6)
    with pytest.raises(InputError, match=r"reader\.cells"):
        open_recording(tmp_path / "a.sigmf-meta")
    recording = open_recording(tmp_path / "a.sigmf-meta", reader=SigmfReader(cells=5))
    np.testing.assert_array_equal(series(recording), expected)
    assert (recording.prf_hz, recording.range_m[1]) == pytest.approx((2e5, 149.896229))


def test_sigmf_channels_need_axes_and_truncation_is_noticed(tmp_path):
    expected = write_sigmf(tmp_path, 1000, channels=5)
    with pytest.raises(InputError, match=r"axes=\[pulses,cells\]"):
        open_recording(tmp_path / "a.sigmf-meta")
    np.testing.assert_array_equal(series(open_recording(tmp_path / "a.sigmf-meta", axes="pulses,cells")), expected)
    data = tmp_path / "a.sigmf-data"
    data.write_bytes(data.read_bytes()[:-40])
    with pytest.raises(InputError, match="truncated"):
        open_recording(tmp_path / "a.sigmf-meta", axes="pulses,cells")


@pytest.mark.parametrize(
    ("second_capture", "message"),
    [
        ({"core:global_index": 10**9}, "over 100 times as long"),
        ({"core:global_index": 1103}, "lost part of a pulse before sample 100"),
        ({"core:header_bytes": 20}, "header bytes between"),
    ],
)
def test_sigmf_captures_that_cannot_be_placed_are_refused(tmp_path, second_capture, message):
    write_sigmf(tmp_path, 1e6)
    with pytest.raises(InputError, match=message):
        open_recording(in_two_captures(tmp_path / "a.sigmf-meta", second_capture), reader=SigmfReader(cells=5))


def in_two_captures(path, second):
    captures = [{"core:sample_start": 0, "core:datetime": "2020-01-01T00:00:00Z"}, {"core:sample_start": 100, **second}]
    path.write_text(json.dumps({**json.loads(path.read_text()), "captures": captures}))
    return path


@pytest.mark.parametrize(
    ("second_capture", "lost"),
    [
        ({"core:global_index": 1110}, 202),
        ({"core:datetime": "2020-01-01T00:00:00.6Z"}, 100),
        ({"core:datetime": "2020-01-01T00:00:00.13Z"}, 0),
    ],
)
def test_pulses_lost_between_sigmf_captures_are_zeros_so_that_time_is_right(tmp_path, second_capture, lost):
    expected = np.insert(write_sigmf(tmp_path, 1000), [20] * lost, 0, axis=0)
    recording = open_recording(
        in_two_captures(tmp_path / "a.sigmf-meta", second_capture), reader=SigmfReader(5), pulses=2
    )
    np.testing.assert_array_equal(series(recording), expected)
    np.testing.assert_array_equal(np.concatenate(list(recording.blocks(7))), recording.read())
    assert bool(lost) == any(f"{lost} pulses" in note for note in recording.notes)


@pytest.mark.parametrize("lanes", [2, 4])
@pytest.mark.parametrize(("bits", "q_first"), [(16, False), (16, True), (12, False)])
def test_dca1000_puts_a_beat_tone_at_its_range_and_doppler(tmp_path, lanes, bits, q_first):
    beat = np.zeros((3 * 16, 2, 4, 32), complex)  # chirp, transmitter, receiver, sample
    beat[:, 1, 2] = 1000 * np.exp(2j * np.pi * np.add.outer(0.25 * np.arange(48), 5 / 32 * np.arange(32)))
    groups = beat.reshape(-1, 2) if lanes == 2 else beat.swapaxes(2, 3).reshape(-1, 4)
    path = tmp_path / "a.bin"
    codes = np.hstack([groups.imag, groups.real] if q_first else [groups.real, groups.imag]).round()
    (codes % 2**bits).astype("<u2").tofile(path)
    antenna = {"receiver": 2, "transmitters": 2, "transmitter": 1}
    reader = Dca1000Reader(
        32, 16, lanes, slope_hz_per_s=30e12, sample_rate_hz=10e6, bits=bits, q_first=q_first, **antenna
    )

    recording = open_recording(path, reader=reader)
    assert recording.shape == (3, 32, 16)
    spectrum = abs(np.fft.fft(recording.read(2, 3)[0])) / 16
    assert spectrum[5, 4] == spectrum.max() == pytest.approx(1000, rel=1e-3)
    assert recording.range_m[5] == pytest.approx(7.807, abs=1e-3)

    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        open_recording(path, reader=reader)


@needs_measured
@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("ipix/hi.dat", {}, (4096, 1, 32)),
        ("ipix/1993-17-clutter.npy", {}, (4096, 1, 32)),
        ("ipix/1993-30-target.npy", {"pulses": 64}, (2048, 1, 64)),
        ("ipix/19980223_191919_antstep.mat", {"variable": "hh"}, (1875, 1, 32)),
        ("sdrdsp/20210106155330_01_staring_T2_range800.mat", {}, (216, 1, 32)),
        ("phase-one/real_data_PhaseOne_radar.mat", {"variable": "Zhh_test", "axes": "pulses,cells"}, (1, 76, 16)),
        ("acconeer/surface_velocity_default.h5", {"pulses": 32}, (176, 4, 32)),
    ],
)
def test_measured_files_open(name, settings, shape):
    assert open_recording(MEASURED / name, **settings).read().shape == shape


@needs_measured
def test_the_ipix_receiver_is_corrected():
    path = MEASURED / "ipix/1993-30-clutter.npy"
    raw, iq = open_recording(path, correction="none").read(), open_recording(path).read()
    assert abs(iq.mean()) < 0.01 * iq.std()
    assert abs(np.mean(iq**2)) < 0.4 * abs(np.mean((raw - raw.mean()) ** 2))


@needs_measured
def test_acconeer_gives_range_time_and_rate():
    recording = open_recording(MEASURED / "acconeer/breathing-sitting.h5")
    assert recording.range_m[[0, -1]] == pytest.approx([0.3, 1.5], abs=0.005)  # As its own start_m and end_m say.
    assert recording.time_s(np.array([200])) == pytest.approx([10], abs=0.01)
    assert recording.prf_hz == pytest.approx(1372.8, abs=0.1)
    assert recording.read().std(axis=(0, 2)).argmax() == 6
