"""Plots in the layout of the IfCMD paper's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from metaradar.dsp.doppler import power
from metaradar.dsp.windows import taper
from metaradar.evaluation.detection.plots import FLOORS, draw_hard_zone, draw_pd, panel_grid, with_legend
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar

CLUTTERS, CELLS, DOPPLERS = ("I", "II", "III", "IV"), 50, 256


def plot_clutters(radar: Radar, seed: int) -> Figure:
    """Figure 7: one frame of the four clutters side by side in range, and the mean spectrum of each."""
    generator, window = torch.Generator().manual_seed(seed), taper("chebwin:90", radar.pulses)
    iq = torch.stack([named_clutter(name).draw(radar, generator, 1, 1, CELLS)[0, 0] for name in CLUTTERS])
    spectra = power(torch.fft.fft(iq * window / window.norm(), DOPPLERS)).roll(DOPPLERS // 2, -1)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    picture, means = figure.subplots(1, 2)
    extent = (-0.5, 0.5, 0, CELLS * len(CLUTTERS))
    image = picture.imshow(10 * spectra.flatten(0, 1).log10(), origin="lower", aspect="auto", extent=extent, vmin=0)
    figure.colorbar(image, label="Power over the noise (dB)")
    picture.set(xlabel="Normalised Doppler", ylabel="Range cell", title="One frame of Clutter I to IV, from the bottom")
    for name, spectrum in zip(CLUTTERS, spectra.mean(1), strict=True):
        means.plot(np.arange(DOPPLERS) / DOPPLERS - 0.5, 10 * spectrum.log10(), label=f"Clutter {name}")
    means.set(xlabel="Normalised Doppler", title="Mean spectra, through a 90 dB window")
    means.grid(alpha=0.3)
    return with_legend(figure, means)


def plot_pd_panels(
    cases: Sequence[str],
    beside: str | None,
    scan: pd.DataFrame,
    curves: pd.DataFrame,
    hard_zones: Mapping[str, np.ndarray],
    scnr_db: float,
) -> Figure:
    """Figures 8 to 13: PD against Doppler, then against SCNR at each test point. The case `beside` has thin lines."""
    points = curves[curves.case.isin(cases)].groupby(["case", "doppler"], sort=False)
    figure, panels = panel_grid(len(cases) + len(points))
    figure.supylabel("Probability of detection")
    thin_scan, thin_curves = (each[(each.case == beside) & ~each.detector.isin(FLOORS)] for each in (scan, curves))
    for axes, case in zip(panels, cases, strict=False):
        draw_pd(axes, scan[scan.case == case], "doppler", thin_scan)
        draw_hard_zone(axes, hard_zones[case])
        axes.set_title(f"{case}, SCNR {scnr_db:g} dB", fontsize="medium")
        axes.set_xlabel("Normalised Doppler")
    for axes, ((case, doppler), group) in zip(panels[len(cases) :], points, strict=True):
        draw_pd(axes, group, "scnr_db", thin_curves[thin_curves.doppler == doppler])
        axes.set_title(f"{case}, Doppler {doppler:g}", fontsize="medium")
        axes.set_xlabel("SCNR per pulse (dB)")
    return with_legend(figure)


def plot_densities(samples: Mapping[float, Mapping[str, np.ndarray]], quiet: Mapping[str, np.ndarray]) -> Figure:
    """Figure 14: a row for each SCNR and a column for each measure, with and without the target."""
    figure = Figure(figsize=(9, 0.5 + 2.1 * len(samples)), layout="constrained")
    grid = figure.subplots(len(samples), len(quiet), sharex="col", squeeze=False)
    for row, (scnr_db, measures) in zip(grid, samples.items(), strict=True):
        for axes, name in zip(row, quiet, strict=True):
            bins = np.histogram_bin_edges(
                np.concatenate([quiet[name], *(each[name] for each in samples.values())]), 120
            )
            for label, values in {"no target": quiet[name], "target": measures[name]}.items():
                axes.hist(values, bins, density=True, alpha=0.6, log=True, label=label)
            axes.set_title(f"SCNR {scnr_db:g} dB", fontsize="medium")
    for axes, name in zip(grid[-1], quiet, strict=True):
        axes.set_xlabel(name.replace("_", " ").capitalize())
    figure.supylabel("Probability density")
    return with_legend(figure)
