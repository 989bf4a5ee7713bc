"""Matched filters behind an estimated covariance: Kelly's GLRT, the ANMF, and an autoregressive whitener."""

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.classical.ratios import IndexedRatios
from metaradar.detection.classical.reference import ReferenceDetector
from metaradar.dsp.autoregression import whitening_matrix
from metaradar.dsp.covariance import row_products, sample_covariance, tyler_whitening
from metaradar.dsp.doppler import power, steering
from metaradar.dsp.sliding import Windows, kelly_filters, sliding_tyler_whitening
from metaradar.dsp.spectra import inverse_factor, smoothed
from metaradar.errors import InputError, whole_number

MAX_PULSES = 512
# A whitening matrix, each Doppler's mean output power behind it, and the number of references.
Fitted = tuple[Tensor, Tensor, int]


class MatchedFilter(ReferenceDetector):
    """Whitens, then compares each Doppler's output with the energy that is left."""

    @abstractmethod
    def whitening(self, reference: Tensor) -> Tensor:
        """`[..., pulses, pulses]`, a `W` whose `W^H W` is the inverse covariance."""

    @abstractmethod
    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        """The test ratio from a filter's output power and the rest of the frame's whitened energy."""

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        if pulses > MAX_PULSES:
            raise InputError(f"this detector takes at most {MAX_PULSES} pulses, got {pulses}")
        return pulses + pulses // 4 + 1, 2 * pulses

    def fitted_share(self, count: int, pulses: int) -> float:
        return (pulses - 1) / count

    def fit(self, reference: Tensor) -> Fitted:
        return self._fitted(self.whitening(reference), reference.shape[-2])

    def ratios(self, fitted: Fitted, frames: Tensor) -> Tensor:
        whitening, gain, count = fitted
        white = frames.to(whitening.dtype) @ whitening.mT
        energy = row_products(white, white)[..., None]
        weighted = (white.conj_physical_().mul_(_level(whitening)) @ whitening).conj_physical_()
        output = power(self._outputs(weighted), overwrite=True).div_(gain)
        return self.ratio(output, (energy - output).clamp_(min=1e-6 * energy), count)

    def _fitted(self, whitening: Tensor, count: int, filters: Tensor | None = None) -> Fitted:
        """A Doppler's mean output power is the sum of its outputs for `filters`; by default, if the model is right."""
        # A factor has half the decibels of its covariance, and so fits single precision.
        filters = (whitening.conj() if filters is None else filters) * _level(whitening)
        gain = self._summed_outputs(filters.to(torch.complex64))
        return whitening.to(torch.complex64), gain[..., None, :], count

    def _outputs(self, rows: Tensor) -> Tensor:
        """`s^H row`, `[..., dopplers]`."""
        pulses = rows.shape[-1]
        if self.doppler is None:
            return torch.fft.fft(rows, self.oversampling * pulses)  # type: ignore[no-any-return]
        return rows @ steering(-self.dopplers(pulses), pulses).T.to(rows.dtype)

    def _summed_outputs(self, rows: Tensor) -> Tensor:
        """The sum `[..., dopplers]` of the output powers of `[..., rows, pulses]`."""
        flat = rows.reshape(-1, *rows.shape[-2:])
        pieces = flat.split(batch_size(rows.device, 2**14 // rows.shape[-2:].numel()))
        squares = torch.cat([torch.view_as_real(self._outputs(each)).square_().sum(1) for each in pieces])
        return (squares[..., 0] + squares[..., 1]).view(*rows.shape[:-2], squares.shape[1])


def _level(whitening: Tensor) -> Tensor:
    """`[..., 1, 1]`, about the references' amplitude. It keeps the receiver's gain out of the filters' powers."""
    return whitening[..., :1, :1].abs().reciprocal()


class Glrt(MatchedFilter):
    """Kelly's generalised likelihood ratio test.

    For a frame `x` of N pulses, a steering vector `s`, and the sum `S` of K references' outer products,
    `eta = |s^H S^-1 x|^2 / (s^H S^-1 s (1 + x^H S^-1 x))`. The ratio is `r = eta / (1 - eta)`, and at one Doppler
    `Pfa = (1 + r)^-(K - N + 1)` in any Gaussian clutter.

    E. J. Kelly, "An adaptive detection algorithm", IEEE Transactions on Aerospace and Electronic Systems AES-22(2),
    115-127, 1986.
    """

    def whitening(self, reference: Tensor) -> Tensor:
        return inverse_factor(sample_covariance(reference))

    def piece_rows(self, count: int, pulses: int) -> tuple[int, int]:
        # A larger group spreads its span's cost further, and leaves each window more rows to take out.
        return 2**19 // (count * pulses), round(math.sqrt(2 * pulses))

    def indexed_ratios(self, index: Tensor, rows: int, pulses: int) -> IndexedRatios:
        if len(index) == 1:
            return super().indexed_ratios(index, rows, pulses)
        windows = Windows.of(index, rows, self.piece_rows(index.shape[1], pulses)[1])

        def ratios(samples: Tensor, some: slice) -> Tensor:
            common, own = kelly_filters(samples, windows.part(some))
            # Without the tested frame's filter, the sum is `s^H S^-1 s (1 - eta)`.
            rest = self._summed_outputs(own[..., :-1, :]).add_(self._summed_outputs(common)[:, :, None])
            return self._summed_outputs(own[..., -1:, :]).div_(rest).flatten(1, 2)[:, : some.stop - some.start]

        return ratios

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / (count + rest)

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        return (count - pulses + 1) * np.log1p(ratio)


class Anmf(MatchedFilter):
    """The adaptive normalised matched filter with Tyler's estimator, which no texture affects.

    `eta = |s^H R^-1 x|^2 / (s^H R^-1 s x^H R^-1 x)`, and the ratio is `eta / (1 - eta)`. For K references of N pulses,
    `R` solves `R = (N / K) sum(x_k x_k^H / (x_k^H R^-1 x_k))`.

    D. E. Tyler, "A distribution-free M-estimator of multivariate scatter", The Annals of Statistics 15(1), 234-251,
    1987.
    """

    def whitening(self, reference: Tensor) -> Tensor:
        return tyler_whitening(reference)

    def piece_rows(self, count: int, pulses: int) -> tuple[int, int]:
        return 3 * 2**16 // (count * pulses), round(math.sqrt(4 * pulses))

    def indexed_ratios(self, index: Tensor, rows: int, pulses: int) -> IndexedRatios:
        if len(index) < rows:
            # These rows are frames. A start from later ones would let them, and the sizes of blocks, sway the result.
            return super().indexed_ratios(index, rows, pulses)
        windows = Windows.of(index, rows, self.piece_rows(index.shape[1], pulses)[1])

        def ratios(samples: Tensor, some: slice) -> Tensor:
            whitening = sliding_tyler_whitening(samples, windows.part(some)).flatten(1, 2)[:, : some.stop - some.start]
            return self.ratios(self._fitted(whitening, index.shape[1]), samples[:, some, None])[:, :, 0]

        return ratios

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / rest

    def ratio_rise(self, share: float) -> float:
        # The scale of the inverse covariance cancels here.
        return share * (1 - share)

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        # Tyler's estimate behaves like a sample covariance of slightly fewer samples. Given the beta-distributed
        # loss factor, the ratio is then Lomax; the integral over the loss factor is a sum over its quantiles.
        # That law is for many references. With few, counted false alarms show the shortfall to be up to one less.
        spare = count * pulses / (pulses + 1) - pulses + 1 + self.fitted_share(count, pulses) ** 2
        below = special.expit(np.linspace(-30, 30, 601))
        shortfall = special.betaincinv(pulses - 1, spare + 1, below)
        chance = special.logsumexp(
            -spare * np.log1p(ratio[:, None] * shortfall), 1, special.softmax(np.log(below * (1 - below)))
        )
        return -chance  # type: ignore[no-any-return]


class AutoregressiveFilter(MatchedFilter):
    """A matched filter behind an autoregressive whitener that is fitted to the cell's earlier frames.

    The ratio is `|s^H R^-1 x|^2` over its mean in the K references, so `Pfa = (1 + r / K)^-K` at one Doppler even
    where the model's order is too low for the clutter.

    Args:
        order: At most half the pulses are used.
        normalise: Divide by the rest of the frame's whitened energy, which suits spiky clutter. The model
            then gives each Doppler's mean, and the threshold is only approximate.
    """

    def __init__(self, order: int = 10, normalise: bool = False, source: str = "time", **options: Any) -> None:
        super().__init__(source=source, **options)
        self.order, self.normalise = whole_number("order", order, 1), normalise

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        super().reference_counts(pulses)
        return 4, 25

    def fitted_share(self, count: int, pulses: int) -> float:
        # Every run of pulses in every reference serves the same few coefficients.
        return 0.0

    def fit(self, reference: Tensor) -> Fitted:
        if self.normalise:
            return super().fit(reference)
        covariance = sample_covariance(reference)
        whitening = self._modelled(covariance)
        filters = whitening.mH @ (whitening @ torch.linalg.cholesky_ex(covariance).L)
        return self._fitted(whitening, reference.shape[-2], filters.mT)

    def whitening(self, reference: Tensor) -> Tensor:
        return self._modelled(sample_covariance(reference))

    def _modelled(self, covariance: Tensor) -> Tensor:
        pulses = covariance.shape[-1]
        return whitening_matrix(smoothed(covariance, min(self.order, pulses // 2) + 1), pulses)

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / rest if self.normalise else output

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        single = (pulses - 1) * np.log1p(ratio) if self.normalise else ratio
        return count * np.log1p(single / count)
