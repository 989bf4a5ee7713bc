"""A view that needs no model: each cell's windowed Doppler spectrum beside those of the cells around it."""

import math
from functools import cache

import torch
from torch import Tensor

from metaradar.detection.default.context import LOWER, RangeContext, live_quantiles, middle, usual_quantile
from metaradar.detection.default.peaks import peak_dopplers
from metaradar.detection.default.sidebands import shared_sidebands
from metaradar.dsp.doppler import power, wrap

# The weight of the newest review in the lasting spectrum.
FADING = 0.25
# A peak in a still echo's main lobe with less than this part of its power is that echo's flicker.
FLICKER = 0.01
# The least power over the level at which a peak is worth judging.
LEAST_RATIO = 9.0


@cache
def _unit_hann(pulses: int, device: torch.device) -> Tensor:
    window = torch.hann_window(pulses + 2, periodic=False, device=device)[1:-1]
    return window / window.sum()


def moving_echoes(frames: Tensor, size: int) -> Tensor:
    """Complex Hann-windowed spectra `[..., size]` of `[..., pulses]`, without the still echo."""
    window = _unit_hann(frames.shape[-1], frames.device)
    tapered = frames * window
    return torch.fft.fft(tapered.sub_(tapered.sum(-1, keepdim=True) * window), size)


def moving_spectra(frames: Tensor) -> Tensor:
    """Their power `[..., 2 * pulses]`. Zero Doppler holds only rounding, so it takes the mean of its neighbours."""
    spectra = power(moving_echoes(frames, 2 * frames.shape[-1]), overwrite=True)
    spectra[..., 0] = (spectra[..., 1] + spectra[..., -1]) / 2
    return spectra


def faded(lasting: Tensor, recent: Tensor) -> Tensor:
    """The lasting spectrum after one more review."""
    mean = lasting * (recent / lasting) ** FADING
    return mean.where(mean.isfinite(), recent)


class RangeView:
    """Ordered-statistic CFAR along range, against the frames of the last review.

    It finds a target that the models have taken for clutter, and shows a model that no longer fits.

    Attributes:
        recent: `[cells, dopplers]`, the mean spectrum of those frames; NaN in dead cells.
        least: The least of them.
        lasting: The same over the last few reviews, as a geometric mean.
        level: `[cells, dopplers]`, the middle one of the levels of `recent` in the three windows, or `sidebands`.
        sidebands: `[cells, dopplers]`, the part of `recent` that comes from a modulation of all still echoes.
        worth: The number of independent samples that `level` is worth.
    """

    def __init__(self, context: RangeContext, frames: Tensor) -> None:
        self.context, self.worth = context, 1.0
        self.recent = frames.real.new_full((len(frames), 2 * frames.shape[2]), torch.nan)
        self.lasting, self.least, self.level = self.recent, self.recent, self.recent
        self.sidebands = torch.zeros_like(self.recent)
        self.learn(frames, moving_spectra(frames))

    def learn(self, frames: Tensor, spectra: Tensor) -> None:
        """Take in `[cells, frames, pulses]`, which are zero where nothing was received, and their `moving_spectra`."""
        context, count = self.context, (spectra[..., 0] > 0).sum(1, keepdim=True)
        if not (looks := int(count.max())):
            return
        self.recent, self.least = spectra.sum(1) / count, spectra.amin(1)
        self.lasting = faded(self.lasting, self.recent)
        if context.exists:
            usual = usual_quantile(looks, LOWER)

            def level(quantiles: Tensor) -> Tensor:
                # Inside a patch of clutter the quiet cells beyond its edge must not set the level.
                return (middle(quantiles[..., 0]) / usual).fmax(quantiles[..., 1].nan_to_num(0).amax(1) / 2)

            self.level = context.levels(self.recent, (LOWER, 0.5), level)
            still = power(frames.mean(2)).sum(1) / count[:, 0].clamp(min=1)
            excess = self.recent.where(self.recent > LEAST_RATIO / looks**0.5 * self.level, 0)
            self.sidebands = shared_sidebands(context, still, excess, FLICKER)
            self.level = self.level.maximum(self.sidebands)
            # A quantile is worth a mean of about half as many.
            self.worth = looks * context.worth / 2

    def peaks(self, frames: Tensor, spectra: Tensor, least_ratio: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Cell, frame, Doppler and power over the level `[peaks]`, of up to two peaks in each cell and frame.

        `spectra` are the `moving_spectra` of `frames` `[cells, frames, pulses]`.
        """
        size = spectra.shape[2]
        cell, frame = ((spectra / self.level[:, None]).amax(2) > least_ratio).nonzero(as_tuple=True)
        if not len(cell):
            return cell, frame, spectra.new_zeros(0), spectra.new_zeros(0)
        own, grid = spectra[cell, frame], torch.arange(size, device=spectra.device) / size
        top, where = own.max(1, keepdim=True)
        bins = (wrap(grid - where / size).abs() * size / 2).clamp(min=2) - 0.5
        sidelobes = 4 * top / (math.pi * bins * (bins.square() - 1)).square()
        flicker = FLICKER * power(frames[cell, frame].mean(1, keepdim=True)) * (wrap(grid).abs() * size <= 5)
        is_peak = (own > own.roll(1, 1)) & (own >= own.roll(-1, 1)) & (own > sidelobes + flicker)
        # Clutter that has just begun shows only in this frame. Its median is too rough to count unless far higher.
        near = self.context.windows(cell)[:, 1, ::2] * spectra.shape[1] + frame[:, None]
        around = spectra.flatten(0, 1).index_select(0, near.flatten()).unflatten(0, near.shape).mT.contiguous()
        level = self.level[cell].maximum(live_quantiles(around, (0.5,))[..., 0] / 2)
        ratio, index = (own / level * is_peak).topk(2)
        row, rank = (ratio > least_ratio).nonzero(as_tuple=True)
        return cell[row], frame[row], peak_dopplers(own, index)[row, rank], ratio[row, rank]

    def evidence(self, ratio: Tensor) -> Tensor:
        """Minus the log of the chance that even Gaussian clutter gives this ratio."""
        return self.worth * (ratio / self.worth).log1p()
