"""Checks on settings, made before any work starts."""

from typing import Any

import torch
from omegaconf import DictConfig, OmegaConf

from metaradar.errors import InputError, whole_number

STEPS, STEPS_WITH_SOAP = 1500, 600


def require_whole(config: DictConfig, key: str, minimum: int = 1) -> None:
    whole_number(key, OmegaConf.select(config, key), minimum)


def resolved(config: DictConfig) -> dict[str, Any]:
    """A run's settings as plain values. This fails on any that is missing, and on a bad seed."""
    settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    require_whole(config, "seed", minimum=0)
    if config.seed >= 2**32:
        raise InputError(f"seed must be below 2**32, not {config.seed}")
    return settings


def settle_training(config: DictConfig) -> None:
    """SOAP is for training from scratch with no optimiser of one's own, and `max_steps=auto` follows it."""
    if config.model.get("soap") and (config.get("optimizer") or config.model.get("start_from")):
        config.model.soap = False
    if config.trainer.max_steps == "auto":
        config.trainer.max_steps = STEPS_WITH_SOAP if config.model.get("soap") else STEPS


def check_training(config: DictConfig) -> None:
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
    if clip not in (None, "auto") and not (isinstance(clip, int | float) and clip > 0):
        raise InputError(f"trainer.gradient_clip_val must be above 0, auto or null, not {clip!r}")
    if config.export not in ("best", "last"):
        raise InputError(f"export must be best or last, not {config.export!r}")
    if not isinstance(config.compile, bool) and config.compile not in torch.compiler.list_backends(()):
        raise InputError(f"compile must be true, false or a backend of torch.compile, not {config.compile!r}")
    if not isinstance(config.resume, bool):
        raise InputError("resume must be true or false; name the run to continue with hydra.run.dir")


def monitor_mode(config: DictConfig) -> str:
    """`max` or `min`: which way the monitored value is better."""
    direction = config.monitor_direction
    if direction is None and config.monitor == "val/score":
        direction = "maximize"
    elif direction is None:
        # `direction` belongs to the objective, and says nothing of another value.
        direction = config.direction if config.objective == config.monitor else "maximize"
        if direction == "maximize" and ("loss" in str(config.monitor) or config.direction != direction):
            raise InputError(f"say which way {config.monitor} is better: monitor_direction=minimize or maximize")
    if direction not in ("maximize", "minimize"):
        raise InputError(f"direction and monitor_direction must be maximize or minimize, not {direction!r}")
    return direction[:3]
