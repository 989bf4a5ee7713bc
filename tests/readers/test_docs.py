"""The commands and the reader on the page about formats."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")


def command(name):
    (line,) = re.findall(rf"^metaradar ({name} .+)", PAGE.replace("\\\n", ""), re.MULTILINE)
    return shlex.split(line)


@pytest.mark.parametrize("more", [[], re.findall(r"`(\+*reader\.(?:q_first|bits)=\w+)`", PAGE)])
def test_the_dca1000_command(cli, capsys, more):
    np.random.default_rng(0).integers(-99, 99, (2, 64, 4, 256, 2), np.int16).tofile("adc_data.bin")
    cli(*command("inspect"), *more)
    assert "256 cells" in capsys.readouterr().out


def test_a_reader_of_your_own(cli, monkeypatch):
    (snippet,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    Path("my_readers.py").write_text(snippet)
    monkeypatch.syspath_prepend(cli.directory)
    pulses = np.random.default_rng(0).normal(size=(30 * 32, 64, 2)) @ [1, 1j]
    pulses[-32:, 5] += 10 * np.exp(2j * np.pi * 0.25 * np.arange(32))
    pulses.astype(np.complex64).tofile("run7.raw")
    cli(*command("detect"), "output=found")
    best = pd.read_csv("found/detections.csv").nlargest(1, "statistic").iloc[0]
    assert best[["frame", "cell", "doppler", "time_s"]].tolist() == pytest.approx([29, 5, 0.25, 0.464], abs=0.01)
