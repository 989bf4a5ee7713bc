"""Replacing missing samples by ones that no test can tell from the rest of their frame."""

from functools import cache

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.dsp.autoregression import Gaps, refill, usable_order
from metaradar.dsp.doppler import power

# A prime, so that no frame size makes the same draws return to the same cell.
DRAWS = 65_521


def mend(
    frames: Tensor, missing: Tensor, doubtful: Tensor, number: Tensor, sample: Tensor, order: int, significance: float
) -> Tensor:
    """Draw each missing sample from its distribution given the cell's other pulses.

    The conditional mean alone would leave the frames short of a dimension, which no adaptive detector survives. One
    model serves the cells of a frame that it whitens; each other cell gets its own.

    Args:
        frames: `[frames, cells, pulses]`.
        missing: Bool, of the same shape.
        doubtful: Bool, of the same shape: missing samples that are kept if they agree with their prediction.
        number: `[frames]`, each frame's place in the recording. It selects the random draws.
        sample: The cells that the common model is fitted to.
    """
    _, cells, pulses = frames.shape
    series = frames.to(torch.complex128).masked_fill(missing, 0)
    live, mended = series.bool().any(2), frames.clone()
    place = (number[:, None] * cells + torch.arange(cells, device=frames.device)) * pulses
    common = (missing & ~doubtful | ~live[..., None]).all(1) & live.any(1, keepdim=True)
    own = live & (missing != common[:, None]).any(2)
    some = common.any(1).nonzero()[:, 0]
    if len(some):
        whitening = refill(series[some[:, None], sample], common[some], order, robust=True)[1]
        gaps = Gaps(common[some], whitening)
        part = series[some]
        part, white = gaps.refilled(part, part @ whitening.mT)
        level = power(white).sum(2) / (pulses - common[some].sum(1, keepdim=True))
        series[some], mended[some] = part, _drawn(gaps, part, white, level, place[some]).to(frames.dtype)
        own[some] |= live[some] & _misfits(white, level, sample, order, significance)
    for at in own.nonzero().split(batch_size(frames.device, 2**19 // pulses**2)) if own.any() else ():
        frame, cell = at.unbind(1)
        absent = missing[frame, cell]
        part, whitening = refill(series[frame, cell][:, None], absent, order)
        gaps, white = Gaps(absent, whitening), part @ whitening.mT
        freedom = pulses - usable_order(order, 1, pulses) - absent.sum(1, keepdim=True)
        level = power(white).sum(2) / freedom.clamp_(min=1)
        drawn = _drawn(gaps, part, white, level, place[frame, cell, None])[:, 0].to(frames.dtype)
        # Student's tail for the estimated level, widened by the error of a model fitted to so few samples.
        limit = (significance**2 / freedom).expm1() * pulses**2 / freedom
        agrees = power(part[:, 0] - frames[frame, cell]) < limit * level * gaps.variance()
        mended[frame, cell] = frames[frame, cell].where(doubtful[frame, cell] & agrees, drawn)
    return mended


def _misfits(white: Tensor, level: Tensor, sample: Tensor, order: int, significance: float) -> Tensor:
    """Cells `[frames, cells]` whose whitened series is not white (Box and Pierce's test), or is unusually strong."""
    pulses = white.shape[2]
    unit = (white * level.rsqrt()[..., None]).to(torch.complex64)
    lags = torch.fft.rfft(power(torch.fft.fft(unit, 2 * pulses), overwrite=True))[..., : order + 1]
    coloured = pulses * power(lags[..., 1:] / lags[..., :1]).sum(2) > order + significance * order**0.5
    usual = level[:, sample].where(level[:, sample] > 0, torch.nan).nanmedian(1, keepdim=True).values
    return coloured | ~((level / usual).log() < significance / pulses**0.5)


def _drawn(gaps: Gaps, series: Tensor, white: Tensor, level: Tensor, place: Tensor) -> Tensor:
    """Add the scatter about the conditional mean. It turns with the data, so a phase shift changes nothing else."""
    draws = fixed_noise(place[..., None] + gaps.pulse[:, None])
    return gaps.shifted(series, draws * (level.sqrt() * white.sum(2).sgn())[..., None])


def fixed_noise(place: Tensor) -> Tensor:
    """Unit complex noise that depends only on the whole numbers `place`, and so not on how the work is cut up."""
    return _draws(place.device)[place % DRAWS]


@cache
def _draws(device: torch.device) -> Tensor:
    return torch.randn(DRAWS, dtype=torch.complex64, generator=torch.Generator().manual_seed(0)).to(device)
