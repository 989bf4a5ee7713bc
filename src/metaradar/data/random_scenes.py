"""Batches for the scene networks: a whole random scene, and a stretch of clutter alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Generator

from metaradar.data.random_clutter import LIFETIME, Tasks, pick
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.simulation.draws import uniform
from metaradar.simulation.random_clutter import draw_random_clutter
from metaradar.simulation.random_scenes import RandomScene, draw_random_scene

SCORED_FRAMES = 6


@dataclass
class SceneTasks:
    """Sizes and a generator. The draws are made on demand, since most steps only replay earlier ones."""

    generator: Generator
    frames: int
    cells: int
    pulses: int
    history: int
    age: int
    clutter_cells: int
    crowding: Sequence[int]
    shares: Mapping[str, float]

    def scene(self) -> RandomScene:
        generator, sizes = self.generator, (self.frames, self.cells, self.pulses)
        crowding, roll = pick(generator, self.crowding), float(uniform(generator, 1))
        shares = self.shares
        if roll < shares["room"]:
            return draw_random_scene(generator, *sizes, room=True)
        swell, loud = 1 - roll < shares["swell"], roll < shares["room"] + shares["loud"]
        spiky = not loud and roll < shares["room"] + shares["loud"] + shares["spiky"]
        return draw_random_scene(generator, *sizes, crowding=crowding, swell=swell, loud=loud, spiky=spiky)

    def clutter(self) -> Tasks:
        """One stretch of adjacent cells, or in a quarter of the draws as many one-cell recordings."""
        generator, apart = self.generator, bool(uniform(self.generator, 1) < 0.25)
        # A young model is soon replaced.
        length = self.history + (0 if apart else min(self.age, 3 * self.history)) + LIFETIME
        strips, shares = ((self.clutter_cells, 1), (0.25, 0.5)) if apart else ((1, self.clutter_cells), (0.35, 0.15))
        truth = draw_random_clutter(generator, *strips, length, self.pulses, *shares)
        scored = length - 1 - uniform(generator, LIFETIME).argsort()[:SCORED_FRAMES]
        return Tasks(truth.iq, truth.position, self.history, scored.tolist(), generator, truth)


class RandomSceneData(SeededDataModule):
    """Each batch takes one entry of each list at random; repeat an entry to favour it.

    Args:
        cells, pulses, frames: Of the scene.
        crowding: How many times its targets are drawn.
        swell_share, room_share: Of the scenes, those on a swell, and those of walkers in a room. Both are wide and
            uneven along the range, so a network that meets only one takes the other for it.
        loud_share: Those in clutter of up to 90 dB.
        spiky_share: Those in spiky clutter, besides the few that chance gives.
        clutter_cells: Of the clutter.
        history: Frames that the clutter's models are made from.
        age: Frames for which such a model has served already, in a recording too wide to model at every review.
    """

    def __init__(
        self,
        cells: Sequence[int] = (12, 32, 64),
        pulses: Sequence[int] = (16, 32),
        frames: Sequence[int] = (30,),
        clutter_cells: int = 24,
        history: Sequence[int] = (5, 25, 100),
        age: Sequence[int] = (0, 20, 80),
        crowding: Sequence[int] = (1, 2, 4, 6, 8),
        swell_share: float = 0.0,
        room_share: float = 0.0,
        loud_share: float = 0.0,
        spiky_share: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if min(*cells, clutter_cells) < 1 or min(pulses) < 8 or min(*frames, *history) < 5 or min(*age, *crowding) < 0:
            raise InputError("data needs a cell, 8 pulses, 5 frames and no negative age or crowding")
        self.shares = {"swell": swell_share, "room": room_share, "loud": loud_share, "spiky": spiky_share}
        if not (min(self.shares.values()) >= 0 and sum(self.shares.values()) <= 1):
            raise InputError("data's shares of scenes must not be negative, nor add up to more than 1")
        self.sizes, self.clutter_cells = (frames, cells, pulses, history, age), clutter_cells
        self.crowding = crowding

    def draw(self, split: Split, generator: Generator) -> SceneTasks:
        frames, cells, pulses, history, age = (pick(generator, options) for options in self.sizes)
        sizes = frames, cells, pulses, history, age, self.clutter_cells
        return SceneTasks(generator, *sizes, self.crowding, self.shares)
