"""IfCMD: fine-tune on each cell's support, then compare frames with a target-free anchor."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from metaradar.detection.base import Detector, Scorer, Stream
from metaradar.detection.ifcmd.boosted import boosted_spectra
from metaradar.detection.ifcmd.predictive import predictive_frames
from metaradar.detection.ifcmd.stream import LEAST_SUPPORT, MOST_SUPPORT, IfcmdStream
from metaradar.detection.ifcmd.tails import tail_curve, weighted_curve
from metaradar.detection.ifcmd.tuned_cell import TunedCell, check_pulses, tune_cell
from metaradar.detection.thresholds import Curve
from metaradar.dsp.doppler import power
from metaradar.errors import InputError
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.ifcmd_whitening import Whitening, held_out_spectra
from metaradar.simulation.trials import Trials, middle_cells


class IfcmdDetector(Detector):
    """Fine-tunes once per recording, on its opening frames or on the support.

    Args:
        curves: `gaussian` maps the Gaussian fit's statistic to the one counted in the training clutter.
        shots: Opening frames that form the support set.
        anchor: `mean` of the support's embeddings, or a `single` one as in the paper.
        threshold: `tail` sets each cell's threshold from frames drawn like its support. `gaussian` is the paper's
            fit, which does not hold its Pfa.
        draws: Frames drawn for `tail`: 2,048 for whitened spectra, and otherwise 12,288, or 40,960 below a Pfa of 1e-3.
        follow: Follow the clutter after the support, if the spectra are whitened and the threshold is `tail`.
    """

    def __init__(
        self,
        network: IfcmdNetwork,
        curves: Mapping[str, Curve],
        shots: int = 25,
        anchor: str = "mean",
        threshold: str = "tail",
        draws: int | None = None,
        follow: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        draws = draws or (2048 if network.normalisation == "whitened" else 12_288 if self.pfa >= 1e-3 else 40_960)
        if anchor not in ("mean", "single") or threshold not in ("tail", "gaussian"):
            raise InputError("anchor must be mean or single, and threshold tail or gaussian")
        if not LEAST_SUPPORT <= shots <= MOST_SUPPORT or draws < 2048:
            raise InputError(f"shots must be {LEAST_SUPPORT} to {MOST_SUPPORT}, and draws at least 2048")
        self.network, self.curves = network.to(self.device), curves
        self.shots, self.anchor, self.gaussian, self.draws = shots, anchor, threshold == "gaussian", draws
        self.follow = follow and network.normalisation == "whitened" and not self.gaussian

    def real_pfa(self) -> float:
        """The rate that the Gaussian fit's threshold gave in the training clutter, extrapolated below 1e-3."""
        return 10 ** -float(self.curves["gaussian"](torch.tensor(self.threshold)))

    def tune(self, support: Tensor, seed: int) -> TunedCell:
        """Fine-tune on target-free `[frames, 3, pulses]`, and set the threshold."""
        check_pulses(self.network, support.shape[-1])
        generator = torch.Generator(self.device).manual_seed(seed)
        cell = tune_cell(self.network, support, generator, self.anchor)
        if self.gaussian:
            return cell
        if isinstance(cell.scale, Whitening):
            held_out = held_out_spectra(support, self.network.channels // 2)
            spectra, chance = boosted_spectra(held_out, support.shape[-1], self.draws, generator)
            cell.curve = weighted_curve(cell.whitened_distance(spectra), chance)
            cell.level = power(held_out).mean(0).clamp(min=1e-20)
        else:
            cell.curve = tail_curve(cell.distance(*predictive_frames(support, self.draws, generator)))
        return cell

    def open_stream(self, support: Tensor | None) -> Stream:
        if self.gaussian:
            message = (
                f"the paper's Gaussian threshold does not hold its Pfa: for {self.pfa:g}, counts in the training "
                f"clutter point to {self.real_pfa():.1e}, and other clutter can give far more"
            )
            warnings.warn(message, stacklevel=2)
        return IfcmdStream(self, support, self.network, self.tune, self.shots, self.follow)

    def prepare(self, trials: Trials) -> Scorer:
        """Every test is judged as a stream judges the frames between its support and its first review."""
        history, tests = middle_cells(trials.history, 1)[:, -self.shots :], middle_cells(trials.tests, 1)
        cells = [self.tune(support, seed) for seed, support in enumerate(history)]
        before = torch.cat([history[:, -1:], tests[:, :-1]], 1)

        def score(echo: Tensor | None) -> Tensor:
            now = tests if echo is None else tests + middle_cells(echo, 1)
            return torch.stack(
                [cell.statistic(cell.distance(*pair)) for cell, *pair in zip(cells, now, before, strict=True)]
            )

        return score
