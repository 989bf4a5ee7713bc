"""Replacing missing samples by ones that no test can tell from the rest of their frame."""

from functools import cache

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.dsp.autoregression import Gaps, refill, usable_order
from metaradar.dsp.doppler import power
from metaradar.dsp.silence import live_cells

# A prime, so that no frame size makes the same draws return to the same cell.
DRAWS = 65_521


def mend(
    frames: Tensor,
    missing: Tensor,
    doubtful: Tensor,
    number: Tensor,
    sample: Tensor,
    order: int,
    significance: float,
    correlation: Tensor,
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
        correlation: Of the background along range, from lag 0. A pulse that all cells have lost is drawn with it.
    """
    _, cells, pulses = frames.shape
    series = frames.to(torch.complex128).masked_fill(missing, 0)
    live, mended = live_cells(series), frames.clone()
    place = (number[:, None] * cells + torch.arange(cells, device=frames.device)) * pulses
    common = (missing & ~doubtful | ~live[..., None]).all(1) & live.any(1, keepdim=True)
    # These cells have gaps of their own, which would spoil the common model.
    odd = live & (missing != common[:, None]).any(2)
    whitening = refill(series[:, sample] * ~odd[:, sample, None], common, order, robust=True)[1]
    gaps = Gaps(common, whitening)
    series, white = gaps.refilled(series, series @ whitening.mT)
    level = power(white).sum(2) / (pulses - common.sum(1, keepdim=True))
    usual = level.where(live & ~odd, torch.nan)[:, sample].nanmedian(1, keepdim=True).values
    if common.any():
        mended = _drawn(gaps, series, level, place, correlation).to(frames.dtype).where(common[:, None], frames)
        odd |= live & common.any(1, keepdim=True) & _misfits(white, level, usual, order, significance)

    for at in odd.nonzero().split(batch_size(frames.device, 2**19 // pulses**2)) if odd.any() else ():
        frame, cell = at.unbind(1)
        absent, part, model = missing[frame, cell], series[frame, cell][:, None], whitening[frame]
        freedom = pulses - absent.sum(1, keepdim=True)
        part, white = Gaps(absent, model).refilled(part, part @ model.mT)
        own = _misfits(white, power(white).sum(2) / freedom, usual[frame], order, significance)[:, 0]
        if own.any():
            part[own], model[own] = refill(part[own], absent[own], order)
            freedom[own] = (freedom[own] - usable_order(order, 1, pulses)).clamp(min=1)
        gaps, white = Gaps(absent, model), part @ model.mT
        level = power(white).sum(2) / freedom
        drawn = _drawn(gaps, part, level, place[frame, cell, None], correlation[:1])[:, 0].to(frames.dtype)
        # Student's tail for the estimated level, widened by the error of a model fitted to so few samples.
        limit = (significance**2 / freedom).expm1() * pulses**2 / freedom
        agrees = power(part[:, 0] - frames[frame, cell]) < limit * level * gaps.variance()
        mended[frame, cell] = frames[frame, cell].where(doubtful[frame, cell] & agrees, drawn)
    return mended


def _misfits(white: Tensor, level: Tensor, usual: Tensor, order: int, significance: float) -> Tensor:
    """Cells `[groups, cells]` whose whitened series is not white (Box and Pierce's test), or is unusually strong."""
    pulses = white.shape[2]
    unit = (white * level.rsqrt()[..., None]).to(torch.complex64)
    lags = torch.fft.rfft(power(torch.fft.fft(unit, 2 * pulses), overwrite=True))[..., : order + 1]
    coloured = pulses * power(lags[..., 1:] / lags[..., :1]).sum(2) > order + significance * order**0.5
    return coloured | ~((level / usual).log() < significance / pulses**0.5)


def _drawn(gaps: Gaps, series: Tensor, level: Tensor, place: Tensor, correlation: Tensor) -> Tensor:
    """Add the scatter about the conditional mean. It turns with the data, so a phase shift changes nothing else."""
    draws = fixed_noise(place[..., None] + gaps.pulse[:, None])
    if len(correlation) > 1:
        spectrum = (2 * torch.fft.fft(correlation, draws.shape[1]).real - 1).clamp(min=0)
        draws = torch.fft.ifft(torch.fft.fft(draws, dim=1) * (spectrum / spectrum.mean()).sqrt()[:, None], dim=1)
    # Behind a range window the samples themselves can sum to nothing.
    turn = series.sgn().sum((1, 2), keepdim=True).sgn()
    return gaps.shifted(series, draws * level.sqrt()[..., None] * turn)


def fixed_noise(place: Tensor) -> Tensor:
    """Unit complex noise that depends only on the whole numbers `place`, and so not on how the work is cut up."""
    return _draws(place.device)[place % DRAWS]


@cache
def _draws(device: torch.device) -> Tensor:
    return torch.randn(DRAWS, dtype=torch.complex64, generator=torch.Generator().manual_seed(0)).to(device)
