"""What the trained sum sees: overlapping looks at an unbroken series, through chirped Doppler filters."""

import math
from functools import cache

import torch
from torch import Tensor

from metaradar.dsp.doppler import band_sums, doppler_grid, power
from metaradar.networks.cell_model import CellModel, at_doppler
from metaradar.networks.dwell import LOOK_INPUTS, SLOPES

# Frames in a look and from one look of a path to the next, and Dopplers to a bin of one frame.
LOOK_FRAMES, HOP_FRAMES, FINENESS = 6, 2, 8


def whitened_series(series: Tensor, model: CellModel) -> Tensor:
    """White samples `[cells, frames * pulses]` of `[cells, 1 + frames, pulses]`, whose first frame only predicts."""
    taps = model.whitening[:, -1] * model.carrier
    return (series.flatten(1)[:, 1:].unfold(1, taps.shape[1], 1) @ taps[..., None])[..., 0]


@cache
def _windows(pulses: int, device: torch.device) -> Tensor:
    """Of unit energy: one for each slope, one for each half of the look, and a last one with low sidelobes."""
    length = LOOK_FRAMES * pulses
    time = torch.arange(length, device=device) - (length - 1) / 2
    sine, half = (math.pi * time / length).cos(), (2 * math.pi * time / length).sin()
    rate = torch.tensor(SLOPES, device=device)[:, None] / (FINENESS * HOP_FRAMES * pulses**2)
    chirps = sine * (-1j * math.pi * rate * time.square()).exp()
    windows = torch.cat([chirps, torch.stack([half.clamp(max=0), half.clamp(min=0), sine.square()])])
    return windows / windows.norm(dim=1, keepdim=True)


def sea_looks(series: Tensor, model: CellModel) -> tuple[Tensor, Tensor, Tensor]:
    """`DwellNetwork`'s looks, anchor and lines, for every `HOP_FRAMES` of `[cells, 1 + frames, pulses]`."""
    pulses = series.shape[2]
    size, windows = FINENESS * pulses, _windows(pulses, series.device)
    # The model's spectrum over its noise floor.
    doppler, most = doppler_grid(size, series.device).float(), model.gain.amax(1, keepdim=True)
    modelled = torch.stack([(most / model.gain).log(), model.level_spread], -1)
    depth, level_spread = at_doppler(modelled, doppler - model.centre[:, None])[:, None].unbind(-1)
    plain = series[:, 1:].flatten(1) * (most / pulses).sqrt() * model.carrier[:, :1].abs()

    cut = [
        each.unfold(1, LOOK_FRAMES * pulses, HOP_FRAMES * pulses) for each in (whitened_series(series, model), plain)
    ]
    tapered = torch.cat([cut[0][:, None] * windows[:-1, None], cut[1][:, None] * windows[-1]], 1)
    spectra = power(torch.fft.fft(tapered, size), overwrite=True).nan_to_num_(0).clamp_(1e-3, 1e9)
    chirped, (early, late, raw) = spectra[:, : len(SLOPES)], spectra[:, len(SLOPES) :].unbind(1)
    halves, best = (early + late) / 2, chirped.amax(1).log()
    below, above = band_sums(chirped[:, len(SLOPES) // 2], 3, 8)
    near, wide = ((below + above) / 12).log(), (torch.add(*band_sums(halves, 6, 21)) / 32).log()
    raw_near = (torch.add(*band_sums(raw, 4, 9)) / 12).log()
    stillness = (-(doppler * pulses).square() / 2).exp()
    features = [
        *(best - near, halves.log() - near, (early / late).log().abs() / 2, (below / above).log().abs()),
        *(near / 2, wide - near, halves.log().mean(-1, keepdim=True), raw.log() - raw_near, raw_near / 4),
        *(2 * stillness, torch.zeros_like(level_spread)),
    ]
    looks = torch.stack(torch.broadcast_tensors(*features), -1)
    anchor = looks.new_zeros(len(looks), 1, size, LOOK_INPUTS)
    anchor[..., -3], anchor[..., -2], anchor[..., -1] = depth / 4, 2 * stillness, level_spread.log1p()
    return looks, anchor, chirped.log() - near[:, None]
