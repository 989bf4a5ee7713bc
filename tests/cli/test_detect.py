import json

import numpy as np
import pandas as pd
import pytest

from metaradar import load_detector
from metaradar.cli.main import main
from metaradar.readers import recording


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
def test_the_table_holds_exactly_the_hits_of_the_python_api(scene, tmp_path, monkeypatch, name):
    monkeypatch.setattr(recording, "BLOCK_SAMPLES", 7 * 80 * 32)
    table = detect(scene, tmp_path, f"detector={name}", "pfa=1e-2")
    result = load_detector(name, pfa=1e-2).detect(np.load(scene)["iq"])
    hits = [[row.frame, cell] for row in table.itertuples() for cell in range(row.first_cell, row.last_cell + 1)]
    assert hits == np.argwhere(result.detected).tolist()
    assert list(table.columns[:4]) == ["frame", "cell", "doppler", "statistic"]
    np.testing.assert_allclose(table["statistic"], result.statistic[table["frame"], table["cell"]], rtol=1e-3)
    summary = json.loads((tmp_path / "detections.json").read_text())
    assert (summary["hits"], summary["judged"]) == (len(hits), np.isfinite(result.statistic).sum())


def test_a_target_is_reported_once_a_frame_in_physical_units(scene, tmp_path):
    table = detect(scene, tmp_path, "detector=ca_cfar", "pfa=1e-6").query("first_cell == 30")
    assert table["frame"].tolist() == list(range(50, 60))
    assert set(table["last_cell"]) == {31}
    assert set(table["range_m"]) <= {450, 465}
    np.testing.assert_allclose(table["time_s"], table["frame"] * 32 / 400)
    np.testing.assert_allclose(table["velocity_mps"], -20, atol=0.8)
    np.testing.assert_allclose(table["strength_db"], 55 - 30 - 3, atol=1.5)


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
