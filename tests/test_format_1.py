"""Files that release 0.2.0 stored, with the answers it gave on `scene.npy`. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf

from metaradar import load_detector
from metaradar.cli.run.record import read_record
from metaradar.cli.sweep import SweepReport
from metaradar.detection.weights import load_network
from metaradar.evaluation.report.results import read_metrics
from metaradar.networks.storage import load_model

STORED = Path(__file__).parent / "format_1"
ANSWERS = np.load(STORED / "answers.npz")


def answers(name):
    return load_detector(STORED / name, pfa=1e-3).detect(np.load(STORED / "scene.npy"))


def test_ifcmd_answers_as_it_did():
    np.testing.assert_allclose(answers("ifcmd").statistic, ANSWERS["ifcmd_statistic"], 0.02, 0.05)
    np.testing.assert_allclose(answers("ifcmd").doppler[30:, 3], ANSWERS["ifcmd_doppler"][30:, 3], atol=1e-3)


def test_a_default_model_keeps_its_weights_and_finds_what_it_found():
    network, stored = load_network(STORED / "default")[0], load_model(STORED / "default/model/detector.safetensors")
    weights = network.state_dict()
    assert all(torch.equal(weights[name], each) for name, each in stored.tensors.items() if "curve" not in name)
    result = answers("default")
    assert np.array_equal(result.detected, ANSWERS["default_statistic"] > 3)
    np.testing.assert_allclose(result.doppler[30:, 3], ANSWERS["default_doppler"][30:, 3], atol=1e-3)


@pytest.mark.parametrize("name", ["default", "ifcmd"])
def test_a_run_evaluates_and_resumes(cli, name):
    shutil.copytree(STORED / name, "run")
    assert read_metrics(Path("run"))["detection/trained/own_pfa"] >= 0
    overrides, steps = read_record(Path("run"))["overrides"], cli.checkpoint("run")["global_step"]
    cli("evaluate", "model_dir=run", "debug=tiny", "hydra.run.dir=scores")
    assert "detection/trained/own_pfa" in cli.metrics("scores")

    before = cli.checkpoint("run")["state_dict"]
    more = [f"trainer.max_steps={steps + 2}", "callbacks=none", "export=last", "resume=true", "hydra.run.dir=run"]
    cli("train", *overrides, *more)
    after = cli.checkpoint("run")
    assert after["global_step"] == steps + 2 and len(read_record(Path("run"))["resumed"]) == 1
    assert all(
        torch.allclose(after["state_dict"][key], value, atol=0.05) for key, value in before.items() if value.dim() > 1
    )


def test_a_sweep_is_ranked_again(cli):
    shutil.copytree(STORED / "sweep", "sweep")
    hydra = {"sweep": {"dir": "sweep"}, "overrides": {"task": []}}
    SweepReport([]).on_multirun_end(
        OmegaConf.create({"hydra": hydra, "objective": "val/score", "direction": "maximize"})
    )
    scores = sorted((read_metrics(STORED / "sweep" / job)["val/score"] for job in "01"), reverse=True)
    assert pd.read_csv("sweep/tables/ranking.csv")["val/score"].tolist() == pytest.approx(scores, rel=1e-4)


def test_detect_keeps_the_keys_and_columns_of_its_results(cli):
    cli("detect", f"input={STORED / 'scene.npy'}", "output=found")
    folders = STORED / "found", Path("found")
    stored, written = (json.loads((folder / "detections.json").read_text()) for folder in folders)
    assert stored.keys() <= written.keys() and stored["settings"].keys() <= written["settings"].keys()
    stored, written = (pd.read_csv(folder / "detections.csv") for folder in folders)
    assert list(written)[: len(list(stored))] == list(stored)
    both = stored.merge(written, on=["frame", "cell"])
    assert len(both) == len(stored)
    np.testing.assert_allclose(both.strength_db_x, both.strength_db_y, atol=0.01)
