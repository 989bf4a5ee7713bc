"""What the stages of the default detector's training share: the optimiser, and the calibrated export."""

import math
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from metaradar.detection.default.calibration import calibrate_default
from metaradar.detection.weights import MODEL_FILE, save_network
from metaradar.errors import InputError
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.scene import is_narrow_stem, widened, with_wider_arbiter
from metaradar.training.swappable import SwappableModule


class DetectorModule(SwappableModule):
    """Trains those parameters of `network` that require a gradient."""

    # A rare false alarm gives a gradient hundreds of times the usual one.
    GRADIENT_NORM = 5.0

    def __init__(self, network: DefaultNetwork, learning_rate: float, calibration_trials: int) -> None:
        super().__init__(learning_rate)
        if not min(learning_rate, calibration_trials) > 0:
            raise InputError("the model's learning_rate and calibration_trials must be positive")
        self.network, self.calibration_trials = network, calibration_trials

    def exported_network(self) -> DefaultNetwork:
        return self.network

    def compilable(self) -> list[nn.Module]:
        # The whitener is complex, which the compiler does not support.
        return [self.network.encoder]

    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer:
        return AdamW(parameters, self.learning_rate, betas=(0.9, 0.99), fused=True)

    def stock_schedule(self, optimizer: Optimizer, steps: int) -> LambdaLR:
        def rate(step: int) -> float:
            return min((step + 1) / (0.03 * steps + 1), 0.005 + (1 + math.cos(math.pi * step / steps)) / 2)

        return LambdaLR(optimizer, rate)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["version"] < 3:
            checkpoint["state_dict"] = self.network.scene.state_dict(prefix="network.scene.") | checkpoint["state_dict"]
        if checkpoint["version"] < 4:
            checkpoint["state_dict"] = with_wider_arbiter(checkpoint["state_dict"])
            for optimizer in checkpoint.get("optimizer_states", []):
                for state in optimizer["state"].values():
                    state |= {name: widened(each) for name, each in state.items() if is_narrow_stem(each)}

    def export(self, directory: Path) -> None:
        save_network(directory / MODEL_FILE, self.network, calibrate_default(self.network, self.calibration_trials))
