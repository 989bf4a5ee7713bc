"""The sum and difference channels of a monopulse radar with high range resolution."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.errors import positive_number
from metaradar.simulation.vehicles import uniform_between

OVERSAMPLING = 4


@dataclass(frozen=True)
class MonopulseRadar:
    """`Re(difference / sum) = slope * azimuth / beamwidth`, for scenes near `range_m`."""

    range_step_m: float = 0.15
    range_m: float = 600.0
    beamwidth_deg: float = 3.82
    slope: float = 1.6

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            positive_number(name, value)

    @property
    def ratio_m(self) -> float:
        """The cross-range at which the monopulse ratio would be 1."""
        return self.range_m * math.radians(self.beamwidth_deg) / self.slope

    def axis_m(self, cells: int) -> Tensor:
        """The range of each cell of a window centred on `range_m`."""
        return self.range_m + self.range_step_m * (torch.arange(cells, dtype=torch.float64) - cells // 2)


def echo(
    amplitude: Tensor,
    cell: Tensor,
    ratio: Tensor,
    taper: Tensor,
    looks: int,
    cells: int,
    generator: torch.Generator,
    band: Tensor | float = 1.0,
) -> Tensor:
    """Noise-free channels. Each look gives every scatterer a new phase.

    Args:
        amplitude: `[scenes, scatterers]`. A scatterer's sum-channel energy is its square.
        cell: `[scenes, scatterers]`, fractional. Scatterers outside the window are left out.
        ratio: `[scenes, scatterers]`, difference over sum.
        taper: `[scenes]`, the pulse-compression window, from 0 (none: a sinc) to 0.5 (Hann).
        band: The share of the sampled band that the pulse fills.

    Returns:
        Complex `[scenes, looks, (sum, difference), cells]`.
    """
    scenes, scatterers = amplitude.shape
    fine = (cell * OVERSAMPLING).round().long()
    inside = fine.clamp(0, cells * OVERSAMPLING - 1)
    phase = uniform_between(0, 2 * math.pi, (scenes, looks, 1, scatterers), generator)
    gains = (amplitude * (fine == inside))[:, None] * torch.stack([torch.ones_like(ratio), ratio], 1)
    returns = torch.complex(phase.cos(), phase.sin()) * gains[:, None]
    spikes = returns.new_zeros(scenes, looks, 2, cells * OVERSAMPLING)
    spikes.scatter_add_(-1, inside[:, None, None].expand_as(returns), returns)
    spectrum = torch.fft.fft(spikes)
    sampled = torch.cat([spectrum[..., : (cells + 1) // 2], spectrum[..., -(cells // 2) :]], -1)
    return torch.fft.ifft(sampled * range_window(taper, cells, band))


def noise(taper: Tensor, looks: int, cells: int, generator: torch.Generator, band: Tensor | float = 1.0) -> Tensor:
    """Unit-power noise shaped like `echo`'s result, white where `taper` is 0."""
    shape = (len(taper), looks, 2, cells)
    spectrum = torch.randn(shape, dtype=torch.complex64, generator=generator, device=generator.device)
    return torch.fft.ifft(spectrum * range_window(taper, cells, band), norm="ortho")


def range_window(taper: Tensor, cells: int, band: Tensor | float = 1.0) -> Tensor:
    """`[scenes, 1, 1, cells]`, the spectrum of the range response, which keeps energy."""
    taper, band = taper[:, None, None, None], torch.as_tensor(band, device=taper.device).reshape(-1, 1, 1, 1)
    frequency = torch.fft.fftfreq(cells, device=taper.device) / band
    window = (1 - taper + taper * (2 * math.pi * frequency).cos()) * (frequency.abs() <= 0.5001)
    return window * window.square().mean(-1, keepdim=True).rsqrt()


Radar = MonopulseRadar  # its name in the examples of release 0.2
