"""`metaradar train`: fit, export, score and report."""

from inspect import isclass, signature
from pathlib import Path
from typing import Any, get_args, get_type_hints

import torch
from omegaconf import DictConfig
from pytorch_lightning import Callback, seed_everything

from metaradar.cli.run.assembly import build, build_trainer, build_training_module
from metaradar.cli.run.checks import check_training, monitor_mode, resolved, settle_training
from metaradar.cli.run.directory import require_unused, run_directory
from metaradar.cli.run.stored_config import resume_as_started
from metaradar.data.seeded import SeededDataModule
from metaradar.errors import InputError
from metaradar.evaluation.report.history import History
from metaradar.training.base import TrainingModule
from metaradar.training.callbacks.checkpoints import Export, checkpoint_path, keep_best_and_last
from metaradar.training.callbacks.compiling import Compile
from metaradar.training.callbacks.guards import FiniteGuard
from metaradar.training.callbacks.logs import LearningRate
from metaradar.training.callbacks.progress import Progress
from metaradar.training.callbacks.stopping import Patience, ValidateLastStep


def run(config: DictConfig) -> None:
    directory = run_directory()
    last = checkpoint_path(directory, "last")
    settle_training(config)
    resolved(config)
    check_training(config)
    callbacks = _callbacks(config, directory)
    if resuming := config.resume and last.exists():
        resume_as_started(directory, config)
    elif not (config.resume and checkpoint_path(directory, "best").exists()):
        require_unused(directory, ", or add resume=true to continue that run")
    # glibc keeps freed memory up to twice the largest block freed so far. Without this, every step maps its own anew.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    seed_everything(config.seed, verbose=False)
    datamodule, module = build(config.data), build_training_module(config)
    _check_batches(datamodule, module)
    trainer = build_trainer(config, "Training report", callbacks, module.GRADIENT_NORM)
    trainer.fit(module, datamodule=datamodule, ckpt_path=last if resuming else None, weights_only=True)
    if config.trainer.get("fast_dev_run"):
        print("The trial run passed. It exports and scores nothing.")


def _check_batches(datamodule: SeededDataModule, module: TrainingModule) -> None:
    """Where both sides annotate the batch, the data must draw the kind that the model takes."""
    drawn = get_type_hints(datamodule.draw).get("return", Any)
    taken = get_type_hints(module.training_step).get(next(iter(signature(module.training_step).parameters)), Any)
    if get_args(drawn) and isclass(taken) and taken in get_args(drawn):
        if not isinstance(datamodule.batch_at("val", 0), taken):
            raise InputError(f"{type(module).__name__} needs data.batch={taken.__name__.lower()}")
    elif Any not in (drawn, taken) and isclass(drawn) and isclass(taken) and not issubclass(drawn, taken):
        raise InputError(
            f"{type(module).__name__} cannot train on {type(datamodule).__name__}; choose data and a model that match"
        )


def _callbacks(config: DictConfig, directory: Path) -> list[Callback]:
    mode, export = monitor_mode(config), Export(config.export, bool(config.compile))
    training = [FiniteGuard(), LearningRate(), Progress(config.monitor)]
    if config.compile:
        training.append(Compile("inductor" if config.compile is True else config.compile))
    if config.trainer.get("fast_dev_run"):
        return training
    return [
        *training,
        ValidateLastStep(),
        export,
        History(config.monitor, export),
        *([Patience(config.monitor, config.patience, mode)] if config.patience else []),
        *keep_best_and_last(directory, config.monitor, mode),
    ]
