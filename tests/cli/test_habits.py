"""What an ML engineer expects to work: other loggers, Lightning's switches, compiling and Optuna's storage."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from metaradar import load_detector
from metaradar.detection.weights import load_network, save_network

TOY = ("train", "experiment=toy", "hydra.run.dir=run")


def test_mlflow_gets_the_config_the_learning_rate_and_the_plots(cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{cli.directory}/mlflow.db")
    tracking = pytest.importorskip("mlflow.tracking")
    cli(*TOY, "logger=mlflow")
    client = tracking.MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("metaradar").experiment_id])
    assert (run.data.params["model.lr"], run.data.params["trainer.max_steps"]) == ("0.05", "10")
    assert run.data.metrics["norm"] == pytest.approx(cli.metrics("run")["norm"])
    rates = client.get_metric_history(run.info.run_id, "train/learning_rate")
    assert [each.value for each in rates] == pytest.approx([0.05 * 0.9**each.step for each in rates]) and rates
    assert {each.path for each in client.list_artifacts(run.info.run_id, "plots")} == {
        "plots/training.png",
        "plots/weights.png",
    }


def test_the_csv_logger_gets_them_too_and_a_sanity_check_changes_nothing(cli):
    cli(*TOY, "logger=csv", "+trainer.num_sanity_val_steps=1")
    logs = Path("run/csv/version_0")
    assert yaml.safe_load((logs / "hparams.yaml").read_text())["model.lr"] == 0.05
    assert "train/learning_rate" in pd.read_csv(logs / "metrics.csv") and (logs / "weights.png").exists()
    cli(*TOY, "logger=none", "hydra.run.dir=plain")
    assert Path("run/tables/training.csv").read_text() == Path("plain/tables/training.csv").read_text()


def test_a_compiled_training_gives_the_same_model(cli):
    train = ("train", "debug=tiny", "callbacks=none", "logger=none", "trainer.max_steps=1", "optimizer=sgd")
    # This backend traces as the default one does, without a C++ compiler's minutes.
    for backend in ("aot_eager", "false"):
        cli(*train, f"compile={backend}", f"hydra.run.dir={backend}")
    compiled, plain = (load_network(run)[0] for run in ("aot_eager", "false"))
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict())
    save_network(Path("wrapped.safetensors"), torch.compile(plain), {})
    assert load_network("wrapped.safetensors")[0].state_dict().keys() == plain.state_dict().keys()


def test_an_optuna_study_is_continued_from_its_database(cli):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    import optuna

    storage = f"sqlite:///{cli.directory}/study.db"
    study = (f"hydra.sweeper.storage={storage}", "hydra.sweeper.study_name=rates", "hydra.sweeper.n_trials=1")
    for _ in range(2):
        cli(*TOY, "sweep=optuna", "callbacks=none", "logger=none", *study, "model.lr=interval(0.01, 0.1)")
    assert len(optuna.load_study("rates", storage).trials) == 2


@pytest.mark.parametrize("name", ["default", "ifcmd", "ca_cfar", "glrt"])
def test_detection_works_in_inference_mode(name):
    # The default adapts by gradient only to a long support.
    shape = (260, 8) if name == "default" else (40, 1 if name == "ifcmd" else 80)
    iq = torch.randn(*shape, 16, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    expected = load_detector(name, 1e-2).detect(iq[:6], iq[6:]).statistic
    with torch.inference_mode():
        stream = load_detector(name, 1e-2).stream(iq[6:].clone())
        first = stream.push(iq[:3].clone())
        assert first.targets is not None
    found = torch.cat([first.statistic, stream.push(iq[3:6]).statistic])
    np.testing.assert_allclose(found, expected, atol=1e-3)
