"""The example in docs/architecture.md, run as printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.cli.main import main

PAGE = (Path(__file__).parents[2] / "docs/architecture.md").read_text()


def test_a_clutter_model_a_detector_and_a_reader_plug_in_through_config(cli, monkeypatch):
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(cli.directory)
    pulses = np.random.default_rng(0).normal(size=(96, 8, 2)) @ [1, 1j]
    pulses[32:64, 5] += 10 * np.exp(2j * np.pi * 0.25 * np.arange(32))
    pulses.astype(np.complex64).tofile("capture.raw")

    for command in re.findall(r"^metaradar (.+ --config-dir .+)", PAGE, re.MULTILINE):
        main(shlex.split(command))

    found = pd.read_csv("found/detections.csv")
    assert found[["frame", "cell", "doppler"]].to_numpy().tolist() == [[1, 5, 0.25]]
    needed = pd.read_csv("outputs/jammed/tables/detection_needed_scnr.csv").set_index(["case", "detector"])
    # On a Doppler bin in white noise of known power, this detector is as good as the floor's.
    assert abs(needed.gap_db["jammed", "fixed"]) < 2
