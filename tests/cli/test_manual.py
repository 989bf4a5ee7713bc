"""The README's commands, the page on detectors, and the detection example."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from metaradar.cli.main import main

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_python_snippet_finds_its_target():
    (snippet,), names = blocks("docs/detection.md", "python"), {}
    exec(snippet, names)
    assert sum(len(block.detected) for block in names["blocks"]) == 40


def test_the_readmes_detection_commands_and_the_example(cli, capsys):
    for line in re.findall(
        r"^metaradar ((?:simulate|inspect|detect) [^#\n]+)", "".join(blocks("README.md", "bash")), re.M
    ):
        main(shlex.split(line))
    rows = len(Path("outputs/found/detections.csv").read_text().splitlines())
    capsys.readouterr()
    runpy.run_path(str(ROOT / "examples" / "detect_recording.py"))["main"]("outputs/scene.npz")
    assert rows > 10 and capsys.readouterr().out.count("m/s") > 10


@pytest.mark.parametrize("page", ["docs/results-detection.md", "docs/reproduction-ifcmd.md"])
def test_every_benchmark_command_names_real_settings(cli, capsys, page):
    commands = re.findall(r"^metaradar (.+)", "".join(blocks(page, "bash")).replace("\\\n", ""), re.M)
    assert commands
    for command in commands:
        # Of a sweep, the first job.
        words = [re.sub(r"^([^[,]+),.*", r"\1", word) for word in shlex.split(command, comments=True) if word != "-m"]
        main([*words, "--cfg", "job"])
        assert "max_steps" in capsys.readouterr().out
