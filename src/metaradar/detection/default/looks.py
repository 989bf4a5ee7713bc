"""A dwell's looks: each cell's filter outputs, on a grid of Dopplers as fine as its clutter needs."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.background import Background
from metaradar.detection.default.context import live_quantiles
from metaradar.detection.default.like_cells import LikeCells, is_line, leakage
from metaradar.detection.default.screen import phase_steps
from metaradar.detection.default.sea_looks import whitened_series
from metaradar.dsp.doppler import power, steering, wrap
from metaradar.dsp.silence import live_cells
from metaradar.networks.cell_model import CellModel, at_doppler, innovation, white_arc

# Dopplers to a bin in white noise; the most in one bin; and the most on average.
FINENESS, FINEST, MOST_FINENESS = 4, 16, 6
# The band beside a Doppler, in bins, that shows whether the clutter has risen.
NEAREST, FARTHEST = 1, 5
# Spikes may last through a dwell, so the variance `v` of the log level in one frame counts as `v (1 + this * v)`.
SPIKE_WIDENING = 12.0
# Standard deviations by which a band must pass its level to have risen.
RISEN = 3.5
# Clutter that repeats less than this from frame to frame is not worth predicting.
LEAST_PERSISTENCE = 0.2
# By how much, in the log, the median of many models understates steady clutter.
LEVEL_MARGIN = 0.03
# The part of the cells that get new models before their median is taken again.
STALE_PART = 0.3


def _whitening(model: CellModel) -> Tensor:
    """`[cells, pulses, pulses]`, for frames as they are received."""
    return model.whitening * model.carrier[:, None]


def _filters(model: CellModel, tones: Tensor) -> tuple[Tensor, Tensor]:
    """For `tones` `[pulses, dopplers]`: each filter's gain `[cells, dopplers]`, and the angle from it to the next."""
    targets = _whitening(model) @ tones
    gain = power(targets).sum(1)
    overlap = power((targets * targets.roll(-1, 2).conj()).sum(1)) / gain / gain.roll(-1, 1)
    return gain, overlap.nan_to_num_(1).clamp_(max=1).sqrt_().acos_()


def _without_line(white: Tensor, whitening: Tensor, doppler: Tensor) -> Tensor:
    """Whitened frames `[rows, pulses]` less their projection on a tone, and on its slope for an error of `doppler`."""
    tone = steering(doppler, white.shape[1])
    ramp = torch.linspace(-1, 1, white.shape[1], device=white.device)
    basis = torch.linalg.qr(whitening @ torch.stack([tone, tone * ramp], 2)).Q
    return white - (basis @ (basis.mH @ white[..., None]))[..., 0]  # type: ignore[no-any-return]


def even_grid(model: CellModel) -> Tensor:
    """Rising Dopplers from 0, between which no cell's whitened target turns by more than in white noise.

    Inside clutter that target turns up to five times as fast, and half a bin would lose up to 10 dB.
    """
    (cells, pulses), device = model.carrier.shape, model.carrier.device
    sample = torch.linspace(0, cells - 1, min(cells, max(2, 2**9 // pulses)), device=device).long()
    fine = torch.arange(FINEST * pulses, device=device) / (FINEST * pulses)
    step = white_arc(pulses) / (FINENESS * pulses)
    arcs = _filters(model[sample], steering(fine, pulses).T)[1].amax(0).clamp(step * FINENESS / FINEST, step)
    count = FINENESS * (min(round(float(arcs.sum()) / step) + 1, MOST_FINENESS * pulses) // FINENESS)
    ends = arcs.cumsum(0)
    wanted = torch.arange(count, device=device) * ends[-1] / count
    index = torch.bucketize(wanted, ends, right=True)
    return fine[index] + (1 - (ends[index] - wanted) / arcs[index]) / len(fine)


class Looks:
    """Keeps its own copy of the cells' models, so that it can hold one back while a weak target is being learned.

    Such a target hardly changes a filter, only the level that the filter's output is judged by. So where the clutter is
    even in range, the level is that of the like cells around.

    Args:
        span: Contiguous frames in a look; 0 if frames are not contiguous.

    Attributes:
        doppler: `[dopplers]`.
        bins: `[cells, dopplers]`, the part of an independent Doppler that each filter is worth.
        count: `[cells, dopplers]`, the independent Dopplers that `beside` sums.
        like: `[cells, dopplers]`, where the level is that of the cells around.
    """

    def __init__(self, background: Background, span: int) -> None:
        self.background, self.span, self.fineness = background, span, 2 if span else FINENESS
        shared, context = self._shared(), background.context
        self.model = shared[torch.arange(context.cells, device=shared.gain.device)]
        self.frames_used = background.frames_used.clone()
        # Whatever a support holds is clutter.
        self.around = LikeCells(context, shared.gain.device) if context.exists and not background.trusted else None
        self._regrid()

    @property
    def own(self) -> Tensor:
        """`[cells]`: whether the model comes from the cell's own frames."""
        return self.frames_used > 0

    def follow(self, held: Tensor, regrid: bool) -> None:
        """Take the background's newer models, except in the `held` `[cells]`, and perhaps fit the grid to them."""
        shared = self._shared()
        (cells,) = (((shared.gain - self.model.gain).abs().amax(1) != 0) & ~held).nonzero(as_tuple=True)
        self.model[cells] = shared[cells]
        self.frames_used[cells] = self.background.frames_used[cells]
        if regrid:
            self._regrid()
        else:
            self._derive(cells)

    def __call__(self, series: Tensor, strong_doppler: Tensor) -> tuple[Tensor, Tensor]:
        """Powers `[cells, count, dopplers]` of the looks that end in the last frames, and which of them show anything.

        Args:
            strong_doppler: `[cells, count]`: NaN, or that of a target that one frame shows, whose sidelobes add up.
        """
        pulses, count = series.shape[2], strong_doppler.shape[1]
        series = series[:, -count - max(1, self.span) :]
        if self.span:
            looks = whitened_series(series, self.model).unfold(1, self.span * pulses, pulses)
            outputs = power(torch.fft.fft(looks, len(self.doppler)), overwrite=True).mul_(self._scale[:, None])
            # A gap in the series raises every Doppler.
            outputs /= (live_quantiles(outputs[..., ::3], (0.5,)) / math.log(2) / 1.5).clamp(min=1)
            whole = live_cells(series).unfold(1, self.span + 1, 1).all(-1)
            return outputs.nan_to_num_(0, 0), whole & strong_doppler.isnan()
        white, shown = self.model.whiten(series[:, 1:]), live_cells(series[:, 1:])
        if len((at := (~strong_doppler.isnan()).nonzero(as_tuple=True))[0]):
            rest = _without_line(white[at], _whitening(self.model[at[0]]), strong_doppler[at])
            # A target that is more than a line hides the rest of its cell.
            white[at], shown[at] = rest, power(rest).mean(1) < 2
        outputs = torch.add(*self._filtered(white, self.model).square_().unbind(2)).mul_(self._scale[:, None])
        if len(cells := self._repeats.nonzero()[:, 0]):
            background, model = self.background, self.model[cells]
            turn = phase_steps(background.filters, series[:, :-1], series[:, 1:], background.tuning.significance)
            planes = self._filtered(torch.cat([model.whiten(series[cells, :1]), white[cells]], 1), model)
            filtered = torch.complex(planes[:, :, 0], -planes[:, :, 1]) * self._scale[cells, None].sqrt()
            before = filtered[:, :-1] * turn[cells, :, None]
            outputs[cells] = innovation(filtered[:, 1:], before, self._persistence[cells, None])[0]
        return outputs.nan_to_num_(0, 0), shown

    def still_phase(self, frames: Tensor) -> Tensor:
        """Unit phasors `[cells, frames]` of the filter at zero Doppler. Those of a wall all agree."""
        return (frames * self._still[:, None]).sum(2).sgn()

    def levelled(self, outputs: Tensor) -> Tensor:
        """Output powers `[cells, frames, dopplers]`, in place, made exponential whether or not the clutter is spiky.

        A spike lifts a band and a target one line. So the level is estimated from the Dopplers beside, in the same
        zone, under an inverse-gamma prior as tight as the clutter has been steady. The output is then Lomax.
        """
        level, prior, count = self._level[:, None], self._prior[:, None], self.count[:, None]
        total = self.beside(outputs)
        # The prior counts for little where the band plainly contradicts it.
        risen = torch.gt(total, (count.sqrt().mul_(RISEN) + count + 1).mul_(level), out=torch.empty_like(total))
        prior = torch.addcmul(prior, risen, (1 - prior).clamp_(max=0), out=risen)
        return outputs.div_(total.addcmul_(prior, level)).add_(1).log_().mul_(prior.add_(count))

    def beside(self, values: Tensor, cells: Tensor | slice = slice(None)) -> Tensor:
        """The sum of `[cells, frames, dopplers]` over the independent Dopplers beside each, in its own zone."""
        noise, apart = self._noise[cells, None], slice(None, None, self.fineness)
        values = values[..., apart] * self.bins[cells, None, apart]
        in_noise = values * noise[..., apart]
        return ((values - in_noise) @ self._band).lerp_(in_noise @ self._band, noise)

    def _shared(self) -> CellModel:
        """The background's models, without the part that only the encoder reads."""
        model = self.background.filters.model
        return replace(model, context=model.context[:, :0])

    def _filtered(self, white: Tensor, model: CellModel) -> Tensor:
        """The conjugates of the filters' outputs, as real and imaginary parts `[cells, frames, 2, dopplers]`."""
        weighted = (white.conj().resolve_conj() @ model.whitening).mul_(model.carrier[:, None])
        return (torch.view_as_real(weighted).flatten(2) @ self._planes).unflatten(2, (2, -1))

    def _regrid(self) -> None:
        """Fit the grid to the models as they are now."""
        (cells, pulses), gain = self.model.carrier.shape, self.model.gain
        size = self.fineness * self.span * pulses
        self.doppler = torch.arange(size, device=gain.device) / size if self.span else even_grid(self.model)
        size = len(self.doppler)
        self.tones = steering(self.doppler, pulses).T
        # Real and imaginary parts in planes of their own, which square far faster than pairs.
        self._planes = torch.view_as_real(torch.stack([self.tones, 1j * self.tones], 1).flatten(0, 1)).mT.flatten(1)
        away = torch.arange(size, device=gain.device)
        away = (away[:: self.fineness, None] - away + size // 2) % size - size // 2
        farthest = min(FARTHEST * self.fineness, size // 2 - 1)
        self._band = ((away.abs() >= NEAREST * self.fineness) & (away.abs() <= farthest)).float() * self.fineness
        self.at_zero = wrap(self.doppler).abs() * pulses < 1
        self.bins, self.count, self._noise, self._scale, self._level, self._prior = gain.new_ones(6, cells, size)
        # The log of the clutter's power, and the model's level, level_spread and persistence.
        self.like, self._learned = torch.zeros_like(self.bins, dtype=torch.bool), gain.new_zeros(cells, 5, size)
        self._persistence, self._repeats = self.bins.to(self.tones.dtype), self.like[:, 0].clone()
        self._still, self._stale = torch.zeros_like(self.model.carrier), cells
        self._derive(self.own.nonzero()[:, 0])

    def _derive(self, cells: Tensor) -> None:
        """Put the models of these cells on the grid."""
        if not len(cells):
            return
        pulses = self.model.carrier.shape[1]
        for some in cells.split(batch_size(cells.device, 2**17 // (pulses * len(self.doppler)))):
            model = self.model[some]
            whitening = _whitening(model)
            self._still[some] = (whitening * whitening.sum(2, keepdim=True).conj()).sum(1)
            if self.span:
                gain, self.bins[some] = power(whitening[:, -1] @ self.tones), 1 / self.fineness
            else:
                gain, arcs = _filters(model, self.tones)
                self.bins[some] = (arcs + arcs.roll(1, 1)) * (pulses / 2 / white_arc(pulses))
            self._noise[some] = (2 * gain / gain.amax(1, keepdim=True)).clamp(max=1)
            values = torch.stack([model.level, model.level_spread, model.persistence.real, model.persistence.imag], -1)
            values = at_doppler(values, self.doppler - model.centre[:, None])
            self._learned[some] = torch.cat([-gain.log()[:, None], values.mT], 1)
        self.count[cells] = self.beside(self.count.new_ones(1, 1, len(self.doppler)), cells)[:, 0] + 1e-3
        self._stale += len(cells)
        if self.around is not None and self._stale > STALE_PART * len(self.bins):
            self.around.learn(self._learned.masked_fill(~self.own[:, None, None], torch.nan))
            cells, self._stale = self.own.nonzero()[:, 0], 0
        self._set_levels(cells)

    def _set_levels(self, cells: Tensor) -> None:
        values = own = self._learned.index_select(0, cells)
        if self.around is not None:
            median, even = self.around[cells]
            excess = own[:, 0] - median[:, 0]
            like = even & is_line(excess, self.beside(excess[:, None], cells)[:, 0] / self.count[cells])
            # Alone at zero Doppler, a line is a thing that stands there.
            standing = (excess[:, 0] >= excess[:, [-1, 1]].amax(1)) & (self._noise[cells, 0] > 0.5)
            self.like[cells] = like = like & ~(self.at_zero & standing[:, None])
            # Beyond what spikes explain, the level allows for the error of one cell's model.
            median[:, 1].clamp_(max=median[:, 2].square() + LEVEL_MARGIN)
            if not self.span:
                median[:, 0] += leakage(excess, 2 * self.fineness)
            values = own.lerp(median.nan_to_num(0), like[:, None].float())
        clutter, level, level_spread, real, imaginary = values.unbind(1)
        # An output over its filter's gain is the echo's amplitude, whose variance is the clutter.
        scale = (own[:, 0] - clutter).exp()
        self._scale[cells] = scale / (self.span * len(self.tones)) if self.span else scale * own[:, 0].exp()
        variance = level_spread.square()
        self._level[cells], self._prior[cells] = level.exp(), 1 / (variance * (1 + SPIKE_WIDENING * variance))
        self._persistence[cells] = torch.complex(real, imaginary)
        self._repeats[cells] = (real * real + imaginary * imaginary).amax(1) > LEAST_PERSISTENCE**2
