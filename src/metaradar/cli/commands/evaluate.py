"""`metaradar evaluate`: score a trained or shipped model and report."""

from pathlib import Path

from omegaconf import DictConfig
from pytorch_lightning import seed_everything

from metaradar.cli.run.assembly import build, build_trainer, chosen
from metaradar.cli.run.checks import resolved, settle_training
from metaradar.cli.run.directory import require_unused, run_directory
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Evaluation


def run(config: DictConfig) -> None:
    settle_training(config)
    resolved(config)
    model_dir = None if config.model_dir is None else Path(str(config.model_dir)).resolve()
    if model_dir is not None and not (model_dir / "model").is_dir():
        raise InputError(f"{config.model_dir} holds no trained model; model_dir is the directory of a finished run")
    if not chosen(config.callbacks):
        raise InputError("there is nothing to evaluate; choose some benchmarks with callbacks=...")
    require_unused(run_directory())
    seed_everything(config.seed, verbose=False)
    datamodule = build(config.data)
    trainer = build_trainer(config, "Evaluation report", [])
    trainer.test(Evaluation(model_dir, config.trust_code), datamodule=datamodule, verbose=False)
