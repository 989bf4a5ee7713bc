"""Meta-training of IfCMD: the paper's Algorithm 1."""

from pathlib import Path

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import cosine_similarity
from torch.optim import Adam, Optimizer
from torch.optim.lr_scheduler import CosineAnnealingLR
from tqdm import tqdm

from metaradar.data.paper import Episodes
from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.detection.ifcmd.tuned_cell import TunedCell, gaussian_statistic, tune_cell
from metaradar.detection.thresholds import counted_curve
from metaradar.detection.weights import MODEL_FILE, save_network
from metaradar.dsp.doppler import power, steering
from metaradar.errors import InputError
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.parts import Recipe
from metaradar.simulation.draws import phasors, spawn, uniform
from metaradar.training.meta_step import meta_loss
from metaradar.training.start import Start
from metaradar.training.swappable import SwappableModule

# Targets that validate an episode. Fixed, so that trainings with other targets are validated alike.
VAL_TARGETS, VAL_SCNR_DB = 512, (-20, 20)
# Chance detects 4% of them, and an untrained encoder usually a third or more.
FAILING_SHARE, GRACE_STEPS = 0.2, 20


def detected_share(cell: TunedCell, query: Tensor, generator: Generator) -> Tensor:
    """Of targets added to `query` `[frames, 3, pulses]`. The threshold is its largest distance without one."""
    shot = torch.arange(VAL_TARGETS, device=query.device) % (len(query) - 1)
    scnr_db = uniform(generator, VAL_TARGETS, 1, low=VAL_SCNR_DB[0], high=VAL_SCNR_DB[1])
    amplitude = (10 ** (scnr_db / 10) * power(query[:, 1]).mean()).sqrt() * phasors(generator, VAL_TARGETS, 1)
    now = query[shot + 1]
    now[:, 1] += amplitude * steering(uniform(generator, VAL_TARGETS), query.shape[-1])
    return (cell.distance(now, query[shot]) > cell.distance(query[1:], query[:-1]).max()).float().mean()


def _without_outliers(vectors: Tensor) -> Tensor:
    """Nine in ten of `[samples, features]`. A collapsed projector still throws a few strong targets elsewhere."""
    return vectors[cosine_similarity(vectors, vectors.median(0).values).topk(len(vectors) * 9 // 10).indices]


class IfcmdModule(SwappableModule):
    """Second-order MAML on the SupCon loss, one range cell per episode.

    Args:
        learning_rate: The paper's beta, for Adam.
        fit_batches: Batches of training tasks from which the paper's Gaussian threshold is fitted.
        final_learning_rate: If given, the rate falls to this along a cosine, which converges in far fewer steps.
        start_from: `default`, for the shipped IfCMD, or a run directory: fine-tune those weights.
        trust_code: Whether `start_from` may name classes outside the package.
    """

    def __init__(
        self,
        network: IfcmdNetwork,
        learning_rate: float = 1e-4,
        first_order: bool = False,
        fit_batches: int = 40,
        final_learning_rate: float | None = None,
        start_from: str | None = None,
        trust_code: bool = False,
    ) -> None:
        super().__init__(learning_rate)
        if not learning_rate > 0 or fit_batches < 1 or not 0 <= (final_learning_rate or 0) <= learning_rate:
            raise InputError("model.learning_rate and model.fit_batches must be positive, and the final rate no higher")
        self.start = None if start_from is None else Start.load(start_from, network, trust_code)
        self.network: IfcmdNetwork = network if self.start is None else self.start.applied_to(network)
        self.first_order, self.fit_batches, self.final_learning_rate = first_order, fit_batches, final_learning_rate

    def exported_network(self) -> IfcmdNetwork:
        return self.network

    def swap(self, name: str, recipe: Recipe) -> None:
        # The loss is part of the model, since each cell fine-tunes on it.
        (self.network.swap if name in ("encoder", "loss") else super().swap)(name, recipe)

    def compilable(self) -> list[nn.Module]:
        # MAML differentiates every layer twice, which compiled code cannot.
        return []

    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer:
        return Adam(parameters, self.learning_rate, fused=True)

    def stock_schedule(self, optimizer: Optimizer, steps: int) -> CosineAnnealingLR | None:
        final = self.final_learning_rate
        return None if final is None else CosineAnnealingLR(optimizer, steps, final)

    def training_step(self, episodes: Episodes, _: int) -> Tensor:
        loss = meta_loss(self.network, episodes, self.first_order)
        self.log("train/loss", loss)
        return loss

    def validation_step(self, episodes: Episodes, _: int) -> None:
        # The model's settings decide how much it draws, so the targets have a generator of their own.
        network, rows, (own, targets) = self.network, [], spawn(episodes.generator, 2)
        for support, query in zip(episodes.support, episodes.query, strict=True):
            scale = network.scale(support)
            learner = network.fine_tuned(*make_episode(network, support, scale, own), first_order=True)
            features, labels = make_episode(network, query, scale, own)
            cell = tune_cell(network, support, own)
            losses = [network.loss(each, features, labels) for each in (network.extractor, learner)]
            rows.append(torch.stack([*losses, detected_share(cell, query, targets)]))
        before, after, detected = torch.stack(rows).mean(0).detach()
        failing = bool(detected < FAILING_SHARE) and self.global_step >= GRACE_STEPS
        self.watch_embeddings(cell.encoder(features), labels, _without_outliers(network.extractor(features)), failing)
        self.log_dict({"val/loss_before_adaptation": before, "val/loss_after_adaptation": after, "val/score": detected})

    @torch.no_grad()
    def export(self, directory: Path) -> None:
        """Also fits the paper's Gaussian on training tasks, and counts the false alarms that it really gives."""
        data, network = self.trainer.datamodule, self.network  # type: ignore[attr-defined]
        distances = []
        for step in tqdm(range(self.fit_batches), "Calibrating", leave=False, delay=2):
            episodes = data.batch_at("train", self.trainer.max_steps + step, device=self.device)
            for support, query in zip(episodes.support, episodes.query, strict=True):
                distances.append(tune_cell(network, support, episodes.generator).distance(query[1:], query[:-1]))
        distance = torch.cat(distances)
        network.gaussian_fit.copy_(torch.stack([1 - distance.mean(), distance.std()]))
        promised = gaussian_statistic(network, distance).sort(descending=True).values
        save_network(
            directory / MODEL_FILE, network, {"gaussian": counted_curve(promised, len(promised), least_count=10)}
        )
        if self.start is not None:
            self.start.save(directory)
