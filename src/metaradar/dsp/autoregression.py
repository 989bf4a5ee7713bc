"""Autoregressive models of slow time, and the refilling of gaps from them."""

import torch
from torch import Tensor

from metaradar.dsp.doppler import power
from metaradar.dsp.spectra import inverse_factor, smoothed

# White loading, as a part of the mean power: just above the rounding of single-precision samples.
LOADING = 1e-12
# Refilling has converged once a round lowers the prediction error by less than this part.
TOLERANCE, MOST_ROUNDS = 0.02, 40


def whitening_matrix(covariance: Tensor, pulses: int) -> Tensor:
    """The banded lower triangle `[..., pulses, pulses]` that whitens a series whose runs have this `covariance`."""
    size, start = covariance.shape[-1], inverse_factor(covariance)
    # Its last row is the prediction-error filter, which every later pulse repeats.
    whitening = start.new_zeros(*start.shape[:-2], pulses, pulses)
    whitening[..., :size, :size] = start
    band = whitening.flatten(-2)[..., size * pulses + 1 :]
    if pulses > size:
        band.unfold(-1, size, pulses + 1).copy_(start[..., -1:, :])
    return whitening


def usable_order(order: int, cells: int, pulses: int) -> int:
    """Least squares needs some equations for each coefficient: a third of the samples is the usual limit."""
    return max(1, min(order, cells * pulses // 3))


def fit_whitening(series: Tensor, order: int) -> Tensor:
    """Fit one model, by forward-backward least squares, to each group of `series` `[groups, cells, pulses]`.

    Returns:
        `[groups, pulses, pulses]` in double precision; `series @ result.mT` is white, of unit mean power.
    """
    series, (cells, pulses) = series.to(torch.complex128), series.shape[1:]
    order = usable_order(order, cells, pulses)
    if cells > 1:
        covariance = smoothed((series.mH @ series).mT, order + 1)
    else:
        runs = series.unfold(-1, order + 1, 1).flatten(1, 2)
        covariance = smoothed((runs.mH @ runs).mT, order + 1) / (pulses - order)
    diagonal = covariance.diagonal(dim1=1, dim2=2)
    level = diagonal.real.mean(1, keepdim=True)
    diagonal += LOADING * level + (level == 0)
    return whitening_matrix(covariance / cells, pulses)


class Gaps:
    """Which pulses are unknown in each group of series, from the mask `missing` `[groups, pulses]`."""

    def __init__(self, missing: Tensor, whitening: Tensor) -> None:
        # Every group lists as many pulses as the worst one; the surplus ones get empty columns.
        self.pulse = missing.byte().argsort(dim=1, descending=True, stable=True)[:, : int(missing.sum(1).max())]
        self.used = missing.gather(1, self.pulse)
        columns = whitening.gather(2, self.pulse[:, None].expand(-1, whitening.shape[1], -1)) * self.used[:, None]
        precision = columns.mH @ columns
        diagonal = precision.diagonal(dim1=1, dim2=2)
        diagonal += LOADING * diagonal.real + ~self.used
        # `root.mH @ root` is the covariance of the unknown samples, given the others.
        self.root = inverse_factor(precision)
        # An orthonormal basis `[groups, pulses, gaps]` of what the unknown samples can change in the whitened series.
        self.basis = columns @ self.root.mH

    def shifted(self, series: Tensor, coordinates: Tensor) -> Tensor:
        """Move the unknown samples so that the whitened series moves by `coordinates` along the basis."""
        shift = coordinates @ self.root.conj() * self.used[:, None]
        return series.scatter_add(2, self.pulse[:, None].expand_as(shift), shift)

    def refilled(self, series: Tensor, white: Tensor) -> tuple[Tensor, Tensor]:
        """The series `[groups, cells, pulses]` with the least whitened energy, and its whitened form."""
        excess = white @ self.basis.conj()
        return self.shifted(series, -excess), white - excess @ self.basis.mT

    def variance(self) -> Tensor:
        """Of each refilled sample `[groups, pulses]`, for a whitened power of 1; zero at the known ones."""
        variance = power(self.root).sum(1) * self.used
        return variance.new_zeros(self.basis.shape[:2]).scatter_(1, self.pulse, variance)


def refill(series: Tensor, missing: Tensor, order: int, robust: bool = False) -> tuple[Tensor, Tensor]:
    """Janssen's interpolation: fit a model, choose the missing samples to minimise its error, and repeat.

    Args:
        series: `[groups, cells, pulses]` in double precision, with a first guess in the gaps.
        missing: Bool `[groups, pulses]`.
        robust: Weigh each cell by the inverse of its error, so that the model suits most cells and not the strongest.

    Returns:
        The refilled series, and each group's whitening matrix.
    """
    series, (groups, _, pulses) = series.clone(), series.shape
    whitening, active = series.new_empty(groups, pulses, pulses), torch.arange(groups, device=series.device)
    weights, error = torch.ones_like(series.real[..., :1]), torch.full_like(series.real[..., 0], torch.inf)
    for _ in range(MOST_ROUNDS):
        part = series[active]
        whitening[active] = fitted = fit_whitening(part * weights[active] if robust else part, order)
        series[active], white = Gaps(missing[active], fitted).refilled(part, part @ fitted.mT)
        after = power(white, overwrite=True).sum(2) / power(fitted[:, -1:, -1])
        fall = (error[active] / after).log().where(after > 0, torch.nan).nanmean(1)
        error[active], weights[active] = after, after.rsqrt().nan_to_num(posinf=0)[..., None]
        active = active[fall > TOLERANCE]
        if not len(active):
            break
    return series, whitening
