"""Matched filters behind an estimated covariance: Kelly's GLRT, the ANMF, and an autoregressive whitener."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor

from metaradar.detection.reference import ReferenceDetector
from metaradar.errors import InputError
from metaradar.networks.spectra import doppler_response, inverse_factor, smoothed
from metaradar.simulation.radar import power, steering

MAX_PULSES = 512


def sample_covariance(samples: Tensor) -> Tensor:
    """Of `[..., count, pulses]`, in double precision, loaded just enough to be invertible."""
    samples = samples.to(torch.complex128)
    covariance = samples.mT @ samples.conj() / samples.shape[-2]
    diagonal = covariance.diagonal(dim1=-2, dim2=-1)
    diagonal += 1e-13 * diagonal.real.mean(-1, keepdim=True)
    return covariance


def tyler_covariance(samples: Tensor, tolerance: float = 1e-2, iterations: int = 200) -> Tensor:
    """Tyler's fixed-point estimate from `[..., count, pulses]`, scaled to a trace of `pulses`.

    Args:
        tolerance: A matrix is final once no sample's weight changes by more than this part.
    """
    count = samples.shape[-2]
    samples = samples.to(torch.complex128)
    # Whitening once leaves an iteration that is well conditioned in single precision.
    white = (samples @ inverse_factor(sample_covariance(samples)).mT).flatten(0, -3) if samples.dim() > 2 else None
    if white is None:
        return tyler_covariance(samples[None], tolerance, iterations)[0]
    white = white.to(torch.complex64 if tolerance > 1e-4 else torch.complex128).mT.contiguous()
    weights = 1 / power(white).mean(1).clamp(min=1e-12)
    active = torch.arange(len(white), device=white.device)
    for _ in range(iterations):
        old = weights[active]
        factor = torch.linalg.cholesky_ex((white * (old[:, None] / count)) @ white.mH).L
        new = 1 / power(torch.linalg.solve_triangular(factor, white, upper=False)).mean(1).clamp(min=1e-12)
        change = (new / old).log()
        change -= change.mean(1, keepdim=True)
        # The plain iteration covers about half of the remaining way per step; a longer stride saves a third of them.
        weights[active] = old * (1.4 * change).exp()
        moving = change.abs().amax(1) > tolerance
        active, white = active[moving], white[moving]
        if not len(active):
            break
    covariance = sample_covariance(samples * weights.view(samples.shape[:-1]).sqrt()[..., None])
    return covariance / covariance.diagonal(dim1=-2, dim2=-1).real.mean(-1)[..., None, None]


class MatchedFilter(ReferenceDetector):
    """Whitens, then compares each Doppler's output with the energy that is left."""

    @abstractmethod
    def whitening(self, reference: Tensor) -> Tensor:
        """`[..., pulses, pulses]`."""

    @abstractmethod
    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        """The test ratio from a filter's output power and the rest of the frame's whitened energy."""

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        if pulses > MAX_PULSES:
            raise InputError(f"this detector takes at most {MAX_PULSES} pulses, got {pulses}")
        return pulses + pulses // 4 + 1, 2 * pulses

    def fit(self, reference: Tensor) -> tuple[Tensor, Tensor, int]:
        count, pulses = reference.shape[-2:]
        whitening = self.whitening(reference)
        if self.doppler is None:
            gain = doppler_response(whitening.mH @ whitening, self.oversampling * pulses).real
        else:
            gain = power(whitening @ steering(self.dopplers(pulses), pulses).T).sum(-2)
        return whitening, gain[..., None, :], count

    def ratios(self, fitted: tuple[Tensor, Tensor, int], frames: Tensor) -> Tensor:
        whitening, gain, count = fitted
        pulses = frames.shape[-1]
        white = frames.to(whitening.dtype) @ whitening.mT
        weighted = white @ whitening.conj()
        if self.doppler is None:
            output = power(torch.fft.fft(weighted, gain.shape[-1])) / gain
        else:
            output = power(weighted @ steering(-self.dopplers(pulses), pulses).T) / gain
        energy = power(white).sum(-1, keepdim=True)
        return self.ratio(output, (energy - output).maximum(1e-12 * energy), count)


class Glrt(MatchedFilter):
    """Kelly's generalised likelihood ratio test. The ratio is `eta / (1 - eta)` for Kelly's statistic `eta`."""

    def whitening(self, reference: Tensor) -> Tensor:
        return inverse_factor(sample_covariance(reference))

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / (count + rest)

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        return (count - pulses + 1) * np.log1p(ratio)


class Anmf(MatchedFilter):
    """The adaptive normalised matched filter with Tyler's estimator, which no texture affects."""

    def whitening(self, reference: Tensor) -> Tensor:
        return inverse_factor(tyler_covariance(reference))

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / rest

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        # Tyler's estimate behaves like a sample covariance of slightly fewer samples. Given the beta-distributed
        # loss factor, the ratio is then Lomax; the integral over the loss factor is a sum over its quantiles.
        spare = count * pulses / (pulses + 1) - pulses + 1
        below = special.expit(np.linspace(-30, 30, 601))
        shortfall = special.betaincinv(pulses - 1, spare + 1, below)
        chance = special.logsumexp(
            -spare * np.log1p(ratio[:, None] * shortfall), 1, special.softmax(np.log(below * (1 - below)))
        )
        return -chance  # type: ignore[no-any-return]


class AutoregressiveFilter(MatchedFilter):
    """A matched filter behind an autoregressive whitener that is fitted to the cell's earlier frames.

    Its threshold is approximate: it treats each Doppler's power as measured once in each reference frame.

    Args:
        order: At most half the pulses are used.
        normalise: Divide by the rest of the frame's whitened energy, which suits spiky clutter.
    """

    def __init__(self, order: int = 10, normalise: bool = False, source: str = "time", **options: Any) -> None:
        super().__init__(source=source, **options)
        if order < 1:
            raise InputError(f"order must be 1 or more, got {order}")
        self.order, self.normalise = order, normalise

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        super().reference_counts(pulses)
        return 4, 25

    def whitening(self, reference: Tensor) -> Tensor:
        pulses = reference.shape[-1]
        size = min(self.order, pulses // 2) + 1
        start = inverse_factor(smoothed(sample_covariance(reference), size))
        # Its last row is the prediction-error filter, which every later pulse repeats.
        whitening = start.new_zeros(*start.shape[:-2], pulses, pulses)
        whitening[..., :size, :size] = start
        row = torch.arange(size, pulses, device=start.device)[:, None]
        whitening[..., row, row + torch.arange(1 - size, 1, device=start.device)] = start[..., -1:, :]
        return whitening

    def ratio(self, output: Tensor, rest: Tensor, count: int) -> Tensor:
        return output / rest if self.normalise else output

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        single = (pulses - 1) * np.log1p(ratio) if self.normalise else ratio
        return count * np.log1p(single / count)
