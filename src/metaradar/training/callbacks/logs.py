"""What every logger gets, whichever model is trained."""

from pytorch_lightning import Callback, LightningModule, Trainer
from torch.optim import Optimizer


class LearningRate(Callback):
    """Unlike Lightning's monitor, it needs no logger, so the report has the rate too."""

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: LightningModule, optimizer: Optimizer) -> None:
        pl_module.log("train/learning_rate", float(optimizer.param_groups[0]["lr"]))
