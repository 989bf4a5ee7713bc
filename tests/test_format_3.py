"""Files that release 0.3.0 stored, with the answers it gave on format 1's `scene.npy`. Never write them again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from metaradar import load_detector, load_recognizer
from metaradar.detection.weights import load_network
from metaradar.networks.storage import load_model
from metaradar.versions import DETECTION_SUMMARY

STORED = Path(__file__).parent / "format_3"
SCENE = STORED.with_name("format_1") / "scene.npy"
ANSWERS = np.load(STORED / "answers.npz")


@pytest.mark.parametrize("name", ["default", "ifcmd"])
def test_a_detector_keeps_its_weights_and_finds_what_it_found(name):
    stored, weights = (
        load_model(STORED / name / "model/detector.safetensors"),
        load_network(STORED / name)[0].state_dict(),
    )
    assert stored.version == 3
    kept = {key: each for key, each in stored.tensors.items() if "curve" not in key}
    assert all(torch.equal(weights[key][..., -each.shape[-1] :], each) for key, each in kept.items())
    result = load_detector(STORED / name, pfa=1e-6).detect(np.load(SCENE))
    assert np.array_equal(result.detected, ANSWERS[f"{name}_statistic"] > 6)
    np.testing.assert_allclose(result.doppler[30:, 3], ANSWERS[f"{name}_doppler"][30:, 3], atol=1e-3)


def test_a_trained_sum_serves_a_dwell(tmp_path):
    for run in ("default", "dwell"):
        shutil.copytree(STORED / run / "model", tmp_path / "model", dirs_exist_ok=True)
    assert load_detector(tmp_path, dwell=8, contiguous=True).detect(np.load(SCENE)).detected[37:, 3].all()


def test_a_recogniser_answers_as_it_did():
    labels, scores = zip(
        *load_recognizer(STORED / "groups").classify([1.0 * (np.arange(200) < n) for n in (30, 55)]), strict=True
    )
    assert (labels, scores) == (("car", "car"), pytest.approx((0.56121, 0.55929), abs=2e-5))
    assert load_recognizer(STORED / "groups", "weighted_ms").names == ("truck", "car")


def test_detect_keeps_the_keys_and_columns_of_its_results(cli):
    cli("detect", SCENE, "output=found")
    stored, written = (DETECTION_SUMMARY.read(folder / "found/detections.json") for folder in (STORED, Path()))
    assert stored.keys() <= written.keys() and stored["settings"].keys() <= written["settings"].keys()
    for table in ("found/detections.csv", "found/tracks.csv"):
        columns = list(pd.read_csv(STORED / table))
        assert list(pd.read_csv(table))[: len(columns)] == columns
