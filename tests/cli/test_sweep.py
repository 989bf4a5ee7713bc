import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data

SWEEP = ("train", "experiment=toy", "hydra.sweep.dir=sweep")


def test_failed_jobs_do_not_lose_the_others(cli):
    assert "2 of 4 jobs failed: 0, 1" in cli.error(*SWEEP, "-m", "model.fault=bug,null", "model.lr=0.001,0.1")
    ranking = pd.read_csv("sweep/tables/ranking.csv")
    assert ranking.job.tolist() == [3, 2, 0, 1]
    assert ranking["val/score"][0] == pytest.approx(cli.metrics("sweep/3")["val/score"])
    assert ranking.error[2] == "KeyError: 'a bug'"
    assert Path("sweep/plots/ranking.png").exists()
    assert set(re.findall(r'href="./(.+?)"', Path("sweep/report.html").read_text())) == {
        "2/report.html",
        "3/report.html",
    }
    events = EventAccumulator("sweep/3/tensorboard").Reload()
    session = parse_session_start_info_plugin_data(events.PluginTagToContent("hparams")[SESSION_START_INFO_TAG])
    assert session.hparams["model.lr"].number_value == 0.1


def test_folds_give_a_mean_and_a_spread(cli):
    cli(*SWEEP, "-m", "data.fold=range(3)", "objective=norm", "direction=minimize")
    norms = [cli.metrics(f"sweep/{fold}")["norm"] for fold in range(3)]
    (spread,) = pd.read_csv("sweep/tables/spread.csv").itertuples()
    assert (spread.mean, spread.std) == pytest.approx((np.mean(norms), np.std(norms, ddof=1)))
    assert pd.read_csv("sweep/tables/ranking.csv").job.tolist() == np.argsort(norms).tolist()
    assert pd.read_csv("sweep/tables/ranking.csv", dtype=str)["data.fold"].sort_values().tolist() == ["0", "1", "2"]


def test_an_earlier_sweep_is_continued_only_when_asked(cli):
    cli(*SWEEP, "-m", "seed=0", "callbacks=none")
    assert "already holds results" in cli.error(*SWEEP, "-m", "seed=1")
    cli(*SWEEP, "-m", "seed=0,1", "callbacks=none", "resume=true")
    assert len(pd.read_csv("sweep/tables/ranking.csv")) == 2


def test_optuna_searches_past_a_failed_trial(cli):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    space = ("model.lr=tag(log, interval(1e-3, 1e-1))", "model.fault=choice(collapse, none)")
    assert "jobs failed" in cli.error(*SWEEP, "sweep=optuna", "hydra.sweeper.n_trials=5", "callbacks=none", *space)
    ranking = pd.read_csv("sweep/tables/ranking.csv")
    assert ranking["model.lr"].nunique() == 5
    assert OmegaConf.load("sweep/optimization_results.yaml").best_value == pytest.approx(ranking["val/score"][0])


def test_submitit_runs_jobs_in_processes_of_their_own(cli):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    done = cli.process(*SWEEP, "launcher=local", "seed=0,1")
    assert done.returncode == 0, done.stderr
    assert pd.read_csv("sweep/tables/spread.csv")["count"].tolist() == [2]
