import json
import signal
from pathlib import Path

import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TOY = ("train", "experiment=toy", "hydra.run.dir=run")
ROOT = Path(__file__).parents[2]


def test_a_run_is_quiet_and_leaves_its_results_and_record(cli):
    done = cli.process("experiment=toy", "seed=7", "hydra.run.dir=my run, 1", program=[ROOT / "train.py"])
    run = cli.directory / "my run, 1"
    assert done.returncode == 0
    assert done.stdout.endswith(f"Report: {run / 'report.html'}\n")
    assert "trials" in done.stdout
    assert [line for line in done.stderr.splitlines() if line and "step" not in line] == []
    assert list(cli.directory.iterdir()) == [run]
    assert OmegaConf.load(run / "config.yaml").data.seed == 7
    record = json.loads((run / "run.json").read_text())
    assert (record["seed"], record["packages"]["torch"]) == (7, torch.__version__)
    assert bool(record["commit"]) == (ROOT / ".git").exists()
    assert pd.read_csv(run / "tables/training.csv").step.tolist() == [4, 8, 10]
    assert (run / "report.html").read_text().count("data:image/png") == len(list(run.glob("plots/*.png"))) == 2
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()
    assert {"train/loss", "val/score", "speed/steps_per_s", "norm"} <= set(tags["scalars"])
    assert set(tags["histograms"]) == {"similarity/same_class", "similarity/other_class"}
    assert set(tags["images"]) == {"training", "weights"}
    assert "embeddings" in (run / "tensorboard/projector_config.pbtxt").read_text()


@pytest.mark.parametrize(("export", "step"), [("best", 8), ("last", 10)])
def test_the_model_is_the_chosen_checkpoint(cli, export, step):
    cli(*TOY, "model.scores=[1.0,3.0,2.0]", f"export={export}")
    saved = cli.checkpoint("run", export)
    assert saved["global_step"] == cli.metrics("run")["exported_step"] == step
    torch.testing.assert_close(load_file("run/model/toy.safetensors"), dict(saved["state_dict"]), rtol=0, atol=0)


def test_a_run_that_stopped_early_stays_stopped(cli):
    command = (*TOY, "model.scores=[3.0,2.0,1.0,9.0,9.0]", "trainer.max_steps=20", "patience=2", "resume=true")
    for _ in range(2):
        cli(*command)
        assert cli.checkpoint("run")["global_step"] == 12
        assert cli.metrics("run")["val/score"] == 3


def test_a_run_killed_again_and_again_reaches_the_same_weights(cli):
    settings = ("train", "experiment=toy", "model.scores=[3.0,2.0,4.0]", "patience=2", "resume=true")
    cli(*settings, "hydra.run.dir=whole")
    for step in ("2", "9"):
        assert cli.process(*settings, "hydra.run.dir=run", TOY_KILL_AT=step).returncode == -signal.SIGKILL
    assert cli.checkpoint("run")["global_step"] == 8
    cli(*settings, "hydra.run.dir=run")
    torch.testing.assert_close(
        cli.checkpoint("run")["state_dict"], cli.checkpoint("whole")["state_dict"], rtol=0, atol=0
    )
    assert Path("run/tables/training.csv").read_text() == Path("whole/tables/training.csv").read_text()


@pytest.mark.parametrize("accumulate", [1, 2])
def test_a_finished_run_can_be_trained_for_longer(cli, accumulate):
    settings = ("train", "experiment=toy", f"trainer.accumulate_grad_batches={accumulate}", "resume=true")
    cli(*settings, "hydra.run.dir=whole")
    cli(*settings, "hydra.run.dir=run", "trainer.max_steps=5")
    cli(*settings, "hydra.run.dir=run")
    torch.testing.assert_close(
        cli.checkpoint("run")["state_dict"], cli.checkpoint("whole")["state_dict"], rtol=0, atol=0
    )
    assert len(json.loads(Path("run/run.json").read_text())["resumed"]) == 1


def test_an_earlier_run_is_never_overwritten(cli):
    cli(*TOY)
    files = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    assert "resume=true" in cli.error(*TOY)
    assert "model.lr=0.05, not 0.1" in cli.error(*TOY, "resume=true", "model.lr=0.1")
    assert "already holds" in cli.error("evaluate", "model_dir=run", "hydra.run.dir=run")
    assert files == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_a_checkpoint_that_holds_code_is_not_loaded(cli):
    cli(*TOY)
    torch.save({"metaradar_version": 1, "object": Path("x")}, "run/checkpoints/last.ckpt")
    assert "not a metaradar checkpoint" in cli.error(*TOY, "resume=true")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("trainer.max_step=5", "trainer.max_step is not a setting"),
        ("model=toi", "there is no model/toi; choose from"),
        ("trainer.max_steps=-1", "trainer.max_steps must be a whole number"),
        ("trainer.max_steps=1,2", "add --multirun"),
        ("trainer.accelerator=abacus", "abacus"),
        ("trainer.precision=64", "must be 32-true or bf16-mixed"),
        ("trainer.accumulate_grad_batches=3", "multiple of"),
        ("+model.width=3", "unexpected keyword argument 'width'"),
        ("model._target_=nowhere.Net", "nowhere"),
        ("model.lr=${nothing}", "nothing"),
        ("model.lr=???", "model.lr is required"),
        ("trainer.limit_val_batches=0", "limit_val_batches must be"),
        ("trainer.gradient_clip_val=-1", "must be above 0"),
        ("seed=abc", "seed must be"),
        ("export=worst", "export must be"),
        ("resume=run", "hydra.run.dir"),
        ("stray", "cannot read 'stray'"),
    ],
)
def test_a_mistake_fails_in_one_line_and_leaves_nothing(cli, capsys, override, cause):
    assert cause in cli.error(*TOY, override)
    assert capsys.readouterr() == ("", "")
    assert list(cli.directory.iterdir()) == []


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("model.fault=nan_loss", "the loss is nan at step 3"),
        ("model.fault=nan_gradient", "the gradient of head.bias is not finite at step 0"),
        ("model.fault=collapse", "the embeddings have collapsed"),
        ("monitor=val/scor", "logs only"),
    ],
)
def test_a_run_that_goes_wrong_stops_with_the_cause(cli, override, cause):
    assert cause in cli.error(*TOY, override)
    assert not Path("run/model").exists()
    cli(*TOY)
    assert cli.metrics("run")["exported_step"] == 10


def test_a_bug_keeps_its_traceback(cli):
    with pytest.raises(KeyError, match="a bug"):
        cli(*TOY, "model.fault=bug")
