"""Keeping targets out of the history: a network marks their Dopplers, and clutter is drawn in their place."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.context import RangeContext, middle
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.rise import ALIKE
from metaradar.dsp.doppler import doppler_grid, power, toeplitz, wrap
from metaradar.networks.cell_model import OVERSAMPLING
from metaradar.simulation.draws import complex_normal

# From `censor_inputs` and the cells that they describe, to the network's logits `[cells, 2, dopplers]`.
Censor = Callable[[Tensor, Tensor], Tensor]
# A statistic that clutter practically never reaches.
CERTAIN = 6.0
# The longest frames that the censor trains on. Told of more pulses, it would extrapolate and mark all clutter.
TRAINED_PULSES = 64
# Of `views_of`: the mean output, the windowed spectrum and the model.
MAIN_VIEWS = [1, 3, 4]


@cache
def _window(pulses: int, device: torch.device) -> Tensor:
    """Sidelobes 90 dB down. A line of unit power gives a peak of `pulses`."""
    window = torch.kaiser_window(pulses + 2, periodic=False, beta=12, device=device)[1:-1]
    return window * pulses**0.5 / window.sum()


def periodogram(frames: Tensor) -> Tensor:
    """`[..., 2 * pulses]`."""
    pulses = frames.shape[-1]
    return power(torch.fft.fft(frames * _window(pulses, frames.device), 2 * pulses), overwrite=True)


def within_a_bin(doppler: Tensor, size: int, pulses: int) -> Tensor:
    """`[..., size]`, on a grid of Dopplers."""
    return wrap(doppler_grid(size, doppler.device).float() - doppler[..., None]).abs() < 1 / pulses


def lasting_lines(statistic: Tensor, doppler: Tensor, pulses: int) -> Tensor:
    """`[cells, dopplers]`: where the median frame of `[cells, frames]` shows a target for certain."""
    certain, lines = statistic > CERTAIN, statistic.new_zeros(len(statistic), 2 * pulses, dtype=torch.bool)
    (cell,) = certain.any(1).nonzero(as_tuple=True)
    near = within_a_bin(doppler[cell], 2 * pulses, pulses) & certain[cell, :, None]
    return lines.index_put_((cell,), 2 * near.sum(1) > statistic.shape[1])


def views_of(filters: Filters, frames: Tensor, outputs: Tensor, live: Tensor) -> Tensor:
    """Log spectra `[cells, 6, dopplers]`, NaN where a cell is not `live`.

    They show `frames` `[cells, frames, pulses]` through the cell's filters, whose powers are `outputs`; the frames
    without their still echo through a window; and the model itself.
    """
    pulses, outputs = frames.shape[-1], outputs.clamp(1e-2, 1e15)
    window, modelled = _window(pulses, frames.device), pulses / filters.gain
    moving = periodogram(frames - (frames * window).sum(-1, keepdim=True) / window.sum()).mean(1)
    spectra = [
        outputs.mean(1),
        outputs.amax(1),
        moving + modelled.amin(1, keepdim=True) / 4,
        modelled,
        filters.usual[..., 1],
    ]
    views = torch.stack([outputs.log_().mean(1), *(each.log() for each in spectra)], 1)
    return views.masked_fill_(~live[:, None, None], torch.nan)


def censor_inputs(filters: Filters, all_views: Tensor, cell: Tensor, context: RangeContext) -> tuple[Tensor, Tensor]:
    """The censor's inputs `[len(cell), CENSOR_INPUTS, dopplers]`: the views, beside those of the cells around.

    Also `[len(cell), dopplers]`, where the outputs, the spectrum and the model are all like those around. That is
    clutter by definition.
    """
    views, pulses = all_views[cell], filters.bank.shape[1]
    typical, mean, most, moving, modelled, level_spread = views.unbind(1)
    around = context.quantiles(all_views, cell, (0.5, 0.85))
    left, centre, right = (medians := around[..., 0].contiguous()).unbind(1)
    below, above = (all_views[context.inside(cell + step)] for step in (-context.stride, context.stride))
    ranged = [
        (views - left.fmin(right).fmin(centre))[:, :5],
        (views - left.fmax(right).fmax(centre))[:, :5],
        excess := views - middle(medians),
        (around[:, 1, ..., 1] - centre)[:, :5],
        (views - below.fmax(above))[:, MAIN_VIEWS],
    ]
    depth, level, persistence = (
        modelled - modelled.amin(1, keepdim=True),
        filters.usual[cell, :, 0],
        filters.persistence[cell],
    )
    own = [
        *(typical, mean, most - mean, moving - modelled, depth, level, 2 * level_spread),
        *(moving - moving.amax(1, keepdim=True), mean - mean.amax(1, keepdim=True), 3 * power(persistence)),
    ]
    told = min(pulses, TRAINED_PULSES)
    bins = (doppler_grid(2 * pulses, views.device).abs().float() * pulses).clamp(max=told / 2)
    given = [3 * (-bins).exp(), bins.log1p(), *bins.new_tensor([[math.log(told / 32)], [2.0 * context.exists]])]
    inputs = [torch.stack(torch.broadcast_tensors(*own, *given), 1), torch.cat(ranged, 1) * context.exists]
    return torch.cat(inputs, 1).nan_to_num_(0, 0, 0).div_(4), excess[:, MAIN_VIEWS].amax(1) < math.log(ALIKE)


def _modelled_lines(filters: Filters, views: Tensor) -> Tensor:
    """The models' log spectra `[cells, dopplers]`, with the lines that fall between two filters."""
    model = filters.model
    # No line falls between the model's own Dopplers, two to a filter.
    lines = (model.spectrum / power(model.carrier[:, :1])).log().float() - math.log(OVERSAMPLING / 2)
    lines = lines.maximum(lines.roll(1, 1)).maximum(lines.roll(-1, 1))
    return views[:, 4].scatter_reduce(1, model.nearest_filter(), lines, "amax")


class Known(NamedTuple):
    """What overrules the network.

    Attributes:
        targets, clutter: `[cells, dopplers]`.
        models: The models come from a target-free support, so whatever they hold is clutter.
    """

    targets: Tensor | None
    clutter: Tensor
    models: bool


def censored(
    censor: Censor,
    filters: Filters,
    frames: Tensor,
    views: Tensor,
    suspects: Tensor,
    context: RangeContext,
    known: Known,
    least_odds: float,
    seed: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The `suspects` that hold a target, their `frames` `[cells, frames, pulses]` without it, and its log odds.

    Args:
        least_odds: A cell needs these log odds at some Doppler, so that a spike is not taken for a target.
    """
    found, explained, trusted = known
    step = batch_size(frames.device, min(2**12 // frames.shape[2], 2**19 // frames.shape[2] ** 2))

    @cache
    def modelled() -> Tensor:
        return _modelled_lines(filters, views)

    def piece(first: int) -> tuple[Tensor, Tensor, Tensor]:
        cell = suspects[first : first + step]
        inputs, alike = censor_inputs(filters, views, cell, context)
        logits = censor(inputs, cell).masked_fill(alike[:, None], -1)
        marked = logits[:, 0].amax(1) > least_odds
        marked = marked if found is None else marked | found[cell].any(1)
        if not marked.any():
            return cell[:0], frames[:0], logits[:0, 0]
        cell, logits = cell[marked], logits[marked]
        # Without range context nothing tells a target from a change in the clutter.
        target, learned = ((logits > 0) & context.exists).unbind(1)
        target = target & ~(learned & trusted) & ~explained[cell]
        odds = logits[:, 0] * target
        target &= odds.amax(1, keepdim=True) > least_odds
        if found is not None:
            target |= found[cell] & ~explained[cell]
        if not (some := target.any(1)).any():
            return cell[:0], frames[:0], odds[:0]
        cell, target, generator = cell[some], target[some], Generator().manual_seed(seed + first)
        wide = context.quantiles(modelled(), cell, (0.5,))[..., 0].nan_to_num(-math.inf).amax(1)
        wide = (wide if context.exists else modelled()[cell]).exp()
        return (
            cell,
            _refilled(filters[cell], frames[cell], target, target & learned[some], wide, generator),
            odds[some],
        )

    cells, cleaned, odds = map(torch.cat, zip(*map(piece, range(0, len(suspects), step)), strict=True))
    return cells, cleaned, odds


def _refilled(
    filters: Filters, frames: Tensor, target: Tensor, learned: Tensor, wide: Tensor, generator: Generator
) -> Tensor:
    """A draw of the clutter given frames that are clutter plus targets, both Gaussian with known spectra.

    With covariances C and T, and draws c and t of each, that is `frames - t - T (C + T)^-1 (frames - c - t)`.
    Dopplers without a target keep their samples, and with them their spikes and drift.
    """
    model, (cells, count, pulses) = filters.model, frames.shape
    grid = OVERSAMPLING * pulses
    nearest = model.nearest_filter()
    # Each estimate of the target's power is too high where clutter leaks into it, so the lesser counts.
    windowed, whitened = periodogram(frames).amax(1), power(frames @ filters.bank).amax(1) * pulses / filters.gain
    unit = power(model.carrier[:, :1]).double()
    echo = (
        (torch.where(learned, windowed, windowed.minimum(whitened)) * target).gather(1, nearest) * unit * OVERSAMPLING
    )
    lowered = model.spectrum.minimum(wide.gather(1, nearest) * unit)
    clutter = torch.where(learned.gather(1, nearest), lowered, model.spectrum)
    # The cell's own still echo is no part of the spectrum that its neighbours have.
    still = (learned[:, :1] / filters.gain[:, :1]).sqrt() * model.carrier.to(torch.complex128)

    total = clutter + echo
    covariance = toeplitz(torch.fft.ifft(total + 1e-13 * total.mean(1, keepdim=True))[:, :pulses])
    factor = torch.linalg.cholesky_ex(covariance + still[:, :, None] * still[:, None].conj()).L
    centred = (frames * model.carrier[:, None]).to(torch.complex128)
    # Turning the draws with the frame makes the result independent of the receiver's phase.
    white = complex_normal(generator, 2, cells, count, grid + 1).to(frames.device) * centred[..., :1].sgn()
    spectra = torch.stack([clutter, echo])[:, :, None]
    drawn_clutter, drawn_echo = torch.fft.ifft(white[..., 1:] * spectra.sqrt(), norm="ortho")[..., :pulses]
    misfit = centred - drawn_clutter - white[0, ..., :1] * still[:, None] - drawn_echo
    weights = torch.cholesky_solve(misfit.mT, factor).mT
    removed = drawn_echo + torch.fft.ifft(torch.fft.fft(weights, grid) * spectra[1])[..., :pulses]
    return ((centred - removed) / model.carrier[:, None]).to(frames.dtype)


def with_still_echo(filters: Filters, cleaned: Tensor, earlier: Tensor, seed: int) -> Tensor:
    """Give `cleaned` frames the still echo of `earlier` ones, both `[cells, frames, pulses]`, where it is steady.

    A draw of the clutter has an amplitude of its own in each frame, which would make a wall look spiky.
    """
    estimator = filters.bank[..., :1] * filters.gain[:, None, :1].rsqrt()
    amplitude = earlier @ estimator
    steady = torch.view_as_complex(torch.view_as_real(amplitude).median(1, keepdim=True).values)
    variance = power(amplitude - steady).median(1, keepdim=True).values / math.log(2)
    scatter = complex_normal(Generator().manual_seed(seed), *cleaned.shape[:2], 1).to(cleaned.device) * steady.sgn()
    return cleaned + (steady + variance.sqrt() * scatter - cleaned @ estimator) * (power(steady) > 4 * variance)
