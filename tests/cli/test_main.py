import subprocess
import sys

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from metaradar.cli.commands.catalogue import COMMANDS
from metaradar.cli.hydra.arguments import for_hydra
from metaradar.cli.main import main


def test_import_and_help_load_nothing_heavy():
    script = (
        "import sys; from metaradar.cli.main import main; main(['--help']); main(['train', '--help']);"
        "sys.exit(', '.join({'torch', 'numpy', 'hydra', 'pandas'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(name in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_examples_and_settings(name, capsys):
    main([name, "--help"])
    examples, settings = capsys.readouterr().out.split("Settings:\n")
    assert f"  metaradar {name}" in examples
    assert ": " in settings


def test_an_unknown_command_lists_the_known_ones(cli):
    assert "choose from train, evaluate" in cli.error("trian")


@pytest.mark.parametrize(
    "path", ["a b.npy", "a,b (2).npy", "[1] x=y.npy", "it's.npy", r"C:\data\a.npy", "007", "${x}.npy", "é雷达*.npy"]
)
def test_any_path_reaches_the_config_unchanged(path):
    for arguments in ([f"input={path}"], [path]):
        (override,) = for_hydra(arguments)
        value = OverridesParser.create().parse_override(override).value()
        assert OmegaConf.create({"input": value}).input == path


def test_a_tilde_is_the_home_directory(monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    assert for_hydra(["hydra.run.dir=~/run"]) == ["hydra.run.dir='/home/user/run'"]
    assert for_hydra(["library=my fleet (2).csv"]) == ["library='my fleet (2).csv'"]


def test_commas_sweep_over_paths_only_in_a_multirun():
    assert for_hydra(["-m", "model_dir=a 1,b", "seed=0,1"]) == ["model_dir='a 1','b'", "seed=0,1", "-m"]


def test_flags_may_stand_between_overrides():
    assert for_hydra(["a=1", "--cfg", "job", "~b", "model_dir=null"]) == ["a=1", "~b", "model_dir=null", "--cfg", "job"]


def test_help_for_detect_explains_reading_and_lists_the_choices(capsys):
    main(["detect", "--help"])
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("axes: null", "os_cfar", "dca1000, ipix"))


def test_a_missing_setting_is_named_before_torch_is_imported(cli):
    done = cli.process("recognize", program=("-X", "importtime", "-m", "metaradar"))
    assert "error: recognize needs input=..." in done.stderr
    assert "torch" not in done.stderr


def test_detect_imports_no_training_library_and_leaves_the_collector_on(cli):
    cli("simulate", "output=a.npy", "frames=8", "cells=4")
    script = (
        "import gc, sys; from metaradar.cli.main import main; main(['detect', 'a.npy']);"
        "assert gc.isenabled() and gc.get_freeze_count();"
        "sys.exit(', '.join({'pytorch_lightning', 'sklearn', 'learn2learn', 'tensorboard'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
