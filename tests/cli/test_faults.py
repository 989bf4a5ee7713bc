"""Ways in which a run could end with the wrong model, or without saying why."""

import errno
import math
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning.accelerators import MPSAccelerator
from safetensors.torch import save_file

from metaradar import InputError, load_detector
from metaradar.cli.run.lock import held
from metaradar.detection.weights import load_network, save_network
from metaradar.networks.storage import load_model, save_model

TOY = ("train", "experiment=toy", "logger=none", "hydra.run.dir=run")
TINY = ("train", "debug=tiny", "callbacks=none", "logger=none")


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (
            ["model=ifcmd", "model.network.inner_steps=0"],
            ["model.network.scnr_db=[10,20]", "model.network.samples=99", "data.shots=9", "data.episodes=1"],
        ),
        (["model=default"], ["model.ceiling=500", "model.dopplers=3", "data.sea_share=0.7", "data.strip_cells=[2]"]),
    ],
)
def test_the_same_weights_score_the_same_however_they_are_to_be_trained(cli, model, settings):
    for run, changes in {"one": [], "other": settings}.items():
        cli(*TINY, *model, *changes, "+trainer.num_sanity_val_steps=-1", "trainer.max_steps=1", f"hydra.run.dir={run}")
    assert cli.metrics("one")["start/val/score"] == cli.metrics("other")["start/val/score"]


def test_a_sweep_over_the_task_says_that_its_ranking_is_not_like_for_like(cli, capsys):
    cli("train", "-m", "experiment=toy", "callbacks=none", "logger=none", "data=toy,toy", "data.fold=0")
    assert "not like for like" not in capsys.readouterr().out
    cli(*TINY, "-m", "model=ifcmd", "trainer.max_steps=1", "data.frame_correlation=0,0.9")
    assert "not like for like: data.frame_correlation" in capsys.readouterr().out


@pytest.mark.parametrize(
    "settings",
    [
        ["monitor=val/loss", "direction=minimize"],
        ["monitor=val/loss", "monitor_direction=minimize", "objective=norm"],
        ["objective=norm", "direction=minimize"],
    ],
)
def test_the_best_checkpoint_is_best_in_the_monitors_own_direction(cli, settings):
    cli(*TOY, "model.scores=[1.0,3.0,2.0,0.0]", "trainer.max_steps=16", "patience=1", *settings)
    assert cli.metrics("run")["exported_step"] == cli.checkpoint("run", "best")["global_step"] == 8
    assert cli.checkpoint("run")["global_step"] == 12


def test_a_run_that_was_moved_keeps_its_best_checkpoint(cli):
    train = (*TOY, "model.scores=[1.0,3.0,2.0]")
    cli(*train, "trainer.max_steps=8", "hydra.run.dir=first")
    Path("first").rename("run")
    cli(*train, "trainer.max_steps=12", "resume=true")
    assert cli.metrics("run")["exported_step"] == 8


def test_a_monitor_of_unclear_direction_is_refused(cli):
    assert "monitor_direction" in cli.error(*TOY, "monitor=val/loss")
    assert "monitor_direction" in cli.error(*TOY, "monitor=val/rank", "objective=norm", "direction=minimize")


def test_sigterm_stops_training_and_scoring_with_its_status(cli, capsys):
    cli(*TOY, "hydra.run.dir=trained")
    before = signal.getsignal(signal.SIGTERM)
    for hook, command in {"training": TOY, "scoring": ("evaluate", "model_dir=trained", "hydra.run.dir=run")}.items():
        with pytest.raises(SystemExit) as stop:
            cli(*command, f"+callbacks.probe={{_target_:probes.Terminate,hook:{hook}}}")
        assert stop.value.code == 143 and "stopped by SIGTERM" in capsys.readouterr().err
        assert not Path("run/report.html").exists() and signal.getsignal(signal.SIGTERM) == before
        Path("run").rename(hook)


@pytest.mark.parametrize("schedule", ["+model.final_learning_rate=0", "schedule=cosine"])
def test_a_longer_run_follows_the_longer_schedule(cli, schedule):
    train = (*TINY, "model=ifcmd", schedule, "+callbacks.probe._target_=probes.Rates", "hydra.run.dir=run")
    cli(*train, "trainer.max_steps=2")
    cli(*train, "trainer.max_steps=6", "resume=true")
    expected = [1e-4 * (1 + math.cos(math.pi * step / 6)) / 2 for step in range(2, 6)]
    assert np.loadtxt("run/rates.txt")[2:] == pytest.approx(expected)


def test_a_directory_in_use_is_left_alone(cli):
    Path("sweep/0").mkdir(parents=True)
    with held(Path("sweep/0")):
        assert "another command is writing" in cli.error(*TOY, "hydra.run.dir=sweep/0", "resume=true")
        assert "another command is writing" in cli.error(*TOY, "-m", "hydra.sweep.dir=sweep")
    assert list(Path("sweep/0").iterdir()) == []


@pytest.mark.parametrize(
    "cause",
    [
        ["model.network._target_=own_parts.DeadProjector"],
        ["model.network.width=32", "model.learning_rate=1", "trainer.max_steps=30", "trainer.val_check_interval=30"],
    ],
)
def test_a_collapsed_projector_stops_the_run(cli, cause):
    message = cli.error(*TINY, "model=ifcmd", *cause, "hydra.run.dir=run")
    assert "projector's outputs have collapsed" in message and not Path("run/model").exists()


def test_plain_ddp_in_a_sweep_runs_each_job_once_even_beside_an_apple_gpu(cli, monkeypatch):
    monkeypatch.setattr(MPSAccelerator, "is_available", staticmethod(lambda: True))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    cli(
        *TOY, "-m", "trainer=ddp", "trainer.strategy=ddp", "+callbacks.probe._target_=probes.Rates", "hydra.sweep.dir=s"
    )
    assert cli.metrics("s/0")["ranks"] == 2 and len(np.loadtxt("s/0/rates.txt")) == 2 * 10


def test_one_device_trains_inside_a_slurm_job_of_several_tasks(cli, monkeypatch):
    for name, value in {"NTASKS": "4", "JOB_NAME": "job", "PROCID": "0", "JOB_ID": "1"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    cli(*TOY)
    assert cli.metrics("run")["ranks"] == 1


@pytest.mark.parametrize(("setting", "limit"), [("auto", [5.0]), ("null", []), ("2", [2])])
def test_the_gradient_is_clipped_as_the_config_says(cli, monkeypatch, setting, limit):
    limits = []
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda _, norm: limits.append(norm))
    cli(*TINY, f"trainer.gradient_clip_val={setting}", "+trainer.fast_dev_run=true", "hydra.run.dir=run")
    assert limits == limit and not Path("run/checkpoints").exists()


def test_a_damaged_checkpoint_is_named(cli):
    cli(*TOY)
    path, saved = Path("run/checkpoints/last.ckpt"), cli.checkpoint("run")
    whole = path.read_bytes()
    for size in (0, 100, len(whole) // 2, len(whole) - 10):
        path.write_bytes(whole[:size])
        assert "last.ckpt is cut short or damaged" in cli.error(*TOY, "resume=true")
    for bias, cause in {torch.full((2,), torch.nan): "NaN", torch.zeros(3): "head.bias is [3], not [2]"}.items():
        torch.save({**saved, "state_dict": saved["state_dict"] | {"head.bias": bias}}, path)
        assert cause in cli.error(*TOY, "resume=true")


def test_a_full_disk_names_the_file_and_loses_nothing(cli, monkeypatch):
    cli(*TOY)
    saved = Path("run/checkpoints/last.ckpt").read_bytes()

    def full(path, contents):
        path.write_text("the first part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert ".ckpt: the disk or the quota is full" in cli.error(*TOY, "resume=true", "trainer.max_steps=12")
    assert Path("run/checkpoints/last.ckpt").read_bytes() == saved
    assert len(list(Path("run/checkpoints").iterdir())) == 2


def test_no_memory_is_named(cli):
    assert "out of memory" in cli.error(*TOY, "model.fault=memory")


def test_bad_weights_in_a_model_file_are_named(cli):
    network, curves = load_network("ifcmd")
    save_network(Path("good.safetensors"), network, curves)
    stored, name = load_model("good.safetensors"), "extractor.1.bias"
    for value, cause in {torch.zeros(3): rf"{name} is \[3\]", stored.tensors[name] / 0: f"infinity in {name}"}.items():
        save_model("bad.safetensors", replace(stored, tensors=stored.tensors | {name: value}))
        with pytest.raises(InputError, match=cause):
            load_detector("bad.safetensors")
    save_file(
        {name: torch.tensor([torch.nan])},
        "bad.safetensors",
        {"metaradar": '{"version":2,"kind":"ifcmd","settings":{}}'},
    )
    with pytest.raises(InputError, match=f"NaN in {name}"):
        load_detector("bad.safetensors")
    assert "not a model of the kind" in cli.error(*TINY, "model.start_from=good.safetensors")
