"""Echoes that do not move: ground, buildings and antenna leakage."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from metaradar.errors import InputError
from metaradar.simulation.draws import complex_normal, correlate, normal, phasors
from metaradar.simulation.receiver import Receiver

DRIFT_CORRELATION = 0.9  # from frame to frame


@dataclass(frozen=True, kw_only=True)
class StillEcho(ABC):
    """An echo at zero Doppler, whose phase and gain may wander over about ten frames.

    Attributes:
        cnr_db: Power in one pulse over the noise.
        drift_deg: Rms wander of the phase.
        drift_db: Rms wander of the gain.
        duty: Share of the time from frame to frame that the pulses take, and so of the drift that they see.
    """

    cnr_db: float
    drift_deg: float = 0.0
    drift_db: float = 0.0
    duty: float = 1.0

    def __post_init__(self) -> None:
        if not (self.cnr_db <= 90 and 0 <= self.drift_deg <= 360 and 0 <= self.drift_db <= 20 and 0 <= self.duty <= 1):
            raise InputError(
                f"a still echo needs cnr_db up to 90, drift_deg 0 to 360, drift_db 0 to 20 and duty 0 to 1, got {self}"
            )

    def draw(self, receiver: Receiver, generator: Generator, frames: int, cells: int, pulses: int) -> Tensor:
        """Complex `[frames or 1, cells, pulses or 1]`."""
        profile = 10 ** (self.cnr_db / 20) * self._profile(receiver, generator, cells)[None, :, None]
        if not (self.drift_deg or self.drift_db):
            return profile
        knots = correlate(normal(generator, 2, frames + 1, 1, 1), DRIFT_CORRELATION, 1)
        time = torch.arange(pulses, device=generator.device) * (self.duty / pulses)
        gain, phase = knots[:, :-1].lerp(knots[:, 1:], time)
        return profile * torch.polar(10 ** (gain * self.drift_db / 20), phase * math.radians(self.drift_deg))

    @property
    @abstractmethod
    def nearest_cell(self) -> float:
        """Where it begins in range."""

    @abstractmethod
    def _profile(self, receiver: Receiver, generator: Generator, cells: int) -> Tensor:
        """Complex `[cells]`, at unit power."""


@dataclass(frozen=True, kw_only=True)
class Building(StillEcho):
    """A point at a fractional `cell`. Near cell 0 it is the antenna's leakage."""

    cell: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cell >= 0:
            raise InputError(f"a building needs a cell of 0 or more, got {self.cell}")

    @property
    def nearest_cell(self) -> float:
        return self.cell

    def _profile(self, receiver: Receiver, generator: Generator, cells: int) -> Tensor:
        return receiver.response(torch.tensor(self.cell, device=generator.device), cells) * phasors(generator, 1)


@dataclass(frozen=True, kw_only=True)
class Ground(StillEcho):
    """One fixed complex amplitude in each resolution cell.

    Attributes:
        spread_db: Standard deviation of log-normal levels, whose median is then `cnr_db`. 0 draws Rayleigh ones.
        last_cell: By default it reaches the end of the range.
    """

    spread_db: float = 0.0
    first_cell: int = 0
    last_cell: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.spread_db <= 20:
            raise InputError(f"the ground's spread_db must be from 0 to 20, got {self.spread_db}")
        if self.first_cell < 0 or (self.last_cell is not None and self.last_cell < self.first_cell):
            raise InputError(f"the ground needs 0 <= first_cell <= last_cell, got {self.first_cell}, {self.last_cell}")

    @property
    def nearest_cell(self) -> float:
        return self.first_cell

    def _profile(self, receiver: Receiver, generator: Generator, cells: int) -> Tensor:
        cell = receiver.nearest_cells(cells, generator.device)
        amplitude = complex_normal(generator, len(cell))
        if self.spread_db:
            amplitude = amplitude.sgn() * 10 ** (normal(generator, len(cell)) * self.spread_db / 20)
        inside = (cell >= self.first_cell) & (cell <= (cells if self.last_cell is None else self.last_cell))
        return receiver.compress((amplitude * inside)[:, None], cells)[:, 0]
