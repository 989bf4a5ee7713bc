"""`torch.compile` for the training steps."""

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from metaradar.training.base import TrainingModule


class Compile(Callback):
    """Compiles the parts in place, which keeps the names of their weights."""

    def __init__(self, backend: str) -> None:
        self.backend = backend

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        assert isinstance(pl_module, TrainingModule)
        parts = pl_module.compilable()
        if not parts:
            trainer.print(f"{type(pl_module).__name__} has no part that torch.compile supports; training without it")
        for part in parts:
            part.compile(backend=self.backend)


def uncompiled() -> "torch._dynamo.decorators.set_stance":
    """For work whose shapes keep changing, each of which would be compiled anew."""
    return torch.compiler.set_stance("force_eager")
