"""A run's `config.yaml`: reading it safely, and resuming with the settings that it holds."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict
from pytorch_lightning.utilities import rank_zero_only

from metaradar.cli.run.checks import resolved
from metaradar.cli.run.record import read_record
from metaradar.errors import InputError
from metaradar.networks.parts import require_trust
from metaradar.training.swappable import PARTS

# Overrides that say where a run is, how long it lasts and how it is reported, and not what it learns.
_INCIDENTAL = re.compile(r"[+~]*(resume|hydra|trainer|patience|export|callbacks|limits|logger|trust_code)\b")


def stored_settings(directory: Path) -> dict[str, Any]:
    """The run's settings as plain values. Nothing in them is resolved or imported."""
    stored: Any = OmegaConf.to_container(OmegaConf.load(path := directory / "config.yaml"))
    if not isinstance(stored, dict) or not {"seed", "trainer", "data", "model"} <= stored.keys():
        raise InputError(f"{path} is not the config of a training run")
    return stored


def trusted(directory: Path, stored: dict[str, Any], trust_code: bool) -> dict[str, Any]:
    """Sections of a run's settings, made fit to build. A run may come from someone else, so it cannot trust itself."""
    path = directory / "config.yaml"
    require_trust(path, stored, trust_code, own=("training", "networks", "data", "simulation"))
    if "${" in str(stored) and not trust_code:
        raise InputError(f"{path} holds an interpolation, which could name any code; if you trust it, set trust_code")
    if "trust_code" in (stored.get("model") or {}):
        return stored | {"model": stored["model"] | {"trust_code": trust_code}}
    return stored


def resume_as_started(directory: Path, config: DictConfig) -> None:
    """Refuse a command that changes the run's seed, data, model or parts.

    If the command is the one that started the run, only the config files have changed, as they may in a new release.
    `config` then takes the run's own settings.
    """
    stored = stored_settings(directory)
    for name in ("supcon_weight", "meta_weight"):  # These losses are off unless asked for, or begun with.
        if config.model.get(name, 0) is None and isinstance(stored["model"].get(name), int | float):
            config.model[name] = stored["model"][name]
    changes = _changes(stored, resolved(config))
    if not changes:
        return
    record, typed = read_record(directory), list(HydraConfig.get().overrides.task)
    if record is None or _essential(record["overrides"]) != _essential(typed):
        key, (before, now) = next(iter(changes.items()))
        raise InputError(
            f"{directory} was trained with {key}={before}, not {now}; resume it with the command that started it"
        )
    sections = {section: stored.get(section) for section in (key.partition(".")[0] for key in changes)}
    with open_dict(config):
        for section, settings in trusted(directory, sections, config.trust_code).items():
            config[section] = settings
    if not any(each.startswith("trainer.max_steps=") for each in typed):
        config.trainer.max_steps = int(stored["trainer"]["max_steps"])
    rank_zero_only(print)(f"The config files have changed. This run keeps its own {', '.join(changes)}")


def _changes(stored: dict[str, Any], settings: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each setting that differs, before and now. One that is newer than the run may be there, if it is off."""
    before, now = (
        pd.json_normalize({key: each.get(key) for key in ("seed", "data", "model", *PARTS)}).to_dict("records")[0]
        for each in (stored, settings)
    )
    return {
        key: (before.get(key), now.get(key))
        for key in before | now
        if before.get(key) != now.get(key) and (key in before or now[key]) and key != "model.trust_code"
    }


def _essential(overrides: list[str]) -> set[str]:
    return {each for each in overrides if not _INCIDENTAL.match(each)}
