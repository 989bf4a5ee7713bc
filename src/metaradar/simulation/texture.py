"""Texture: the slowly varying power that makes clutter spiky."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import special
from torch import Generator, Tensor

from metaradar.errors import InputError
from metaradar.simulation.draws import correlate, normal

KINDS = ("gamma", "inverse_gamma")
SCORE_LIMIT, SCORE_STEPS = 7.0, 512


@lru_cache(maxsize=256)
def log_quantiles(kind: str, shape: float) -> Tensor:
    """Log of a unit-mean texture at evenly spaced normal scores."""
    below = special.ndtr(np.linspace(-SCORE_LIMIT, SCORE_LIMIT, SCORE_STEPS + 1))
    if kind == "gamma":
        values = special.gammaincinv(shape, below) / shape
    else:
        values = (shape - 1) / special.gammainccinv(shape, below)
    return torch.tensor(np.log(values.clip(1e-30)), dtype=torch.float32)


def texture_from_scores(scores: Tensor, table: Tensor) -> Tensor:
    """Map normal scores `[rows, samples]` through `log_quantiles` tables `[rows, steps]`."""
    position = (scores / SCORE_LIMIT + 1).clamp(0, 2 - 1e-4) * (SCORE_STEPS / 2)
    index = position.long()
    return table.gather(1, index).lerp(table.gather(1, index + 1), position - index).exp()


@dataclass(frozen=True)
class Texture:
    """A unit-mean power factor, constant within a frame. Gamma texture gives K-distributed clutter.

    Attributes:
        shape: Smaller is spikier.
        frames: Frames over which the underlying Gaussian's correlation falls to 1/e; 0 redraws each frame.
        cells: The same along range.
    """

    shape: float
    kind: str = "gamma"
    frames: float = 0.0
    cells: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"texture kind must be one of {', '.join(KINDS)}, got {self.kind!r}")
        least = 0 if self.kind == "gamma" else 1
        if not self.shape > least or self.frames < 0 or self.cells < 0:
            raise InputError(f"{self.kind} texture needs a shape above {least} and lengths of 0 or more, got {self}")

    def draw(self, generator: Generator, scenes: int, frames: int, cells: int) -> Tensor:
        """`[scenes, frames, cells]`."""
        scores = normal(generator, scenes, frames, cells)
        for dim, length in ((1, self.frames), (2, self.cells)):
            scores = correlate(scores, math.exp(-1 / length) if length else 0, dim)
        table = log_quantiles(self.kind, self.shape).to(scores.device)
        return texture_from_scores(scores.reshape(1, -1), table[None]).view_as(scores)
