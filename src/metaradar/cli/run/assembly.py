"""From a config to the objects that `train` and `evaluate` share."""

import logging
import os
import warnings
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.utils import get_object, instantiate
from lightning_fabric.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import disable_possible_user_warnings

from metaradar.cli.run.checks import resolved
from metaradar.cli.run.directory import run_directory
from metaradar.cli.run.record import write_record
from metaradar.errors import InputError
from metaradar.evaluation.report.callback import Report
from metaradar.files import atomic
from metaradar.training.callbacks.checkpoints import AtomicCheckpointIO

# At import, because a spawned rank runs none of this package's code before Lightning starts to announce itself.
for _library in ("pytorch_lightning", "lightning_fabric"):
    logging.getLogger(_library).setLevel(logging.WARNING)
logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
disable_possible_user_warnings()
warnings.filterwarnings("ignore", "Checkpoint directory .* exists and is not empty")
warnings.filterwarnings("ignore", ".*LeafSpec.* is deprecated", module="pytorch_lightning")


def build(node: DictConfig, **changes: Any) -> Any:
    # Plain lists and dicts, so that nothing from OmegaConf ends up in a checkpoint.
    return instantiate(node, **changes, _convert_="all")


def chosen(group: DictConfig) -> list[DictConfig]:
    """The entries that name a class. The rest are switched off, or hold only `debug` sizes for one that is."""
    return [node for node in group.values() if isinstance(node, DictConfig) and "_target_" in node]


def _limited(node: DictConfig, limits: dict[str, float]) -> dict[str, float]:
    """A benchmark's sizes, from its config or its defaults, cut down to the `limits` of a debug run."""
    parameters = signature(get_object(node._target_)).parameters if limits else {}
    defaults = {name: each.default for name, each in parameters.items()}
    sizes = {name: node.get(name, defaults.get(name)) for name in limits}
    return {name: min(size, limits[name]) for name, size in sizes.items() if isinstance(size, int | float)}


def build_trainer(config: DictConfig, title: str, callbacks: list[Callback]) -> Trainer:
    """A trainer that runs `callbacks`, then the configured benchmarks, then writes the report."""
    directory, settings = run_directory(), resolved(config)
    overrides = list(HydraConfig.get().overrides.task)
    benchmarks = [build(node, **_limited(node, config.get("limits", {}))) for node in chosen(config.callbacks)]
    loggers = [build(node) for node in chosen(config.logger)]
    report = Report(title, overrides, OmegaConf.to_yaml(settings))
    # Inside a Slurm job Lightning would take every spawned rank for Slurm's one task.
    environment = [LightningEnvironment()] if "spawn" in str(config.trainer.strategy) else []
    try:
        return Trainer(
            **build(config.trainer),
            default_root_dir=directory,
            logger=loggers or False,
            callbacks=[_Start(directory, settings, overrides), *callbacks, *benchmarks, report],
            plugins=[AtomicCheckpointIO(), *environment],
            # Training is one endless stream of episodes, so there are no epochs to count.
            check_val_every_n_epoch=None,
            # Meta-learning adapts during validation.
            inference_mode=False,
            num_sanity_val_steps=0,
            enable_progress_bar=False,
            enable_model_summary=False,
            enable_autolog_hparams=False,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from error


class _Start(Callback):
    """Shares the cores out among the ranks, and records the run once its data has been accepted."""

    def __init__(self, directory: Path, settings: dict[str, Any], overrides: list[str]) -> None:
        self.directory = directory
        self.settings = settings
        self.overrides = overrides

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.num_devices > 1 and "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(max(1, torch.get_num_threads() // trainer.num_devices))
        if not trainer.is_global_zero:
            return
        write_record(
            self.directory,
            overrides=self.overrides,
            seed=self.settings["seed"],
            device=trainer.strategy.root_device.type,
            ranks=trainer.world_size,
            threads=torch.get_num_threads(),
        )
        with atomic(self.directory / "config.yaml") as scratch:
            OmegaConf.save(self.settings, scratch)
