"""Runs of earlier releases name classes that still exist, and resume with the command that started them."""

import shutil
from inspect import signature
from pathlib import Path

import pytest
import torch
from hydra.utils import get_object
from omegaconf import OmegaConf

from metaradar.cli.commands.catalogue import CONF
from metaradar.cli.run.record import read_record
from metaradar.training.groups import tuning

TESTS = Path(__file__).parent
# `test_format_1.py` and `test_format_2.py` resume the others.
RUNS = ["format_1/groups", "format_1/ifcmd_weights"]
RUNS += [f"format_3/{name}" for name in ("default", "ifcmd", "arbiter", "dwell", "groups")]


@pytest.mark.parametrize("folder", ["format_1", "format_3"])
def test_every_released_experiment_class_and_setting_is_still_there(folder):
    released = OmegaConf.load(TESTS / folder / "names.yaml")
    assert set(released.experiments) <= {path.stem for path in (CONF / "experiment").glob("*.yaml")}
    for name, settings in released.classes.items():
        signature(get_object(name)).bind_partial(**dict.fromkeys(settings))


def resume(cli, run, *settings):
    steps = cli.checkpoint(run)["global_step"] + 1
    overrides = [each for each in read_record(Path(run))["overrides"] if not each.startswith("trainer.max_steps")]
    return (
        "train",
        *overrides,
        f"trainer.max_steps={steps}",
        "export=last",
        "resume=true",
        f"hydra.run.dir={run}",
        *settings,
    )


@pytest.mark.parametrize("run", RUNS)
def test_a_run_resumes_as_it_was_started(cli, run, monkeypatch):
    # Searching the rival recognisers' settings takes most of a small run, and is no part of resuming.
    monkeypatch.setattr(tuning, "_search", lambda choices, _: {key: each[0] for key, each in choices.items()})
    shutil.copytree(TESTS / run, "run")
    shutil.copytree(TESTS / "format_3/default/model", "tests/format_3/default/model")  # the arbiter's start
    before, settings = cli.checkpoint("run"), OmegaConf.load("run/config.yaml")
    cli(*resume(cli, "run"))
    after, now = cli.checkpoint("run"), OmegaConf.load("run/config.yaml")
    assert after["global_step"] == before["global_step"] + 1 and any(Path("run/model").iterdir())
    assert OmegaConf.merge(now, OmegaConf.masked_copy(settings, ["data", "model"])) == now
    weights = {key: each for key, each in before["state_dict"].items() if torch.is_tensor(each) and each.dim() > 1}
    # The arbiter's new inputs come before those it had.
    kept = {key: after["state_dict"][key][..., -each.shape[-1] :] for key, each in weights.items()}
    assert weights and all(torch.allclose(kept[key], each, atol=0.1) for key, each in weights.items())


def test_stored_settings_give_way_to_no_other_command_and_run_no_outside_code(cli):
    shutil.copytree(TESTS / "format_1/ifcmd_weights", "run")
    assert "resume it with the command that started it" in cli.error(*resume(cli, "run", "data.episodes=2"))
    config = Path("run/config.yaml")
    config.write_text(config.read_text().replace("metaradar.data.paper.PaperData", "own_parts.Flat"))
    assert "names own_parts.Flat" in cli.error(*resume(cli, "run"))
