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


def panel_grid(count: int) -> tuple[Figure, list[Axes]]:
    columns = min(3, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(2 + 3.4 * columns, 0.6 + 2.7 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.grid(alpha=0.3)
    return figure, panels


def _panels(
    table: pd.DataFrame, by: list[str], x_label: str, y_label: str
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    groups = dict(list(table.groupby(by, sort=False)))
    figure, panels = panel_grid(len(groups))
    figure.supxlabel(x_label)
    figure.supylabel(y_label)
    for axes, key in zip(panels, groups, strict=True):
        axes.set_title(", Doppler ".join(map(str, key)), fontsize="medium", parse_math=False)
    return figure, list(zip(panels, groups.values(), strict=True))


def _lines(group: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, object]]]:
    for index, (name, line) in enumerate(group.groupby("detector", sort=False)):
        style = {"color": f"C{index}", "marker": "."}
        if name in FLOORS:
            style = {"color": "black", "linestyle": "--" if name == FLOOR else ":"}
        yield line, {"label": name, **style}


def with_legend(figure: Figure, axes: Axes | None = None) -> Figure:
    """Put the legend of `axes`, or of the first panel, beside the panels."""
    figure.legend(*(axes or figure.axes[0]).get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def draw_pd(axes: Axes, group: pd.DataFrame, x: str, thin: pd.DataFrame | None = None) -> None:
    """PD with its interval for each detector. `thin` holds a second line for each, to compare with."""
    for line, style in _lines(group):
        axes.plot(line[x], line.pd, **style)  # type: ignore[arg-type]
        axes.fill_between(line[x], line.pd_low, line.pd_high, color=style["color"], alpha=0.2, linewidth=0)
    for line, style in _lines(thin) if thin is not None else ():
        axes.plot(line[x], line.pd, color=style["color"], linewidth=0.6)
    axes.set_ylim(-0.03, 1.03)


def draw_hard_zone(axes: Axes, hard: np.ndarray) -> None:
    """Shade the hard-to-detect channels, given in FFT order."""
    channels, hard = np.fft.fftshift(np.fft.fftfreq(len(hard))), np.fft.fftshift(hard)
    axes.fill_between(channels, 0, hard, step="mid", color="0.9", zorder=0, linewidth=0, label="hard zone")


def plot_pd_against_scnr(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case", "doppler"], "SCNR per pulse (dB)", "Probability of detection")
    for axes, group in panels:
        draw_pd(axes, group, "scnr_db")
    return with_legend(figure)


def plot_pd_against_doppler(table: pd.DataFrame, hard_zones: Mapping[str, np.ndarray], scnr_db: float) -> Figure:
    """`hard_zones` holds each case's hard-to-detect channels, in FFT order."""
    figure, panels = _panels(table, ["case"], "Normalised Doppler", f"PD at an SCNR of {scnr_db:g} dB")
    for axes, group in panels:
        draw_pd(axes, group, "doppler")
        draw_hard_zone(axes, hard_zones[group.case.iloc[0]])
    return with_legend(figure)


def plot_gaps(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case"], "Normalised Doppler", "Gap to the floor at PD 0.8 (dB)")
    for axes, group in panels:
        for line, style in _lines(group):
            axes.errorbar(line.doppler, line.gap_db.replace(np.inf, np.nan), line.interval_db, **style)  # type: ignore[arg-type]
            # On the panel's top edge, where a gap without end would leave it.
            never = line.doppler[line.gap_db == np.inf]
            axes.plot(never, [0.97] * len(never), "^", color=style["color"], transform=axes.get_xaxis_transform())
        if (table.gap_db == np.inf).any():
            axes.plot([], [], "^", color="grey", label="never reaches its PD")
        axes.locator_params("x", nbins=5)
        axes.axhline(0, color="black", linestyle="--", label=FLOOR)
    return with_legend(figure)


def plot_roc(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case", "doppler"], "Measured Pfa", "Probability of detection")
    for axes, group in panels:
        draw_pd(axes, group, "pfa")
        axes.set_xscale("log")
        axes.set_title(f"{axes.get_title()}, {group.scnr_db.iloc[0]:.1f} dB", fontsize="medium", parse_math=False)
    return with_legend(figure)


def plot_false_alarms(table: pd.DataFrame) -> Figure:
    figure, panels = _panels(table, ["case"], "Asked Pfa", "Measured over asked Pfa")
    for axes, group in panels:
        for line, style in _lines(group):
            errors = [line.ratio - line.ratio_low, line.ratio_high - line.ratio]
            axes.errorbar(line.asked_pfa, line.ratio.replace(0, np.nan), errors, **style)  # type: ignore[arg-type]
        axes.axhspan(0.5, 2, color="0.9", zorder=0, label="0.5 to 2")
        axes.set(xscale="log", yscale="log", ylim=(min(0.1, group.ratio_high.min()), max(10, 2 * group.ratio.max())))
    return with_legend(figure)


def plot_traces(table: pd.DataFrame) -> Figure:
    """Columns `case`, `detector`, `frame` and `rate`."""
    figure, panels = _panels(table, ["case"], "Frame", "Part of the cells detected")
    for axes, group in panels:
        for line, style in _lines(group):
            axes.plot(line.frame, line.rate, **style | {"marker": ""})  # type: ignore[arg-type]
    return with_legend(figure)
