"""Training the default group recogniser."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, smooth_l1_loss
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from metaradar.data.hrrp import HrrpDataModule, SceneBatch
from metaradar.data.hrrp_libraries import MAX_LABELS
from metaradar.errors import InputError
from metaradar.groups.learned.gallery import DECOYS, merged_log_odds
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.loading import METHODS, load_recognizer, model_file
from metaradar.networks.parts import Recipe
from metaradar.networks.supcon import SupCon, build_loss
from metaradar.simulation.monopulse_scenes import ABSENT
from metaradar.training.groups.enrolment import prototype_loss
from metaradar.training.groups.examples import GroupExamples
from metaradar.training.groups.fitting import fit_default
from metaradar.training.groups.optimizer import KernelMuon
from metaradar.training.groups.tuning import fit_clustered
from metaradar.training.swappable import SwappableModule

CLASS_WEIGHT, MERGED_WEIGHT = 2, 4
# Of the learning rate, for the vehicles that the starting weights already know.
REFINING = 0.25


class GroupModule(SwappableModule):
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
        from_scratch: bool = False,
    ) -> None:
        super().__init__(learning_rate)
        sizes = {"locator_width": locator_width, "encoder_width": encoder_width, "features": features}
        for name, size in {**sizes, "fitting_scenes": fitting_scenes}.items():
            if not isinstance(size, int) or size < 2:
                raise InputError(f"{name} must be a whole number from 2 up, not {size!r}")
        if not (learning_rate > 0 and temperature > 0 and weight_decay >= 0):
            raise InputError("learning_rate and temperature must be above 0, and weight_decay 0 or more")
        if not 0 <= rejected < 1:
            raise InputError(f"rejected must be a share from 0 to below 1, not {rejected!r}")
        if not isinstance(from_scratch, bool):
            raise InputError(f"from_scratch must be true or false, not {from_scratch!r}")
        self.model = GroupModel(range_step_m, **sizes)
        with torch.random.fork_rng([]):
            shipped = None if from_scratch else load_recognizer()
        self._start = shipped if isinstance(shipped, LearnedRecognizer) and shipped.model.sizes == sizes else None
        if self._start:
            self.model.load_state_dict(self._start.model.state_dict())
        self.class_head = nn.Linear(features, MAX_LABELS + DECOYS)
        # Used in training only, to keep in the embedding what a vehicle enrolled later may differ by.
        self.size_head = nn.Linear(features, 2)
        self.temperature = temperature
        self.criterion: nn.Module = SupCon(temperature)
        self.weight_decay = weight_decay
        self.rejected = rejected
        self.fitting_scenes = fitting_scenes

    @property
    def _data(self) -> HrrpDataModule:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @torch.no_grad()
    def setup(self, stage: str) -> None:
        """Start the classes that the shipped recogniser also has from its classifier. A checkpoint is loaded later."""
        if stage == "fit" and self._start:
            theirs, gallery = [*self._start.names, *range(DECOYS)], self._start.gallery
            for row, name in enumerate([*self._data.names, *range(DECOYS)]):
                if name in theirs:
                    self.class_head.weight[row] = gallery.weight[theirs.index(name)]
                    self.class_head.bias[row] = gallery.bias[theirs.index(name)]

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        return super().load_state_dict({"model.knows_ground": torch.zeros(()), **state_dict}, strict, assign)

    def exported_network(self) -> GroupModel:
        return self.model

    def swap(self, name: str, recipe: Recipe) -> None:
        if name == "encoder":
            self.model.swap(name, recipe)
        elif name == "loss":
            self.criterion = build_loss(recipe, self.model.sizes["features"], MAX_LABELS + DECOYS, self.temperature)
        else:
            super().swap(name, recipe)

    def compilable(self) -> list[nn.Module]:
        return [self.model.locator, self.model.encoder]

    def training_step(self, batch: SceneBatch) -> Tensor:
        examples = GroupExamples.of(self.model, batch, len(self._data.names), training=True)
        classes, single = len(self._data.names) + DECOYS, examples.labels != ABSENT
        logits = self.class_head(examples.embeddings)[:, :classes].float()
        embeddings, labels = examples.embeddings[single], examples.labels[single]
        known = labels < classes
        losses = {
            "locator": examples.locator_loss,
            "supcon": self.criterion(embeddings[known], labels[known]),
            "class": CLASS_WEIGHT * cross_entropy(logits[single][known], labels[known]),
            "merged": MERGED_WEIGHT
            * binary_cross_entropy_with_logits(merged_log_odds(logits), examples.merged.float()),
            "enrolment": prototype_loss(embeddings, labels),
            "size": smooth_l1_loss(self.size_head(embeddings), (examples.extent_m[single] / 3).log1p(), beta=0.1),
        }
        loss = torch.stack(list(losses.values())).sum()
        self.log("train/loss", loss)
        self.log_dict({f"train/{name}_loss": value for name, value in losses.items()})
        return loss

    def validation_step(self, batch: SceneBatch) -> None:
        examples = GroupExamples.of(self.model, batch, len(self._data.names))
        classes = len(self._data.names) + DECOYS
        known = examples.labels < classes
        right = (self.class_head(examples.embeddings)[:, :classes].argmax(1) == examples.labels)[known].float().mean()
        self.log("val/label_right", right)
        self.log("val/count_right", examples.counted)
        self.log("val/score", (right + examples.counted) / 2)
        self.watch_embeddings(examples.embeddings, examples.labels)

    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer:
        # Muon suits hidden layers only, and which those are in another encoder is not known.
        networks = [self.model.locator] if self.model.parts else [self.model.locator, self.model.encoder]
        hidden = [layer for network in networks for layer in list(network.children())[:-1]]
        kernels = [each for layer in hidden for each in layer.parameters() if each.ndim > 1]
        others = [each for each in parameters if all(each is not kernel for kernel in kernels)]
        return KernelMuon(kernels, others, self.learning_rate, self.weight_decay)

    def stock_schedule(self, optimizer: Optimizer, steps: int) -> LambdaLR:
        peak = REFINING if self._start and self._start.names == self._data.names else 1
        return LambdaLR(
            optimizer, lambda step: peak * min((step + 1) / (0.03 * steps + 1), 1, 1.5 * (1 - step / steps))
        )

    def export(self, directory: Path) -> None:
        default = fit_default(self.model, self.class_head, self._data, 2 * self.fitting_scenes, self.rejected)
        fitted = chain([("default", default)], fit_clustered(self._data, self.fitting_scenes))
        for method, recognizer in tqdm(fitted, "Fitting", len(METHODS), leave=False, delay=2):
            recognizer.save(model_file(directory, method))
