"""Stops a run before a bad number reaches the weights."""

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.nn.utils import get_total_norm
from torch.optim import Optimizer

from metaradar.errors import InputError

_ADVICE = "lower the learning rate or set trainer.gradient_clip_val"


class FiniteGuard(Callback):
    """Checks the loss and the gradient at every step, and logs the gradient's norm."""

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Tensor) -> None:
        if not loss.isfinite():
            raise InputError(f"the loss is {loss.item()} at step {trainer.global_step}; {_ADVICE}")

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: LightningModule, optimizer: Optimizer) -> None:
        gradients = {name: each.grad for name, each in pl_module.named_parameters() if each.grad is not None}
        pl_module.log("train/gradient_norm", norm := get_total_norm(gradients.values()))
        if norm.isfinite():
            return
        name = next((name for name, each in gradients.items() if not each.isfinite().all()), "the network")
        raise InputError(f"the gradient of {name} is not finite at step {trainer.global_step}; {_ADVICE}")
