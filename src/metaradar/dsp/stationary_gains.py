"""The gains of the pulses under which frames are likeliest to be a stationary, autoregressive series."""

import torch
from scipy import linalg, special
from torch import Tensor
from torch.nn.functional import pad

from metaradar.dsp.autoregression import LOADING, refill
from metaradar.dsp.doppler import power
from metaradar.dsp.silence import live_cells
from metaradar.dsp.spectra import inverse_factor

# A fit has converged once a round gains less log likelihood than this.
TOLERANCE, MOST_ROUNDS = 0.5, 40
# Pulses that the likelihood ratio models together.
MOST_PULSES = 128


class StationaryGains:
    """Fits a model of slow time and the gains in turn, so that what a wrong gain spreads in Doppler is under the noise.

    Args:
        span: The pulses that are fitted. The others keep their gains.

    Attributes:
        products: `[order + 1, pulses]`, the weighted sum of `x[pulse + lag] * conj(x[pulse])` over all earlier series.
        count: Of those series.
    """

    def __init__(self, order: int, span: slice) -> None:
        self.order, self.span, self.count = min(order, (span.stop - span.start) // 2), span, 0
        self.products: Tensor | float = 0.0

    def fit(self, frames: Tensor, gains: Tensor) -> Tensor:
        """Take in `[frames, cells, pulses]` with the pattern in them, and improve on `gains` `[pulses]`."""
        series, gains = frames[..., self.span], gains.to(torch.float64, copy=True)
        if len(series := series[live_cells(series)]) and self.order:
            gains[self.span] = self._fitted(series.to(torch.complex128), gains[self.span])
        return gains

    def _fitted(self, series: Tensor, gains: Tensor) -> Tensor:
        count = self.count + len(series)
        unit = series * power(series / gains).mean(1, keepdim=True).rsqrt()
        products = self.products if self.count else _products(unit, self.order)
        for _ in range(MOST_ROUNDS):
            scale = _products(1 / gains[None], self.order)
            taps = _prediction_filter(products * scale / count)
            # Each series counts by the inverse of its error, so that neither a spike nor a target sways the fit.
            errors = power((series / gains).unfold(1, len(taps), 1) @ taps).mean(1, keepdim=True)
            products = self.products + _products(series * errors.rsqrt(), self.order)
            factor, gained = _newton_step(products * scale, _prediction_filter(products * scale / count), count)
            gains = gains / factor
            if gained < TOLERANCE:
                break
        self.products, self.count = products, count
        return gains


def likelihood_ratio(frame: Tensor, gains: Tensor, order: int, independent: float) -> float:
    """How much likelier `frame` `[cells, pulses]` is with these `gains` than with none, in normal deviations.

    Args:
        independent: How many independent cells the live ones are worth.
    """
    series, gains = frame[live_cells(frame), :MOST_PULSES].to(torch.complex128), gains[:MOST_PULSES]
    gained = _log_likelihood(series / gains, order) - 2 * gains.log().sum() - _log_likelihood(series, order)
    # Wilks: without gains, twice the log of the ratio is chi-squared.
    return -float(special.ndtri(special.chdtrc(len(gains), max(0, 2 * independent * float(gained)))))


def _log_likelihood(series: Tensor, order: int) -> Tensor:
    """The mean over `series` `[cells, pulses]`, under one autoregressive model with a level for each cell."""
    pulses, none = series.shape[1], torch.zeros_like(series[:1], dtype=torch.bool)
    whitening = refill(series[None], none, min(order, pulses // 2), robust=True)[1][0]
    return power(whitening.diagonal()).log().sum() - pulses * power(series @ whitening.mT).mean(1).log().mean()


def _products(series: Tensor, order: int) -> Tensor:
    pulses = series.shape[1]
    lags = (
        pad(torch.linalg.vecdot(series[:, : pulses - lag], series[:, lag:], dim=0), (0, lag))
        for lag in range(order + 1)
    )
    return torch.stack(list(lags))


def _prediction_filter(products: Tensor) -> Tensor:
    """The taps `[order + 1]` of forward-backward least squares, whose errors have unit power."""
    size, pulses = products.shape
    means = products.unfold(1, pulses - size + 1, 1).mean(2)
    row, column = torch.tril_indices(size, size, device=products.device)
    covariance = products.new_zeros(size, size)
    covariance[row, column] = (means[row - column, column] + means[row - column, size - 1 - row]) / 2
    covariance.diagonal().mul_(1 + LOADING)
    return inverse_factor(covariance)[-1]


def _newton_step(products: Tensor, taps: Tensor, count: int) -> tuple[Tensor, float]:
    """Factors `h` `[pulses]` towards the least of `h' A h - 2 sum(n log h)`, and the log likelihood that they gain.

    The first term is the energy of the forward and backward prediction errors, and `n` counts those of each pulse.
    """
    size, pulses = products.shape
    runs, band = pulses - size + 1, torch.zeros_like(products)
    for each in (taps, taps.flip(0).conj()):
        for first in range(size):
            band[: size - first, first : first + runs] += (each[first:] * each[first].conj())[:, None]
    band, pulse = (band * products).real / 2, torch.arange(pulses, device=products.device)
    predicted = count * ((pulse < runs).double() + (pulse >= size - 1)) / 2
    band[0] += predicted
    factor = predicted.new_tensor(linalg.solveh_banded(band.cpu(), 2 * predicted.cpu(), lower=True)).clamp(0.25, 2)
    step = _products(factor[None] - 1, size - 1) * band
    return factor, float(2 * step.sum() - step[0].sum())
