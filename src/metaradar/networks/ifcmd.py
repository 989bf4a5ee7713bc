"""IfCMD's features, encoder and projector. The defaults are the published ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from metaradar.dsp.doppler import power, steering
from metaradar.errors import InputError
from metaradar.networks.anchor_loss import anchor_loss
from metaradar.networks.ifcmd_whitening import OVERSAMPLING, Whitening
from metaradar.networks.maml import adapt
from metaradar.networks.parts import Recipe, Swappable, build_module, require_shape
from metaradar.networks.supcon import SupCon, build_loss

NORMALISATIONS = ("frame", "cell", "bin", "whitened")


class Encoder(nn.Module):
    """A 1x1 convolution, a 2x2 convolution and 2x2 average pooling over the (I, Q) by (three cells) plane."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        # On so small a plane both convolutions run faster as matrix products.
        self.point = nn.Linear(channels, width)
        self.square = nn.Linear(4 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        """`[..., 3, 2, channels]` to `[..., width]`."""
        left, middle, right = (self.point(cell.contiguous()).flatten(-2).relu() for cell in features.unbind(-3))
        first, second = self.square.weight.chunk(2, 1)
        # Winograd's minimal filtering: the two positions of the square take three products, not four.
        shared = linear(middle, first + second, self.square.bias)
        squares = [
            linear(side - middle, weight).add(shared).relu_() for side, weight in ((left, first), (right, second))
        ]
        return (squares[0] + squares[1]) / 2


class Scale(NamedTuple):
    """What a cell's support says about how to present its frames.

    Attributes:
        factor: `[..., 1, 3, 2, bins or 1]`, which normalises spectra.
        carrier: `[..., 1, 1, 1, pulses]`, which moves the clutter to zero Doppler, if the network is centred.
    """

    factor: Tensor
    carrier: Tensor | None


def as_features(spectra: Tensor) -> Tensor:
    """Complex `[..., 2, dopplers]` as I and Q, `[..., 2, 2 * dopplers]`."""
    return torch.stack([spectra.real, spectra.imag], -3).flatten(-2)


class IfcmdNetwork(Swappable):
    """The feature extractor, with the settings of its episodes and of fine-tuning on them.

    Args:
        bins: DFT points; the task has one more class than this.
        normalisation: What divides the spectra: each one's own peak (`frame`), the support's mean power (`cell`),
            or the support's mean power in that Doppler bin (`bin`). The paper does not say. `whitened` goes beyond it:
            the spectra come from filters matched to the support's clutter, at two Dopplers for each bin.
        samples: Samples drawn from an episode for one loss.
        scnr_db: Of an episode's targets. If whitened, it counts only the clutter at the target's Doppler.
        negatives_only: Read the paper's equation 11 literally.
        centred: Move the support's clutter to zero Doppler, so that what is learned at one Doppler serves at all.
            The paper does not.
        anchor_weight: The share of `anchor_loss` in the loss; SupCon has the rest. The paper has none.
    """

    # The settings that trained weights are tied to.
    FIXED = ("bins", "width", "normalisation", "centred", "anchor_weight")
    gaussian_fit: Tensor

    def __init__(
        self,
        bins: int = 32,
        width: int = 64,
        normalisation: str = "cell",
        samples: int = 512,
        scnr_db: Sequence[float] = (-20, 20),
        temperature: float = 0.1,
        negatives_only: bool = False,
        inner_rate: float = 0.01,
        inner_steps: int = 1,
        centred: bool = False,
        anchor_weight: float = 0.0,
    ) -> None:
        super().__init__()
        if normalisation not in NORMALISATIONS:
            raise InputError(f"normalisation must be one of {', '.join(NORMALISATIONS)}, got {normalisation!r}")
        if min(bins, width) < 2 or samples < bins + 2 or not temperature > 0:
            raise InputError(
                "IfCMD needs 2 or more bins and width, more samples than classes, and a temperature above 0"
            )
        if not 0 <= anchor_weight <= 1:
            raise InputError(f"anchor_weight must be 0 to 1, got {anchor_weight}")
        self.bins, self.normalisation, self.samples, self.scnr_db = bins, normalisation, samples, list(scnr_db)
        self.settings: dict[str, Any] = {
            "bins": bins,
            "width": width,
            "normalisation": normalisation,
            "samples": samples,
            "scnr_db": self.scnr_db,
            "temperature": temperature,
            "negatives_only": negatives_only,
            "inner_rate": inner_rate,
            "inner_steps": inner_steps,
            "centred": centred,
            "anchor_weight": anchor_weight,
        }
        self.channels = 2 * bins * (OVERSAMPLING if normalisation == "whitened" else 1)
        self.extractor = nn.Sequential(
            Encoder(self.channels, width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width // 2)
        )
        self.criterion: nn.Module = SupCon(temperature, negatives_only)
        # Mean and standard deviation of target-free similarities, for the paper's threshold.
        self.register_buffer("gaussian_fit", torch.tensor([0.0, 1.0]))

    def _replace(self, name: str, recipe: Recipe) -> None:
        width = self.settings["width"]
        if name == "loss":
            self.criterion = build_loss(recipe, width // 2, self.bins + 1, self.settings["temperature"])
        else:
            self.extractor[0] = build_module(recipe, channels=self.channels, width=width)

    @torch.enable_grad()
    def _probe(self, generator: torch.Generator) -> list[Tensor]:
        frames = torch.randn(9, 3, self.bins, dtype=torch.complex64, generator=generator)
        features = self.features(frames[1:], frames[:-1], self.scale(frames))
        embeddings = self.extractor[0](features)
        if "encoder" in self.parts:
            require_shape("the encoder", features, embeddings, len(features), self.settings["width"])
        loss = self.loss(self.extractor, features, torch.arange(len(features)) // 2)
        for name, weight in self.extractor.named_parameters():
            if not weight.requires_grad or torch.autograd.grad(loss, weight, None, True, allow_unused=True)[0] is None:
                raise InputError(f"MAML adapts every parameter, but extractor.{name} is frozen or unused")
        if any(getattr(layer, "track_running_stats", False) for layer in self.extractor.modules()):
            raise InputError("MAML trains copies of the encoder, which lose their running statistics: use LayerNorm")
        return [embeddings, loss]

    def spectra(self, now: Tensor, before: Tensor, carrier: Tensor | None = None) -> Tensor:
        """Complete and differential Doppler information `[..., 2, bins]`, not yet normalised."""
        pair = torch.stack([now, now - before], -2)
        return torch.fft.fft(pair if carrier is None else pair * carrier, self.bins)

    def scale(self, support: Tensor) -> Scale | Whitening:
        """From target-free `[..., frames, 3, pulses]`. Any leading axes are episodes."""
        now, before = support[..., 1:, :, :], support[..., :-1, :, :]
        if self.normalisation == "whitened":
            return Whitening.fit(now, before, self.channels // 2)
        carrier, middle = None, support[..., 1:2, None, :]
        if self.settings["centred"]:
            turn = (middle[..., 1:] * middle[..., :-1].conj()).sum((-4, -1)).angle()
            carrier = steering(-turn / (2 * torch.pi), support.shape[-1])[..., None, :, :, :]
        level = power(self.spectra(now, before, carrier)).mean(-4, keepdim=True)
        level = level if self.normalisation == "bin" else level.mean(-1, keepdim=True)
        return Scale(level.rsqrt().nan_to_num(posinf=0), carrier)

    def features(self, now: Tensor, before: Tensor, scale: Scale | Whitening) -> Tensor:
        """The encoder's input `[..., samples, 3, 2, channels]` for frames `[..., samples, 3, pulses]`.

        A missing neighbour is zero.
        """
        if isinstance(scale, Whitening):
            return as_features(scale.spectra(now, before))
        spectra, factor = self.spectra(now, before, scale.carrier), scale.factor
        if self.normalisation == "frame":
            factor = (power(spectra).amax(-1, keepdim=True) / self.bins).rsqrt().nan_to_num(posinf=0)
        return as_features(spectra * factor)

    def loss(self, extractor: nn.Module, features: Tensor, labels: Tensor) -> Tensor:
        encoder, *projector = extractor.children()
        projected = embeddings = encoder(features)
        for layer in projector:
            projected = layer(projected)
        loss, weight = self.criterion(projected, labels), self.settings["anchor_weight"]
        return loss.float().lerp(anchor_loss(embeddings, labels == self.bins), weight) if weight else loss

    def fine_tuned(self, features: Tensor, labels: Tensor, first_order: bool = False) -> nn.Module:
        """The extractor after MAML's inner steps on one support set. Its first layer is the encoder."""
        rate, steps = self.settings["inner_rate"], self.settings["inner_steps"]
        return adapt(self.extractor, lambda each: self.loss(each, features, labels), rate, steps, first_order)
