"""Point and range-spread targets that fluctuate, move and fade in."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power, steering
from metaradar.errors import InputError
from metaradar.simulation.clutter import Clutter, Lobe
from metaradar.simulation.draws import complex_normal, phasors
from metaradar.simulation.radar import Radar


def fluctuation(swerling: int, generator: Generator, frames: int, pulses: int) -> Tensor:
    """Unit-power amplitudes `[frames, pulses or 1]`: redrawn each frame in cases 1 and 3, each pulse in 2 and 4."""
    if swerling == 0:
        return torch.ones(frames, 1, device=generator.device)
    glints = 1 if swerling <= 2 else 2
    return power(complex_normal(generator, frames, 1 if swerling % 2 else pulses, glints)).mean(-1).sqrt()


@dataclass(frozen=True)
class Target:
    """A phase-continuous target.

    Attributes:
        scnr_db: Power in one pulse, summed over its cells, over the clutter-plus-noise power of `cell`.
        cells: Number of cells, from `cell` up, that share its power equally.
        stop: First frame without it; by default it stays.
        fade_frames: Frames over which its amplitude rises.
        cells_per_frame: Range migration.
        spread_mps: Standard deviation of its Doppler spectrum. It then fluctuates as a Gaussian series, which
            is Swerling 1 or faster whatever `swerling` says.
    """

    cell: int
    velocity_mps: float
    scnr_db: float
    swerling: int = 0
    cells: int = 1
    start: int = 0
    stop: int | None = None
    fade_frames: int = 0
    cells_per_frame: float = 0.0
    spread_mps: float = 0.0

    def __post_init__(self) -> None:
        if self.swerling not in range(5) or self.cells < 1 or min(self.start, self.fade_frames, self.cell) < 0:
            raise InputError(f"a target needs swerling 0 to 4, a cell or more, and no negative position, got {self}")

    def track(self, frames: int, cells: int) -> tuple[Tensor, Tensor]:
        """Frame and cell of each sample that the target occupies within the scene."""
        frame = torch.arange(frames)[self.start : self.stop].repeat_interleave(self.cells)
        first = self.cell + ((frame - self.start) * self.cells_per_frame).round().long()
        cell = first + torch.arange(len(frame)) % self.cells
        inside = (cell >= 0) & (cell < cells)
        return frame[inside], cell[inside]

    def echo(self, radar: Radar, generator: Generator, frames: int, background: float) -> Tensor:
        """The samples `[frames, pulses]` that it adds to each of its cells."""
        length, device = frames * radar.pulses, generator.device
        carrier = steering(torch.tensor(radar.doppler(self.velocity_mps), dtype=torch.float64, device=device), length)
        if self.spread_mps:
            # 90 dB above the noise that every drawn series carries.
            glint = Clutter((Lobe(90, 0, self.spread_mps),), continuous=True)
            amplitude = glint.draw(radar, generator, 1, frames, 1)[0, :, 0] * 10**-4.5
        else:
            amplitude = fluctuation(self.swerling, generator, frames, radar.pulses) * phasors(generator, 1)
        age = torch.arange(1, length + 1, device=device) / radar.pulses - self.start
        fade = (age / max(self.fade_frames, 1e-9)).clamp(0, 1)
        level = (10 ** (self.scnr_db / 10) * background / self.cells) ** 0.5
        return (level * amplitude * (carrier * fade).view(frames, -1)).to(torch.complex64)
