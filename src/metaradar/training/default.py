"""Meta-training of the default detector."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from metaradar.data.random_clutter import Tasks
from metaradar.detection.weights import shipped_scene_weights
from metaradar.dsp.doppler import power
from metaradar.errors import InputError
from metaradar.networks.cell_model import CellModel, at_doppler
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.parts import Recipe
from metaradar.networks.siamese import ANCHOR_FRAMES, Look, Tail, look
from metaradar.networks.supcon import SupCon, build_loss
from metaradar.simulation.draws import normal, uniform
from metaradar.simulation.random_clutter import SEA, STEADY
from metaradar.training import objective
from metaradar.training.detector import DetectorModule
from metaradar.training.soap import Soap
from metaradar.training.start import Start

CONTRASTED, SPIKE_CLASSES, OWN_LOSS_WEIGHT = 384, 9, 0.01
# Fixed, so that trainings with other values are validated alike.
VAL_DOPPLERS, VAL_CEILING = 8, 30.0


@dataclass
class Judged:
    """One scored frame of every task; tensors start `[cells, dopplers]`."""

    seen: Look
    doppler: Tensor
    summary: Tensor
    embedding: Tensor
    true_power: Tensor
    evidence: Tensor

    def spike_class(self) -> Tensor:
        """SupCon's classes: how far the background stands from the model, in steps of 3 dB."""
        return self.true_power.detach().log2().round().add(SPIKE_CLASSES // 2).clamp(0, SPIKE_CLASSES - 1).long()


class DefaultModule(DetectorModule):
    """Trains the whitener and the encoder together, for the least target power at the promised false-alarm rate.

    They learn from clutter alone, since the censor takes targets out of what they are shown. The censor is the shipped
    one, or that of `start_from`.

    Args:
        dopplers: Dopplers judged in each frame.
        ceiling: Final cap on one frame's false-alarm price. Larger batches bear a larger, more exact one.
        supcon_weight: Of SupCon on the encoder's embedding, or of the loss that replaces it. By default there is no
            such term, since no ablation has found a use for SupCon, and a loss of your own has `OWN_LOSS_WEIGHT`.
        meta_weight: Of the loss after MAML's step, which is off for the same reason. A `support` adapts without it.
        meta_tasks: Recordings per step on which MAML adapts the encoder's last layer.
        calibration_trials: Target-free trials that set the exported thresholds.
        start_from: `default` or a run directory whose weights replace `network`'s, to fine-tune them.
        trust_code: Whether `start_from` may name classes outside the package.
        soap: Use SOAP, at twice `learning_rate`, in place of AdamW. It needs under half the steps.
    """

    def __init__(
        self,
        network: DefaultNetwork,
        learning_rate: float = 3e-3,
        dopplers: int = 8,
        ceiling: float = 30.0,
        divergence_weight: float = 0.1,
        supcon_weight: float | None = None,
        temperature: float = 0.2,
        meta_weight: float | None = None,
        meta_tasks: int = 1,
        first_order: bool = False,
        calibration_trials: int = 400_000,
        start_from: str | None = None,
        trust_code: bool = False,
        soap: bool = False,
    ) -> None:
        super().__init__(network, learning_rate, calibration_trials)
        if not min(dopplers, ceiling, temperature, meta_tasks) > 0:
            raise InputError("the model's counts, ceiling and temperature must be positive")
        self.start = None if start_from is None else Start.load(start_from, network, trust_code)
        if self.start is None:
            network.load_state_dict(network.state_dict() | shipped_scene_weights())
        else:
            self.network = self.start.applied_to(network)
        self.network.scene.requires_grad_(False)
        self.criterion: nn.Module = SupCon(temperature)
        self.dopplers, self.ceiling = dopplers, ceiling
        self.divergence_weight, self.supcon_weight, self.temperature = divergence_weight, supcon_weight, temperature
        self.meta_weight, self.meta_tasks, self.first_order, self.soap = meta_weight, meta_tasks, first_order, soap

    def swap(self, name: str, recipe: Recipe) -> None:
        if name == "encoder":
            self.network.swap(name, recipe)
        elif name == "loss":
            if self.supcon_weight is None:
                self.supcon_weight = OWN_LOSS_WEIGHT
            if not self.supcon_weight:
                raise InputError("the loss takes SupCon's place, so it needs model.supcon_weight above 0")
            features = self.network.probe()[-1].shape[-1]
            self.criterion = build_loss(recipe, features, SPIKE_CLASSES, self.temperature)
        else:
            super().swap(name, recipe)

    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer:
        return Soap(parameters, 2 * self.learning_rate) if self.soap else super().stock_optimizer(parameters)

    def export(self, directory: Path) -> None:
        super().export(directory)
        if self.start is not None:
            self.start.save(directory)

    def training_step(self, tasks: Tasks, _: int) -> Tensor:
        progress = 1 if self.start else min(1, 2 * self.global_step / self.trainer.max_steps)
        # An untrained model's false alarms would drown everything else under the final ceiling.
        terms, _frames = self.losses(tasks, self.ceiling**progress)
        self.log_dict({f"train/{name}": value.detach() for name, value in terms.items()})
        return terms["loss"]

    def validation_step(self, tasks: Tasks, _: int) -> None:
        terms, frames = self.losses(tasks, VAL_CEILING)
        self.log_dict({f"val/{name}": value.detach() for name, value in terms.items()})
        self.log("val/score", -terms["needed_scnr_db"])
        self.watch_embeddings(frames[0].embedding, frames[0].spike_class())

    def losses(self, tasks: Tasks, ceiling: float) -> tuple[dict[str, Tensor], list[Judged]]:
        # Whitening 70 dB of clutter has no digits to spare for mixed precision.
        with torch.autocast(self.device.type, enabled=False):
            model, guess = self.network.whitener(tasks.iq[:, : tasks.history], tasks.position)
            frames = [self._judge(tasks, model, frame) for frame in tasks.scored]
            tails = [Tail.from_head(self.network.encoder.head(frame.summary)) for frame in frames]
            needed, screening = torch.zeros(2, device=self.device)
            for frame, tail in zip(frames, tails, strict=True):
                threshold = self._threshold_loss(tasks, tail, frame.true_power, frame.evidence, ceiling)
                needed = needed + (threshold - objective.log_sensitivity(frame.seen)).mean() / len(frames)
                level, level_spread = (
                    at_doppler(values, frame.doppler) for values in (model.level, model.level_spread)
                )
                screening = screening + objective.screening_loss(level, level_spread, tail) / len(frames)
            terms = {"needed_scnr_db": needed * (10 / math.log(10)), "loss": needed + 0.01 * screening}
            if tasks.truth is not None:
                self._add_divergence(terms, tasks, model, guess)
                if not self.training:
                    terms |= self._steady_figures(tasks, model, frames[0], tails[0])
            if self.supcon_weight:
                embedding, classes = frames[0].embedding.flatten(0, 1), frames[0].spike_class().flatten()
                chosen = uniform(tasks.generator, len(classes)).argsort()[:CONTRASTED]
                terms["supcon"] = self.criterion(embedding[chosen], classes[chosen])
                terms["loss"] = terms["loss"] + self.supcon_weight * terms["supcon"]
            if self.meta_weight and self.network.settings["inner_steps"]:
                before, after = self._meta_losses(tasks, frames[0], frames[-1], ceiling)
                terms |= {"loss_before_adaptation": before, "loss_after_adaptation": after}
                terms["loss"] = terms["loss"] + self.meta_weight * after
        return terms, frames

    def _judge(self, tasks: Tasks, model: CellModel, frame: int) -> Judged:
        count = self.dopplers if self.training else VAL_DOPPLERS
        doppler = objective.draw_dopplers(model, count, tasks.generator)
        seen = look(model, model.whiten(tasks.iq[:, frame - ANCHOR_FRAMES : frame + 1]), doppler)
        if tasks.truth is None:
            true_power, style = seen.output_power + 1e-6, torch.full_like(tasks.position, SEA)
        else:
            true_power, style = objective.true_output_power(tasks.truth, frame, model, seen), tasks.truth.style
        evidence = objective.draw_evidence(style, count, tasks.generator)
        summary, embedding = self.network.encoder(seen)
        return Judged(seen, doppler, summary, embedding, true_power, evidence)

    @staticmethod
    def _threshold_loss(tasks: Tasks, tail: Tail, true_power: Tensor, evidence: Tensor, ceiling: float) -> Tensor:
        if tasks.truth is None:
            # Without the truth, false alarms must be counted, which only the shallow half of the tail allows.
            return tail.quantile_loss(true_power, (evidence - objective.LEAST_EVIDENCE) / 2 + 3)
        return objective.log_threshold_loss(tail, true_power, evidence, ceiling)

    def _add_divergence(self, terms: dict[str, Tensor], tasks: Tasks, model: CellModel, guess: Tensor) -> None:
        assert tasks.truth is not None
        factor = torch.linalg.cholesky_ex(tasks.truth.covariance(tasks.history)).L
        first, final = (
            objective.log_divergence(each, model.carrier, factor).mean() for each in (guess, model.whitening)
        )
        terms["log_divergence"] = final
        # The zero keeps the first guess's weights in the graph when the ablation does not use them.
        unused = 0 * self.network.whitener.guess.head.weight.sum()
        terms["loss"] = terms["loss"] + self.divergence_weight * (first + final / 2) + unused

    def _meta_losses(self, tasks: Tasks, support: Judged, query: Judged, ceiling: float) -> tuple[Tensor, Tensor]:
        """MAML on recordings that are off from the model in a way that no single cell's history reveals."""
        before, after = torch.zeros(2, device=self.device)
        cells = len(tasks.position)
        for task in range(min(self.meta_tasks, cells // 2)):
            first, second = (slice(2 * task + part, None, 2 * self.meta_tasks) for part in (0, 1))
            bias, scatter = 0.25 * normal(tasks.generator, 1), 0.4 * uniform(tasks.generator, 1).square()
            surprise = (bias + scatter * normal(tasks.generator, cells, 1)).exp()
            outputs = (support.seen.output_power.detach() * surprise)[first].flatten()
            head = self.network.adapted_head(support.summary[first].flatten(0, 1), outputs, self.first_order)
            true_power, evidence = (query.true_power.detach() * surprise)[second], query.evidence[:, second]
            unadapted, adapted = (
                self._threshold_loss(tasks, Tail.from_head(each(query.summary[second])), true_power, evidence, ceiling)
                for each in (self.network.encoder.head, head)
            )
            offset = true_power.log().mean()
            before, after = before + unadapted.mean().detach() - offset, after + adapted.mean() - offset
        return before / self.meta_tasks, after / self.meta_tasks

    @staticmethod
    def _steady_figures(tasks: Tasks, model: CellModel, frame: Judged, tail: Tail) -> dict[str, Tensor]:
        """In steady clutter near Pfa 1e-4: the gap to a known covariance, and the real over the promised Pfa."""
        assert tasks.truth is not None
        steady = (tasks.truth.style == STEADY) & (power(tasks.truth.correlation).sum(1) == 0)
        if not steady.any():
            return {}
        evidence = torch.tensor(14.0, device=steady.device)
        factor = torch.linalg.cholesky_ex(tasks.truth.covariance(tasks.scored[0])).L
        target = objective.absolute_targets(model, frame.doppler)
        best = power(torch.linalg.solve_triangular(factor, target.mT, upper=False)).sum(1)
        threshold = tail.log_threshold(evidence)
        gap = threshold - objective.log_sensitivity(frame.seen) - (evidence / best).log()
        margin = threshold.exp() / frame.true_power
        ratio = (margin / evidence).sqrt() * (evidence - margin).exp()
        return {"gap_to_floor_db": gap[steady].mean() * (10 / math.log(10)), "pfa_ratio": ratio[steady].mean()}
