from dataclasses import replace

import pytest
from pages import Reader

from metaradar.evaluation import benchmark
from metaradar.evaluation.report.results import plot_path, write_section
from metaradar.training.groups import tuning

PICTURES = {}


def write_each_picture_once(directory, section):
    """Drawing takes a third of a small run, so a picture of a name that has been drawn is copied."""
    new = {name: figure for name, figure in section.figures.items() if name not in PICTURES}
    write_section(directory, replace(section, figures=new))
    for name in section.figures:
        if name in new:
            PICTURES[name] = plot_path(directory, name).read_bytes()
        else:
            plot_path(directory, name).parent.mkdir(exist_ok=True)
            plot_path(directory, name).write_bytes(PICTURES[name])


@pytest.fixture
def reader(cli, capsys, monkeypatch):
    monkeypatch.syspath_prepend(cli.directory)
    # Searching the rival recognisers' settings takes most of a small run, and tests/groups has one that does.
    monkeypatch.setattr(tuning, "_search", lambda choices, _: {key: each[0] for key, each in choices.items()})
    monkeypatch.setattr(benchmark, "write_section", write_each_picture_once)
    return Reader(capsys)
