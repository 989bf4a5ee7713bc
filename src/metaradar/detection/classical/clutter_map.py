"""The IfCMD paper's clutter map: a frame's total power against the cell's earlier frames."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from metaradar.detection.classical.reference import ReferenceDetector
from metaradar.dsp.doppler import power


class ClutterMap(ReferenceDetector):
    """Non-coherent detection. Its threshold allows for how many independent pulses the clutter has."""

    def __init__(self, source: str = "time", **options: Any) -> None:
        super().__init__(source=source, oversampling=2, **options)

    def reference_counts(self, pulses: int) -> tuple[int, int]:
        return 4, 25

    def fit(self, reference: Tensor) -> tuple[Tensor, Tensor, int]:
        count, pulses = reference.shape[-2:]
        lags = torch.fft.ifft(power(torch.fft.fft(reference, 2 * pulses)).double().mean(-2))[..., :pulses]
        pairs = torch.arange(pulses - 1, 0, -1, device=lags.device)
        # A gamma variable with this shape has the mean and variance of the frame's energy.
        shape = 1 / (1 / pulses + 2 * (power(lags[..., 1:] / lags[..., :1]) / pairs).sum(-1))
        return lags[..., :1].real, shape[..., None].clamp(1, pulses), count

    def ratios(self, fitted: tuple[Tensor, Tensor, int], frames: Tensor) -> Tensor:
        level, shape, count = fitted
        # Paulson's normal approximation to the F distribution of the ratio.
        root, scatter = (power(frames).sum(-1) / level) ** (1 / 3), 1 / (9 * shape)
        score = ((1 - scatter / count) * root - 1 + scatter) / (scatter * (1 + root.square() / count)).sqrt()
        evidence = -torch.special.log_ndtr(-score)
        # The evidence is the same at every Doppler; the spectrum only says which one to report.
        spectrum = (
            power(torch.fft.fft(frames, 2 * frames.shape[-1])) if self.doppler is None else frames.real[..., :1] ** 0
        )
        return evidence.float()[..., None] * (spectrum / spectrum.amax(-1, keepdim=True))

    def overlap(self, pulses: int) -> float:
        return 1.0

    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        return ratio
