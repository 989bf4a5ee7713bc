"""The IfCMD paper's Figure 14: how similarity to the anchor is distributed with and without a target."""

import numpy as np
import pandas as pd
import torch
from scipy import stats

from metaradar.detection.ifcmd.detector import IfcmdDetector
from metaradar.dsp.doppler import steering
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.lineup import Entry, build_detectors
from metaradar.evaluation.detection.monte_carlo import MAX_PD_TRIALS, PD_TESTS, check_trials
from metaradar.evaluation.detection.paper_plots import plot_densities
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.clutter import background_power, named_clutter
from metaradar.simulation.draws import phasors
from metaradar.simulation.radar import Radar

VELOCITY_MPS, HISTORY, SCNRS_DB = 3.13, 25, (-10.0, -5.0, 0.0, 15.0)


class SimilarityDensities(Benchmark):
    """A target at 3.13 m/s in Clutter III, seen by one Doppler filter and by IfCMD's encoder."""

    def __init__(self, detector: Entry, pd_trials: float = 1e4, frame_correlation: float = 0.0) -> None:
        self.detector = detector
        self.sets = max(2, int(check_trials(pd_trials, MAX_PD_TRIALS)) // PD_TESTS)
        self.clutter = named_clutter("III", frame_correlation=frame_correlation)

    @torch.no_grad()
    def run(self, context: Context) -> Section:
        (detector,) = build_detectors({"": self.detector}, 1e-6, context).values()
        if not isinstance(detector, IfcmdDetector):
            raise InputError("Figure 14 needs an IfCMD model")
        radar, generator = Radar(), torch.Generator(context.device).manual_seed(context.seed)
        iq = self.clutter.draw(radar, generator, self.sets, HISTORY + PD_TESTS, 3)
        cells = [detector.tune(history, seed) for seed, history in enumerate(iq[:, :HISTORY])]
        tone = steering(torch.tensor(radar.doppler(VELOCITY_MPS), device=context.device), radar.pulses)
        echo = phasors(generator, self.sets, PD_TESTS, 1) * tone * background_power(self.clutter, radar) ** 0.5
        usual = (iq[:, :, 1] @ tone.conj()).abs().square().mean().sqrt()

        def measures(scnr_db: float) -> dict[str, np.ndarray]:
            now = iq[:, HISTORY:].clone()
            now[:, :, 1] += echo * 10 ** (scnr_db / 20)
            pairs = zip(cells, now, iq[:, HISTORY - 1 : -1], strict=True)
            similarity = 1 - torch.stack([cell.distance(frames, before) for cell, frames, before in pairs])
            modulus = (now[:, :, 1] @ tone.conj()).abs() / usual
            return {"filter_modulus": modulus.cpu().numpy().ravel(), "similarity": similarity.cpu().numpy().ravel()}

        quiet, samples = measures(-np.inf), {each: measures(each) for each in SCNRS_DB}
        rows = [
            {"measure": name, "scnr_db": scnr_db, **self._moments(values[name])}
            for name in quiet
            for scnr_db, values in ({-np.inf: quiet} | samples).items()
        ]
        return Section(
            "The IfCMD paper's Figure 14",
            f"A target at {VELOCITY_MPS} m/s in Clutter III, in {self.sets * PD_TESTS} trials. The modulus is that of "
            "the target's Doppler filter, over its root mean square without a target. The paper's threshold assumes "
            "that the similarity without a target is Gaussian, which has no skew.",
            tables={"paper_figure_14": pd.DataFrame(rows)},
            figures={"paper_figure_14": plot_densities(samples, quiet)},
        )

    def _moments(self, values: np.ndarray) -> dict[str, float]:
        interval = 1.96 * stats.sem(values.reshape(self.sets, -1).mean(1))
        return {"mean": values.mean(), "interval": interval, "deviation": values.std(), "skew": stats.skew(values)}
