"""The default detector's network: the censor, the whitener and the Siamese encoder."""

from typing import Any

import torch
from torch import Tensor, nn

from metaradar.errors import InputError
from metaradar.networks.maml import adapt
from metaradar.networks.parts import Recipe, Swappable, build_module, require_shape
from metaradar.networks.scene import SceneNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES, Look, SiameseEncoder, Tail, look
from metaradar.networks.whitener import Whitener


class DefaultNetwork(Swappable):
    """Holds the weights and the settings that rebuild them. The switches serve the ablation.

    Args:
        inner_rate: Step size of MAML's adaptation to a target-free recording.
        inner_steps: Number of those steps; 0 turns MAML off.
    """

    # The settings that trained weights are tied to.
    FIXED = ("whitener_width", "encoder_width")

    def __init__(
        self,
        whitener_width: int = 32,
        encoder_width: int = 64,
        reach: int = 4,
        whitener: bool = True,
        encoder: bool = True,
        difference: bool = True,
        inner_rate: float = 0.1,
        inner_steps: int = 1,
    ) -> None:
        super().__init__()
        if min(whitener_width, encoder_width) < 2 or min(reach, inner_steps) < 0 or reach > 8:
            raise InputError("the network needs widths of 2 or more, a reach of 0 to 8, and inner_steps of 0 or more")
        self.settings: dict[str, Any] = {
            "whitener_width": whitener_width,
            "encoder_width": encoder_width,
            "reach": reach,
            "whitener": whitener,
            "encoder": encoder,
            "difference": difference,
            "inner_rate": inner_rate,
            "inner_steps": inner_steps,
        }
        self.whitener = Whitener(whitener_width, reach, learned=whitener, predict=difference)
        self.encoder = SiameseEncoder(encoder_width, frame=encoder, anchor=difference)
        self.scene = SceneNetwork()

    def _replace(self, name: str, recipe: Recipe) -> None:
        seen = self._example(torch.Generator().manual_seed(0))
        sizes = {"bands": seen.bands.shape[-1], "context": seen.context.shape[-1]}
        self.encoder = build_module(recipe, width=self.settings["encoder_width"], **sizes)  # type: ignore[assignment]

    def _probe(self, generator: torch.Generator) -> list[Tensor]:
        seen = self._example(generator)
        summary, embedding = self.encoder(seen)
        tail = self.encoder.head(summary)
        require_shape("the encoder's head", summary, tail, *seen.gain.shape, 2)
        require_shape("the encoder", seen.bands, embedding, *seen.gain.shape, embedding.shape[-1])
        return [seen.output_power, summary, tail, embedding]

    @torch.no_grad()
    def _example(self, generator: torch.Generator) -> Look:
        iq = torch.randn(3, 20, 16, dtype=torch.complex64, generator=generator)
        model, _ = self.whitener(iq, torch.arange(len(iq)))
        return look(model, model.whiten(iq[:, -ANCHOR_FRAMES - 1 :]), torch.rand(len(iq), 5, generator=generator))

    def adapted_head(self, summary: Tensor, output_power: Tensor, first_order: bool = False) -> nn.Module:
        """The encoder's last layer, fitted to target-free `summary` `[samples, features]` and outputs `[samples]`."""
        evidence = torch.tensor([[3.0], [4.5]], device=summary.device)

        def loss(head: nn.Module) -> Tensor:
            return Tail.from_head(head(summary)).quantile_loss(output_power, evidence).mean()

        settings = self.settings
        return adapt(self.encoder.head, loss, settings["inner_rate"], settings["inner_steps"], first_order)
