"""What the training command expects of a LightningModule."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import normalize

from metaradar.errors import InputError
from metaradar.networks.storage import require_fit
from metaradar.training.board import boards
from metaradar.training.ranks import gather

SHOWN_EMBEDDINGS = 256
COLLAPSED_SPREAD = 1e-4
# An untrained projector may be this narrow too, so it counts only in a model that is failing.
NARROW_SPREAD = 0.1


class TrainingModule(LightningModule, ABC):
    """Subclasses use automatic optimisation, and log `train/loss` and a higher-is-better `val/score`."""

    # What `trainer.gradient_clip_val=auto` stands for.
    GRADIENT_NORM: float | None = None

    def __init__(self) -> None:
        super().__init__()
        self._validation: list[tuple[str, float]] = []
        self._watched_step = -1

    @abstractmethod
    def export(self, directory: Path) -> None:
        """Write the trained model into `directory`. Called on rank 0, after training."""

    def compilable(self) -> list[nn.Module]:
        """The parts that `compile=true` hands to `torch.compile`."""
        return list(self.children())

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        if strict:
            require_fit("the checkpoint", state_dict, self)
        return super().load_state_dict(state_dict, strict, assign)

    def log(self, name: str, value: Any, *args: Any, **options: Any) -> None:  # type: ignore[override]
        """Lightning's `log`, except that validation values are held back, to be averaged over batches and ranks."""
        if self.training:
            super().log(name, value, *args, **options)
        else:
            self._validation.append((name, torch.as_tensor(value).item()))

    def on_validation_epoch_end(self) -> None:
        # Lightning's sync_dist pairs values up by position, so it mixes them up or hangs if a rank skips a name.
        values: dict[str, list[float]] = {}
        for logged in gather(self.trainer.world_size, self._validation):
            for name, value in logged:
                values.setdefault(name, []).append(value)
        self._validation = []
        for name, each in values.items():
            super().log(name, sum(each) / len(each))

    def watch_embeddings(
        self, embeddings: Tensor, labels: Tensor, projected: Tensor | None = None, failing: bool = False
    ) -> None:
        """Show embeddings in TensorBoard, and stop the run if they have collapsed.

        Only the first call of each validation is looked at.

        Args:
            embeddings: `[..., width]`.
            labels: `[...]`, the class of each embedding.
            projected: `[..., features]`, what the loss sees of them, if there are layers between. Once those have
                collapsed, the encoder learns nothing more.
            failing: Whether the model scores about as chance would.
        """
        if self.trainer.sanity_checking or self._watched_step == self.global_step:
            return
        self._watched_step = self.global_step
        points = self._spread("embeddings", embeddings, COLLAPSED_SPREAD)
        if projected is not None:
            self._spread("projector's outputs", projected, NARROW_SPREAD if failing else COLLAPSED_SPREAD)
        shown = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:SHOWN_EMBEDDINGS]
        self._show(points[shown], labels.flatten().cpu()[shown])

    def _spread(self, name: str, vectors: Tensor, least: float) -> Tensor:
        """`vectors` as rows of unit length, which must point in more than one direction."""
        points = normalize(vectors.detach().flatten(end_dim=-2).cpu().float(), dim=-1)
        if not points.isfinite().all():
            raise InputError(f"the {name} are not finite at step {self.global_step}; lower the learning rate")
        if len(points) > 1 and (points - points.mean(0)).norm(dim=-1).max() < least:
            raise InputError(
                f"the {name} have collapsed to one direction at step {self.global_step}; lower the learning rate"
            )
        return points

    def _show(self, points: Tensor, labels: Tensor) -> None:
        first, second = torch.triu_indices(len(points), len(points), offset=1)
        similarity = (points @ points.T)[first, second].float()
        same = labels[first] == labels[second]
        for board in boards(self.trainer):
            board.add_embedding(points, labels.tolist(), global_step=self.global_step, tag="embeddings")
            for name, pairs in {"same_class": same, "other_class": ~same}.items():
                if pairs.any():
                    board.add_histogram(f"similarity/{name}", similarity[pairs], self.global_step, bins="sqrt")
