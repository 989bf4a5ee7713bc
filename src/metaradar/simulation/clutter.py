"""Clutter with a given Doppler spectrum, on unit white noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

import torch
from torch import Generator, Tensor

from metaradar.batches import batch_size, each_piece
from metaradar.dsp.doppler import steering, toeplitz
from metaradar.errors import InputError
from metaradar.simulation.draws import complex_normal, correlate, spawn
from metaradar.simulation.radar import Radar
from metaradar.simulation.texture import Texture

LONGEST_PERIOD = 2**20


class ClutterModel(Protocol):
    """What scenes, datamodules and benchmarks need of a clutter."""

    def covariance(self, radar: Radar) -> Tensor:
        """Mean covariance `[pulses, pulses]` of the clutter alone, in units of the noise power."""

    def draw(self, radar: Radar, generator: Generator, scenes: int, frames: int, cells: int) -> Tensor:
        """Clutter plus unit noise, complex `[scenes, frames, cells, pulses]`."""


def lobe_autocorrelation(width: Tensor, skirt: Tensor, lags: int) -> Tensor:
    """Autocorrelation `[..., lags]` of a zero-centred lobe whose Doppler has standard deviation `width`.

    The lobe is Gaussian at `skirt` 0 and two-sided exponential at 1.
    """
    exponent = 2 * (math.pi * width[..., None] * torch.arange(lags, device=width.device)).square()
    skirt = skirt[..., None].clamp(min=1e-12)
    return (-(skirt * exponent).log1p() / skirt).exp()


@dataclass(frozen=True)
class Lobe:
    """One peak of the Doppler spectrum. `skirt` goes from 0 (Gaussian) to 1 (exponential)."""

    cnr_db: float
    velocity_mps: float = 0.0
    spread_mps: float = 0.0
    skirt: float = 0.0

    def __post_init__(self) -> None:
        if not (self.cnr_db <= 90 and self.spread_mps >= 0 and self.skirt >= 0):
            raise InputError(f"a lobe needs cnr_db of at most 90 and a spread and skirt of 0 or more, got {self}")

    def autocorrelation(self, radar: Radar, lags: int) -> Tensor:
        centre, width, skirt = torch.tensor(
            [radar.doppler(self.velocity_mps), radar.doppler(self.spread_mps), self.skirt], dtype=torch.float64
        )
        return 10 ** (self.cnr_db / 10) * lobe_autocorrelation(width, skirt, lags) * steering(centre, lags)


@dataclass(frozen=True)
class Clutter:
    """Gaussian speckle with a spectrum of lobes, times an optional texture.

    Attributes:
        frame_correlation: AR(1) coefficient of the speckle from frame to frame. The noise is always fresh.
        continuous: Cut the frames from one unbroken series instead.
        drift_db: Change of power per frame.
        drift_mps: Change of velocity per frame.
    """

    lobes: Sequence[Lobe] = ()
    frame_correlation: float = 0.0
    texture: Texture | None = None
    continuous: bool = False
    drift_db: float = 0.0
    drift_mps: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.frame_correlation < 1:
            raise InputError(f"frame_correlation must be at least 0 and below 1, got {self.frame_correlation}")
        if self.continuous and self.frame_correlation:
            raise InputError("a continuous series sets its own frame correlation; leave frame_correlation at 0")

    def covariance(self, radar: Radar) -> Tensor:
        silence = torch.zeros(radar.pulses, dtype=torch.complex128)
        return toeplitz(sum((lobe.autocorrelation(radar, radar.pulses) for lobe in self.lobes), silence))

    def draw(self, radar: Radar, generator: Generator, scenes: int, frames: int, cells: int) -> Tensor:
        shape = (scenes, frames, cells, radar.pulses)
        if not (self.frame_correlation or self.texture or self.continuous or self.drift_db or self.drift_mps):
            return _coloured(_factor(tuple(self.lobes), radar).to(generator.device), generator, shape)
        speckle = self._series(radar, generator, shape) if self.continuous else self._frames(radar, generator, shape)
        if self.texture:
            speckle *= self.texture.draw(generator, scenes, frames, cells).sqrt()[..., None]
        if self.drift_db or self.drift_mps:
            time = torch.arange(frames, device=generator.device, dtype=torch.float64)[:, None]
            shift = steering(time * radar.doppler(self.drift_mps), radar.pulses)
            speckle *= (10 ** (time[..., None] * self.drift_db / 20) * shift).to(speckle.dtype)
        return speckle.add_(complex_normal(generator, *shape))

    def _frames(self, radar: Radar, generator: Generator, shape: tuple[int, ...]) -> Tensor:
        powers, modes = torch.linalg.eigh(self.covariance(radar))
        # Modes far below the noise change nothing, and narrow clutter has few others.
        rank = max(1, int((powers > 1e-5).sum()))
        factor = modes[:, -rank:] * powers[-rank:].clamp(min=0).sqrt()
        weights = correlate(complex_normal(generator, *shape[:-1], rank), self.frame_correlation, dim=1)
        return weights @ factor.mT.to(generator.device, torch.complex64)

    def _series(self, radar: Radar, generator: Generator, shape: tuple[int, ...]) -> Tensor:
        scenes, frames, cells, pulses = shape
        length, device = frames * pulses, generator.device
        series = torch.zeros(scenes * cells, length, dtype=torch.complex64, device=device)
        for lobe in self.lobes:
            amplitude = _periodic_spectrum(lobe, radar, length).sqrt().to(device, torch.float32)
            centre = torch.tensor(radar.doppler(lobe.velocity_mps), dtype=torch.float64, device=device)
            carrier = steering(centre, length).to(torch.complex64)
            for rows in series.split(max(1, 2**22 // len(amplitude))):
                white = complex_normal(generator, len(rows), len(amplitude))
                rows += torch.fft.ifft(white * amplitude, norm="ortho")[:, :length] * carrier
        return series.view(scenes, cells, frames, pulses).transpose(1, 2).contiguous()


@lru_cache(64)
def _factor(lobes: tuple[Lobe, ...], radar: Radar) -> Tensor:
    """Colours white rows as clutter and noise together, which takes half the random numbers of drawing each."""
    return torch.linalg.cholesky(Clutter(lobes).covariance(radar) + torch.eye(radar.pulses)).mT.to(torch.complex64)  # type: ignore[no-any-return]


def _coloured(factor: Tensor, generator: Generator, shape: tuple[int, ...]) -> Tensor:
    samples = factor.new_empty(shape)
    pieces = samples.view(-1, len(factor)).split(batch_size(factor.device, 2**17 // len(factor)))

    def fill(piece: tuple[Tensor, Generator]) -> None:
        rows, source = piece
        torch.mm(complex_normal(source, *rows.shape), factor, out=rows)

    sources = spawn(generator, len(pieces)) if len(pieces) > 1 else [generator]
    list(each_piece(fill, zip(pieces, sources, strict=True), factor.device))
    return samples


def _periodic_spectrum(lobe: Lobe, radar: Radar, length: int) -> Tensor:
    """The spectrum of a zero-centred periodic series whose first `length` samples have the lobe's covariance."""
    while True:
        spectrum = torch.fft.hfft(replace(lobe, velocity_mps=0).autocorrelation(radar, length + 1))
        # It dips below zero if the period is too short for the correlation to die out.
        if spectrum.min() > -1e-2 or length > LONGEST_PERIOD:
            return spectrum.clamp(min=0)
        length *= 2


NAMED_CLUTTER = {
    "I": Clutter((Lobe(55, 0, 0.0017),)),
    "II": Clutter((Lobe(50, 11.11, 0.32),)),
    "III": Clutter((Lobe(60, 0, 1.5),)),
    "IV": Clutter((Lobe(54, -10.5, 1.0),)),
    "noise": Clutter(),
}


def named_clutter(name: str, **changes: Any) -> Clutter:
    """The IfCMD paper's Clutter I to IV, or `noise`, with any `Clutter` field changed."""
    if name not in NAMED_CLUTTER:
        raise InputError(f"unknown clutter {name!r}; choose from {', '.join(NAMED_CLUTTER)}")
    return replace(NAMED_CLUTTER[name], **changes)


def as_clutter(clutter: str | ClutterModel) -> ClutterModel:
    return named_clutter(clutter) if isinstance(clutter, str) else clutter


def background_power(clutter: ClutterModel, radar: Radar) -> float:
    """Clutter-plus-noise power in one pulse: the reference of every SCNR."""
    return float(clutter.covariance(radar).diagonal().real.mean()) + 1
