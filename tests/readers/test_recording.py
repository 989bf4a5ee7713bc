import tracemalloc

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from metaradar.errors import InputError
from metaradar.readers import stored
from metaradar.readers.recording import open_recording, open_with_support

IQ = (np.random.default_rng(0).normal(size=(10, 3, 16, 2)) @ [1, 1j]).astype(np.complex64)


def saved(tmp_path, name="a.npz", **arrays):
    np.savez(tmp_path / name, **arrays)
    return tmp_path / name


@pytest.mark.parametrize("frames", [1, 3, 10, 99, None])
def test_blocks_of_any_size_make_up_the_array(tmp_path, monkeypatch, frames):
    monkeypatch.setattr(stored, "_MOST_MAPPED_BYTES", 200)
    np.save(tmp_path / "a.npy", np.asfortranarray(IQ))
    blocks = list(open_recording(tmp_path / "a.npy").blocks(frames))
    assert {block.dtype for block in blocks} == {np.dtype(np.complex64)}
    np.testing.assert_array_equal(np.concatenate(blocks), IQ)


def test_units_come_from_the_file_and_settings_override_them(tmp_path):
    savemat(tmp_path / "a.mat", {"echo": IQ, "PRF": 800, "carrier_hz": 299792458 / 0.03, "range_m": [5, 6, 7]})
    recording = open_recording(tmp_path / "a.mat")
    assert recording.range_m.tolist() == [5, 6, 7]
    assert recording.velocity_mps(np.array(0.25)) == pytest.approx(3.0)
    assert recording.time_s(np.array([5])) == pytest.approx([0.1])

    recording = open_recording(tmp_path / "a.mat", prf_hz=1600, range_m=100, cell_size_m=15, frame_period_s=2)
    assert recording.range_m.tolist() == [100, 115, 130]
    assert recording.velocity_mps(np.array(0.25)) == pytest.approx(6.0)
    assert recording.time_s(np.array([5])) == pytest.approx([10])


def test_times_and_ranges_come_from_the_file_without_a_prf(tmp_path):
    savemat(tmp_path / "a.mat", {"echo": IQ, "params": {"rangeAxis": [5, 6, 7], "frame_period_s": 0.1}})
    recording = open_recording(tmp_path / "a.mat")
    assert recording.range_m.tolist() == [5, 6, 7] and recording.time_s(np.array([5])) == pytest.approx([0.5])
    stamped = open_recording(saved(tmp_path, echo=IQ, frame_times_s=np.arange(10) ** 2))
    assert stamped.time_s(np.array([5])) == pytest.approx([25])


@pytest.mark.parametrize(("prf_hz", "cut_s"), [(1000, 0.008), (None, 0.05)])
def test_a_frame_period_is_that_of_the_stored_frames_however_they_are_cut(tmp_path, prf_hz, cut_s):
    settings = {"axes": "frames,cells,pulses", "pulses": 8, "prf_hz": prf_hz, "frame_period_s": 0.1}
    times_s = open_recording(saved(tmp_path, echo=IQ), **settings).time_s(np.arange(4))
    assert times_s == pytest.approx([0, cut_s, 0.1, 0.1 + cut_s])


def test_unknown_units_stay_unknown(tmp_path):
    recording = open_recording(saved(tmp_path, echo=IQ, range_m=np.arange(34)))
    assert [recording.range_m, recording.time_s(np.arange(2)), recording.velocity_mps(np.zeros(1))] == [None] * 3


@pytest.mark.parametrize("variable", ["vv", "Ivv", ["Ivv", "Qvv"]])
def test_i_and_q_in_separate_variables(tmp_path, variable):
    path = saved(tmp_path, Ihh=0 * IQ.real, Qhh=0 * IQ.real, Ivv=IQ.real, Qvv=IQ.imag)
    np.testing.assert_array_equal(open_recording(path, variable=variable).read(), IQ)


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ({"a": IQ, "b": IQ}, {}, "variable=a, variable=b"),
        ({"a": IQ}, {"variable": "c"}, "no variable c: pass one of variable=a"),
        ({"a": IQ.real, "b": IQ.imag}, {}, r"variable=\[I,Q\] from: a, b"),
        ({"i": IQ.real, "q": IQ.imag[1:]}, {}, "of one shape"),
        ({"a": np.where(IQ[4, 2, 9] == IQ, np.nan, IQ)}, {}, "NaN or infinite sample in frame 4, cell 2"),
        ({"a": IQ}, {"prf_hz": 0}, "prf_hz must be a positive number"),
        ({"a": IQ}, {"wavelength_m": "3cm"}, "wavelength_m must be a positive number"),
        ({"a": IQ}, {"range_m": 100}, "range_m must be 3 numbers"),
        ({"a": IQ}, {"correction": "off"}, "correction must be one of"),
    ],
)
def test_bad_input_names_the_cause(tmp_path, arrays, settings, message):
    with pytest.raises(InputError, match=message):
        open_recording(saved(tmp_path, **arrays), **settings)


@pytest.mark.parametrize("suffix", ["npy", "npz", "mat", "h5", "dat", "cdf", "sigmf-meta", "sigmf", "bin", "jpg"])
def test_a_file_of_another_kind_is_one_clear_error(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_bytes(np.random.default_rng(0).bytes(4096))
    with pytest.raises(InputError, match=rf"^.*a\.{suffix}.*$"):
        open_recording(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(("support", "message"), [({"iq": IQ[:, :2]}, "2 cells"), ({"iq": IQ, "prf": 5}, "PRF 5 Hz")])
def test_a_support_from_another_set_up_is_refused(tmp_path, support, message):
    with pytest.raises(InputError, match=message):
        open_with_support(saved(tmp_path, iq=IQ, prf=800), saved(tmp_path, "support.npz", **support))


def test_a_long_file_is_never_held_whole(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("iq", (16000, 64, 32), np.complex64)
    tracemalloc.start()
    frames = sum(len(block) for block in open_recording(tmp_path / "a.h5").blocks())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frames == 16000
    assert peak_bytes < 16000 * 64 * 32 * 8 / 4


@pytest.mark.parametrize("axes", ["frames,pulses,cells", "cells,pulses,frames", "pulses,cells,frames"])
def test_the_refusal_of_wrong_axes_names_the_right_ones(tmp_path, axes):
    clutter = np.random.default_rng(0).normal(size=(12, 14, 1, 2)) @ [1, 1j] + np.zeros(16)
    cube = clutter.transpose([("frames", "cells", "pulses").index(axis) for axis in axes.split(",")])
    with pytest.raises(InputError, match=rf"as in axes=.*\[{axes}\]"):
        open_recording(saved(tmp_path, echo=cube))
