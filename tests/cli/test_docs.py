"""The commands and files in the pages on training, configuration and extension."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaradar.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"


def unpack(page):
    """Write the page's files, each named in its first line, and return the arguments of its commands."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    for language, text in blocks:
        if language != "bash":
            name, _, text = text.removeprefix("# ").partition("\n")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
    shell = "".join(text for language, text in blocks if language == "bash")
    return [shlex.split(line) for line in re.findall(r"^ *metaradar (.+)", shell, re.MULTILINE)]


@pytest.mark.parametrize("page", ["training.md", "configuration.md"])
def test_every_command_names_real_settings(cli, capsys, page):
    commands = unpack(page)
    assert commands
    for command in commands:
        # The first value of each sweep stands for the rest.
        single = [re.sub(r",.*|(?<==)tag.*", "", word) for word in command if word != "--multirun"]
        main([*single, "--cfg", "job"])
        assert "max_steps" in capsys.readouterr().out


def test_a_clutter_model_a_detector_and_a_reader_plug_in_through_config(cli, monkeypatch):
    commands = unpack("architecture.md")
    monkeypatch.syspath_prepend(cli.directory)
    pulses = np.random.default_rng(0).normal(size=(96, 8, 2)) @ [1, 1j]
    pulses[32:64, 5] += 10 * np.exp(2j * np.pi * 0.25 * np.arange(32))
    pulses.astype(np.complex64).tofile("capture.raw")

    for command in commands:
        main(command)

    found = pd.read_csv("found/detections.csv")
    assert found[["frame", "cell", "doppler"]].to_numpy().tolist() == [[1, 5, 0.25]]
    needed = pd.read_csv("outputs/jammed/tables/detection_needed_scnr.csv").set_index(["case", "detector"])
    # On a Doppler bin in white noise of known power, this detector is as good as the floor's.
    assert abs(needed.gap_db["jammed", "fixed"]) < 2
