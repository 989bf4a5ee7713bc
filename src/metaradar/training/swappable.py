"""A training whose encoder, loss, optimiser and schedule a config may replace."""

import warnings
from abc import abstractmethod
from typing import Any

from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from metaradar.errors import InputError
from metaradar.networks.parts import Recipe, Swappable, build_part
from metaradar.training.base import TrainingModule

# In the order in which they are replaced: a loss is sized for its encoder.
PARTS = ("encoder", "loss", "optimizer", "schedule")


class SwappableModule(TrainingModule):
    """Trains the parameters that require a gradient, starting from `learning_rate`."""

    def __init__(self, learning_rate: float) -> None:
        super().__init__()
        self.learning_rate = learning_rate
        self.recipes: dict[str, Recipe] = {}

    @abstractmethod
    def exported_network(self) -> Swappable:
        """The network that `export` stores."""

    @abstractmethod
    def stock_optimizer(self, parameters: list[nn.Parameter]) -> Optimizer: ...

    @abstractmethod
    def stock_schedule(self, optimizer: Optimizer, steps: int) -> LRScheduler | None: ...

    def swap(self, name: str, recipe: Recipe) -> None:
        """Replace one of `PARTS`. Subclasses add the encoder and the loss."""
        if name not in ("optimizer", "schedule"):
            raise InputError(f"{type(self).__name__} has no {name} to replace")
        self.recipes[name] = recipe

    def configure_optimizers(self) -> Any:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        recipe = self.recipes.get("optimizer")
        optimizer = build_part(recipe, trained, lr=self.learning_rate) if recipe else self.stock_optimizer(trained)
        if (schedule := self._schedule(optimizer)) is None:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _schedule(self, optimizer: Optimizer) -> LRScheduler | None:
        steps = self.trainer.max_steps
        if "schedule" not in self.recipes:
            return self.stock_schedule(optimizer, steps)
        offered = {"T_max": steps, "total_steps": steps, "max_lr": self.learning_rate}
        schedule = build_part(self.recipes["schedule"], optimizer, **offered)
        if not isinstance(schedule, LRScheduler) or isinstance(schedule, ReduceLROnPlateau):
            raise InputError("schedule must be a torch LRScheduler that depends on the step alone")
        return schedule

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["lr_schedulers"] = []

    def on_train_start(self) -> None:
        """A resumed run replays its schedule. A stored one would keep the length of the run that stored it."""
        for config in self.trainer.lr_scheduler_configs if self.global_step else []:
            optimizer = config.scheduler.optimizer
            for group in optimizer.param_groups:
                group["lr"] = group.get("initial_lr", group["lr"])
            config.scheduler = self._schedule(optimizer)  # type: ignore[assignment]
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the optimiser has not stepped
                for _ in range(self.global_step):
                    config.scheduler.step()  # type: ignore[call-arg]

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        # Lightning refuses to clip for a fused optimiser in mixed precision, though bfloat16 is never scaled.
        if limit := self.trainer.gradient_clip_val:
            by_value = self.trainer.gradient_clip_algorithm == "value"
            (nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_)(self.parameters(), limit)
