"""A user's recording, split by time into frames to train on, to validate on and to score."""

from pathlib import Path
from typing import Any

import torch
from torch import Generator, Tensor

from metaradar.data.paper import Episodes
from metaradar.data.random_clutter import LIFETIME, Tasks
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.readers.recording import open_recording, open_with_support
from metaradar.readers.truth import read_truth
from metaradar.simulation.draws import phasors
from metaradar.simulation.trials import middle_cells

MAX_SAMPLES = 2**29
STRIP_CELLS = 8


class MeasuredData(SeededDataModule):
    """The first `train_part` of the frames train, the next `val_part` validate, and the rest are scored.

    Args:
        truth: A table with a `frame` and a `cell` column, one row per target sample; or `all` if every cell holds
            a target throughout. Frames with a target are never taken for clutter.
        support: A target-free recording of the same clutter. If given, it is what trains and validates.
        batch: `tasks` for the default detector, `episodes` for IfCMD.
        cells: Tasks or episodes in a batch.
        history: Frames that adapt a model before others are judged.
        reading: Arguments of `open_recording`.
    """

    def __init__(
        self,
        input: str | Path,
        truth: str | Path | None = None,
        support: str | Path | None = None,
        train_part: float = 0.4,
        val_part: float = 0.1,
        batch: str = "tasks",
        cells: int = 48,
        history: int = 25,
        seed: int = 0,
        val_batches: int = 4,
        **reading: Any,
    ) -> None:
        super().__init__(seed, val_batches)
        if min(train_part, val_part) < 0 or train_part + val_part >= 1:
            raise InputError("data.train_part and data.val_part must be 0 or more, and add up to less than 1")
        if batch not in ("tasks", "episodes") or cells < 2 or history < 5:
            raise InputError("data.batch must be tasks or episodes, with 2 or more cells and a history of 5 or more")
        if truth == "all" and support is None:
            raise InputError("data.truth=all leaves no clutter to set thresholds on: give data.support too")
        recordings = open_with_support(input, support, **reading) if support else (open_recording(input, **reading),)
        for recording in recordings:
            if torch.Size(recording.shape).numel() > MAX_SAMPLES:
                raise InputError(f"{recording.path} has over {MAX_SAMPLES:,} samples: train and score on a part of it")
        self.name, self.batch, self.cells, self.history = Path(input).name, batch, cells, history
        self.parts = (train_part, train_part + val_part)
        self.iq, *others = (torch.from_numpy(recording.read()) for recording in recordings)
        self.support = others[0] if others else None
        self.targets = torch.full(self.iq.shape[:2], truth == "all")
        if truth not in (None, "all"):
            self.targets = torch.from_numpy(read_truth(Path(str(truth)), *self.iq.shape[:2]))
        self._starts: dict[Split, Tensor] = {}

    def first_scored(self, frames: Tensor) -> int:
        return int(self.parts[1] * len(frames))

    def draw(self, split: Split, generator: Generator) -> Tasks | Episodes:
        clutter, device = self.iq if self.support is None else self.support, generator.device
        episodes = self.batch == "episodes"
        length = 2 * self.history + 2 if episodes else self.history + LIFETIME
        width = min(clutter.shape[1], 3 if episodes else STRIP_CELLS)
        width -= episodes and width == 2
        if split not in self._starts:
            self._starts[split] = self._clear_windows(split, clutter, length, width)
        starts, count = self._starts[split], self.cells if episodes else max(2, self.cells // width)
        frame, cell = starts[torch.randint(len(starts), (count,), generator=generator, device=device).cpu()].T
        iq = clutter.unfold(0, length, 1).unfold(1, width, 1)[frame, cell].permute(0, 2, 3, 1).to(device)
        iq = iq * phasors(generator, count, 1, 1, 1)
        if episodes:
            support, query = middle_cells(iq, 1).chunk(2, 1)
            return Episodes(support, query, generator)
        position = torch.arange(count)[:, None] * 4 * STRIP_CELLS + torch.arange(width)
        scored = list(range(self.history, length, 2))
        return Tasks(iq.transpose(1, 2).flatten(0, 1), position.flatten().to(device), self.history, scored, generator)

    def _clear_windows(self, split: Split, clutter: Tensor, length: int, width: int) -> Tensor:
        """First frame and cell of each window of the split that holds neither a target nor a silent frame."""
        middle, end = (int(part * len(clutter)) for part in self.parts)
        frames = slice(0, middle) if split == "train" else slice(middle, end)
        unusable = ~(clutter[frames] != 0).any(-1) | (self.targets[frames] if self.support is None else False)
        if len(unusable) >= length:
            starts = (~unusable.unfold(0, length, 1).any(-1).unfold(1, width, 1).any(-1)).nonzero()
            if len(starts):
                return starts + torch.tensor([frames.start, 0])
        raise InputError(
            f"the {split} part of {self.name} has no {length} target-free frames in a row: "
            f"raise data.{split}_part or lower data.history"
        )
