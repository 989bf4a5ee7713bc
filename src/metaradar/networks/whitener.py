"""The learned whitener: from a few target-free frames to each cell's clutter model."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, linear

from metaradar.dsp.doppler import band_means, power, steering, toeplitz
from metaradar.dsp.rows import rows_of
from metaradar.dsp.spectra import capon, doppler_response, inverse_factor
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, clutter_share
from metaradar.networks.neighbours import Neighbourhood

CONTEXT = 16
# Diagonal loading, relative to the cell's power, that keeps noise-free input invertible.
LOADING = 1e-10
MAX_PERSISTENCE = 0.99


class DopplerStack(nn.Module):
    """Residual convolutions around the Doppler circle, each also told the mean over all Dopplers."""

    def __init__(self, inputs: int, width: int, outputs: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = nn.Conv1d(inputs, width, 1)
        self.local = nn.ModuleList(nn.Conv1d(width, width, 3, dilation=step) for step in dilations)
        self.overall = nn.ModuleList(nn.Linear(width, width) for _ in dilations)
        self.head = nn.Conv1d(width, outputs, 1)
        nn.init.zeros_(self.head.weight[:4])
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(self, features: Tensor, hidden: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
        """Features `[cells, inputs, grid]` to outputs `[cells, outputs, grid]` and a state `[cells, grid, width]`."""
        # With the channels last, a CPU convolves several times faster.
        state = linear(features.mT, self.stem.weight[..., 0], self.stem.bias) + hidden
        local: Any
        for local, overall in zip(self.local, self.overall, strict=True):
            active, step = gelu(state), local.dilation[0]
            circle = torch.cat([active[:, -step:], active, active[:, :step]], 1)[:, None].permute(0, 3, 1, 2)
            mixed = conv2d(circle, local.weight[:, :, None], dilation=(1, step))[:, :, 0].mT
            state = mixed.add_(state).add_((overall(active.mean(1)) + local.bias)[:, None])
        return linear(state, self.head.weight[..., 0], self.head.bias).mT, state


@cache
def _kaiser_products(pulses: int, device: torch.device) -> Tensor:
    window = torch.kaiser_window(pulses, periodic=False, beta=9, dtype=torch.float64, device=device)
    return torch.outer(window, window) / window.square().sum()


def _whitening(spectrum: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Inverse Cholesky factor, inverse covariance and target gain of a spectrum, in double precision."""
    grid = spectrum.shape[-1]
    loaded = spectrum.double() + LOADING * spectrum.mean(-1, keepdim=True)
    whitening = inverse_factor(toeplitz(torch.fft.ifft(loaded)[:, : grid // OVERSAMPLING]))
    with torch.no_grad():
        inverse = whitening.mH @ whitening
        return whitening, inverse, doppler_response(inverse, grid).real


def with_spectrum(model: CellModel, spectrum: Tensor) -> CellModel:
    whitening, _, gain = _whitening(spectrum)
    return replace(model, spectrum=spectrum, whitening=whitening.to(torch.complex64), gain=gain.float())


def _unsteadiness(energy: Tensor) -> Tensor:
    """How much `[cells, frames, bands]` varies: overall, from frame to frame, and upward. `[cells, 3, bands]`."""
    share = energy / energy.mean(1, keepdim=True)
    level = share.log()
    # Torch's `var` is several times slower.
    overall = (level - level.mean(1, keepdim=True)).square().sum(1) / (level.shape[1] - 1)
    return torch.stack([overall, level.diff(dim=1).square().mean(1) / 2, share.square().mean(1) - 1], 1)


class Whitener(nn.Module):
    """Guesses a spectrum from classical estimates, looks at the history through that guess, and corrects it.

    Args:
        reach: Neighbours on each side that may share their history.
        learned: If false, the spectrum is the windowed periodogram, as in a classical Doppler filter bank.
        predict: Whether to predict each frame from the one before.
    """

    def __init__(self, width: int = 32, reach: int = 4, learned: bool = True, predict: bool = True) -> None:
        super().__init__()
        self.reach, self.learned, self.predict = reach, learned, predict
        self.guess = DopplerStack(9, width, 1, (1, 2, 4, 8, 1))
        self.correct = DopplerStack(27, width, 4 + CONTEXT, (1, 3, 9, 2))

    def forward(self, history: Tensor, position: Tensor, wanted: Tensor | None = None) -> tuple[CellModel, Tensor]:
        """Model each cell from its history `[cells, frames, pulses]` and range index `[cells]`.

        Args:
            wanted: The rows to model, if not all. The others only lend their history.

        Returns:
            The model, and the first guess's whitening matrices, which training also scores.
        """
        _, frames, pulses = history.shape
        grid = OVERSAMPLING * pulses
        history = history.to(torch.complex128)
        # Half-weighted end frames make this covariance and the lagged one cover the same pairs.
        samples, mirrored = history.mT, history.conj_physical().mul_(1 / (frames - 1))
        lagged = samples[..., 1:] @ mirrored[:, :-1]
        mirrored[:, :: frames - 1] /= 2
        own = samples @ mirrored
        diagonal = own.diagonal(dim1=1, dim2=2)
        diagonal += LOADING * diagonal.real.mean(1, keepdim=True) + 1e-60
        near = Neighbourhood(own, position, frames, self.reach)
        rows = torch.arange(len(own), device=own.device) if wanted is None else wanted
        own, pooled, lagged, history, count, unlikeness = (
            each if len(rows) == len(each) else rows_of(each, rows)
            for each in (own, near.mean(own), near.mean(lagged), history, *near.sizes())
        )

        centre = pooled.diagonal(-1, 1, 2).sum(-1).angle() / (2 * math.pi)
        carrier = steering(-centre, pulses) * pooled.diagonal(dim1=1, dim2=2).real.mean(1, keepdim=True).rsqrt()
        centred = carrier[:, :, None] * carrier[:, None].conj()
        own, pooled, lagged = own * centred, pooled * centred, lagged * centred

        spectra = torch.stack(
            [
                capon(pooled, pulses * 5 // 8, grid),
                doppler_response(pooled * _kaiser_products(pulses, pooled.device), grid).real,
                doppler_response(pooled, grid).real / pulses,
                capon(pooled, pulses * 5 // 16, grid),
                capon(own, pulses * 5 // 16, grid),
            ],
            1,
        )
        spectra = spectra.clamp(min=LOADING).log().float()
        floor = spectra[:, 3:4].amin(-1, keepdim=True)
        sizes = torch.stack(
            [
                count.log(),
                unlikeness.clamp(min=0).log1p(),
                torch.full_like(count, math.log(min(frames, 100) / 25)),
                torch.full_like(count, math.log(pulses / 32)),
            ],
            1,
        )[..., None].expand(-1, -1, grid)
        first, hidden = self.guess(torch.cat([(spectra - floor) / 5, sizes], 1))
        log_guess = spectra[:, 0] + 3 * first[:, 0].clamp(-6, 4) if self.learned else spectra[:, 1]
        guess, inverse, gain = _whitening(log_guess.exp())

        with torch.no_grad():
            mean, lag = (doppler_response(inverse @ sample @ inverse, grid) / gain for sample in (pooled, lagged))
            mean = mean.real.clamp(min=1e-6)
            persistence = (lag / mean).to(torch.complex64) * self.predict
            coherence = power(persistence).clamp(max=MAX_PERSISTENCE**2)
            weighted = (history @ (inverse * carrier[:, None]).mT).to(torch.complex64)
            outputs = power(torch.fft.fft(weighted, grid), overwrite=True).div_(gain.float()[:, None])
            seen = self._residuals(outputs.clamp_(1e-6, 1e6), log_guess.exp(), gain.float(), near, rows)
            views = [mean.log().float(), coherence, -(-coherence).log1p() / 2, (gain.log() + floor[:, 0]).float() / 5]
        second, _ = self.correct(torch.cat([torch.stack(views, 1), seen, sizes], 1), hidden)

        spectrum = (log_guess + self.learned * second[:, 0].clamp(-8, 8)).exp()
        whitening, _, gain = _whitening(spectrum)
        model = CellModel(
            centre=centre.float(),
            carrier=carrier.to(torch.complex64),
            whitening=whitening.to(torch.complex64),
            spectrum=spectrum.detach(),
            gain=gain.float(),
            persistence=persistence.sgn() * coherence.sqrt() * (3 * second[:, 1] - 1).sigmoid(),
            level=second[:, 2].contiguous(),
            level_spread=(second[:, 3] - 1).clamp(-4, 2).exp(),
            context=second[:, 4:].mT.contiguous(),
        )
        return model, guess

    @staticmethod
    def _residuals(outputs: Tensor, spectrum: Tensor, gain: Tensor, near: Neighbourhood, rows: Tensor) -> Tensor:
        """Features `[cells, 19, grid]` of a cell's own whitened output powers `[cells, frames, grid]`."""
        _, frames, grid = outputs.shape
        age = torch.arange(frames - 1, -1, -1, device=outputs.device)
        recency = (-age / torch.tensor([[1e6], [12.0], [3.0]], device=outputs.device)).softmax(1)
        levels = (recency @ outputs).log()

        # Each grid Doppler carries this many of the frame's degrees of freedom.
        freedom = spectrum * gain / grid
        share = clutter_share(spectrum, gain)
        zones = torch.stack([freedom * share, freedom * (1 - share)], -1)
        overall = _unsteadiness(outputs @ zones + 0.05).flatten(1)
        overall = torch.cat([overall, near.mean_among(rows, overall)], 1)
        overall = torch.cat([(overall + 0.01).log() / 2 + 1, (zones.sum(1)[:, :1] + 0.3).log() / 2], 1)

        bands = band_means(outputs * freedom[:, None], 2 * OVERSAMPLING, 2 * OVERSAMPLING - 1, OVERSAMPLING)
        local = ((_unsteadiness(bands + 1e-3) + 0.01).log() / 2 + 0.5).repeat_interleave(OVERSAMPLING, -1)
        return torch.cat([levels, local, overall[..., None].expand(-1, -1, grid)], 1)
