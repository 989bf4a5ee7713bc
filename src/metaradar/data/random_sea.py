"""Batches for the trained sum: stretches of random seas, each with a target to add."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Generator, Tensor

from metaradar.data.random_clutter import pick
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.simulation.draws import normal, uniform
from metaradar.simulation.sea_series import draw_sea, draw_wanderers


@dataclass
class SeaTasks:
    """Each sea is one task.

    Attributes:
        history: `[seas, frames, pulses]`, which the clutter is modelled from.
        clutter, echo: `[seas, stretches, 1 + frames, pulses]`. The first frame only starts the whitening filter.
        doppler: `[seas, stretches, 1 + frames]`, the echo's.
        snr_db: `[seas, stretches]`, for the echo at the output of one frame's filter.
    """

    history: Tensor
    clutter: Tensor
    echo: Tensor
    doppler: Tensor
    snr_db: Tensor


class RandomSeaData(SeededDataModule):
    """Draws `seas` of `stretches` dwells, each of `frames` frames.

    Args:
        history: Each batch takes one entry at random.
        snr_db: The range of most targets.
    """

    def __init__(
        self,
        seas: int = 8,
        stretches: int = 4,
        frames: int = 32,
        pulses: int = 16,
        history: Sequence[int] = (25, 100, 100, 200),
        snr_db: Sequence[float] = (-6, 13),
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if seas < 1 or stretches < 2 or min(frames, pulses) < 8 or min(history) < 5:
            raise InputError("data needs a sea, 2 stretches, 8 frames, 8 pulses and a history of 5")
        self.seas, self.stretches, self.frames, self.pulses = seas, stretches, frames, pulses
        self.history, self.snr_db = history, snr_db

    def draw(self, split: Split, generator: Generator) -> SeaTasks:
        history, shape = pick(generator, self.history), (self.seas, self.stretches, self.frames + 1)
        sea, centre, width = draw_sea(generator, self.seas, history + shape[1] * shape[2], self.pulses)
        inside = centre + 2 * width * normal(generator, *shape[:2])
        anywhere = uniform(generator, *shape[:2]) * self.pulses
        near = torch.where(uniform(generator, *shape[:2]) < 0.6, inside, anywhere)
        echo, bins = draw_wanderers(generator, near.view(-1, 1), shape[2], self.pulses)
        # A few are far stronger, which must not hide them.
        extra_db = 25 * uniform(generator, *shape[:2]) ** 12
        return SeaTasks(
            history=sea[:, :history],
            clutter=sea[:, history:].unflatten(1, shape[1:]),
            echo=echo.unflatten(0, shape[:2]),
            doppler=bins.view(shape) / self.pulses,
            snr_db=uniform(generator, *shape[:2], low=self.snr_db[0], high=self.snr_db[1]) + extra_db,
        )
