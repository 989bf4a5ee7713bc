"""The speed benchmarks at toy sizes. They assert that each peer agrees with us; no time is asserted."""

import runpy
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest
from pages import ROOT
from stand_ins import STAND_INS

from metaradar import load_recognizer
from metaradar.cli.main import main

BENCHMARKS = ROOT / "benchmarks"


def in_process(*arguments, **_):
    if arguments[:2] == ("-m", "metaradar"):
        main(list(arguments[2:]))
    return 1.0


@pytest.fixture
def script(cli, capsys, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--tiny"])
        timing = import_module("timing")
        # Each process of its own would spend seconds on its imports.
        monkeypatch.setattr(timing, "python_seconds", in_process)
        monkeypatch.setattr(timing, "in_own_process", lambda work, *arguments: work(*arguments))
        runpy.run_path(str(BENCHMARKS / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.syspath_prepend(BENCHMARKS)
    yield run
    for path in BENCHMARKS.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pyriemann")
def test_every_row_is_timed_beside_its_peer(script):
    shutil.copytree(ROOT / "tests" / "groups" / "format_1" / "model", "run/model")
    load_recognizer().save("run/model/recognizer_default.safetensors")
    Path("measured/uwb").mkdir(parents=True)
    STAND_INS["walker.npy"]("measured/uwb/node-101.npy")
    printed = script("run.py", "run", "measured") + script("training.py", "default")
    rows = ["anmf", "one meta-step", "metaradar detect", "capture to points", "WeightedMeanShift", "Monte Carlo"]
    rows += ["busy", "slowest_over_median", "tri_feature", "4 antennas", "uwb/node-101.npy", "val/score"]
    assert [row for row in rows if row not in printed] == []
