"""One cell's encoder after fine-tuning, and how far a frame lies from its anchor."""

import math
from dataclasses import dataclass

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import normalize

from metaradar.batches import batch_size
from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.detection.thresholds import Curve
from metaradar.errors import InputError
from metaradar.networks.ifcmd import IfcmdNetwork, Scale, as_features
from metaradar.networks.ifcmd_whitening import Whitening


@dataclass
class TunedCell:
    """One cell's fine-tuned encoder and anchor.

    Attributes:
        curve: Maps `distance` to the statistic. Without one, the paper's Gaussian fit does.
        level: `[3, 2, grid]`, the mean power of the whitened spectra that `curve` was drawn for.
    """

    network: IfcmdNetwork
    encoder: nn.Module
    scale: Scale | Whitening
    anchor: Tensor
    curve: Curve | None = None
    level: Tensor | None = None

    def distance(self, now: Tensor, before: Tensor) -> Tensor:
        """One minus the cosine similarity to the anchor, for frames `[frames, 3, pulses]`."""
        step = batch_size(now.device, 512)
        features = (
            self.network.features(*pair, self.scale) for pair in zip(now.split(step), before.split(step), strict=True)
        )
        return torch.cat([self._distance_of(self.encoder(each)) for each in features])

    def whitened_distance(self, spectra: Tensor) -> Tensor:
        """The same, for whitened spectra `[frames, 3, 2, grid]`."""
        pieces = spectra.split(batch_size(spectra.device, 512))
        return torch.cat([self._distance_of(self.encoder(as_features(each))) for each in pieces])

    def statistic(self, distance: Tensor) -> Tensor:
        return gaussian_statistic(self.network, distance) if self.curve is None else self.curve(distance)

    def _distance_of(self, embeddings: Tensor) -> Tensor:
        return (normalize(embeddings, dim=-1) - self.anchor).square().sum(-1) / 2


def tune_cell(network: IfcmdNetwork, support: Tensor, generator: Generator, anchor: str = "mean") -> TunedCell:
    """Fine-tune on target-free `support` `[frames, 3, pulses]`."""
    scale = network.scale(support)
    encoder = network.fine_tuned(*make_episode(network, support, scale, generator), first_order=True)[0]  # type: ignore[index]
    embeddings = normalize(encoder(network.features(support[1:], support[:-1], scale)), dim=-1)
    return TunedCell(
        network, encoder, scale, normalize(embeddings.mean(0), dim=0) if anchor == "mean" else embeddings[-1]
    )


def gaussian_statistic(network: IfcmdNetwork, distance: Tensor) -> Tensor:
    """Minus log10 of the Pfa that the paper's Gaussian fit promises."""
    mean, deviation = network.gaussian_fit
    return -torch.special.log_ndtr((1 - distance - mean) / deviation) / math.log(10)


def check_pulses(network: IfcmdNetwork, pulses: int) -> None:
    if pulses > network.bins:
        raise InputError(f"these IfCMD weights take at most {network.bins} pulses, got {pulses}")
