"""A user's recordings, split into frames to train on, to validate on and to score."""

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor

from metaradar.data.paper import Episodes
from metaradar.data.random_clutter import LIFETIME, Tasks
from metaradar.data.recording_sets import Measured, Paths, read_recordings
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.simulation.draws import phasors
from metaradar.simulation.trials import middle_cells

STRIP_CELLS = 8
# Fixed, so that trainings with other batch sizes are validated alike.
VAL_CELLS = 48


class MeasuredData(SeededDataModule):
    """The first `train_part` trains, the next `val_part` validates, and the rest is scored.

    The parts are of the files, in their order, if there are several; and of the frames if there is one.

    Args:
        input: A recording, a pattern such as `sea/*.npy`, or a list of either.
        truth: A table with a `frame` and a `cell` column, one row per target sample; or `all` if every cell holds
            a target throughout. Frames with a target are never taken for clutter. For several recordings, a list or
            a pattern with one for each, or a path in which `{stem}` stands for the recording's name.
        support: A target-free recording of the same clutter, given like `truth`. It is then what trains and validates.
        batch: `tasks` for the default detector, `episodes` for IfCMD.
        cells: Tasks or episodes in a batch.
        history: Frames that adapt a model before others are judged.
        reading: Arguments of `open_recording`.
    """

    def __init__(
        self,
        input: Paths,
        truth: Paths | None = None,
        support: Paths | None = None,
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
        self.recordings = read_recordings(input, truth, support, train_part, val_part, **reading)
        self.batch, self.cells, self.history = batch, cells, history
        self.length = 2 * history + 2 if batch == "episodes" else history + LIFETIME
        self._windows: dict[Split, list[tuple[Measured, Tensor]]] = {}

    def setup(self, stage: str) -> None:
        # Before the first step, rather than at the first validation.
        for split in ("train", "val") if stage == "fit" else ():
            self._windows_of(split)

    def draw(self, split: Split, generator: Generator) -> Tasks | Episodes:
        """A batch comes from one recording, since they may differ in shape. Longer ones are drawn more often."""
        windows, device, episodes = self._windows_of(split), generator.device, self.batch == "episodes"
        sizes = torch.tensor([float(len(starts)) for _, starts in windows], device=device)
        recording, starts = windows[int(sizes.multinomial(1, generator=generator)) if len(windows) > 1 else 0]
        clutter, length, width = recording.clutter, self.length, self._width(recording)
        cells = self.cells if split == "train" else VAL_CELLS
        count = cells if episodes else max(2, cells // width)
        frame, cell = starts[torch.randint(len(starts), (count,), generator=generator, device=device).cpu()].T
        iq = clutter.unfold(0, length, 1).unfold(1, width, 1)[frame, cell].permute(0, 2, 3, 1).to(device)
        iq = iq * phasors(generator, count, 1, 1, 1)
        if episodes:
            support, query = middle_cells(iq, 1).chunk(2, 1)
            return Episodes(support, query, generator)
        position = torch.arange(count)[:, None] * 4 * STRIP_CELLS + torch.arange(width)
        scored = list(range(self.history, length, 2))
        return Tasks(iq.transpose(1, 2).flatten(0, 1), position.flatten().to(device), self.history, scored, generator)

    def _width(self, recording: Measured) -> int:
        cells = recording.clutter.shape[1]
        return (3 if cells >= 3 else 1) if self.batch == "episodes" else min(cells, STRIP_CELLS)

    def _windows_of(self, split: Split) -> list[tuple[Measured, Tensor]]:
        if split not in self._windows:
            used = [each for each in self.recordings if (each.parts[0] if split == "train" else np.ptp(each.parts))]
            if not used:
                raise InputError(f"nothing is left for the {split} part: raise data.{split}_part")
            self._windows[split] = [(each, self._clear_windows(split, each)) for each in used]
        return self._windows[split]

    def _clear_windows(self, split: Split, recording: Measured) -> Tensor:
        """First frame and cell of each window of the split that holds neither a target nor a silent frame."""
        clutter, length, width = recording.clutter, self.length, self._width(recording)
        middle, end = (int(part * len(clutter)) for part in recording.parts)
        frames = slice(0, middle) if split == "train" else slice(middle, end)
        unusable = ~(clutter[frames] != 0).any(-1) | (recording.targets[frames] if recording.support is None else False)
        if len(unusable) >= length:
            starts = (~unusable.unfold(0, length, 1).any(-1).unfold(1, width, 1).any(-1)).nonzero()
            if len(starts):
                return starts + torch.tensor([frames.start, 0])
        raise InputError(
            f"the {split} part of {recording.name} has no {length} target-free frames in a row: "
            f"raise data.{split}_part or lower data.history"
        )
