"""A bank of windowed Doppler filters, each against its own mean power in the references.

With range references this is CFAR; behind a pulse canceller, MTI-MTD; with earlier frames, a Doppler clutter map.
"""

import math
import warnings
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn.functional import embedding_bag

from metaradar.detection.reference import ReferenceDetector
from metaradar.errors import InputError
from metaradar.simulation.radar import steering

AVERAGES = ("ca", "go", "so", "os")


@cache
def taper(window: str, length: int) -> Tensor:
    """A SciPy window by name, with its parameter after a colon: `boxcar`, `hamming`, `chebwin:80`."""
    from scipy.signal import get_window  # slow to import, and the learned detectors do without it

    name, *parameters = window.split(":")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.tensor(get_window((name, *map(float, parameters)) if parameters else name, length, False))
    except (ValueError, TypeError) as error:
        raise InputError(f"window {window!r} is not a SciPy window such as hamming or chebwin:80") from error


class Cfar(ReferenceDetector):
    """Constant false-alarm rate detection in each Doppler filter.

    Args:
        average: `ca` (mean), `go` or `so` (greater or smaller of the two halves' means), or `os` (upper quartile).
        canceller: Order of the pulse canceller in front of the filters.
    """

    def __init__(
        self, average: str = "ca", window: str = "chebwin:70", canceller: int = 0, oversampling: int = 2, **options: Any
    ) -> None:
        super().__init__(oversampling=oversampling, **options)
        if average not in AVERAGES or canceller not in (0, 1, 2):
            raise InputError(f"average must be one of {', '.join(AVERAGES)}, and canceller 0, 1 or 2")
        self.average, self.window, self.canceller = average, window, canceller
        self._banks: dict[int, Tensor] = {}

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        return 4, (32 if self.source == "range" else 25)

    def filters(self, pulses: int) -> Tensor:
        """`[pulses, dopplers]`, to multiply frames by."""
        length = pulses - self.canceller
        differences = torch.eye(pulses, dtype=torch.complex128, device=self.device).diff(self.canceller)
        return differences @ (steering(-self.dopplers(pulses), length) * taper(self.window, length).to(self.device)).T

    def overlap(self, pulses: int) -> float:
        filters = self.filters(pulses)
        filters = filters / filters.norm(dim=0)
        return float((filters * filters.roll(1, 1).conj()).sum(0).abs().median())

    def spectra(self, frames: Tensor) -> Tensor:
        """Filter output powers `[..., dopplers]`."""
        pulses = frames.shape[-1]
        if pulses not in self._banks:
            # As a real matrix whose output is all I, then all Q: one product, and no strided pass after it.
            filters = self.filters(pulses)
            rows = torch.stack([filters, 1j * filters], 1).flatten(0, 1)
            self._banks[pulses] = torch.cat([rows.real, rows.imag], 1).float()
        in_phase, quadrature = (torch.view_as_real(frames).flatten(-2) @ self._banks[pulses]).chunk(2, -1)
        return in_phase.square().addcmul_(quadrature, quadrature)

    def fit(self, reference: Tensor) -> Tensor:
        return self._level(self.spectra(reference))[..., None, :]

    def ratios(self, fitted: Tensor, frames: Tensor) -> Tensor:
        return self.spectra(frames) / fitted

    def indexed_ratios(self, samples: Tensor, index: Tensor) -> Tensor:
        spectra = self.spectra(samples)
        rows, count = spectra.flatten(1), index.shape[1]
        if self.average == "ca":
            level = embedding_bag(index, rows, per_sample_weights=rows.new_full(index.shape, 1 / count), mode="sum")
        else:
            level = self._level(rows[index])
        return spectra[-len(index) :].div_(level.view(-1, *spectra.shape[1:]))

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        if self.average == "ca":
            return count * np.log1p(ratio / count)
        if self.average == "os":
            return np.log1p(ratio[:, None] / (count - np.arange(self._rank(count)))).sum(1)
        half = count // 2
        split = 1 / (2 + ratio / half)
        share = special.betainc(half, half, split if self.average == "go" else 1 - split)
        return half * np.log1p(ratio / half) - np.log(2 * share)

    def _level(self, spectra: Tensor) -> Tensor:
        count = spectra.shape[-2]
        if self.average == "ca":
            return spectra.mean(-2)
        if self.average == "os":
            return spectra.kthvalue(self._rank(count), -2).values
        halves = spectra[..., : count // 2, :].mean(-2), spectra[..., -(count // 2) :, :].mean(-2)
        return torch.maximum(*halves) if self.average == "go" else torch.minimum(*halves)

    @staticmethod
    def _rank(count: int) -> int:
        return math.ceil(0.75 * count)
