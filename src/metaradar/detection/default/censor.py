"""Keeping targets out of the history: a network marks their Dopplers, and clutter is drawn in their place."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Generator, Tensor

from metaradar.batches import batch_size, each_piece
from metaradar.detection.default.context import RangeContext
from metaradar.detection.default.filters import Filters
from metaradar.dsp.doppler import doppler_grid, power, toeplitz
from metaradar.networks.cell_model import OVERSAMPLING
from metaradar.simulation.draws import complex_normal

# From `describe`'s inputs and the cells that they describe, to the network's logits `[cells, 2, dopplers]`.
Censor = Callable[[Tensor, Tensor], Tensor]


@cache
def _window(pulses: int, device: torch.device) -> Tensor:
    """Sidelobes 90 dB down. A line of unit power gives a peak of `pulses`."""
    window = torch.kaiser_window(pulses + 2, periodic=False, beta=12, device=device)[1:-1]
    return window * pulses**0.5 / window.sum()


def periodogram(frames: Tensor) -> Tensor:
    """`[..., 2 * pulses]`."""
    pulses = frames.shape[-1]
    return power(torch.fft.fft(frames * _window(pulses, frames.device), 2 * pulses), overwrite=True)


def views_of(filters: Filters, frames: Tensor, outputs: Tensor, live: Tensor) -> Tensor:
    """Log spectra `[cells, 6, dopplers]`, NaN where a cell is not `live`.

    They show `frames` `[cells, frames, pulses]` through the cell's filters, whose powers are `outputs`; the frames
    without their still echo through a window; and the model itself.
    """
    pulses, outputs = frames.shape[-1], outputs.clamp(1e-2, 1e15)
    window, modelled = _window(pulses, frames.device), pulses / filters.gain
    moving = periodogram(frames - (frames * window).sum(-1, keepdim=True) / window.sum()).mean(1)
    views = [
        outputs.mean(1),
        outputs.amax(1),
        moving + modelled.amin(1, keepdim=True) / 4,
        modelled,
        filters.usual[..., 1],
    ]
    views = torch.stack([outputs.log_().mean(1), *(view.log() for view in views)], 1)
    return views.masked_fill_(~live[:, None, None], torch.nan)


def describe(filters: Filters, all_views: Tensor, cell: Tensor, context: RangeContext) -> tuple[Tensor, Tensor]:
    """The censor's inputs for some cells: their views, each beside the same view of the cells around.

    Returns:
        `[len(cell), CENSOR_INPUTS, dopplers]`, and the spectrum `[len(cell), dopplers]` that the cells around have.
    """
    views, pulses = all_views[cell], filters.bank.shape[1]
    typical, mean, most, moving, modelled, swing = views.unbind(1)
    around = context.quantiles(all_views, cell, (0.5, 0.85))
    left, centre, right = around[..., 0].contiguous().unbind(1)
    lesser, greater = left.fmin(right), left.fmax(right)
    middle, greatest = centre.fmax(lesser).fmin(greater), greater.fmax(centre)
    below, above = (all_views[(cell + step).clamp(0, context.cells - 1)] for step in (-context.stride, context.stride))
    ranged = [
        (views - lesser.fmin(centre))[:, :5],
        (views - greatest)[:, :5],
        (views - middle),
        (around[:, 1, ..., 1] - centre)[:, :5],
        (views - below.fmax(above))[:, [1, 3, 4]],
    ]
    depth, level, carry = modelled - modelled.amin(1, keepdim=True), filters.usual[cell, :, 0], filters.carry[cell]
    own = [
        *(typical, mean, most - mean, moving - modelled, depth, level, 2 * swing),
        *(moving - moving.amax(1, keepdim=True), mean - mean.amax(1, keepdim=True), 3 * power(carry)),
    ]
    bins = doppler_grid(2 * pulses, views.device).abs().float() * pulses
    given = [3 * (-bins).exp(), bins.log1p(), *bins.new_tensor([[math.log(pulses / 32)], [2.0 * context.exists]])]
    inputs = [torch.stack(torch.broadcast_tensors(*own, *given), 1), torch.cat(ranged, 1) * context.exists]
    return torch.cat(inputs, 1).nan_to_num_(0, 0, 0).div_(4), (greatest[:, 4] if context.exists else modelled).exp()


def censored(
    censor: Censor,
    filters: Filters,
    frames: Tensor,
    views: Tensor,
    suspects: Tensor,
    context: RangeContext,
    trusted: bool,
    seed: int,
    found: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Those of the cells `suspects` that hold a target, and their `frames` `[cells, frames, pulses]` without it.

    Args:
        trusted: The models come from a target-free support, so whatever they hold is clutter.
        found: `[cells, dopplers]`, targets that are known already.
    """
    step = batch_size(frames.device, min(2**13 // frames.shape[2], 2**19 // frames.shape[2] ** 2))

    def piece(first: int) -> tuple[Tensor, Tensor]:
        cell = suspects[first : first + step]
        inputs, wide = describe(filters, views, cell, context)
        target, learned = (censor(inputs, cell) > 0).unbind(1)
        target = target & ~(learned & trusted)
        if not context.exists:
            # Only a steady line can be told from a change in the clutter, which must go on being learned.
            size = target.shape[1]
            apart = (torch.arange(size, device=cell.device) - views[cell, 0].argmax(1, keepdim=True) + 1) % size
            target = target & (apart <= 2) & ~learned
        target = target if found is None else target | found[cell]
        if not (some := target.any(1)).any():
            return cell[:0], frames[:0]
        cell, target, generator = cell[some], target[some], Generator().manual_seed(seed + first)
        return cell, _refilled(filters[cell], frames[cell], target, target & learned[some], wide[some], generator)

    cells, cleaned = zip(*each_piece(piece, range(0, len(suspects), step), frames.device), strict=True)
    return torch.cat(cells), torch.cat(cleaned)


def _refilled(
    filters: Filters, frames: Tensor, target: Tensor, learned: Tensor, wide: Tensor, generator: Generator
) -> Tensor:
    """A draw of the clutter given frames that are clutter plus targets, both Gaussian with known spectra.

    With covariances C and T, and draws c and t of each, that is `frames - t - T (C + T)^-1 (frames - c - t)`.
    Dopplers without a target keep their samples, and with them their spikes and drift.
    """
    model, (cells, count, pulses) = filters.model, frames.shape
    grid = OVERSAMPLING * pulses
    nearest = ((doppler_grid(grid, frames.device) + model.centre[:, None]) * 2 * pulses).round().long() % (2 * pulses)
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
