"""Plots of the detection benchmarks' tables."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

FLOOR = "floor"
# Whether each floor searches Doppler.
FLOORS = {FLOOR: True, "floor, Doppler known": False}


def _panels(
    table: pd.DataFrame, by: list[str], x_label: str, y_label: str
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    groups = list(table.groupby(by, sort=False))
    columns = min(3, len(groups))
    rows = math.ceil(len(groups) / columns)
    figure = Figure(figsize=(2 + 3.4 * columns, 0.6 + 2.7 * rows), layout="constrained")
    figure.supxlabel(x_label)
    figure.supylabel(y_label)
    panels = []
    for index, (key, group) in enumerate(groups):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(", Doppler ".join(map(str, key)), fontsize="medium", parse_math=False)
        axes.grid(alpha=0.3)
        panels.append((axes, group))
    return figure, panels


def _lines(group: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, object]]]:
    for index, (name, line) in enumerate(group.groupby("detector", sort=False)):
        style = {"color": f"C{index}", "marker": "."}
        if name in FLOORS:
            style = {"color": "black", "linestyle": "--" if name == FLOOR else ":"}
        yield line, {"label": name, **style}


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _draw_pd(axes: Axes, group: pd.DataFrame, x: str) -> None:
    for line, style in _lines(group):
        axes.plot(line[x], line.pd, **style)  # type: ignore[arg-type]
        axes.fill_between(line[x], line.pd_low, line.pd_high, color=style["color"], alpha=0.2, linewidth=0)
    axes.set_ylim(-0.03, 1.03)


def plot_pd_against_scnr(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case", "doppler"], "SCNR per pulse (dB)", "Probability of detection")
    for axes, group in panels:
        _draw_pd(axes, group, "scnr_db")
    return _with_legend(figure)


def plot_pd_against_doppler(table: pd.DataFrame, hard_zones: Mapping[str, np.ndarray], scnr_db: float) -> Figure:
    """`hard_zones` holds each case's hard-to-detect channels, in FFT order."""
    figure, panels = _panels(table, ["case"], "Normalised Doppler", f"PD at an SCNR of {scnr_db:g} dB")
    for axes, group in panels:
        _draw_pd(axes, group, "doppler")
        hard = np.fft.fftshift(hard_zones[group.case.iloc[0]])
        channels = np.fft.fftshift(np.fft.fftfreq(len(hard)))
        axes.fill_between(channels, 0, hard, step="mid", color="0.9", zorder=0, linewidth=0, label="hard zone")
    return _with_legend(figure)


def plot_gaps(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case"], "Normalised Doppler", "Gap to the floor at PD 0.8 (dB)")
    for axes, group in panels:
        for line, style in _lines(group):
            axes.errorbar(line.doppler, line.gap_db.replace(np.inf, np.nan), line.interval_db, **style)  # type: ignore[arg-type]
        axes.axhline(0, color="black", linestyle="--", label=FLOOR)
    return _with_legend(figure)


def plot_false_alarms(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case"], "Asked Pfa", "Measured over asked Pfa")
    for axes, group in panels:
        for line, style in _lines(group):
            errors = [line.ratio - line.ratio_low, line.ratio_high - line.ratio]
            axes.errorbar(line.asked_pfa, line.ratio.replace(0, np.nan), errors, **style)  # type: ignore[arg-type]
        axes.axhspan(0.5, 2, color="0.9", zorder=0, label="0.5 to 2")
        axes.set(xscale="log", yscale="log", ylim=(min(0.1, group.ratio_high.min()), max(10, 2 * group.ratio.max())))
    return _with_legend(figure)


def plot_traces(table: pd.DataFrame) -> Figure:
    """Columns `case`, `detector`, `frame` and `rate`."""
    figure, panels = _panels(table, ["case"], "Frame", "Part of the cells detected")
    for axes, group in panels:
        for line, style in _lines(group):
            axes.plot(line.frame, line.rate, **style | {"marker": ""})  # type: ignore[arg-type]
    return _with_legend(figure)
