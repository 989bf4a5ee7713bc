"""The callback that scores a model and publishes its tables and plots."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from metaradar.evaluation.report.results import write_section
from metaradar.evaluation.section import Context, Section
from metaradar.training.board import boards
from metaradar.training.ranks import gather


class Evaluation(LightningModule):
    """Takes a network's place in `Trainer.test`, since benchmarks load the exported model themselves."""

    def __init__(self, model_dir: Path | None) -> None:
        super().__init__()
        self.model_dir = model_dir

    def test_step(self, batch: Any) -> None:
        """Nothing to do: the benchmarks run when the test loop ends."""


class Benchmark(Callback, ABC):
    """Runs after training, on the model just exported, and in `metaradar evaluate`."""

    _published: Section | None = None

    @abstractmethod
    def run(self, context: Context) -> Section:
        """Measure. Called on every rank: split the work by `context.rank` and join it with `context.gather`."""

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._run_and_publish(trainer, Path(trainer.default_root_dir))

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, Evaluation)
        # Lightning tests without gradients, and a detector that adapts needs them.
        with torch.enable_grad():
            self._run_and_publish(trainer, pl_module.model_dir)

    def _run_and_publish(self, trainer: Trainer, model_dir: Path | None) -> None:
        datamodule = trainer.datamodule  # type: ignore[attr-defined]
        context = Context(
            model_dir=model_dir,
            datamodule=datamodule,
            seed=datamodule.seed,
            device=trainer.strategy.root_device,
            rank=trainer.global_rank,
            world_size=trainer.world_size,
            gather=partial(gather, trainer.world_size),
        )
        section = self.run(context)
        if not trainer.is_global_zero:
            return
        self._published = section = _apart_from(published(trainer), section)
        write_section(Path(trainer.default_root_dir), section)
        for board in boards(trainer):
            for key, figure in section.figures.items():
                board.add_figure(key, figure, trainer.global_step)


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
