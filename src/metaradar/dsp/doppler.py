"""Doppler arithmetic."""

import math

import torch
from torch import Tensor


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
