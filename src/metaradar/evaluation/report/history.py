"""The report's section on training."""

import math
from statistics import fmean
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor

from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.section import Context, Section
from metaradar.training.callbacks.checkpoints import Export


class History(Benchmark):
    """Keeps what was logged at each validation, and reports the values of the exported checkpoint."""

    def __init__(self, monitor: str, export: Export) -> None:
        self.monitor = monitor
        self.export = export
        self.rows: dict[int, dict[str, float]] = {}
        self._losses: list[float] = []

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Tensor) -> None:
        self._losses.append(loss.item() * trainer.accumulate_grad_batches)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        row = {key: float(value) for key, value in trainer.callback_metrics.items()}
        if self.monitor not in row:
            raise InputError(f"monitor is {self.monitor}, but the model logs only {', '.join(sorted(row))}")
        if not trainer.sanity_checking:
            self.rows[trainer.global_step] = row | {"train/loss": fmean(self._losses)}
            self._losses = []
        elif trainer.global_step == 0 and trainer.num_sanity_val_steps == math.inf:
            # A sanity check on every batch is the validation of the starting weights.
            self.rows[0] = row
            for logger in trainer.loggers:
                logger.log_metrics(row, 0)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def run(self, context: Context) -> Section:
        table = pd.DataFrame.from_dict(self.rows, orient="index").sort_index(axis="columns").rename_axis("step")
        step = self.export.step
        start = {f"start/{key}": value for key, value in self.rows.get(0, {}).items()}
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        for axes, key in zip(figure.subplots(1, 2), ("train/loss", self.monitor), strict=True):
            axes.plot(table[key], marker=".")
            axes.axvline(step, color="grey", linestyle=":", label="exported")
            axes.set(xlabel="step", ylabel=key)
            axes.grid(alpha=0.3)
        axes.legend()
        return Section(
            "Training",
            f"Trained for {table.index[-1]} steps. The model is the {self.export.checkpoint} checkpoint, from step "
            f"{step}. "
            "train/loss is the mean since the validation before; other training values are the last batch's.",
            metrics={**self.rows[step], **start, "exported_step": step},
            tables={"training": table.reset_index()},
            figures={"training": figure},
        )
