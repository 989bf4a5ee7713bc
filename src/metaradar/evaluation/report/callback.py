"""The callback that ends a run with its final metrics and its report."""

from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import TensorBoardLogger

from metaradar.evaluation.benchmark import published
from metaradar.evaluation.report.page import write_report
from metaradar.evaluation.report.ranking import parse_overrides
from metaradar.evaluation.report.results import write_metrics
from metaradar.training.board import boards


class Report(Callback):
    """Goes after the benchmarks, and gathers what they published.

    Args:
        overrides: The `key=value` settings given to the run.
        settings: The whole configuration, which every logger gets.
    """

    def __init__(self, title: str, overrides: list[str], settings: dict[str, Any]) -> None:
        self.title = title
        self.overrides = overrides
        self.config = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        (flat,) = pd.json_normalize(settings).to_dict("records")
        self.flat = {key: each if isinstance(each, int | float) else str(each) for key, each in flat.items()}

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in trainer.loggers:
            # TensorBoard takes a run's settings once, together with its results.
            if not isinstance(logger, TensorBoardLogger):
                logger.log_hyperparams(self.flat)

    on_test_start = on_fit_start

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        # Results first, and the account of training after them.
        sections = sorted(published(trainer), key=lambda section: section.headline is None)
        metrics = {key: value for section in sections for key, value in section.metrics.items()}
        # The exported checkpoint may be an earlier one, so its values must not continue the training curves.
        final = {f"exported/{key}" if key in trainer.callback_metrics else key: value for key, value in metrics.items()}
        for logger in trainer.loggers:
            logger.log_metrics(final, trainer.global_step)
        for board in boards(trainer):
            columns = self.flat | parse_overrides(self.overrides)
            board.add_hparams(columns, final, run_name=".", global_step=trainer.global_step)
        for logger in trainer.loggers:
            logger.finalize("success")
        write_metrics(Path(trainer.default_root_dir), metrics)
        write_report(Path(trainer.default_root_dir), self.title, sections, " ".join(self.overrides), self.config)

    on_test_end = on_fit_end
