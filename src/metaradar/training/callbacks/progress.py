"""A progress bar in the terminal, and throughput in the logger."""

import sys
import time
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

LOG_FILE_INTERVAL_S = 15


class Progress(Callback):
    """Counts optimiser steps: Lightning's own bar counts epochs, and there are none."""

    def __init__(self, monitor: str) -> None:
        self.shown = ("train/loss", monitor)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        verb = f"Resuming from step {trainer.global_step}" if trainer.global_step else "Training"
        device = trainer.strategy.root_device.type
        trainer.print(f"{verb} on {trainer.world_size} x {device}, in {trainer.default_root_dir}", flush=True)
        self._bar = tqdm(
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            disable=not trainer.is_global_zero,
            mininterval=0.2 if sys.stderr.isatty() else LOG_FILE_INTERVAL_S,
            maxinterval=LOG_FILE_INTERVAL_S,
        )
        self._restart_clock(trainer)

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        steps = trainer.global_step - self._since_step
        if steps >= trainer.log_every_n_steps:  # type: ignore[attr-defined]
            rate = steps / (time.perf_counter() - self._since)
            batches = rate * trainer.world_size * trainer.accumulate_grad_batches
            for logger in trainer.loggers:
                logger.log_metrics({"speed/steps_per_s": rate, "speed/batches_per_s": batches}, trainer.global_step)
            self._restart_clock(trainer)
        self._bar.update(trainer.global_step - self._bar.n)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._restart_clock(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()

    def _restart_clock(self, trainer: Trainer) -> None:
        metrics = trainer.callback_metrics
        self._bar.set_postfix({key: float(metrics[key]) for key in self.shown if key in metrics}, refresh=False)
        self._since, self._since_step = time.perf_counter(), trainer.global_step
