"""What the training command expects of a LightningModule."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.nn.functional import normalize

from metaradar.errors import InputError
from metaradar.training.board import boards

SHOWN_EMBEDDINGS = 256
COLLAPSED_SPREAD = 1e-4


class TrainingModule(LightningModule, ABC):
    """Subclasses use automatic optimisation, and log `train/loss` and a higher-is-better `val/score`."""

    _watched_step = -1

    @abstractmethod
    def export(self, directory: Path) -> None:
        """Write the trained model into `directory`. Called on rank 0, after training."""

    def log(self, *args: Any, **options: Any) -> None:  # type: ignore[override]
        """Lightning's `log`, with validation values averaged over ranks and all batches weighted alike."""
        options["sync_dist"] = options.get("sync_dist") or not self.training
        options["batch_size"] = options.get("batch_size") or 1
        super().log(*args, **options)

    def watch_embeddings(self, embeddings: Tensor, labels: Tensor) -> None:
        """Show embeddings in TensorBoard, and stop the run if they have collapsed.

        Only the first call of each validation is looked at.

        Args:
            embeddings: `[..., width]`.
            labels: `[...]`, the class of each embedding.
        """
        if self.trainer.sanity_checking or self._watched_step == self.global_step:
            return
        self._watched_step = self.global_step
        points = normalize(embeddings.detach().flatten(end_dim=-2).cpu().float(), dim=-1)
        if not points.isfinite().all():
            raise InputError(f"the embeddings are not finite at step {self.global_step}; lower the learning rate")
        if len(points) > 1 and (points - points.mean(0)).norm(dim=-1).max() < COLLAPSED_SPREAD:
            raise InputError(
                f"the embeddings have collapsed to one direction at step {self.global_step}; lower the learning rate"
            )
        shown = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:SHOWN_EMBEDDINGS]
        self._show(points[shown], labels.flatten().cpu()[shown])

    def _show(self, points: Tensor, labels: Tensor) -> None:
        first, second = torch.triu_indices(len(points), len(points), offset=1)
        similarity = (points @ points.T)[first, second].float()
        same = labels[first] == labels[second]
        for board in boards(self.trainer):
            board.add_embedding(points, labels.tolist(), global_step=self.global_step, tag="embeddings")
            for name, pairs in {"same_class": same, "other_class": ~same}.items():
                if pairs.any():
                    board.add_histogram(f"similarity/{name}", similarity[pairs], self.global_step, bins="sqrt")
