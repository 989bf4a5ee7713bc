"""The radar's timing, and the Doppler arithmetic that follows from it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.errors import InputError


@dataclass(frozen=True)
class Radar:
    """A pulse-Doppler radar. The defaults are the IfCMD paper's Table 1."""

    pulses: int = 32
    prf_hz: float = 400.0
    wavelength_m: float = 0.25

    def __post_init__(self) -> None:
        if self.pulses < 2 or not self.prf_hz > 0 or not self.wavelength_m > 0:
            raise InputError(f"a radar needs at least 2 pulses and a positive PRF and wavelength, got {self}")

    def doppler(self, velocity_mps: float) -> float:
        """Normalised Doppler in cycles per pulse, not wrapped."""
        return 2 * velocity_mps / (self.wavelength_m * self.prf_hz)


def wrap(doppler: Tensor) -> Tensor:
    """Fold Dopplers into [-0.5, 0.5)."""
    return doppler - (doppler + 0.5).floor()


def steering(doppler: Tensor, pulses: int) -> Tensor:
    """Unit-amplitude echoes `[..., pulses]` for Dopplers `[...]`, at the precision of `doppler`."""
    phase = doppler[..., None] * torch.arange(pulses, device=doppler.device) * (2 * math.pi)
    return torch.complex(phase.cos(), phase.sin())


def doppler_grid(count: int, device: torch.device | None = None) -> Tensor:
    """`count` Dopplers in FFT order."""
    return torch.fft.fftfreq(count, dtype=torch.float64, device=device)


def power(samples: Tensor, overwrite: bool = False) -> Tensor:
    """Squared magnitude of complex samples, without `abs`'s square root. It is faster if it may `overwrite` them."""
    parts = torch.view_as_real(samples.resolve_conj())
    squares = parts.square_() if overwrite else parts.square()
    return squares[..., 0] + squares[..., 1]


def toeplitz(autocorrelation: Tensor) -> Tensor:
    """The Hermitian matrices `[..., n, n]` whose first columns are `[..., n]`."""
    both_sides = torch.cat([autocorrelation[..., 1:].flip(-1).conj(), autocorrelation], -1)
    return both_sides.unfold(-1, autocorrelation.shape[-1], 1).flip(-1)
