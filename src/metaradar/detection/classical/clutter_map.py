"""The IfCMD paper's clutter map: a frame's total power against the cell's earlier frames."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from metaradar.detection.classical.reference import ReferenceDetector
from metaradar.dsp.doppler import power

# The mean energy, the gamma variable's shape and its part of the mean, and the number of references.
Fitted = tuple[Tensor, Tensor, Tensor, int]


class ClutterMap(ReferenceDetector):
    """Non-coherent detection: the ratio is `sum(|x|^2)` over its mean in the references.

    The energy is taken as a constant plus a gamma variable, with the mean, variance and skew that the references'
    spectrum gives. So the threshold allows for how many independent pulses the clutter has.
    """

    def __init__(self, source: str = "time", **options: Any) -> None:
        super().__init__(source=source, oversampling=2, **options)

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        return 4, 25

    def fit(self, reference: Tensor) -> Fitted:
        count, pulses = reference.shape[-2:]
        spectrum = power(torch.fft.fft(reference, 2 * pulses)).double().mean(-2)
        lags = torch.fft.ifft(spectrum)[..., :pulses]
        pairs = torch.arange(pulses - 1, 0, -1, device=lags.device)
        variance = 1 / pulses + 2 * (power(lags[..., 1:] / lags[..., :1]) / pairs).sum(-1)
        # The estimate's own scatter makes white noise look correlated, and its spectrum peaked.
        variance = (variance - 2 * (pulses - 1) / (count * pulses**3 * variance)).clamp(1 / pulses, 1)
        first, second, third = (spectrum.pow(exponent).mean(-1) for exponent in (1, 2, 3))
        part = (second.square() / (first * third) * (count + 2) / (count + 1)).clamp(max=1).maximum(variance.sqrt())
        return lags[..., :1].real, (part.square() / variance)[..., None], part[..., None], count

    def ratios(self, fitted: Fitted, frames: Tensor) -> Tensor:
        level, shape, part, count = fitted
        # Paulson's normal approximation to the F distribution of the ratio.
        root, scatter = (1 + (power(frames).sum(-1) / level - 1) / part).clamp(min=0) ** (1 / 3), 1 / (9 * shape)
        score = ((1 - scatter / count) * root - 1 + scatter) / (scatter * (1 + root.square() / count)).sqrt()
        evidence = -torch.special.log_ndtr(-score)
        # The evidence is the same at every Doppler; the spectrum only says which one to report.
        if self.doppler is not None:
            return evidence.float()[..., None]
        spectrum = power(torch.fft.fft(frames, 2 * frames.shape[-1]))
        return evidence.float()[..., None] * (spectrum / spectrum.amax(-1, keepdim=True))

    def overlap(self, pulses: int) -> float:
        return 1.0

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        return ratio
