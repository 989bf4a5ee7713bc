import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from metaradar.cli.commands.catalogue import PACKAGE
from metaradar.cli.main import main

TOY = Path(__file__).parent / "toy"

# The tests' tensors are small, and threads that fight over a core cost far more than they gain.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))


def pytest_collection_finish():
    gc.freeze()  # Each full collection would walk through all that the libraries have made.


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


class CommandLine:
    """The `metaradar` command, run in an empty directory, with the toy task's configs in reach."""

    def __init__(self, directory):
        self.directory = directory

    def __call__(self, *arguments):
        main([*map(str, arguments), "--config-dir", str(TOY / "conf")])

    def error(self, *arguments):
        """Run a command that must fail, and return its one line."""
        with pytest.raises(SystemExit) as stop:
            self(*arguments)
        assert stop.value.code.startswith("error: ")
        assert "\n" not in stop.value.code
        return stop.value.code

    def process(self, *arguments, program=("-m", "metaradar"), **environment):
        """Run in a process of its own."""
        command = [sys.executable, *program, *map(str, arguments), "--config-dir", str(TOY / "conf")]
        paths = os.pathsep.join([str(TOY), str(PACKAGE.parent)])
        return subprocess.run(
            command, env={**os.environ, "PYTHONPATH": paths, **environment}, capture_output=True, text=True
        )

    def metrics(self, run):
        return json.loads((self.directory / run / "metrics.json").read_text())["metrics"]

    def checkpoint(self, run, name="last"):
        return torch.load(self.directory / run / "checkpoints" / f"{name}.ckpt", weights_only=True)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return CommandLine(tmp_path)
