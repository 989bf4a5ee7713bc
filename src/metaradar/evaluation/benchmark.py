"""The callback that scores a model and publishes its tables and plots."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from metaradar.evaluation.report.results import plot_path, write_section
from metaradar.evaluation.section import Context, Section
from metaradar.training.board import log_picture
from metaradar.training.ranks import gather


class Evaluation(LightningModule):
    """Takes a network's place in `Trainer.test`, since benchmarks load the exported model themselves."""

    def __init__(self, model_dir: Path | None, trust_code: bool = False) -> None:
        super().__init__()
        self.model_dir, self.trust_code = model_dir, trust_code

    def test_step(self, batch: Any) -> None:
        """Nothing to do: the benchmarks run when the test loop ends."""


class Benchmark(Callback, ABC):
    """Runs after training, on the model just exported, and in `metaradar evaluate`."""

    _published: Section | None = None

    @abstractmethod
    def run(self, context: Context) -> Section:
        """Measure. Called on every rank: split the work with `context.share`, and end with `context.joined`."""

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This model names only code that has just been trained.
        self._run_and_publish(trainer, Path(trainer.default_root_dir), trust_code=True)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        # Lightning tests without gradients, and a detector that adapts needs them.
        with torch.enable_grad():
            self._run_and_publish(trainer, pl_module.model_dir, pl_module.trust_code)

    def _run_and_publish(self, trainer: Trainer, model_dir: Path | None, trust_code: bool) -> None:
        datamodule = trainer.datamodule  # type: ignore[attr-defined]
        context = Context(
            model_dir=model_dir,
            datamodule=datamodule,
            seed=datamodule.seed,
            device=trainer.strategy.root_device,
            rank=trainer.global_rank,
            world_size=trainer.world_size,
            gather=partial(gather, trainer.world_size),
            trust_code=trust_code,
        )
        section = self.run(context)
        if not trainer.is_global_zero:
            return
        self._published = section = _apart_from(published(trainer), section)
        write_section(Path(trainer.default_root_dir), section)
        for key in section.figures:
            log_picture(trainer, key, plot_path(Path(trainer.default_root_dir), key))


def published(trainer: Trainer) -> list[Section]:
    """The sections that the trainer's benchmarks have published so far. Only rank 0 has any."""
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    return [each._published for each in callbacks if isinstance(each, Benchmark) and each._published]


def _apart_from(earlier: list[Section], section: Section) -> Section:
    """Number any key that an earlier section has used, so that one benchmark never overwrites another."""

    def free(kind: str, key: str) -> str:
        taken = any(key in getattr(other, kind) for other in earlier)
        return f"{key}_{len(earlier) + 1}" if taken else key

    return replace(
        section,
        metrics={free("metrics", key): float(value) for key, value in section.metrics.items()},
        tables={free("tables", key): table for key, table in section.tables.items()},
        figures={free("figures", key): figure for key, figure in section.figures.items()},
        headline=section.headline and free("tables", section.headline),
    )
