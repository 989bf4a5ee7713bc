"""What goes wrong between the antenna and the file."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

from metaradar.dsp.windows import taper
from metaradar.errors import InputError
from metaradar.simulation.draws import complex_normal, uniform

_SHARES = ("interference", "lost_samples", "lost_pulses", "lost_frames")


@dataclass(frozen=True)
class Damage:
    """One draw of the faults, which can be applied to a scene with and without its targets.

    Attributes:
        gain: Complex, broadcasts to `[frames, cells, pulses]`; 0 where samples are lost.
        interference: `[frames, cells, pulses]`, added before the gain.
    """

    gain: Tensor
    interference: Tensor | None = None

    def __call__(self, iq: Tensor) -> Tensor:
        return self.gain * (iq if self.interference is None else iq + self.interference)


@dataclass(frozen=True)
class Faults:
    """Faults of a receiver. Whatever is lost is zero.

    Attributes:
        interference: Share of the pulses that hold interference, in every cell.
        interference_db: Its power over the noise.
        burst_pulses: Consecutive pulses that each burst of it covers.
        lost_samples: Share of the single samples, each of one cell and one pulse, that are lost.
        lost_pulses: Share of the pulses that are lost in every cell.
        lost_frames: Share of the frames that are lost.
        pulse_window: A SciPy window that has been applied across the pulses of each frame.
        first_chirp_error: Relative error of the first pulse's complex gain that is the same in every frame.
        first_chirp_jitter: The same, rms, redrawn for each frame.
        gain_step_db: Change of gain at `step_frame`.
        phase_step_deg: Change of phase at `step_frame`.
        step_frame: By default the middle frame.
        dead_cells: The first and the last of a run of cells that hold nothing.
    """

    interference: float = 0.0
    interference_db: float = 30.0
    burst_pulses: int = 1
    lost_samples: float = 0.0
    lost_pulses: float = 0.0
    lost_frames: float = 0.0
    pulse_window: str = "boxcar"
    first_chirp_error: float = 0.0
    first_chirp_jitter: float = 0.0
    gain_step_db: float = 0.0
    phase_step_deg: float = 0.0
    step_frame: int | None = None
    dead_cells: Sequence[int] = ()

    def __post_init__(self) -> None:
        for name in _SHARES:
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is a share from 0 to 1, got {getattr(self, name)}")
        if not (isinstance(self.burst_pulses, int) and self.burst_pulses >= 1):
            raise InputError(f"burst_pulses must be a whole number of 1 or more, got {self.burst_pulses}")
        for name in ("interference_db", "gain_step_db"):
            if not abs(getattr(self, name)) <= 120:
                raise InputError(f"{name} must be within 120 dB, got {getattr(self, name)}")
        for name in ("first_chirp_error", "first_chirp_jitter"):
            if not 0 <= getattr(self, name) <= 10:
                raise InputError(f"{name} must be from 0 to 10, got {getattr(self, name)}")
        if not math.isfinite(self.phase_step_deg):
            raise InputError(f"phase_step_deg must be finite, got {self.phase_step_deg}")
        if self.step_frame is not None and not (isinstance(self.step_frame, int) and self.step_frame >= 0):
            raise InputError(f"step_frame must be a whole number of 0 or more, got {self.step_frame}")
        match self.dead_cells:
            case []:
                pass
            case [int(first), int(last)] if 0 <= first <= last:
                pass
            case _:
                raise InputError(f"dead_cells is a first and a last cell, as in [10,49], got {self.dead_cells}")
        object.__setattr__(self, "dead_cells", tuple(self.dead_cells))
        taper(str(self.pulse_window), 8)

    def draw_gain(self, generator: Generator, frames: int, cells: int, pulses: int) -> Tensor:
        """Complex `[frames, cells or 1, pulses]`."""
        device = generator.device
        gain = taper(self.pulse_window, pulses).to(device, torch.complex64).repeat(frames, 1, 1)
        if self.first_chirp_error or self.first_chirp_jitter:
            error = complex_normal(generator, frames + 1, 1)
            gain[..., 0] *= 1 + self.first_chirp_error * error[0].sgn() + self.first_chirp_jitter * error[1:]
        step = frames // 2 if self.step_frame is None else self.step_frame
        gain[step:] *= cmath.rect(10 ** (self.gain_step_db / 20), math.radians(self.phase_step_deg))
        for share, shape in (
            (self.lost_frames, (frames, 1, 1)),
            (self.lost_pulses, (frames, 1, pulses)),
            (self.lost_samples, (frames, cells, pulses)),
        ):
            if share:
                gain = gain * (uniform(generator, *shape) >= share)
        if self.dead_cells:
            cell = torch.arange(cells, device=device)[:, None]
            gain = gain * ((cell < self.dead_cells[0]) | (cell > self.dead_cells[1]))
        return gain

    def draw_interfered(self, generator: Generator, frames: int, pulses: int) -> Tensor:
        """`[frames, pulses]`, true for the pulses that hold interference."""
        burst = min(self.burst_pulses, frames * pulses)
        # Bursts may overlap, so they must begin a little more often than the share over their length.
        begins = uniform(generator, frames * pulses + burst - 1) < 1 - (1 - self.interference) ** (1 / burst)
        return begins.unfold(0, burst, 1).any(-1).view(frames, pulses)
