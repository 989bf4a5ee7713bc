"""A bank of windowed Doppler filters, each against its own mean power in the references.

With range references this is CFAR; behind a pulse canceller, MTI-MTD; with earlier frames, a Doppler clutter map.
"""

import math
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn.functional import embedding_bag

from metaradar.detection.classical.filter_beams import FilterTest
from metaradar.dsp.doppler import power, steering
from metaradar.dsp.peaks import Peaks, largest
from metaradar.dsp.sorting import sorted_rows
from metaradar.dsp.windows import taper
from metaradar.errors import InputError

AVERAGES = ("ca", "go", "so", "os")


class Cfar(FilterTest):
    """Constant false-alarm rate detection in each Doppler filter.

    The ratio `r` is a filter's output power over its level in K references. At one Doppler the mean gives
    `Pfa = (1 + r / K)^-K`, and the m-th smallest value gives `Pfa = prod(1 / (1 + r / (K - i)) for i < m)`
    (H. Rohling, "Radar CFAR thresholding in clutter and multiple target situations", IEEE Transactions on Aerospace
    and Electronic Systems AES-19(4), 608-621, 1983).

    Args:
        average: `ca` (mean), `go` or `so` (greater or smaller of the two halves' means), or `os` (upper quartile).
        canceller: Order of the pulse canceller in front of the filters.
    """

    PIECE_SAMPLES = 2**16

    def __init__(
        self, average: str = "ca", window: str = "chebwin:70", canceller: int = 0, oversampling: int = 2, **options: Any
    ) -> None:
        super().__init__(oversampling=oversampling, **options)
        if average not in AVERAGES or canceller not in (0, 1, 2):
            raise InputError(f"average must be one of {', '.join(AVERAGES)}, and canceller 0, 1 or 2")
        self.average, self.window, self.canceller = average, str(window), int(canceller)
        self._windows: dict[int, Tensor] = {}

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        return 4, (32 if self.source == "range" else 25)

    def dopplers(self, pulses: int) -> Tensor:
        """In the order of `spectra`: every bin at the first offset, then every bin at the next."""
        dopplers = super().dopplers(pulses)
        return dopplers if self.doppler is not None else dopplers.view(pulses, -1).T.flatten()

    def overlap(self, pulses: int) -> float:
        energy = self.weights(pulses).square()
        step = torch.tensor(1 / (self.oversampling * pulses), dtype=torch.float64)
        return float((energy * steering(step, len(energy))).sum().abs() / energy.sum())

    def weights(self, pulses: int) -> Tensor:
        return taper(self.window, pulses - self.canceller)

    def spectra(self, frames: Tensor) -> Tensor:
        """Filter output powers `[..., dopplers]`."""
        return power(self.outputs(frames), overwrite=True)

    def outputs(self, frames: Tensor) -> Tensor:
        pulses = frames.shape[-1]
        if pulses not in self._windows:
            # Shifted windows and short transforms are much faster than one zero-padded transform.
            length = pulses - self.canceller
            shifts = steering(-self.dopplers(pulses)[::pulses], length)
            self._windows[pulses] = (shifts * self.weights(pulses).to(self.device)).to(torch.complex64)
        frames = frames.diff(self.canceller) if self.canceller else frames
        # Copying first, and then multiplying in long runs, takes half the time of one broadcast product.
        windows = self._windows[pulses].expand(frames.shape[-2], -1, -1).contiguous()
        copies = frames[..., None, :].expand(*frames.shape[:-1], *windows.shape[1:])
        spectra = torch.fft.fft(copies.clone(memory_format=torch.contiguous_format).mul_(windows), pulses)
        return spectra.flatten(-2) if self.doppler is None else spectra[..., 0]

    def fit(self, reference: Tensor) -> Tensor:
        return self._level(self.spectra(reference))[..., None, :]

    def ratios(self, fitted: Tensor, frames: Tensor) -> Tensor:
        return self.spectra(frames).div_(fitted)

    def indexed_peaks(self, samples: Tensor, index: Tensor) -> Peaks:
        spectra = self.spectra(samples.transpose(0, 1))
        level, scale = self.indexed_levels(spectra, index)
        ratio, doppler = largest(spectra[-len(index) :].div_(level))
        return ratio.T * scale, doppler.T

    def indexed_levels(self, spectra: Tensor, index: Tensor) -> tuple[Tensor, int]:
        rows, summed = spectra.flatten(1), self.average == "ca"
        level = embedding_bag(index, rows, mode="sum") if summed else self._level(rows[index])
        return level.view(-1, *spectra.shape[1:]), index.shape[1] if summed else 1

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
            return sorted_rows(spectra.mT)[..., self._rank(count) - 1]
        halves = spectra[..., : count // 2, :].mean(-2), spectra[..., -(count // 2) :, :].mean(-2)
        return torch.maximum(*halves) if self.average == "go" else torch.minimum(*halves)

    @staticmethod
    def _rank(count: int) -> int:
        return math.ceil(0.75 * count)
