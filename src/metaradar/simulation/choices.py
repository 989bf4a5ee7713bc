"""Single random numbers for the settings of a scene."""

import math
import random

import torch
from torch import Generator


class Choices(random.Random):
    """Seeded by one draw from `generator`: a tensor for each setting would cost more than a small scene does."""

    def __init__(self, generator: Generator) -> None:
        super().__init__(int(torch.randint(2**62, (), generator=generator, device=generator.device)))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sign(self) -> int:
        return self.choice((-1, 1))

    def weighted(self, **weights: float) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def stretch(self, count: int, least: int) -> tuple[int, int]:
        """Start and stop of a run of `least` or more among `count`, often at one of the ends."""
        width = self.randint(min(least, count), count)
        start = min(max(self.randint(-width // 4, count - width + width // 4), 0), count - width)
        return start, start + width
