"""The simulators as plain torch `Dataset`s, for a training loop of your own. An item depends on its index alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import torch
from torch import Generator, Tensor
from torch.utils.data import Dataset

from metaradar.data.hrrp_libraries import simulate_libraries
from metaradar.dsp.doppler import power, steering
from metaradar.errors import InputError
from metaradar.simulation.clutter import ClutterModel, as_clutter, background_power
from metaradar.simulation.draws import derived_seed, phasors, uniform
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_scenes import draw_labels, loose, observe
from metaradar.simulation.radar import Radar
from metaradar.simulation.random_clutter import draw_random_clutter

VEHICLES = {"truck": (8.0, 2.5), "car": (4.5, 1.8)}


class _Seeded(Dataset[dict[str, Tensor]], ABC):
    def __init__(self, length: int, seed: int) -> None:
        if min(length, seed) < 0:
            raise InputError(f"length and seed must be 0 or more, got {length} and {seed}")
        self.length, self.seed = length, seed

    @abstractmethod
    def draw(self, generator: Generator) -> dict[str, Tensor]: ...

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return self.draw(Generator().manual_seed(derived_seed(self.seed, range(self.length)[index])))


class ClutterDataset(_Seeded):
    """Strips of clutter on unit noise, some with a Swerling 0 target in the middle cell of the last frame.

    An item has `iq` `[frames, cells, pulses]`, `target` (bool), and that target's `doppler` and `scnr_db`.

    Args:
        clutter: `random` for the default detector's training family, one of the paper's by name, or any model.
        scnr_db: Targets are drawn evenly from this range, and from all Dopplers.
    """

    def __init__(
        self,
        clutter: str | ClutterModel = "random",
        length: int = 10_000,
        frames: int = 26,
        cells: int = 3,
        pulses: int = 32,
        target_share: float = 0.5,
        scnr_db: Sequence[float] = (-20, 20),
        seed: int = 0,
    ) -> None:
        super().__init__(length, seed)
        if min(frames, cells, pulses) < 1 or not 0 <= target_share <= 1:
            raise InputError("frames, cells and pulses must be 1 or more, and target_share from 0 to 1")
        self.clutter, self.radar = None if clutter == "random" else as_clutter(clutter), Radar(pulses)
        self.frames, self.cells, self.target_share, self.scnr_db = frames, cells, target_share, scnr_db

    def draw(self, generator: Generator) -> dict[str, Tensor]:
        middle, pulses = self.cells // 2, self.radar.pulses
        if self.clutter is None:
            iq = draw_random_clutter(generator, 1, self.cells, self.frames, pulses).iq.transpose(0, 1).contiguous()
            background = float(power(iq[:, middle]).mean())
        else:
            iq = self.clutter.draw(self.radar, generator, 1, self.frames, self.cells)[0]
            background = background_power(self.clutter, self.radar)
        roll, doppler, strength = uniform(generator, 3)
        target, doppler = roll < self.target_share, doppler - 0.5
        scnr_db = self.scnr_db[0] + strength * (self.scnr_db[1] - self.scnr_db[0])
        amplitude = target * (background * 10 ** (scnr_db / 10)).sqrt() * phasors(generator, 1)
        iq[-1, middle] += amplitude * steering(doppler, pulses)
        return {"iq": iq, "target": target, "doppler": doppler, "scnr_db": scnr_db}


class VehicleDataset(_Seeded):
    """Monopulse scenes of one to four simulated vehicles.

    An item has `sum` and `difference` `[cells]`, `range_m` `[cells]`, `labels` `[4]`, which index `names` or are
    negative for an empty place, `position_m` `[4, 2]` from the middle of the window, and `snr_db`.

    Args:
        vehicles: Length and width in metres, by name.
        views: Of each vehicle, simulated once.
    """

    def __init__(
        self,
        vehicles: Mapping[str, Sequence[float]] = VEHICLES,
        length: int = 10_000,
        snr_db: Sequence[float] = (9, 32),
        views: int = 2000,
        seed: int = 0,
    ) -> None:
        super().__init__(length, seed)
        self.library, self.snr_db = simulate_libraries(vehicles, {}, views, seed).train, snr_db
        self.names = self.library.names

    def draw(self, generator: Generator) -> dict[str, Tensor]:
        count = torch.randint(1, 5, (1,), generator=generator)
        formation = loose(draw_labels(count, torch.ones(len(self.names)), generator), generator)
        snr_db = uniform(generator, 1, low=self.snr_db[0], high=self.snr_db[1])
        scene = observe(self.library, formation, snr_db, MonopulseRadar(), generator)
        return {
            "sum": scene.sum[0, 0],
            "difference": scene.difference[0, 0],
            "range_m": scene.range_m,
            "labels": formation.labels[0],
            "position_m": formation.position_m[0],
            "snr_db": snr_db[0],
        }
