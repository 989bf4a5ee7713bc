"""Tasks for the default detector: range cells of random clutter, each with a history and frames to judge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Generator, Tensor

from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.networks.siamese import ANCHOR_FRAMES
from metaradar.simulation.draws import uniform
from metaradar.simulation.random_clutter import RandomClutter, draw_random_clutter

# A model is used for up to this many frames after its history ends.
LIFETIME = 10
# Fixed, so that trainings on other mixtures are validated alike.
VALIDATION: dict[str, Any] = {"cells": 48, "history": [25], "strip_cells": [1, 1, 3, 8, 8]}


@dataclass
class Tasks:
    """One task per cell.

    Attributes:
        iq: `[cells, frames, pulses]`; the first `history` frames adapt the whitener.
        position: `[cells]`, range indices.
        scored: Indices of the later frames that the loss judges.
        generator: For the loss's own draws.
        truth: What made `iq`. Measured clutter has none.
    """

    iq: Tensor
    position: Tensor
    history: int
    scored: list[int]
    generator: Generator
    truth: RandomClutter | None = None


def pick(generator: Generator, options: Sequence[int]) -> int:
    return options[int(torch.randint(len(options), (), generator=generator, device=generator.device))]


class RandomClutterData(SeededDataModule):
    """Each batch takes one entry of `pulses`, `history` and `strip_cells` at random; repeat an entry to favour it.

    Args:
        cells: Cells in a batch of 32-pulse frames. Longer frames get fewer.
        strip_cells: Numbers of adjacent cells in a strip; 1 is a recording without neighbours.
        scored_frames: Frames judged in each cell.
        spiky_share: Part of the strips with K-distributed or inverse-gamma texture.
        sea_share: Part of the strips whose lobes swell and wander like the sea's.
        correlated_share: Part of the other strips whose clutter repeats from frame to frame.
    """

    def __init__(
        self,
        cells: int = 64,
        pulses: Sequence[int] = (32,),
        history: Sequence[int] = (5, 10, 25, 25, 40),
        strip_cells: Sequence[int] = (1, 1, 3, 8),
        scored_frames: int = 2,
        spiky_share: float = 0.25,
        sea_share: float = 0.25,
        correlated_share: float = 0.3,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if min(cells, scored_frames, *strip_cells) < 1 or min(history) <= ANCHOR_FRAMES or min(pulses) < 8:
            raise InputError(f"data needs a cell, a scored frame, over {ANCHOR_FRAMES} frames of history and 8 pulses")
        if min(spiky_share, sea_share) < 0 or spiky_share + sea_share > 1:
            raise InputError("spiky_share and sea_share must be 0 or more, and add up to at most 1")
        if not 0 <= correlated_share <= 1:
            raise InputError("correlated_share must be from 0 to 1")
        self.cells, self.pulses, self.history, self.strip_cells = cells, pulses, history, strip_cells
        self.scored_frames, self.shares = scored_frames, (spiky_share, sea_share, correlated_share)

    def draw(self, split: Split, generator: Generator) -> Tasks:
        if split == "val":
            return RandomClutterData(**VALIDATION).draw("train", generator)
        pulses, history, cells = (pick(generator, options) for options in (self.pulses, self.history, self.strip_cells))
        strips = max(2, round(self.cells * min(1, 32 / pulses) ** 1.6 / cells))
        truth = draw_random_clutter(generator, strips, cells, history + LIFETIME, pulses, *self.shares)
        scored = history + (uniform(generator, self.scored_frames).square() * LIFETIME).long()
        return Tasks(truth.iq, truth.position, history, scored.tolist(), generator, truth)
