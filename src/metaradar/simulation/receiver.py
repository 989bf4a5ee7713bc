"""The receiver: how echoes spread over range cells, and its faults."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import steering
from metaradar.dsp.windows import taper
from metaradar.errors import InputError
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.faults import Damage, Faults

# Resolution cells simulated beyond each end of the range, so that the FFT does not wrap one end onto the other.
MARGIN = 4
# An echo's position is rounded to this many steps in a cell.
STEPS = 64


@dataclass(frozen=True)
class Receiver:
    """Range compression by a windowed, zero-padded FFT.

    Noise keeps unit power, and an echo's level is that of its peak. Positions are in cells.

    Attributes:
        window: A SciPy window, with its parameter after a colon: `hann`, `chebwin:60`.
        oversampling: Cells in one resolution cell.
        phase_per_cell: Further phase of the response from cell to cell, in cycles, as a carrier left in it gives.
    """

    window: str = "boxcar"
    oversampling: float = 1.0
    phase_per_cell: float = 0.0
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        if not 1 <= self.oversampling <= 8:
            raise InputError(f"oversampling must be from 1 to 8, got {self.oversampling}")
        if not math.isfinite(self.phase_per_cell):
            raise InputError(f"phase_per_cell must be finite, got {self.phase_per_cell}")
        if not taper(str(self.window), 2 * MARGIN + 1).sum() > 0:
            raise InputError(f"the range window {self.window!r} passes no echo")

    @property
    def independent_cells(self) -> bool:
        return self.window == "boxcar" and self.oversampling == 1

    def resolution_cells(self, cells: int, device: torch.device | None = None) -> Tensor:
        """Positions of the independent scatterers that `compress` takes, some of them beyond the ends."""
        if self.independent_cells:
            return torch.arange(cells, device=device).float()
        samples, bins = self._sizes(cells)
        return (torch.arange(samples, device=device) - MARGIN) * (bins / samples)

    def nearest_cells(self, cells: int, device: torch.device | None = None) -> Tensor:
        """For each of the `resolution_cells`, the cell whose clutter it shares."""
        return self.resolution_cells(cells, device).round().clamp(0, cells - 1).long()

    def compress(self, scatterers: Tensor, cells: int) -> Tensor:
        """Noise and clutter `[..., resolution cells, pulses]` as `[..., cells, pulses]`, at the same mean power."""
        if self.independent_cells:
            return scatterers
        samples, bins = self._sizes(cells)
        window = taper(self.window, samples)
        shift = steering(torch.tensor(-MARGIN / samples, dtype=torch.float64), samples)
        weights = (shift * window / window.norm()).to(scatterers)
        beat = torch.fft.ifft(scatterers.mT, norm="ortho") * weights
        return (torch.fft.fft(beat, bins)[..., :cells] * self._carrier(cells).to(beat)).mT.contiguous()

    def response(self, position: Tensor, cells: int) -> Tensor:
        """What a point echo of unit amplitude at each `position` `[...]` puts in every cell: `[..., cells]`."""
        samples, bins = self._sizes(cells)
        step = (-position * STEPS).round().long() % (bins * STEPS)
        rows = _point_responses(self.window, samples, bins).to(position.device).unfold(1, cells, 1)
        reach = MARGIN * self.oversampling
        seen = (position > -reach) & (position < cells - 1 + reach)
        response = rows[step % STEPS, step // STEPS] * seen[..., None]
        return response.mul_(self._carrier(cells).to(response)) if self.phase_per_cell else response

    def place(self, position: Tensor, series: Tensor, cells: int) -> Tensor:
        """Echoes `[frames, echoes, pulses]` at `position` `[frames or 1, echoes]`, as `[frames, cells, pulses]`."""
        return self.response(position, cells).mT @ series

    def draw_damage(self, generator: Generator, frames: int, cells: int, pulses: int) -> Damage:
        gain = self.faults.draw_gain(generator, frames, cells, pulses)
        if not self.faults.interference:
            return Damage(gain)
        frame, pulse = self.faults.draw_interfered(generator, frames, pulses).nonzero().T
        if not len(frame):
            return Damage(gain)
        white = complex_normal(generator, len(self.resolution_cells(cells)), len(frame))
        interference = gain.new_zeros(frames, cells, pulses)
        interference[frame, :, pulse] = 10 ** (self.faults.interference_db / 20) * self.compress(white, cells).T
        return Damage(gain, interference)

    def _sizes(self, cells: int) -> tuple[int, int]:
        """Lengths of the window and of the FFT."""
        samples = math.ceil(cells / self.oversampling) + 2 * MARGIN
        return samples, round(samples * self.oversampling)

    def _carrier(self, cells: int) -> Tensor:
        return steering(torch.tensor(self.phase_per_cell, dtype=torch.float64), cells)


def build_receiver(faults: Mapping[str, Any] | None = None, **response: Any) -> Receiver:
    """From plain settings, with those of `Faults` under `faults`."""
    return Receiver(**response, faults=Faults(**(faults or {})))


@lru_cache(16)
def _point_responses(window: str, samples: int, bins: int) -> Tensor:
    """`[STEPS, 2 * bins]`: two periods of the window's transform, at each fraction of a cell."""
    weights = taper(window, samples)
    transform = torch.fft.fft(weights / weights.sum(), bins * STEPS)
    return transform.view(bins, STEPS).T.repeat(1, 2).to(torch.complex64)  # type: ignore[no-any-return]
