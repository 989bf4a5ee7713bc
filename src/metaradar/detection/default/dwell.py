"""A dwell: one decision from several frames, with no threshold before their sum."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d, pad

from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.background import Background
from metaradar.detection.default.censor import CERTAIN, within_a_bin
from metaradar.detection.default.context import live_quantiles
from metaradar.detection.default.dwell_tail import DwellTail
from metaradar.detection.default.looks import RISEN, Looks
from metaradar.detection.default.paths import SINGLE_RANGE, Paths, credited, crossed, false_alarm_curve
from metaradar.detection.default.scoring import Judgement
from metaradar.detection.default.sea_looks import FINENESS, HOP_FRAMES, LOOK_FRAMES
from metaradar.detection.default.slow_movers import SlowMovers
from metaradar.detection.default.trained_sum import TrainedSum
from metaradar.detection.echoes import LINE_BINS
from metaradar.detection.targets import Lines
from metaradar.dsp.doppler import wrap
from metaradar.dsp.silence import live_cells
from metaradar.networks.dwell import MOST_LOG_RATIO, SLOPES

# Contiguous frames that make one coherent look.
COHERENT_FRAMES = 4
# A target may cross a cell every four frames, and turn by a quarter of a Doppler bin every six.
CROSSING, TURNING = 0.1, 0.08
# False alarms spent on the last frame alone, which finds a strong target at once.
ONE_FRAME_SHARE = 0.1
# A whole dwell of looks that one frame shows has this log ratio, so a few of them leave no trail behind a fast target.
PLAIN_LOG_RATIO = 24.0
# The model's level_spread from which clutter is unsteady, once it rests on this many frames.
UNSTEADY_LEVEL_SPREAD, SETTLED_FRAMES = 0.4, 25
# By how much a younger model may understate the clutter at some Doppler: the median of like cells, and a cell's own.
YOUNG_ERRORS = 1.15, 1.3
# The mean of the phasors at zero Doppler, over about this many frames, from which a cell has a still echo.
STILL_COHERENCE, STILL_FRAMES = 0.6, 20
# The statistic from which a cell keeps its model for a dwell, and from which a tracker is told of it.
SUSPECTED = 3.5
# Frames between two fittings of the Doppler grid, and the most cells times frames of a support that are counted.
REGRID_FRAMES, MOST_SUPPORT = 200, 2**14


class Sums(NamedTuple):
    """Each `[cells, frames]`."""

    statistic: Tensor
    doppler: Tensor
    snr: Tensor

    def where(self, mask: Tensor, other: "Sums") -> "Sums":
        return Sums(*(own.where(mask, theirs) for own, theirs in zip(self, other, strict=True)))


class PathSum:
    """The hand-made sum: the likelihood ratio of a steady target in Gaussian clutter of the modelled level.

    Attributes:
        mean: `[cells, 1, dopplers]`, the levelled outputs over about a dwell.
    """

    def __init__(self, frames: int, looks: Looks) -> None:
        self.frames, self.looks, self.span, context = frames, looks, max(1, looks.span), looks.background.context
        # A coherent look's bins are finer and its steps longer, so a target turns by more of them.
        chances = min(CROSSING * self.span, 1 / 3), min(TURNING * self.span**2, 0.3)
        self.paths = Paths(frames // self.span, *chances, math.ceil(context.step))
        self.curve = false_alarm_curve(self.paths.steps, *chances, looks.fineness, context.cells == 1)
        self.usual, self.mean, self.open = looks.bins.new_ones(3, context.cells, 1, len(looks.doppler))
        self.ratios = self.usual.repeat(1, (self.paths.steps - 1) * self.span, 1) * math.exp(-self.paths.shift)
        self.phases, self.pending = looks.model.carrier[:, :0], list[Tensor]()
        self.usual[looks.frames_used < SETTLED_FRAMES] = max(YOUNG_ERRORS)

    def __call__(self, series: Tensor, plain: Tensor) -> Sums:
        """Take the last frames of `series`. `plain` `[cells, frames]` is NaN, or the Doppler that one frame shows."""
        looks, paths, count = self.looks, self.paths, plain.shape[1]
        outputs, shown = looks(series, plain)
        # A model made from other cells errs alike in every frame, and its errors would add up.
        used = (shown & looks.own[:, None])[..., None].float()
        outputs = looks.levelled(outputs).nan_to_num_(0).mul_(used).add_(1 - used)
        self.pending.append(outputs)
        self.phases = torch.cat([self.phases, looks.still_phase(series[:, -count:])], 1)[:, -STILL_FRAMES:]
        log_ratios = paths.log_ratio(outputs / self.usual).mul_(used).mul_(self.open)
        at = (~plain.isnan()).nonzero(as_tuple=True)
        line = wrap(looks.doppler - plain[at][:, None]).abs() * series.shape[2] < 1
        log_ratios[at] = log_ratios[at].masked_fill_(line, PLAIN_LOG_RATIO / paths.steps)
        ratios = torch.cat([self.ratios, log_ratios.sub_(paths.shift).exp_()], 1)
        self.ratios = ratios[:, count:]
        summed = paths.summed([ratios[:, at : at + count] for at in range(0, paths.steps * self.span, self.span)])
        value, index = credited(summed * looks.bins[:, None], paths.hop, (at, line) if len(line) else None)
        value += paths.steps * paths.shift
        statistic = self.curve(value) - looks.bins.sum(1, keepdim=True).log10()
        return Sums(statistic, looks.doppler[index], self.snr(value))

    def snr(self, log_sum: Tensor) -> Tensor:
        """In one frame, of a steady target that would give this sum."""
        return (log_sum.clamp(min=0) / self.paths.steps + self.paths.snr).square() / (4 * self.paths.snr * self.span)

    def review(self) -> None:
        """Take in the looks since the last review."""
        if not self.pending:
            return
        outputs, self.pending = torch.cat(self.pending, 1), []
        self.mean.lerp_(outputs.mean(1, keepdim=True), min(1, outputs.shape[1] / self.frames))

    def follow(self, held: Tensor, regrid: bool) -> None:
        """Take the newer models as `Looks.follow` does, and the level of the band and the cells around.

        A rise too slight for one frame adds up over many.
        """
        looks, context, before = self.looks, self.looks.background.context, self.looks.doppler
        looks.follow(held, regrid)
        if regrid:
            nearest = wrap(looks.doppler[:, None] - before).abs().argmin(1)
            self.ratios, self.mean = self.ratios[..., nearest], self.mean[..., nearest]
        # A still echo gives the same output in every frame, so its looks are not independent.
        still = self.phases.mean(1).abs() > STILL_COHERENCE
        self.open = 1 - still[:, None, None].float() * looks.at_zero
        self.usual = self._risen(looks.beside(self.mean) / looks.count[:, None], looks.count[:, None])
        if context.exists:
            mean = self.mean[:, 0].masked_fill(~looks.background.modelled[:, None], torch.nan)
            cell, hop = torch.arange(context.cells, device=mean.device), int(context.size * context.step / 2)
            level = live_quantiles(mean[context.windows(cell[::hop])[:, 2]].mT.contiguous(), (0.5,))[0][..., 0]
            # The window that starts in a cell's stretch of range, and the two before it.
            level = max_pool1d(pad(self._risen(level.nan_to_num_(1), context.size).T, (2, 0)), 3, 1).T
            self.usual.clamp_(min=level.index_select(0, cell // hop)[:, None])
        if (young := looks.frames_used < SETTLED_FRAMES).any():
            self.usual *= torch.where(looks.like, *YOUNG_ERRORS).where(young[:, None], 1)[:, None]

    def _risen(self, level: Tensor, count: Tensor | int) -> Tensor:
        """`level`, which is a mean over `count` independent outputs of each look, or 1 where chance explains it."""
        risen = torch.gt(level, 1 + RISEN / (self.paths.steps * count) ** 0.5, out=torch.empty_like(level))
        return risen.mul_(level).clamp_(min=1)


class SeaSum:
    """The trained sum, for the unsteady cells of contiguous frames. It takes a look at every `HOP_FRAMES`-th frame."""

    def __init__(self, frames: int, looks: Looks, trained: TrainedSum) -> None:
        self.frames, self.looks, self.trained = frames, looks, trained
        self.steps, self.seen, self.supported = (frames - LOOK_FRAMES) // HOP_FRAMES + 1, 0, False
        self.head: torch.nn.Module = trained.network.head
        (cells, pulses), like = looks.model.carrier.shape, looks.bins
        dtype = torch.float32 if self.steps * MOST_LOG_RATIO < SINGLE_RANGE else torch.float64
        self.ratios = like.new_ones(1, len(SLOPES), self.steps - 1, FINENESS * pulses, dtype=dtype)
        self.last = like.new_zeros(2, cells, 1)

    def __call__(self, series: Tensor, count: int, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The statistic, the Doppler and the log sum `[cells, count]`. They mean something in the `wanted` cells."""
        first, self.seen = (self.frames - 1 - self.seen) % HOP_FRAMES, self.seen + count
        found = self.last
        if first < count:
            found = torch.cat([found, self._summed(series[:, first - count - LOOK_FRAMES :], wanted)], 2)
        self.last = found[..., -1:]
        value, doppler = found[..., (torch.arange(count, device=found.device) - first) // HOP_FRAMES + 1]
        return self.trained.statistic(value, self.frames, self.supported), doppler, value

    def _summed(self, series: Tensor, wanted: Tensor) -> Tensor:
        """The log sums and their Dopplers `[2, cells, looks]`."""
        cells, hop, size = len(series), math.ceil(self.looks.background.context.step), self.ratios.shape[3]
        live = live_cells(series[wanted]).unfold(1, LOOK_FRAMES + 1, HOP_FRAMES).all(-1)[:, None, :, None]
        log_ratios, count = self.trained.log_ratios(self.head, series[wanted], self.looks.model[wanted]), live.shape[2]
        ratios = self.ratios.new_ones(cells, len(SLOPES), self.steps - 1 + count, size)
        ratios[:, :, :-count], ratios[wanted, :, -count:] = self.ratios, log_ratios.mul_(live).exp_().to(ratios)
        self.ratios, total = ratios[:, :, count:], ratios[:, :, :count]
        for at in range(1, self.steps):
            total = crossed(self.trained.network.moved(total), CROSSING, hop).mul_(ratios[:, :, at : at + count])
        value, index = credited(total.mean(1) / size, hop)
        return torch.stack([value, index / size])


class Dwell:
    """Sums the default detector's filter outputs over the last `frames` frames, along every plausible path.

    Args:
        trained: Takes over in contiguous frames of unsteady clutter.
        report: Is given the cells and frames that only the dwell lifts above `least_reported`, for a tracker.
        decides: If false, it only reports, and the one-frame results stay as they are.

    Attributes:
        found: `[cells, dopplers]`, where it is certain of a target, which may be too weak for the censor to see.
    """

    def __init__(
        self,
        frames: int,
        contiguous: bool,
        background: Background,
        trained: TrainedSum | None = None,
        report: Callable[[Lines], None] | None = None,
        least_reported: float = SUSPECTED,
        decides: bool = True,
    ) -> None:
        self.frames, self.background, self.report, self.decides = frames, background, report, decides
        (cells, pulses, _), self.least_reported = background.filters.bank.shape, least_reported
        self.looks = Looks(background, min(frames, COHERENT_FRAMES) * contiguous)
        self.paths, device = PathSum(frames, self.looks), self.looks.bins.device
        self.sea = SeaSum(frames, self.looks, trained) if trained and contiguous and frames > LOOK_FRAMES else None
        self.slow, self.tail = SlowMovers(frames, background.context, device), DwellTail(cells, frames, device)
        self.past = background.filters.bank.new_zeros(cells, LOOK_FRAMES, pulses)
        self.found = torch.zeros_like(background.recent, dtype=torch.bool)
        self.unsteady, self.held_until = self._swings(), torch.zeros(cells, dtype=torch.long, device=device)
        self.seen, self.regridded, self.pending = 0, 0, list[tuple[Tensor, Tensor]]()
        self.suspected = torch.zeros_like(self.unsteady)

    def start_from_support(self, support: Tensor) -> None:
        """Adapt to target-free `[cells or 1, frames, pulses]`, and set the threshold from it."""
        cells, model = len(self.unsteady), self.looks.model
        support = support[:, -max(4 * self.frames, MOST_SUPPORT // cells) :].expand(cells, -1, -1)
        if support.shape[1] < 2 * self.frames + LOOK_FRAMES:
            return
        trial = Dwell(self.frames, self.looks.span > 0, self.background)
        if self.sea is not None and self.unsteady.any():
            self.sea.head = self.sea.trained.adapted_head(support[self.unsteady], model[self.unsteady])
            trial.sea = SeaSum(self.frames, trial.looks, self.sea.trained)
            trial.sea.head, trial.sea.supported, self.sea.supported = self.sea.head, True, True
        parts = support.split(max(5, 2**8 // cells), 1)
        sums = [trial._summed(part, torch.full_like(part.real[..., 0], torch.nan)).statistic for part in parts]
        self.tail.fix(torch.cat(sums, 1)[:, self.frames :], self.unsteady)

    def __call__(self, now: Tensor, one_frame: Judgement, first: int = 0) -> Judgement:
        """Take the next frames `[cells, frames, pulses]`, which `first` came before, and their own scores."""
        plain, waiting = one_frame.statistic > CERTAIN, max(0, self.frames - 1 - self.seen)
        raw = self._summed(now, one_frame.doppler.where(plain, torch.nan))
        corrected = self.tail(raw.statistic, self.unsteady) + math.log10(1 - ONE_FRAME_SHARE)
        sums = raw._replace(statistic=corrected.nan_to_num(LEAST_STATISTIC))
        raw.statistic[:, :waiting], sums.statistic[:, :waiting] = torch.nan, LEAST_STATISTIC
        self.pending.append((raw.statistic, sums.statistic.maximum(one_frame.statistic)))
        self.seen += now.shape[1]
        self.suspected = sums.statistic[:, -1] > SUSPECTED
        if self.decides:
            pulses = now.shape[2]
            self.found = (sums.statistic[:, -1:] > CERTAIN) & within_a_bin(sums.doppler[:, -1], 2 * pulses, pulses)

        statistic, snr = self.slow(now)
        statistic.masked_fill_(~live_cells(now), LEAST_STATISTIC)
        sums = sums.where(sums.statistic >= statistic, Sums(statistic, torch.zeros_like(snr), snr))
        alone = Sums(one_frame.statistic + math.log10(ONE_FRAME_SHARE), one_frame.doppler, one_frame.power)
        # A target that one frame shows is measured best by that frame.
        own = (alone.statistic > sums.statistic) | plain
        if self.report is not None:
            apart = wrap(sums.doppler - alone.doppler).abs() * now.shape[2] > LINE_BINS
            cell, frame = at = ((sums.statistic > self.least_reported) & (~own | apart)).nonzero(as_tuple=True)
            self.report(Lines(first + frame, cell, wrap(sums.doppler[at]), sums.statistic[at], sums.snr[at]))
        if not self.decides:
            return one_frame
        statistic = sums.statistic.maximum(alone.statistic).clamp_(min=LEAST_STATISTIC)
        statistic[:, :waiting] = torch.nan
        _, doppler, snr = alone.where(own, sums)
        return replace(one_frame, statistic=statistic, doppler=doppler, power=snr)

    def review(self, correct: bool) -> None:
        """Follow the background's models and the recording's tail."""
        background = self.background
        self.paths.review()
        if self.pending:
            raw, statistic = (torch.cat(each, 1) for each in zip(*self.pending, strict=True))
            self.held_until[self._near(self.suspected)] = self.seen + self.frames
            if correct:
                # Without range context, a line that comes and goes is clutter however clear it is.
                certain = self._near((statistic > CERTAIN).any(1) | background.holding) & background.context.exists
                self.tail.count(raw, self.unsteady, certain)
        # A rise of more than a line is a change in the clutter.
        raised = ((self.paths.mean[:, 0] > 2.5) * self.looks.bins).sum(1)
        young, self.pending = not self.looks.own.any(), []
        held = (self.held_until > self.seen) & (raised < 3 * max(1, self.looks.span))
        held &= self.looks.frames_used >= SETTLED_FRAMES
        # The trained sum allows for any swell, and a model from the recording would hold the target.
        if self.sea is not None and self.sea.supported:
            held |= self.unsteady
        regrid = not self.looks.span and (young or self.seen >= self.regridded + REGRID_FRAMES)
        self.paths.follow(held, regrid)
        self.unsteady |= self._swings()
        self.regridded = self.seen if regrid else self.regridded

    def _summed(self, now: Tensor, plain: Tensor) -> Sums:
        """Before any correction. The statistic is NaN where a cell is silent or has no model of its own."""
        series, count = torch.cat([self.past, now], 1), now.shape[1]
        self.past = series[:, count:]
        if self.sea is None or not self.unsteady.any():
            sums = self.paths(series, plain)
        else:
            statistic, doppler, log_sum = self.sea(series, count, self.unsteady)
            sums = Sums(statistic, doppler, self.paths.snr(log_sum))
            if not self.unsteady.all():
                sums = sums.where(self.unsteady[:, None], self.paths(series, plain))
        return sums._replace(statistic=sums.statistic.where(live_cells(now) & self.looks.own[:, None], torch.nan))

    def _swings(self) -> Tensor:
        """`[cells]`: whether the model is of unsteady clutter."""
        return (self.looks.model.level_spread.amax(1) > UNSTEADY_LEVEL_SPREAD) & (
            self.looks.frames_used >= SETTLED_FRAMES
        )

    def _near(self, marked: Tensor) -> Tensor:
        """`[cells]`: those that a target in the `marked` ones may reach before the next review."""
        reach = 2 * self.background.context.stride
        return max_pool1d(marked[None].float(), 2 * reach + 1, 1, reach)[0] > 0
