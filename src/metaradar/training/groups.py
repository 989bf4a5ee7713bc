"""Training the default group recogniser."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from metaradar.data.hrrp import HrrpDataModule, SceneBatch
from metaradar.data.hrrp_libraries import MAX_LABELS
from metaradar.errors import InputError
from metaradar.groups.learned.gallery import DECOYS
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.loading import model_file
from metaradar.networks.supcon import supcon_loss
from metaradar.training.base import TrainingModule
from metaradar.training.groups_fitting import Examples, fit_default
from metaradar.training.groups_optimizer import KernelMuon
from metaradar.training.groups_tuning import fit_clustered


class GroupModule(TrainingModule):
    """See `conf/model/groups.yaml` for the settings."""

    def __init__(
        self,
        range_step_m: float = 0.15,
        locator_width: int = 80,
        encoder_width: int = 80,
        features: int = 32,
        temperature: float = 0.2,
        learning_rate: float = 8e-3,
        weight_decay: float = 0.05,
        rejected: float = 0.01,
        fitting_scenes: int = 2400,
    ) -> None:
        super().__init__()
        sizes = {"locator_width": locator_width, "encoder_width": encoder_width, "features": features}
        for name, size in {**sizes, "fitting_scenes": fitting_scenes}.items():
            if not isinstance(size, int) or size < 2:
                raise InputError(f"{name} must be a whole number from 2 up, not {size!r}")
        if not (learning_rate > 0 and temperature > 0 and weight_decay >= 0):
            raise InputError("learning_rate and temperature must be above 0, and weight_decay 0 or more")
        if not 0 <= rejected < 1:
            raise InputError(f"rejected must be a share from 0 to below 1, not {rejected!r}")
        self.model = GroupModel(range_step_m, **sizes)
        self.class_head = nn.Linear(features, MAX_LABELS + DECOYS)
        # Used in training only, to keep in the embedding what a vehicle enrolled later may differ by.
        self.size_head = nn.Linear(features, 2)
        self.temperature = temperature
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.rejected = rejected
        self.fitting_scenes = fitting_scenes

    @property
    def _data(self) -> HrrpDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def training_step(self, batch: SceneBatch) -> Tensor:
        examples = Examples.of(self.model, batch, len(self._data.names))
        embeddings, labels = examples.embeddings, examples.labels
        losses = {
            "locator": examples.density.loss(batch.position_m, batch.present),
            "supcon": supcon_loss(embeddings, labels, self.temperature),
            "class": cross_entropy(self.class_head(embeddings), labels),
            "size": smooth_l1_loss(self.size_head(embeddings), (examples.extent_m / 3).log1p(), beta=0.1),
        }
        loss = torch.stack(list(losses.values())).sum()
        self.log("train/loss", loss)
        self.log_dict({f"train/{name}_loss": value for name, value in losses.items()})
        return loss

    def validation_step(self, batch: SceneBatch) -> None:
        examples = Examples.of(self.model, batch, len(self._data.names))
        right = (self.class_head(examples.embeddings).argmax(1) == examples.labels).float().mean()
        self.log("val/label_right", right)
        self.log("val/count_right", examples.counted)
        self.log("val/score", (right + examples.counted) / 2)
        self.watch_embeddings(examples.embeddings, examples.labels)

    def configure_optimizers(self) -> Any:
        hidden = [layer for network in (self.model.locator, self.model.encoder) for layer in list(network)[:-1]]
        kernels = [each for layer in hidden for each in layer.parameters() if each.ndim > 1]
        others = [each for each in self.parameters() if all(each is not kernel for kernel in kernels)]
        optimizer = KernelMuon(kernels, others, self.learning_rate, self.weight_decay)
        steps = self.trainer.max_steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (0.03 * steps + 1), 1, 1.5 * (1 - step / steps))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def export(self, directory: Path) -> None:
        default = fit_default(self.model, self.class_head, self._data, 2 * self.fitting_scenes, self.rejected)
        for method, recognizer in [("default", default), *fit_clustered(self._data, self.fitting_scenes)]:
            recognizer.save(model_file(directory, method))
