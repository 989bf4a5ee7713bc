import numpy as np
import pandas as pd
import pytest
import torch

from metaradar.cli.main import main
from metaradar.readers.formats.table import read_table
from metaradar.readers.recording import open_recording
from metaradar.readers.scenes import read_scenes
from metaradar.simulation.random_scenes import draw_random_scene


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
        ("a.npz", "cell_size_m=wide", "cell_size_m must be a positive number"),
        ("a.npz", "cell_size_m=-1", "cell_size_m must be a positive number"),
        ("a.npy", "clutter=V", "unknown clutter"),
        ("a.npy", "targets=[{cell:1}]", "velocity_mps"),
        ("a.npy", "receiver.window=round", "not a SciPy window"),
        ("a.npy", "receiver.oversampling=much", "bad setting for receiver"),
        ("a.npy", "receiver.faults.dead_cells=3", "a first and a last cell"),
        ("a.npy", "receiver.faults.dead_cells=[9,12]", "outside the scene"),
        ("a.npy", "ground=30", "bad setting for ground"),
        ("a.npy", "buildings=[{cell:1}]", "cnr_db"),
        ("a.npy", "leakage_db=loud", "bad setting for leakage_db"),
        ("a.npy", "random=3", "true or false"),
        ("a.npy", "random=true receiver.window=hann", "draws its own"),
        ("a.npy", "random=true pulses=2000", "may have up to"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, name, setting, message):
    with pytest.raises(SystemExit, match=message):
        simulate(tmp_path / name, *setting.split())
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


def test_still_echoes_the_range_window_and_faults_reach_the_file(cli):
    still = ("leakage_db=60", "buildings=[{cell:20,cnr_db:50}]", "ground={cnr_db:30,first_cell:30}")
    receiver = ("receiver.window=hann", "receiver.faults.dead_cells=[10,12]")
    cli("simulate", "output=a.npy", "cells=200", "frames=4", "clutter=noise", "targets=[]", *still, *receiver)
    level = (abs(np.load("a.npy")) ** 2).mean((0, 2))
    assert (level == 0).nonzero()[0].tolist() == [10, 11, 12]
    assert 10 * np.log10([level[0], *level[19:22], level[35:].mean()]) == pytest.approx([58.6, 44, 50, 44, 30], abs=1)


@pytest.mark.parametrize("kind", ["swell", "room"])
def test_a_random_scene_of_a_named_kind_is_the_librarys(cli, kind):
    cli("simulate", "output=a.npy", f"random={kind}", "seed=3", "frames=6", "cells=30")
    scene = draw_random_scene(torch.Generator().manual_seed(3), 6, 30, 32, **{kind: True})
    np.testing.assert_array_equal(np.load("a.npy"), scene.iq)


def test_a_random_scene_is_the_librarys_with_or_without_its_targets(cli):
    scene = draw_random_scene(torch.Generator().manual_seed(3), 20, 30, 32)
    for name, targets in (("a", "null"), ("b", "[]")):
        cli("simulate", f"output={name}.npy", "random=true", "seed=3", "frames=20", "cells=30", f"targets={targets}")
    np.testing.assert_array_equal(np.load("a.npy"), scene.iq)
    np.testing.assert_array_equal(np.load("b.npy"), scene.damage(scene.background))
    truth = pd.read_csv("a.truth.csv")
    assert list(truth) == ["frame", "cell", "doppler", "scnr_db", "position"]
    assert len(truth) and (scene.echoes[truth.frame.tolist(), truth.cell.tolist()] != 0).all()
    assert pd.read_csv("b.truth.csv").empty
