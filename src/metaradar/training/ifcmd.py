"""Meta-training of IfCMD: the paper's Algorithm 1."""

from pathlib import Path
from typing import Any

import torch
from torch import Generator, Tensor
from torch.nn.utils import parameters_to_vector

from metaradar.batches import each_piece
from metaradar.data.paper import Episodes
from metaradar.detection.ifcmd.detector import gaussian_statistic, tune_cell
from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.detection.thresholds import counted_curve
from metaradar.detection.weights import MODEL_FILE, save_network
from metaradar.errors import InputError
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.simulation.draws import spawn
from metaradar.training.base import TrainingModule


def meta_loss(network: IfcmdNetwork, episodes: Episodes, first_order: bool = False) -> Tensor:
    """The mean loss on each episode's query set, after fine-tuning on its support set.

    Each episode is differentiated on its own thread, while its graph is still in the cache. The result is a scalar with
    the mean loss's value and gradient.
    """
    weights, count = list(network.extractor.parameters()), len(episodes.support)

    @torch.enable_grad()
    def one(episode: tuple[Tensor, Tensor, Generator]) -> tuple[Tensor, Tensor]:
        support, query, generator = episode
        scale = network.scale(support)
        learner = network.fine_tuned(*make_episode(network, support, scale, generator), first_order)
        loss = network.loss(learner, *make_episode(network, query, scale, generator))
        return loss.detach(), parameters_to_vector(torch.autograd.grad(loss, weights))

    each = zip(episodes.support, episodes.query, spawn(episodes.generator, count), strict=True)
    loss, gradient = (
        torch.stack(parts).mean(0) for parts in zip(*each_piece(one, each, weights[0].device), strict=True)
    )
    vector = parameters_to_vector(weights)
    return loss + (gradient * (vector - vector.detach())).sum()


class IfcmdModule(TrainingModule):
    """Second-order MAML on the SupCon loss, one range cell per episode.

    Args:
        learning_rate: The paper's beta, for Adam.
        fit_batches: Batches of training tasks from which the paper's Gaussian threshold is fitted.
        final_learning_rate: If given, the rate falls to this along a cosine, which converges in far fewer steps.
    """

    def __init__(
        self,
        network: IfcmdNetwork,
        learning_rate: float = 1e-4,
        first_order: bool = False,
        fit_batches: int = 40,
        final_learning_rate: float | None = None,
    ) -> None:
        super().__init__()
        if not learning_rate > 0 or fit_batches < 1 or not 0 <= (final_learning_rate or 0) <= learning_rate:
            raise InputError("model.learning_rate and model.fit_batches must be positive, and the final rate no higher")
        self.network, self.learning_rate, self.final_learning_rate = network, learning_rate, final_learning_rate
        self.first_order, self.fit_batches = first_order, fit_batches

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)
        if self.final_learning_rate is None:
            return optimizer
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
            optimizer, self.trainer.max_steps, self.final_learning_rate
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, episodes: Episodes, _: int) -> Tensor:
        loss = meta_loss(self.network, episodes, self.first_order)
        self.log("train/loss", loss)
        return loss

    def validation_step(self, episodes: Episodes, _: int) -> None:
        network, rows = self.network, []
        for support, query in zip(episodes.support, episodes.query, strict=True):
            scale = network.scale(support)
            learner = network.fine_tuned(*make_episode(network, support, scale, episodes.generator), first_order=True)
            features, labels = make_episode(network, query, scale, episodes.generator)
            cell = tune_cell(network, support, episodes.generator)
            embeddings = cell.encoder(features)
            self.watch_embeddings(embeddings, labels)
            # The threshold is the largest of the query's target-free distances: a Pfa near 1 / shots.
            detected = cell.distance_of(embeddings[labels < network.bins]) > cell.distance(query[1:], query[:-1]).max()
            losses = [network.loss(each, features, labels) for each in (network.extractor, learner)]
            rows.append(torch.stack([*losses, detected.float().mean()]))
        before, after, detected = torch.stack(rows).mean(0).detach()
        self.log_dict({"val/loss_before_adaptation": before, "val/loss_after_adaptation": after, "val/score": detected})

    @torch.no_grad()
    def export(self, directory: Path) -> None:
        """Also fits the paper's Gaussian on training tasks, and counts the false alarms that it really gives."""
        data, network = self.trainer.datamodule, self.network  # type: ignore[attr-defined]
        distances = []
        for step in range(self.fit_batches):
            episodes = data.batch_at("train", self.trainer.max_steps + step, device=self.device)
            for support, query in zip(episodes.support, episodes.query, strict=True):
                distances.append(tune_cell(network, support, episodes.generator).distance(query[1:], query[:-1]))
        distance = torch.cat(distances)
        network.gaussian_fit.copy_(torch.stack([1 - distance.mean(), distance.std()]))
        promised = gaussian_statistic(network, distance).sort(descending=True).values
        save_network(
            directory / MODEL_FILE, network, {"gaussian": counted_curve(promised, len(promised), least_count=10)}
        )
