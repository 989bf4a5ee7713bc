"""Which processes a run has, and who starts them."""

import os
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies.launchers import _SubprocessScriptLauncher
from pytorch_lightning.utilities import rank_zero_only

from metaradar.errors import InputError


def _alone(trainer: DictConfig) -> bool:
    one = trainer.devices == 1 or (OmegaConf.is_list(trainer.devices) and len(trainer.devices) == 1)
    return one and trainer.num_nodes == 1


def _started_outside(trainer: DictConfig) -> bool:
    """Whether torchrun or srun has started each rank. Inside a Slurm job Lightning assumes so, even if not."""
    if _alone(trainer) or "spawn" in str(trainer.strategy):
        return False
    return trainer.num_nodes != 1 or "TORCHELASTIC_RUN_ID" in os.environ or os.environ.get("SLURM_NTASKS", "1") != "1"


def is_first(trainer: DictConfig) -> bool:
    """Whether this process is the one that writes the run's directory."""
    return _alone(trainer) or not getattr(rank_zero_only, "rank", 0)


def process_arguments(trainer: DictConfig) -> dict[str, Any]:
    """Arguments of `Trainer` that replace the config's, where Lightning would guess wrongly."""
    arguments: dict[str, Any] = {"plugins": []}
    if trainer.accelerator == "auto":
        # Lightning would take Apple's GPU, which has neither float64 nor several ranks.
        arguments["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if _started_outside(trainer):
        return arguments
    if _alone(trainer):
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
    if _alone(trainer) or "SLURM_NTASKS" in os.environ or "spawn" in str(trainer.strategy):
        arguments["plugins"] = [LightningEnvironment()]
    strategy = "ddp" if trainer.strategy == "auto" and not _alone(trainer) else str(trainer.strategy)
    if _sweeping() and strategy.partition("_find")[0] == "ddp":
        arguments["strategy"] = strategy.replace("ddp", "ddp_spawn")
    return arguments


def require_no_replay(trainer: Trainer) -> None:
    """A strategy that starts its ranks by running the command again would run the whole sweep in each."""
    launcher = trainer.strategy.launcher
    replays = isinstance(launcher, _SubprocessScriptLauncher) and trainer.world_size > 1
    if _sweeping() and replays and not launcher.cluster_environment.creates_processes_externally:  # type: ignore[union-attr]
        raise InputError("this trainer.strategy would start the whole sweep again for each rank; use ddp_spawn")


def _sweeping() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN
