"""IfCMD's episodes, from the random family of clutter that the default detector trains on."""

from typing import Any

from torch import Generator

from metaradar.data.paper import VAL_EPISODES, VAL_SHOTS, Episodes
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.simulation.random_clutter import draw_random_clutter

# Clutter that repeats from frame to frame is rare in the family, and is all that the frames' difference is good for.
CANDIDATES, REPEATING_WEIGHT = 4, 8


class RandomEpisodeData(SeededDataModule):
    """Each episode is a strip of three cells in a clutter of its own. The shares are those of `RandomClutterData`."""

    def __init__(
        self, episodes: int = 3, shots: int = 25, spiky_share: float = 0.1, sea_share: float = 0.1, **options: Any
    ) -> None:
        super().__init__(**options)
        if episodes < 1 or shots < 2 or min(spiky_share, sea_share) < 0 or spiky_share + sea_share > 1:
            raise InputError("data needs an episode, 2 shots, and shares of 0 or more that add up to at most 1")
        self.sizes = {"train": (episodes, shots, spiky_share, sea_share), "val": (VAL_EPISODES, VAL_SHOTS, 0.1, 0.1)}

    def draw(self, split: Split, generator: Generator) -> Episodes:
        episodes, shots, spiky_share, sea_share = self.sizes[split]
        drawn = draw_random_clutter(generator, CANDIDATES * episodes, 3, 2 * shots + 2, 32, spiky_share, sea_share)
        weights = 1 + (REPEATING_WEIGHT - 1) * (drawn.correlation[1::3, 0].real > 0.6).float()
        return Episodes.of(
            drawn.iq.unflatten(0, (-1, 3))[weights.multinomial(episodes, generator=generator)], generator
        )
