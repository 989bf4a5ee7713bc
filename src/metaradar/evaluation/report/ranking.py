"""The jobs of a sweep, side by side."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from metaradar.evaluation.report.overlay import overlay
from metaradar.evaluation.section import Section

PLOTTED_ROWS = 30
# Validation ignores how a model is trained. These settings choose what it is trained for, and so what is validated.
_TASK = re.compile(
    r"(experiment|model|data)$|data\.(clutter|frame_correlation|radar|input|truth|support|\w+_part|library|vehicles"
    r"|unknown_labels|\w+_depression_deg)\b"
)


@dataclass(frozen=True)
class Job:
    name: str
    settings: dict[str, Any]
    metrics: dict[str, float]
    error: str | None = None


def parse_overrides(overrides: list[str]) -> dict[str, Any]:
    """`key=value` overrides as a dict, with numbers as numbers so that they sort and plot."""
    settings: dict[str, Any] = {}
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        number = pd.to_numeric(value, errors="coerce")
        settings[key] = value.strip("'\"") if pd.isna(number) else np.asarray(number).item()
    return settings


def compare(
    jobs: list[Job], objective: str | None, maximize: bool, repeats: list[str], directory: Path
) -> list[Section]:
    """Rank the jobs, and average over the settings in `repeats`, such as the seed, if any of them was swept.

    Without an `objective`, the first metric takes its place.
    """
    settings = pd.DataFrame([job.settings for job in jobs], index=range(len(jobs)))
    swept = [key for key in settings if settings[key].nunique(dropna=False) > 1]
    metrics = pd.DataFrame([job.metrics for job in jobs], index=settings.index)
    objective = objective or next(iter(metrics), "objective")
    metrics = metrics.reindex(columns=[objective, *(key for key in metrics if key != objective)])
    table = pd.concat([settings[swept], metrics.drop(columns=swept, errors="ignore")], axis="columns")
    table.insert(0, "job", [job.name for job in jobs])
    table["error"] = [job.error or "" for job in jobs]
    table = table.sort_values(objective, ascending=not maximize, kind="stable")
    sections = [_ranking(table, swept, objective, maximize)]
    if objective.startswith("val/") and (tasks := [key for key in swept if _TASK.match(key)]):
        sections[0].title += f" (not like for like: {', '.join(tasks)} also changes what {objective} is measured on)"
        sections[0].text += " To compare these jobs, name a benchmark's metric as the objective."
    if set(swept) & set(repeats) and table[objective].notna().any():
        sections.append(_spread(table, swept, repeats, list(metrics), maximize))
    finished = table[table["error"] == ""]
    return sections + overlay(
        dict(zip(_labels(finished, ["job", *swept]), map(directory.joinpath, finished["job"]), strict=True))
    )


def _ranking(table: pd.DataFrame, swept: list[str], objective: str, maximize: bool) -> Section:
    ranking = table[["job", *swept, objective, *(["error"] if any(table["error"]) else [])]].copy()
    ranking.insert(0, "rank", table[objective].rank(ascending=not maximize, method="min").astype("Int64"))
    return Section(
        "Ranking",
        f"Jobs by {objective}, {'highest' if maximize else 'lowest'} first. Each links to its own report.",
        tables={"ranking": ranking, "jobs": table},
        figures={"ranking": _dots(_labels(table, ["job", *swept]), table[objective], None, objective)},
        headline="ranking",
        links={job: f"{job}/report.html" for job in table["job"][table["error"] == ""]},
    )


def _spread(table: pd.DataFrame, swept: list[str], repeats: list[str], metrics: list[str], maximize: bool) -> Section:
    over, kept = [key for key in swept if key in repeats], [key for key in swept if key not in repeats]
    values = table.melt(id_vars=kept, value_vars=metrics, var_name="metric", value_name="_value")
    groups = values.groupby([*kept, "metric"], sort=False, dropna=False)["_value"]
    everything = groups.agg(["count", "mean", "std", "min", "max"]).reset_index()
    spread = everything[everything["metric"] == metrics[0]].sort_values("mean", ascending=not maximize)
    return Section(
        f"Mean and spread over {' and '.join(over)}",
        "The spread is the sample standard deviation of the jobs that finished.",
        tables={"spread": spread, "spread_of_all_metrics": everything},
        figures={"spread": _dots(_labels(spread, kept), spread["mean"], spread["std"], metrics[0])} if kept else {},
        headline="spread",
    )


def _labels(table: pd.DataFrame, keys: list[str]) -> list[str]:
    rows = table[keys].to_dict("records")
    return ["  ".join(f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items()) for row in rows]


def _dots(labels: list[str], values: pd.Series, errors: pd.Series | None, name: str) -> Figure:
    rows = range(min(len(labels), PLOTTED_ROWS))
    figure = Figure(figsize=(6, 0.8 + 0.3 * len(rows)))
    axes = figure.subplots()
    axes.errorbar(values.iloc[rows], rows, xerr=None if errors is None else errors.iloc[rows], fmt="o", capsize=3)
    axes.set_yticks(rows, labels[: len(rows)], parse_math=False)
    axes.set(xlabel=name, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return figure
