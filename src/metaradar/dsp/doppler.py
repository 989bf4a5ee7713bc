"""Doppler arithmetic."""

import math
from functools import cache

import torch
from torch import Tensor


def wrap(doppler: Tensor) -> Tensor:
    """Fold Dopplers into [-0.5, 0.5)."""
    return doppler - (doppler + 0.5).floor()


def nearest_index(doppler: Tensor, count: int) -> Tensor:
    """Of the nearest among `count` Dopplers in FFT order."""
    return (doppler * count).round().long() % count


@cache
def _band_matrix(count: int, below: int, above: int, step: int, device: torch.device) -> Tensor:
    index = torch.arange(count, device=device)
    return ((index[:, None] - index[::step] + below) % count <= below + above) / (below + above + 1)


def band_means(powers: Tensor, below: int, above: int, step: int = 1) -> Tensor:
    """Means of `[..., dopplers]` from `below` to `above` every `step`-th one. A product is faster than pooling."""
    return powers @ _band_matrix(powers.shape[-1], below, above, step, powers.device).to(powers.dtype)


def band_sums(values: Tensor, nearest: int, farthest: int) -> tuple[Tensor, Tensor]:
    """Sums over the Dopplers from `nearest` to `farthest` steps below each of `[..., dopplers]`, and above."""
    size, width = values.shape[-1], farthest - nearest + 1
    running = torch.cat([values[..., -farthest - 1 :], values, values[..., :farthest]], -1).double().cumsum(-1)
    sums = (running[..., width:] - running[..., :-width]).float()
    return sums[..., :size], sums[..., -size:]


def steering(doppler: Tensor, pulses: int, rounded: bool = False) -> Tensor:
    """Unit-amplitude echoes `[..., pulses]` for Dopplers `[...]`, at the precision of `doppler`.

    Args:
        rounded: To single precision, once the whole turns are taken out of the phase.
    """
    turns = doppler[..., None] * torch.arange(pulses, device=doppler.device)
    phase = ((turns - turns.round()).float() if rounded else turns) * (2 * math.pi)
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
