"""What the two stages of the default detector's training share: the optimiser, and the calibrated export."""

import math
from pathlib import Path
from typing import Any

import torch

from metaradar.detection.default.calibration import calibrate_default
from metaradar.detection.weights import MODEL_FILE, save_network
from metaradar.errors import InputError
from metaradar.networks.default import DefaultNetwork
from metaradar.training.base import TrainingModule

GRADIENT_NORM = 5.0


class DetectorModule(TrainingModule):
    """Trains those parameters of `network` that require a gradient."""

    def __init__(self, network: DefaultNetwork, learning_rate: float, calibration_trials: int) -> None:
        super().__init__()
        if not min(learning_rate, calibration_trials) > 0:
            raise InputError("the model's learning_rate and calibration_trials must be positive")
        self.network, self.learning_rate, self.calibration_trials = network, learning_rate, calibration_trials

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, self.learning_rate, betas=(0.9, 0.99), fused=True)
        steps = self.trainer.max_steps

        def rate(step: int) -> float:
            return min((step + 1) / (0.03 * steps + 1), 0.005 + (1 + math.cos(math.pi * step / steps)) / 2)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        # A rare false alarm gives a gradient hundreds of times the usual one.
        torch.nn.utils.clip_grad_norm_(self.parameters(), self.trainer.gradient_clip_val or GRADIENT_NORM)

    def export(self, directory: Path) -> None:
        save_network(directory / MODEL_FILE, self.network, calibrate_default(self.network, self.calibration_trials))
