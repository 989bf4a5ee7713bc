"""Doppler spectra of covariance matrices."""

import torch
from torch import Tensor


def doppler_response(matrix: Tensor, grid: int) -> Tensor:
    """`s.conj() @ matrix @ s` for the steering vectors `s` of `grid` Dopplers in FFT order; complex `[..., grid]`."""
    size = matrix.shape[-1]
    pulse = torch.arange(size, device=matrix.device)
    lags = matrix.new_zeros(*matrix.shape[:-2], grid)
    return torch.fft.fft(lags.index_add_(-1, ((pulse[:, None] - pulse) % grid).flatten(), matrix.flatten(-2)))


def inverse_factor(covariance: Tensor) -> Tensor:
    """The inverse of the Cholesky factor: it whitens samples of this covariance."""
    factor = torch.linalg.cholesky_ex(covariance).L
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    return torch.linalg.solve_triangular(factor, identity, upper=False)


def smoothed(covariance: Tensor, order: int) -> Tensor:
    """Average `[..., order, order]` over all runs of `order` pulses, forward and backward."""
    runs = covariance.shape[-1] - order + 1
    blocks = covariance.unfold(-2, order, 1).unfold(-2, order, 1).diagonal(dim1=-4, dim2=-3).sum(-1)
    return (blocks + blocks.flip(-1, -2).conj()) / (2 * runs)


def capon(covariance: Tensor, order: int, grid: int) -> Tensor:
    """Minimum-variance spectrum `[..., grid]`, equal to the noise power in white noise."""
    whitening = inverse_factor(smoothed(covariance, order))
    return order / doppler_response(whitening.mH @ whitening, grid).real
