import numpy as np
import pandas as pd
import pytest

from metaradar.cli.main import main
from metaradar.readers.formats.table import read_table
from metaradar.readers.recording import open_recording
from metaradar.readers.scenes import read_scenes


def simulate(path, *settings):
    main(["simulate", f"output={path}", "frames=20", "cells=8", *settings])
    return open_recording(path)


def test_every_format_opens_as_it_is_with_the_same_samples(tmp_path):
    simulate(tmp_path / "a.npy")
    for suffix in ("npz", "mat", "h5"):
        recording = simulate(tmp_path / f"a.{suffix}")
        np.testing.assert_array_equal(recording.read(), np.load(tmp_path / "a.npy"))
        assert (recording.prf_hz, recording.wavelength_m, recording.range_m[2]) == (400, 0.25, 30)
    assert (simulate(tmp_path / "b.npy", "seed=1").read() != np.load(tmp_path / "a.npy")).all()


def test_the_truth_table_says_where_the_echo_is(tmp_path):
    target = "targets=[{cell:5,velocity_mps:-12.5,scnr_db:20,start:11}]"
    iq = simulate(tmp_path / "a.npy", "clutter=noise", target).read()
    frames, cells, bins = np.nonzero(abs(np.fft.fft(iq)) > 5 * 32)
    truth = read_table(tmp_path / "a.truth.csv")
    assert truth["frame"].tolist() == frames.tolist() == list(range(11, 20))
    assert truth["cell"].tolist() == cells.tolist()
    assert truth["doppler"].tolist() == np.fft.fftfreq(32)[bins].tolist()


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("a.wav", "seed=0", "must end in"),
        ("a.npy", "frames=1000000000", "may be up to"),
        ("a.npy", "frames=many", "whole number"),
        ("a.npy", "scenes=2", "holds one"),
        ("a.npz", "scenes=0", "whole number"),
        ("a.npz", "scenes=1000000", "may be up to"),
        ("a.npy", "clutter=V", "unknown clutter"),
        ("a.npy", "targets=[{cell:1}]", "velocity_mps"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, name, setting, message):
    with pytest.raises(SystemExit, match=message):
        simulate(tmp_path / name, setting)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["npz", "mat", "h5"])
def test_scenes_open_for_recognize_and_their_echoes_are_where_the_truth_says(cli, suffix):
    cli("simulate", f"output=a.{suffix}", "scenes=5")
    arrays, truth = read_scenes(f"a.{suffix}"), pd.read_csv("a.truth.csv")
    assert truth.groupby("scene").size().tolist() == [2] * 5
    assert set(truth.label) == {"truck", "car"}
    for scene, cell in enumerate(abs(arrays["sum"]).argmax(axis=1)):
        ratio = (arrays["difference"][scene, cell] / arrays["sum"][scene, cell]).real
        range_m = arrays["range_m"][cell]
        cross_range_m = range_m * np.radians(arrays["beamwidth_deg"].item()) * ratio / arrays["slope"].item()
        vehicles = truth[truth.scene == scene]
        assert np.hypot(vehicles.range_m - range_m, vehicles.cross_range_m - cross_range_m).min() < 5
