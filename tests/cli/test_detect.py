import json

import numpy as np
import pandas as pd
import pytest
from stonesoup.reader.generic import CSVDetectionReader

from metaradar import load_detector
from metaradar.cli.main import main
from metaradar.readers import recording
from metaradar.tracking.tracker import Tracker


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Narrow clutter at 55 dB beside wide clutter at 60 dB, and a target over cells 30 and 31 from frame 50."""
    path = tmp_path_factory.mktemp("scene") / "scene.npz"
    target = "targets=[{cell:30,cells:2,velocity_mps:-20,scnr_db:-30,start:50}]"
    main(["simulate", f"output={path}", "frames=60", "cells=80", "clutter=[I,III]", target])
    return path


def detect(path, output, *settings):
    main(["detect", f"input={path}", f"output={output}", *settings])
    return pd.read_csv(output / "detections.csv")


@pytest.mark.parametrize("name", ["default", "ca_cfar", "clutter_map"])
def test_the_tables_hold_the_targets_and_tracks_of_the_python_api(scene, tmp_path, monkeypatch, name):
    monkeypatch.setattr(recording, "BLOCK_SAMPLES", 7 * 80 * 32)
    table = detect(scene, tmp_path, f"detector={name}", "pfa=1e-2")
    result = load_detector(name, pfa=1e-2).detect(np.load(scene)["iq"])
    assert ",".join(table) == (
        "frame,cell,doppler,statistic,strength_db,first_cell,last_cell,time_s,range_m,velocity_mps,"
        "position,snr_db,range_rate_mps"
    )
    pd.testing.assert_frame_equal(table[list(result.targets)], result.targets, check_dtype=False, rtol=1e-3, atol=1e-2)
    listed = {(row.frame, cell) for row in table.itertuples() for cell in range(row.first_cell, row.last_cell + 1)}
    assert listed >= set(zip(*result.detected.nonzero(), strict=True))
    tracks, written = Tracker(80, 32, 1e-2).push(result.targets), pd.read_csv(tmp_path / "tracks.csv")
    assert written[["track", "frame", "cell"]].to_numpy().tolist() == tracks.iloc[:, :3].to_numpy().tolist()
    summary = json.loads((tmp_path / "detections.json").read_text())
    assert (summary["hits"], summary["judged"]) == (result.detected.sum(), np.isfinite(result.statistic).sum())
    assert (summary["detections"], summary["tracks"]) == (len(table), written["track"].nunique())


def test_a_target_is_reported_once_a_frame_and_tracked_in_physical_units(scene, tmp_path):
    table = detect(scene, tmp_path, "detector=ca_cfar", "pfa=1e-6").query("first_cell == 30")
    assert table["frame"].tolist() == list(range(50, 60))
    assert set(table["last_cell"]) == {31}
    assert set(table["range_m"]) <= {450, 465}
    np.testing.assert_allclose(table["time_s"], table["frame"] * 32 / 400)
    np.testing.assert_allclose(table["velocity_mps"], -20, atol=0.8)
    np.testing.assert_allclose(table["strength_db"], 55 - 30 - 3, atol=1.5)

    tracks = pd.read_csv(tmp_path / "tracks.csv")
    assert list(tracks)[:4] == ["track", "frame", "cell", "doppler"]
    assert tracks[["track", "frame"]].to_numpy().tolist() == [[0, frame] for frame in range(50, 60)]
    np.testing.assert_allclose(tracks["range_m"], 457.5, atol=5)
    np.testing.assert_allclose(tracks["velocity_mps"], -20, atol=0.8)
    np.testing.assert_allclose(tracks[["range_m", "range_sd_m"]], 15 * tracks[["position", "position_sd"]], rtol=1e-6)
    np.testing.assert_allclose(tracks.eval("velocity_sd_mps / doppler_sd"), tracks.eval("velocity_mps / doppler"))


def test_stone_soup_reads_the_detections(scene, tmp_path):
    table = detect(scene, tmp_path, "detector=ca_cfar", "pfa=1e-2")
    reader = CSVDetectionReader(tmp_path / "detections.csv", ("range_m", "velocity_mps"), "time_s", timestamp=True)
    scans = [detections for _, detections in reader]
    assert [len(each) for each in scans] == table.groupby("frame").size().tolist()
    read = sorted(tuple(each.state_vector.ravel()) for scan in scans for each in scan)
    np.testing.assert_allclose(read, sorted(zip(table["range_m"], table["velocity_mps"], strict=True)))


def test_a_recording_without_targets_gets_tables_with_headers_only(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(3, 40, 32)).view(complex))
    assert detect(tmp_path / "a.npy", tmp_path, "detector=ca_cfar", "pfa=1e-8").empty
    assert pd.read_csv(tmp_path / "tracks.csv").empty


def test_a_support_finds_a_still_target_that_was_always_there(tmp_path):
    parts = 128 + np.random.default_rng(0).normal(scale=3, size=(2, 32 * 100, 2))
    np.save(tmp_path / "support.npy", parts[0].round().astype(np.uint8))
    np.save(tmp_path / "a.npy", (parts[1, : 32 * 5] + 12).round().astype(np.uint8))
    table = detect(tmp_path / "a.npy", tmp_path, "detector=clutter_map", f"support={tmp_path / 'support.npy'}")
    assert table["frame"][0] == 0
    assert table["doppler"][0] == pytest.approx(0, abs=0.02)
    assert table[["time_s", "range_m", "velocity_mps"]].isna().all(axis=None)


def test_one_frame_is_served_by_a_range_based_detector_only(scene, tmp_path):
    np.save(tmp_path / "a.npy", np.load(scene)["iq"][-1:])
    with pytest.raises(SystemExit, match="frame"):
        detect(tmp_path / "a.npy", tmp_path / "out", "detector=clutter_map")
    assert not (tmp_path / "out").exists()
    assert 30 in detect(tmp_path / "a.npy", tmp_path / "out", "detector=ca_cfar")["first_cell"].tolist()


def test_a_fault_late_in_the_file_leaves_earlier_output_as_it_was(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "BLOCK_SAMPLES", 7 * 80 * 32)
    output = tmp_path / "out"
    detect(scene, output, "detector=ca_cfar")
    before = {path: path.read_bytes() for path in output.iterdir()}
    iq = np.load(scene)["iq"]
    iq[58, 3, 0] = np.nan
    np.save(tmp_path / "a.npy", iq)
    with pytest.raises(SystemExit, match="frame 58, cell 3"):
        detect(tmp_path / "a.npy", output, "detector=ca_cfar")
    assert {path: path.read_bytes() for path in output.iterdir()} == before


def test_weights_are_refused_for_a_detector_that_has_none(scene, tmp_path):
    with pytest.raises(SystemExit, match="cannot use model_dir"):
        detect(scene, tmp_path, "detector=ca_cfar", f"model_dir={tmp_path}")


def test_the_summary_names_the_clearest_detection_of_all_blocks(scene, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(recording, "BLOCK_SAMPLES", 3 * 80 * 32)
    table = detect(scene, tmp_path, "detector=ca_cfar", "pfa=0.05")
    best = next(table.nlargest(1, "statistic").itertuples())
    printed = capsys.readouterr().out
    assert f"frame {best.frame}, cell {best.cell} ({best.range_m:g} m)" in printed
    assert f"({best.velocity_mps:+.3g} m/s)" in printed
    assert "clutter alone should give 240\n" in printed


def test_a_dwell_is_refused_by_a_detector_of_one_frame(scene, cli):
    assert "decides from one frame" in cli.error("detect", f"input={scene}", "detector=ca_cfar", "dwell=8")
