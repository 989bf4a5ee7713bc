"""Plots of the group benchmarks' tables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from metaradar.groups.loading import TITLES
from metaradar.groups.recognizer import NOISE

COLOURS = dict(zip(TITLES, ("black", "C3", "C1", "C2", "C4", "C0"), strict=True))


def panels(count: int, size_in: tuple[float, float], columns: int = 3, **shared: bool) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    lines = -(-count // columns)
    figure = Figure(figsize=(size_in[0] * columns, size_in[1] * lines), layout="constrained")
    axes = list(figure.subplots(lines, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def plain(label: str) -> str:
    """A user's label, which Matplotlib must not read as mathematics."""
    return label.replace("$", r"\$")


def rate_figure(curves: dict[str, pd.DataFrame]) -> Figure:
    figure, all_axes = panels(len(curves), (6, 4.2), sharey=True)
    for axes, (title, table) in zip(all_axes, curves.items(), strict=True):
        for method, each in table.groupby("method", sort=False):
            axes.plot(each["snr_db"], 100 * each["rate"], ".-", color=COLOURS[method], label=TITLES[method])
            axes.fill_between(
                each["snr_db"], 100 * each["low"], 100 * each["high"], color=COLOURS[method], alpha=0.12, lw=0
            )
        axes.set(title=title, xlabel="SNR of the strongest vehicle (dB)", ylim=(0, 100))
        axes.grid(alpha=0.3)
    all_axes[0].set_ylabel("Recognition rate (%)")
    all_axes[-1].legend(ncols=2, fontsize="small")
    return figure


def confusion_figure(counts: pd.DataFrame, names: tuple[str, ...]) -> Figure:
    labels, side_in = [*names, NOISE], 2.4 + 0.3 * len(names)
    figure, all_axes = panels(counts["method"].nunique(), (side_in + 0.4, side_in))
    ticks = [*map(plain, names), "none"]
    for axes, (method, each) in zip(all_axes, counts.groupby("method", sort=False), strict=True):
        matrix = each.pivot(index="true", columns="reported", values="count").reindex(index=labels, columns=labels)
        matrix = matrix.fillna(0).to_numpy(int)
        shade = matrix / max(matrix.sum(1).max(), 1)
        axes.imshow(shade, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shade[row, column] > 0.55 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", color=colour, fontsize="small")
        axes.set_xticks(range(len(ticks)), ticks, rotation=45, ha="right")
        axes.set_yticks(range(len(ticks)), ticks)
        axes.set(title=TITLES[method], xlabel="Reported", ylabel="True")
    return figure


def roc_figure(scores: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]], kept: float) -> Figure:
    """From the scores of known and of unknown vehicles, by method and unknown vehicle."""
    names = list(dict.fromkeys(name for _, name in scores))
    figure, all_axes = panels(len(names), (4.5, 4))
    for (method, name), (known, unknown) in scores.items():
        thresholds = np.r_[np.sort(known[known >= 0]), 2]
        shares = 100 * (known >= thresholds[:, None]).mean(1), 100 * (unknown < thresholds[:, None]).mean(1)
        all_axes[names.index(name)].plot(*shares, color=COLOURS[method], label=TITLES[method])
    for axes, name in zip(all_axes, names, strict=True):
        axes.axvline(100 * kept, color="grey", linestyle=":")
        axes.set(
            title=plain(name),
            xlabel="Known vehicles kept (%)",
            ylabel="Labelled noise (%)",
            xlim=(0, 100),
            ylim=(0, 101),
        )
        axes.grid(alpha=0.3)
    all_axes[0].legend(loc="lower left")
    return figure
