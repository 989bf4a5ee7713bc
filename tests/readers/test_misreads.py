"""Ordinary files that are easy to read wrongly. Each must give the right samples, or a message with the cause."""

import io
import json
import tarfile
import tempfile
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.constants import c
from scipy.io import savemat

from metaradar import InputError, open_recording
from metaradar.readers.libraries.profiles import read_profiles
from metaradar.readers.libraries.scatterers import read_scatterers
from metaradar.readers.truth import read_truth

CODES = np.random.default_rng(0).integers(-120, 120, (640, 2))
SERIES = CODES @ [0.25, 0.25j]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(*shape, 2)) @ [1, 1j]


def written(tmp_path, text):
    (tmp_path / "a.csv").write_text(text if isinstance(text, str) else "\n".join(text))
    return tmp_path / "a.csv"


def samples(path, **settings):
    return open_recording(path, **settings).read().ravel()


def spaced(z):
    return f"{z.real:9.4f} {'-' if z.imag < 0 else '+'} {abs(z.imag):7.4f}i"


TEXTS = {
    "MATLAB's display": [spaced(z) for z in SERIES],
    "the same beside a time": [f"{n / 10} {spaced(z)}" for n, z in enumerate(SERIES)],
    "a plus before a minus": [f"{z.real}+{z.imag}i" for z in SERIES],
    "decimal commas": [f"{z.real:.2f}{z.imag:+.2f}j".replace(".", ",") for z in SERIES],
    "decimal commas and spaces": [f"{z.real} {z.imag}".replace(".", ",") for z in SERIES],
    "both": [spaced(z).replace(".", ",") for z in SERIES],
    "a count before a complex column": [f"{n},{z}" for n, z in enumerate(SERIES)],
    "pandas": pd.DataFrame(CODES / 4).to_csv(index=False),
    "pandas with its index": pd.DataFrame(CODES / 4).to_csv(),
    "pandas, complex": pd.Series(SERIES).to_csv(index=False),
    "pandas, complex with its index": pd.Series(SERIES).to_csv(),
    "a total": ["n,i,q", *(f"{n},{z.real},{z.imag}" for n, z in enumerate(SERIES)), "Total,3,4"],
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text(tmp_path, text):
    np.testing.assert_array_equal(samples(written(tmp_path, text), pulses=2), SERIES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pd.DataFrame(CODES).to_csv(index=False), "line 1: 0, 1 could be samples or the columns' numbers"),
        ([f"{value:.2f}".replace(".", ",") for value in SERIES.real], "decimal commas"),
        ([f"{value:.3f}".replace(".", ",") for value in abs(SERIES)], "decimal commas"),
        (["   1.0e+03 *", *map(spaced, SERIES)], r"scaled by 1\.0e\+03"),
    ],
    ids=["pandas", "signed", "positive", "scaled"],
)
def test_ambiguous_text(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_recording(written(tmp_path, text))


def test_echoes_beside_a_shorter_series(tmp_path):
    pulse = np.exp(1j * np.arange(64.0))
    savemat(tmp_path / "a.mat", {"echoI1": SERIES.real, "echoQ1": SERIES.imag, "waveform": pulse})
    np.testing.assert_array_equal(samples(tmp_path / "a.mat"), SERIES)
    savemat(tmp_path / "b.mat", {"ch1": SERIES.real, "ch2": SERIES.imag, "s": pulse})
    with pytest.raises(InputError, match="also the larger ch1, ch2"):
        open_recording(tmp_path / "b.mat")


@pytest.mark.parametrize(("bits", "dtype"), [(16, "u2"), (12, "u2"), (32, "u4"), (8, "u1"), (16, "f8")])
def test_signed_codes_saved_as_unsigned(tmp_path, bits, dtype):
    np.save(tmp_path / "a.npy", (CODES // 2 % 2**bits).astype(dtype))
    np.testing.assert_array_equal(samples(tmp_path / "a.npy"), CODES // 2 @ [1, 1j])


def test_unsigned_codes_that_clip_stay_unsigned(tmp_path):
    codes = (128 + 4 * CODES).clip(0, 255)
    np.save(tmp_path / "a.npy", codes.astype("u1"))
    np.testing.assert_array_equal(samples(tmp_path / "a.npy", correction="none"), codes @ [1, 1j])


@pytest.mark.parametrize(("cells", "frames"), [(16, 40), (1, 600)])
@pytest.mark.parametrize("amplitude", [20, 3000])
@pytest.mark.parametrize("jitter", [0.05j, 0.05, 0.03 + 0.03j])
@pytest.mark.parametrize("wander", [0, 1])
def test_jitter_on_a_still_echo_is_no_imbalance(tmp_path, cells, frames, amplitude, jitter, wander):
    iq, phase = noise(frames, cells, 32), 0.6 + wander * np.sin(np.arange(frames) / 5)[:, None]
    iq[:, 0] += amplitude * np.exp(1j * phase + jitter * noise(frames, 32, seed=1).real)
    np.save(tmp_path / "a.npy", iq)
    np.testing.assert_array_equal(open_recording(tmp_path / "a.npy").read(), iq.astype(np.complex64))


def test_an_imbalance_is_still_found_beside_a_jittering_echo(tmp_path):
    iq = noise(60, 32, 32)
    iq[:, 5] += 3000 * np.exp(0.05j * noise(60, 32, seed=1).real)
    np.save(tmp_path / "a.npy", iq + 0.1j * iq.conj())
    assert open_recording(tmp_path / "a.npy").correction.image == pytest.approx(0.1j, abs=0.015)


def test_each_channel_has_its_own_correction(tmp_path):
    iq, offsets = noise(40, 2, 12, 32), np.array([30, -20j])[:, None, None]
    np.save(tmp_path / "a.npy", iq + offsets)
    recording = open_recording(tmp_path / "a.npy", axes="frames,channels,cells,pulses", channel="all")
    np.testing.assert_allclose(np.concatenate(list(recording.blocks(7))), iq, atol=0.1)


@pytest.mark.parametrize("names", [["007", "07"], ["1.10", "1.1"], ["#1", "#2"]])
def test_labels_and_views_are_kept_apart(tmp_path, caplog, names):
    rows = [f"{name},{name},1,0,0," for name in names * 2]
    header = "label,view,amplitude,range_m,cross_range_m,note"
    table = read_scatterers(written(tmp_path, [header, *rows, "Total,4,4,0,0"]))
    assert table["label"].tolist() == table["view"].tolist() == names * 2
    assert "line 6 is a summary" in caplog.text


def test_a_truth_row_may_start_with_a_hash(tmp_path):
    path = written(tmp_path, "id,frame,cell,note\n#1,0,1,\n# checked twice, by eye\n#2,2,3,boat\n")
    assert np.argwhere(read_truth(path, 4, 4)).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(InputError, match="frame #2"):
        read_truth(written(tmp_path, "frame,cell,note\n0,1,a\n#2,3\n1,1,b\n"), 4, 4)


def test_profiles_in_positive_decibels(tmp_path):
    amplitude = abs(noise(6, 64) * np.where(abs(np.arange(64) - 32) < 8, 20, 1))
    np.savez(tmp_path / "a.npz", profiles=amplitude, labels=np.arange(6))
    np.testing.assert_array_equal(read_profiles(tmp_path / "a.npz").amplitude, amplitude)
    np.savez(tmp_path / "a.npz", profiles=20 * np.log10(amplitude) + 40, labels=np.arange(6))
    with pytest.raises(InputError, match="profile_scale to db"):
        read_profiles(tmp_path / "a.npz")


def sigmf_members(name, content, rate_hz=1000, datatype="ci16_le", captures=({"core:sample_start": 0},), **more):
    fields = {"core:datatype": datatype, "core:sample_rate": rate_hz, "core:version": "1.2.0", **more}
    meta = json.dumps({"global": fields, "captures": captures, "annotations": []})
    return {f"{name}.sigmf-meta": meta.encode(), more.get("core:dataset", f"{name}.sigmf-data"): content}


def packed(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(f"set/{name}", content)
    elif path.suffix == ".sigmf-meta":
        for name, content in members.items():
            path.with_name(name).write_bytes(content)
    else:
        with tarfile.open(path, "w:" + path.suffix[1:].replace("sigmf", "")) as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(f"set/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize("suffix", ["sigmf", "sigmf.gz", "sigmf.xz", "sigmf.zip"])
def test_each_recording_of_a_sigmf_archive(tmp_path, monkeypatch, suffix):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    members = sigmf_members("a", CODES.astype("<i2").tobytes()) | sigmf_members(
        "b", (-CODES).astype("<i2").tobytes(), 5
    )
    path = packed(tmp_path / f"two.{suffix}", members)
    with pytest.raises(InputError, match="variable=a, variable=b"):
        open_recording(path)
    for name, sign, prf_hz in [("a", 1, 1000), ("b", -1, 5)]:
        assert open_recording(path, variable=name).prf_hz == prf_hz
        np.testing.assert_array_equal(samples(path, variable=name), sign * SERIES / 2**13)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("suffix", ["sigmf-meta", "sigmf", "sigmf.gz"])
def test_sigmf_header_bytes_are_no_samples(tmp_path, suffix):
    captures = [{"core:sample_start": 0, "core:header_bytes": 12}]
    content = b"twelve bytes" + CODES.astype("<i2").tobytes()
    members = sigmf_members("a", content, captures=captures, **{"core:dataset": "a.raw"})
    np.testing.assert_array_equal(samples(packed(tmp_path / f"a.{suffix}", members)), SERIES / 2**13)
    with pytest.raises(InputError, match="header bytes in its"):
        open_recording(packed(tmp_path / f"a.{suffix}", sigmf_members("a", content, captures=captures)))


def test_sigmf_unsigned_codes_lose_their_offset(tmp_path):
    codes = CODES // 20 + 131
    codes[320:352] = 0
    path = packed(tmp_path / "a.sigmf-meta", sigmf_members("a", codes.astype("u1").tobytes(), datatype="cu8"))
    expected = np.where(codes[:, 0], (codes - 130.5) @ [1, 1j], 0)
    np.testing.assert_allclose(128 * samples(path), expected, atol=0.5)


def test_plain_hdf5_from_matlab_has_its_axes_reversed(tmp_path):
    matrix = 10 * noise(40, 1) + noise(40, 256, seed=1)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(I=matrix.real.T, Q=matrix.imag.T)
    with pytest.raises(InputError, match="h5write"):
        open_recording(tmp_path / "a.h5", axes="cells,pulses")
    iq = open_recording(tmp_path / "a.h5", axes="pulses,cells").read()
    np.testing.assert_allclose(np.concatenate(iq, -1), matrix, rtol=1e-6)
    assert open_recording(tmp_path / "a.h5", axes="cells,pulses", check_axes=False).shape == (1, 256, 32)


@pytest.mark.parametrize("nest", [lambda radar: radar, lambda radar: {"params": {"radar": radar}}])
def test_parameters_under_their_usual_short_names(tmp_path, nest):
    savemat(tmp_path / "a.mat", {"echo": noise(4, 3, 16), **nest({"PRI": 2e-3, "fc": 10e9, "Fs": 20e6})})
    recording = open_recording(tmp_path / "a.mat")
    assert (recording.prf_hz, recording.wavelength_m, recording.range_m[2]) == pytest.approx((500, c / 10e9, c / 20e6))
    savemat(tmp_path / "a.mat", {"echo": SERIES, **nest({"fs": 800})})
    assert open_recording(tmp_path / "a.mat").prf_hz == 800


def test_parameters_in_other_units_or_of_another_signal_are_not_used(tmp_path, caplog):
    savemat(tmp_path / "a.mat", {"echo": noise(4, 3, 16), "PRI": 250, "fc": 9.4, "fs": 2e6, "slope": 30})
    recording = open_recording(tmp_path / "a.mat")
    assert (recording.prf_hz, recording.wavelength_m, recording.range_m) == (None, None, None)
    assert "fc is 9.4, which cannot be in Hz" in caplog.text
    savemat(tmp_path / "a.mat", {"first": {"echo": SERIES}, "second": {"echo": SERIES, "prf": 5}})
    assert open_recording(tmp_path / "a.mat", variable="first/echo").prf_hz is None
