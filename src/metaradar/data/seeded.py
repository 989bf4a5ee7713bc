"""A datamodule whose every batch is a function of the seed, the step and the rank."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import repeat
from typing import Any, Literal

import torch
from pytorch_lightning import LightningDataModule

from metaradar.errors import whole_number
from metaradar.simulation.draws import derived_seed

Split = Literal["train", "val"]
_STREAMS = ("train", "val", "dropout")


class SeededDataModule(LightningDataModule, ABC):
    """Draws each batch on the training device, at the moment it is needed.

    The loaders carry only placeholders, which `transfer_batch_to_device` swaps for batches. Nothing is drawn
    ahead of time, so the number of batches drawn is all that a checkpoint has to hold.

    Args:
        val_batches: Batches per rank in one validation. They are the same at every validation.
    """

    def __init__(self, seed: int = 0, val_batches: int = 4) -> None:
        super().__init__()
        self.seed, self.val_batches = whole_number("seed", seed, 0), whole_number("val_batches", val_batches, 1)
        self._drawn = 0

    @abstractmethod
    def draw(self, split: Split, generator: torch.Generator) -> Any:
        """One batch on `generator.device`, with all its randomness taken from `generator`."""

    def batch_at(self, split: Split, step: int, rank: int = 0, device: torch.device | str = "cpu") -> Any:
        """The batch that `rank` gets at `step`."""
        return self.draw(split, torch.Generator(device).manual_seed(self._seed_of(split, step, rank)))

    def _seed_of(self, stream: str, step: int, rank: int) -> int:
        return derived_seed(self.seed, _STREAMS.index(stream), step, rank)

    def train_dataloader(self) -> Iterable[int]:
        return repeat(0)

    def val_dataloader(self) -> Iterable[int]:
        return range(self.val_batches)

    def test_dataloader(self) -> Iterable[int]:
        # Benchmarks make their own trials; Lightning only needs something to loop over.
        return range(1)

    def transfer_batch_to_device(self, batch: int, device: torch.device, dataloader_idx: int) -> Any:
        trainer = self.trainer
        assert trainer is not None
        if trainer.testing:
            return batch
        if not trainer.training:
            return self.batch_at("val", batch, trainer.global_rank, device)
        step, self._drawn = self._drawn, self._drawn + 1
        # Dropout draws from the global generator, which a checkpoint does not hold.
        torch.manual_seed(self._seed_of("dropout", step, trainer.global_rank))
        return self.batch_at("train", step, trainer.global_rank, device)

    def state_dict(self) -> dict[str, Any]:
        return {"drawn": self._drawn}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._drawn = state_dict["drawn"]
