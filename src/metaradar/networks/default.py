"""The default detector's network: the censor, the whitener and the Siamese encoder."""

from typing import Any

import torch
from torch import Tensor, nn

from metaradar.errors import InputError
from metaradar.networks.maml import adapt
from metaradar.networks.scene import SceneNetwork
from metaradar.networks.siamese import SiameseEncoder, Tail
from metaradar.networks.whitener import Whitener


class DefaultNetwork(nn.Module):
    """Holds the weights and the settings that rebuild them. The switches serve the ablation.

    Args:
        inner_rate: Step size of MAML's adaptation to a target-free recording.
        inner_steps: Number of those steps; 0 turns MAML off.
    """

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

    def adapted_head(self, summary: Tensor, output_power: Tensor, first_order: bool = False) -> nn.Module:
        """The encoder's last layer, fitted to target-free `summary` `[samples, features]` and outputs `[samples]`."""
        evidence = torch.tensor([[3.0], [4.5]], device=summary.device)

        def loss(head: nn.Module) -> Tensor:
            return Tail.from_head(head(summary)).quantile_loss(output_power, evidence).mean()

        settings = self.settings
        return adapt(self.encoder.head, loss, settings["inner_rate"], settings["inner_steps"], first_order)
