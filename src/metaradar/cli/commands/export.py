"""`metaradar export`: turn any checkpoint of a run into a model."""

import shutil
from pathlib import Path

from omegaconf import DictConfig, OmegaConf
from pytorch_lightning import Trainer, seed_everything

from metaradar.cli.run.assembly import build, build_training_module
from metaradar.cli.run.lock import held
from metaradar.cli.run.quiet import quiet_lightning
from metaradar.cli.run.stored_config import stored_settings, trusted
from metaradar.detection.base import as_device
from metaradar.errors import InputError
from metaradar.files import atomic
from metaradar.training.callbacks.checkpoints import checkpoint_path, export_checkpoint

# What sets the size of each model's calibration.
_SIZES = ("calibration_trials", "fit_batches", "fitting_scenes")


def run(config: DictConfig) -> None:
    source = Path(str(config.model_dir))
    named = config.checkpoint in ("best", "last")
    checkpoint = checkpoint_path(source, config.checkpoint) if named else Path(str(config.checkpoint))
    for path in (source / "config.yaml", checkpoint):
        if not path.is_file():
            raise InputError(f"{path} is missing; model_dir is the directory of a run that has saved a checkpoint")
    output = source if config.output is None else Path(str(config.output))
    if (output / "model").exists():
        raise InputError(f"{output} already holds a model; give another directory as output")
    device = as_device(config.device)

    trained = _settings(source, config)
    seed_everything(trained.seed, verbose=False)
    module = build_training_module(trained)
    quiet_lightning()
    # Calibration draws from the run's data, which a module reaches through its trainer.
    module.trainer = Trainer(accelerator="cpu", max_steps=trained.trainer.max_steps, barebones=True)
    module.trainer.datamodule = build(trained.data)  # type: ignore[attr-defined]
    output.mkdir(parents=True, exist_ok=True)
    with held(output):
        step = export_checkpoint(module, checkpoint, output, device)
        if (source / "run.json").is_file() and not (output / "run.json").exists():
            with atomic(output / "run.json") as scratch:  # `evaluate` finds the run's experiment and data there
                shutil.copyfile(source / "run.json", scratch)
    print(f"Exported step {step}. Use it as model_dir={output}")


def _settings(source: Path, config: DictConfig) -> DictConfig:
    """What the run was trained with, and the sizes asked for now."""
    stored = stored_settings(source)
    # The optimiser and its schedule play no part in an export, so they are no reason to ask for trust.
    used = {key: stored.get(key) for key in ("seed", "data", "model", "encoder", "loss")}
    used = trusted(source, used | {"trainer": {"max_steps": stored["trainer"]["max_steps"]}}, config.trust_code)
    for key in _SIZES:
        if config[key] is not None:
            if key not in used["model"]:
                own = [each for each in _SIZES if each in used["model"]]
                raise InputError(f"this model has no {key}" + "".join(f"; its size is {each}" for each in own))
            used["model"][key] = config[key]
    return OmegaConf.create(used)
