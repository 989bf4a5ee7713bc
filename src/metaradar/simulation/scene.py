"""Whole recordings: stretches of clutter side by side, with targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Generator, Tensor

from metaradar.errors import InputError
from metaradar.simulation.clutter import ClutterModel, as_clutter, background_power
from metaradar.simulation.radar import Radar
from metaradar.simulation.targets import Target


@dataclass(frozen=True)
class Scene:
    """A recording whose `clutter` models share the range cells equally, in order, with an edge between each two."""

    clutter: Sequence[str | ClutterModel] = ("II", "III")
    targets: Sequence[Target] = ()
    frames: int = 100
    cells: int = 128
    radar: Radar = field(default_factory=Radar)

    def __post_init__(self) -> None:
        if self.frames < 1 or not 1 <= len(self.clutter) <= self.cells:
            raise InputError("a scene needs a frame, a clutter model, and a cell for each clutter model")
        for target in self.targets:
            if target.cell >= self.cells or target.start >= self.frames:
                raise InputError(f"{target} starts outside the scene's {self.frames} frames and {self.cells} cells")

    def draw(self, generator: Generator) -> Tensor:
        """Complex `[frames, cells, pulses]`. The same seed gives the same clutter with or without targets."""
        models = [as_clutter(clutter) for clutter in self.clutter]
        stretch = torch.arange(self.cells) * len(models) // self.cells
        parts = [
            model.draw(self.radar, generator, 1, self.frames, int(cells))[0]
            for model, cells in zip(models, stretch.bincount(), strict=True)
        ]
        iq = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        for target in self.targets:
            background = background_power(models[stretch[target.cell]], self.radar)
            frame, cell = target.track(self.frames, self.cells)
            iq[frame, cell] += target.echo(self.radar, generator, self.frames, background)[frame]
        return iq

    def truth(self) -> list[dict[str, float]]:
        """One row per frame and cell that a target occupies."""
        return [
            {
                "frame": frame,
                "cell": cell,
                "doppler": (self.radar.doppler(target.velocity_mps) + 0.5) % 1 - 0.5,
                "scnr_db": target.scnr_db,
            }
            for target in self.targets
            for frame, cell in torch.stack(target.track(self.frames, self.cells), 1).tolist()
        ]
