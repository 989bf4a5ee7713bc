"""Saving checkpoints, and turning one into the run's model."""

import pickle
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from metaradar.errors import InputError
from metaradar.files import atomic
from metaradar.training.base import TrainingModule

FORMAT_VERSION = 2


def checkpoint_path(directory: Path, name: str) -> Path:
    return directory / "checkpoints" / f"{name}.ckpt"


def keep_best_and_last(directory: Path, monitor: str) -> list[ModelCheckpoint]:
    """Both are saved after a validation. `last` comes second, so it never counts on a `best` not yet written."""
    return [
        ModelCheckpoint(
            checkpoint_path(directory, name).parent,
            filename=name,
            monitor=metric,
            mode="max",
            save_on_train_epoch_end=False,
            enable_version_counter=False,
        )
        for name, metric in (("best", monitor), ("last", None))
    ]


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning stages a checkpoint in the temporary directory, and a move between disks can be cut short."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        with atomic(path) as scratch:
            torch.save({**checkpoint, "metaradar_version": FORMAT_VERSION}, scratch)

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = checkpoint["metaradar_version"]
        except (pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
            raise InputError(f"{path} is damaged, or is not a metaradar checkpoint") from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has checkpoint format {version}; upgrade metaradar to open it")
        return checkpoint


class Export(Callback):
    """Writes the model of the `best` or `last` checkpoint into the run's `model/`."""

    def __init__(self, checkpoint: str) -> None:
        self.checkpoint = checkpoint

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TrainingModule)
        if trainer.is_global_zero:
            directory = Path(trainer.default_root_dir)
            saved = AtomicCheckpointIO().load_checkpoint(checkpoint_path(directory, self.checkpoint))
            pl_module.on_load_checkpoint(saved)
            pl_module.load_state_dict(saved["state_dict"])
            (directory / "model").mkdir(exist_ok=True)
            # Lightning has already moved the module back to the CPU.
            pl_module.to(trainer.strategy.root_device).eval().export(directory / "model")
            pl_module.cpu()
        trainer.strategy.barrier()
