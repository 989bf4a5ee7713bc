"""Training the dwell's sum for unsteady, unbroken series."""

import math
from pathlib import Path

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import softplus
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LRScheduler, OneCycleLR

from metaradar.data.random_sea import RandomSeaData, SeaTasks
from metaradar.detection.default.filters import adapt_cells
from metaradar.detection.default.sea_looks import FINENESS, HOP_FRAMES, LOOK_FRAMES, sea_looks
from metaradar.detection.default.trained_sum import DWELL_FILE, TrainedSum
from metaradar.detection.thresholds import Curve, counted_curve
from metaradar.detection.tuning import Tuning
from metaradar.detection.weights import MODEL_FILE, load_network, save_network
from metaradar.dsp.doppler import nearest_index
from metaradar.errors import InputError
from metaradar.networks.cell_model import CellModel, at_doppler
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.dwell import DwellNetwork
from metaradar.networks.supcon import supcon_loss
from metaradar.training.swappable import SwappableModule

# The log likelihood ratios at which the loss looks closest: those of thresholds.
LEVELS = (0.5, 3.5)
CALIBRATED_FRAMES, CALIBRATION_SEED = 32, 20_241_103


class DwellModule(SwappableModule):
    """Trains a `DwellNetwork` through the sum over paths, so that the sum is the log likelihood ratio of a dwell.

    Args:
        start_from: `default` or a run directory, whose whitener models the clutter. It is exported as it is.
        supcon_weight: Of a contrastive loss between the target's points and the clutter's most target-like ones.
        calibration_trials: Target-free dwells that the threshold is counted in.
    """

    GRADIENT_NORM = 3.0

    def __init__(
        self,
        network: DwellNetwork,
        start_from: str = "default",
        learning_rate: float = 1e-2,
        supcon_weight: float = 0.0,
        calibration_trials: int = 20_000,
        trust_code: bool = False,
    ) -> None:
        super().__init__(learning_rate)
        # A tuple, so that the detector stays out of the checkpoint.
        self.detector = load_network(start_from, trust_code)
        if not isinstance(self.detector[0], DefaultNetwork) or calibration_trials < 100:
            raise InputError("model.start_from must be a default detector, and calibration_trials at least 100")
        self.network, self.supcon_weight, self.calibration_trials = network, supcon_weight, calibration_trials

    def exported_network(self) -> DwellNetwork:
        return self.network

    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer:
        return AdamW(parameters, self.learning_rate, betas=(0.9, 0.99), fused=True)

    def stock_schedule(self, optimizer: Optimizer, steps: int) -> LRScheduler:
        return OneCycleLR(optimizer, self.learning_rate, steps + 20, pct_start=0.1, cycle_momentum=False)

    def training_step(self, batch: SeaTasks, _: int) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            clutter, target, contrast = self._sums(batch)
        loss = _loss(clutter, target) + self.supcon_weight * contrast
        self.log("train/loss", loss.detach())
        return loss

    def validation_step(self, batch: SeaTasks, _: int) -> None:
        with torch.autocast(self.device.type, enabled=False):
            clutter, target, _contrast = self._sums(batch)
        self.log("val/score", -_loss(clutter, target))
        self.log("val/pd", (target[-1] > LEVELS[-1]).float().mean())
        self.log("val/pfa", (clutter[-1] > LEVELS[-1]).float().mean())

    def export(self, directory: Path) -> None:
        save_network(directory / MODEL_FILE, *self.detector)
        TrainedSum(self.network, self._curves()).save(directory / DWELL_FILE)

    def _sums(self, batch: SeaTasks) -> tuple[Tensor, Tensor, Tensor]:
        """Log ratios `[looks so far, dwells]` without the targets and with them, and the contrastive loss."""
        model, (seas, stretches, _, pulses) = self._models(batch), batch.clutter.shape
        gain = model.gain * model.carrier[:, :1].abs().square()
        unit = at_doppler(-gain.log(), batch.doppler.flatten(1) - model.centre[:, None]).view_as(batch.doppler).mean(2)
        echo = batch.echo * (unit / 2 + batch.snr_db * (math.log(10) / 20)).exp()[..., None, None]
        log_ratios, embedding = self._log_ratios(torch.cat([batch.clutter, batch.clutter + echo], 1), model)
        sums = self._summed(log_ratios).view(-1, seas, 2, stretches)
        contrast = sums.new_zeros(())
        if self.supcon_weight:
            middles = batch.doppler[..., 1 + LOOK_FRAMES // 2 :: HOP_FRAMES][..., : embedding.shape[1]]
            on_path = nearest_index(middles, FINENESS * pulses)
            index = log_ratios.amax(1).argmax(-1).view(seas, 2, stretches, -1)
            index[:, 1] = on_path
            points = embedding.take_along_dim(index.view(len(embedding), -1, 1, 1), 2)[:, ::2, 0]
            labels = torch.arange(len(points), device=self.device) // stretches % 2
            contrast = supcon_loss(points.flatten(0, 1), labels.repeat_interleave(points.shape[1]), 0.2)
        return sums[:, :, 0].flatten(1), sums[:, :, 1].flatten(1), contrast

    @torch.no_grad()
    def _models(self, batch: SeaTasks) -> CellModel:
        network = self.detector[0].to(self.device)
        assert isinstance(network, DefaultNetwork)
        apart = 100 * torch.arange(len(batch.history), device=self.device)
        return adapt_cells(network, batch.history, apart, Tuning()).model

    def _log_ratios(self, series: Tensor, model: CellModel) -> tuple[Tensor, Tensor]:
        """For `[seas, stretches, frames, pulses]`. Under MAML, a sea's first stretch is the support of them all."""
        network, (seas, stretches) = self.network, series.shape[:2]
        own = model[torch.arange(seas, device=self.device).repeat_interleave(stretches)]
        looks, anchor, lines = sea_looks(series.flatten(0, 1), own)
        embedding = network(looks, anchor)
        if not network.settings["inner_steps"]:
            return network.log_ratios(network.head, embedding, lines), embedding
        parts = [
            network.log_ratios(network.adapted_head(seen[:1], own_lines[:1], not self.training), seen, own_lines)
            for seen, own_lines in zip(embedding.split(stretches), lines.split(stretches), strict=True)
        ]
        return torch.cat(parts), embedding

    def _summed(self, log_ratios: Tensor) -> Tensor:
        """`[looks so far, dwells]`: the log of the mean ratio over all paths."""
        ratios, sums = log_ratios.exp().unbind(2), list[Tensor]()
        total = ratios[0]
        for look, ratio in enumerate(ratios):
            total = self.network.moved(total) * ratio if look else total
            mean = total.mean((1, 2), keepdim=True)
            total, sums = total / mean, [*sums, mean.flatten().log()]
        return torch.stack(sums).cumsum(0)

    @torch.no_grad()
    def _curves(self) -> dict[str, Curve]:
        """For each number of frames, from the sum in decades to minus log10 of its false-alarm rate."""
        data = RandomSeaData(seas=16, frames=CALIBRATED_FRAMES)
        generator, parts = Generator(self.device).manual_seed(CALIBRATION_SEED), []
        for _ in range(math.ceil(self.calibration_trials / (data.seas * data.stretches))):
            batch = data.draw("val", generator)
            parts.append(self._summed(self._log_ratios(batch.clutter, self._models(batch))[0]))
        sums = torch.cat(parts, 1).sort(descending=True).values / math.log(10)
        return {
            str(frames): counted_curve(sums[(frames - LOOK_FRAMES) // HOP_FRAMES], sums.shape[1], least_count=15)
            for frames in (8, 12, 16, 24, CALIBRATED_FRAMES)
        }


def _loss(clutter: Tensor, target: Tensor) -> Tensor:
    """A logistic loss with prior odds of `exp(-level)`, which the true log ratio minimises at any level."""
    first = min(2, len(clutter) - 1)
    terms = [
        softplus(level - target[first:]).mean() + math.exp(level) * softplus(clutter[first:] - level).mean()
        for level in LEVELS
    ]
    return torch.stack(terms).mean()
