"""`metaradar train`: fit, export, score and report."""

from inspect import isclass, signature
from pathlib import Path
from typing import Any, get_type_hints

from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Callback, seed_everything

from metaradar.cli.assembly import build, build_trainer, require_whole, resolved
from metaradar.cli.directory import require_same_training, require_unused, run_directory
from metaradar.data.seeded import SeededDataModule
from metaradar.errors import InputError
from metaradar.evaluation.history import History
from metaradar.training.base import TrainingModule
from metaradar.training.checkpoints import Export, checkpoint_path, keep_best_and_last
from metaradar.training.guards import FiniteGuard
from metaradar.training.progress import Progress
from metaradar.training.stopping import Patience, ValidateLastStep


def run(config: DictConfig) -> None:
    directory, settings = run_directory(), resolved(config)
    _check(config)
    last = checkpoint_path(directory, "last")
    resuming = config.resume and last.exists()
    if resuming:
        require_same_training(directory, settings)
    elif not (config.resume and checkpoint_path(directory, "best").exists()):
        require_unused(directory, ", or add resume=true to continue that run")
    seed_everything(config.seed, verbose=False)
    datamodule, module = build(config.data), build(config.model)
    _check_batches(datamodule, module)
    trainer = build_trainer(config, "Training report", _callbacks(config, directory))
    trainer.fit(module, datamodule=datamodule, ckpt_path=last if resuming else None, weights_only=True)


def _check(config: DictConfig) -> None:
    for key in ("max_steps", "val_check_interval", "log_every_n_steps", "accumulate_grad_batches"):
        require_whole(config, f"trainer.{key}")
    if config.trainer.val_check_interval % config.trainer.accumulate_grad_batches:
        # A checkpoint between two optimiser steps would lose the gradient gathered so far.
        raise InputError("trainer.val_check_interval must be a multiple of trainer.accumulate_grad_batches")
    if str(config.trainer.precision) not in ("32", "32-true", "bf16-mixed"):
        # Samples are complex64, and clutter's power overflows float16.
        raise InputError(f"trainer.precision must be 32-true or bf16-mixed, not {config.trainer.precision}")
    for key in ("patience", "trainer.limit_val_batches"):
        if OmegaConf.select(config, key) is not None:
            require_whole(config, key)
    clip = config.trainer.gradient_clip_val
    if clip is not None and not (isinstance(clip, int | float) and clip > 0):
        raise InputError(f"trainer.gradient_clip_val must be above 0, or null, not {clip!r}")
    if config.export not in ("best", "last"):
        raise InputError(f"export must be best or last, not {config.export!r}")
    if not isinstance(config.resume, bool):
        raise InputError("resume must be true or false; name the run to continue with hydra.run.dir")


def _check_batches(datamodule: SeededDataModule, module: TrainingModule) -> None:
    """Where both sides annotate the batch, the data must draw the kind that the model takes."""
    drawn = get_type_hints(datamodule.draw).get("return", Any)
    taken = get_type_hints(module.training_step).get(next(iter(signature(module.training_step).parameters)), Any)
    if Any not in (drawn, taken) and isclass(drawn) and isclass(taken) and not issubclass(drawn, taken):
        raise InputError(
            f"{type(module).__name__} cannot train on {type(datamodule).__name__}; choose data and a model that match"
        )


def _callbacks(config: DictConfig, directory: Path) -> list[Callback]:
    return [
        FiniteGuard(),
        Progress(config.monitor),
        ValidateLastStep(),
        Export(config.export),
        History(config.monitor, config.export),
        *([Patience(config.monitor, config.patience)] if config.patience else []),
        *keep_best_and_last(directory, config.monitor),
    ]
