"""The curves of a sweep's jobs, drawn over each other."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from metaradar.evaluation.detection.plots import panel_grid, with_legend
from metaradar.evaluation.section import Section

MOST_JOBS = 10
_LABELS = {
    "step": "Training step",
    "val/score": "Validation score",
    "scnr_db": "SCNR per pulse (dB)",
    "snr_db": "SNR (dB)",
    "doppler": "Doppler",
    "pd": "Probability of detection",
    "pfa": "Measured Pfa",
    "rate": "Recognition rate",
}


class _Kind(NamedTuple):
    """A table of curves. `subject` is the column whose first value is the job's own model."""

    pattern: str
    x: str
    y: str
    panels: list[str]
    subject: str | None = None


_KINDS = [
    _Kind("training", "step", "val/score", []),
    _Kind("*_pd_scnr", "scnr_db", "pd", ["case", "doppler"], "detector"),
    _Kind("*_pd_doppler", "doppler", "pd", ["case"], "detector"),
    _Kind("*_roc", "pfa", "pd", ["case", "doppler"], "detector"),
    _Kind("group_curves", "snr_db", "rate", ["vehicles"], "method"),
]


def overlay(jobs: dict[str, Path]) -> list[Section]:
    """`jobs` holds each one's directory by its label, best first."""
    shown = dict(list(jobs.items())[:MOST_JOBS])
    figures: dict[str, Figure] = {}
    for kind in _KINDS:
        tables: dict[str, list[pd.DataFrame]] = {}
        for label, directory in shown.items():
            for path in sorted(directory.glob(f"tables/{kind.pattern}.csv")):
                table = pd.read_csv(path)
                if len(table) and {kind.x, kind.y, *kind.panels, kind.subject} - {None} <= set(table):
                    own = table[table[kind.subject] == table[kind.subject][0]] if kind.subject else table
                    tables.setdefault(path.stem, []).append(own.assign(job=label))
        figures |= {f"overlay_{name}": _figure(pd.concat(each), kind, list(shown)) for name, each in tables.items()}
    text = f"The model of each job, or of the best {MOST_JOBS}. Their own reports have the rivals and the intervals."
    return [Section("Curves", text, figures=figures)] if figures else []


def _figure(table: pd.DataFrame, kind: _Kind, labels: list[str]) -> Figure:
    groups = list(table.groupby(kind.panels, sort=False)) if kind.panels else [((), table)]
    figure, panels = panel_grid(len(groups))
    figure.set_figwidth(figure.get_figwidth() + 0.07 * max(map(len, labels)))
    for axes, (key, group) in zip(panels, groups, strict=True):
        for label, line in group.groupby("job", sort=False):
            name = str(label).replace("$", r"\$")
            axes.plot(line[kind.x], line[kind.y], marker=".", color=f"C{labels.index(label)}", label=name)
        title = ", ".join(f"{_LABELS.get(name, name)} {value}" for name, value in zip(kind.panels, key, strict=True))
        axes.set_title(title, fontsize="medium", parse_math=False)
        axes.set(xlabel=_LABELS[kind.x], ylabel=_LABELS[kind.y], xscale="log" if kind.x == "pfa" else "linear")
    return with_legend(figure)
