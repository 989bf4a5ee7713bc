from pathlib import Path

import pandas as pd
from omegaconf import OmegaConf


def test_a_run_is_scored_under_its_own_experiment_and_data(cli):
    cli("train", "experiment=toy", "data.fold=2", "logger=none", "hydra.run.dir=my run")
    cli("evaluate", "model_dir=my run", "hydra.run.dir=scored")
    assert cli.metrics("scored")["norm"] == cli.metrics("my run")["norm"]
    assert OmegaConf.load("scored/config.yaml").data.fold == 2
    assert "nothing to evaluate" in cli.error("evaluate", "model_dir=my run", "callbacks=none")


def test_a_class_named_in_a_run_record_is_not_built_unasked(cli):
    cli("train", "experiment=toy", "data._target_=toy_task.Points", "logger=none", "hydra.run.dir=run")
    assert "give its experiment and data yourself" in cli.error("evaluate", "model_dir=run")


def test_several_runs_are_compared_in_one_sweep(cli):
    cli("train", "-m", "experiment=toy", "model.lr=0.01,0.2", "hydra.sweep.dir=runs")
    cli("evaluate", "-m", "experiment=toy", "model_dir=runs/0,runs/1", "hydra.sweep.dir=scored")
    norms = {f"runs/{job}": cli.metrics(f"runs/{job}")["norm"] for job in (0, 1)}
    assert pd.read_csv("scored/tables/ranking.csv").model_dir.tolist() == sorted(norms, key=norms.get, reverse=True)


def test_a_directory_without_a_model_is_refused(cli):
    assert "holds no trained model" in cli.error("evaluate", "experiment=toy", "model_dir=.", "hydra.run.dir=scored")
    assert not Path("scored").exists()
