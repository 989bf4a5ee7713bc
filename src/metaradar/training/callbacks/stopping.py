"""How training ends."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping


class ValidateLastStep(Callback):
    """Validate, and so save, the last step even if it falls between two validations."""

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        if trainer.global_step >= trainer.max_steps:
            # Lightning validates when it is asked to stop, but not when it reaches max_steps.
            trainer.should_stop = True


class Patience(EarlyStopping):
    """Early stopping that stays stopped when the run is resumed."""

    def __init__(self, monitor: str, patience: int, mode: str) -> None:
        super().__init__(monitor, patience=patience, mode=mode, check_finite=False, check_on_train_epoch_end=False)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self.wait_count >= self.patience
