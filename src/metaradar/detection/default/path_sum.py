"""A dwell's sum for steady clutter: the likelihood ratio of a steady target, over every path that it could take."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from metaradar.detection.default.looks import RISEN, Looks
from metaradar.detection.default.paths import CROSSING, TURNING, Paths, credited, false_alarm_curve
from metaradar.dsp.doppler import wrap

# The log ratio of a whole dwell in which every frame shows a strong target. So a few leave no trail behind a fast one.
STRONG_LOG_RATIO = 24.0
# Frames from which a model is settled. A younger one may understate the clutter at some Doppler by these factors: if
# it is the median of the cells around, and if it is the cell's own.
SETTLED_FRAMES, YOUNG_ERRORS = 25, (1.15, 1.3)
# The mean of the phasors at zero Doppler, over about this many frames, from which a cell has a still echo.
STILL_COHERENCE, STILL_FRAMES = 0.6, 20
# The clutter has changed if a cell's mean output, or that of the cells around, is this high in so many Doppler bins.
CHANGED_OWN, CHANGED_AROUND, CHANGED_BINS = 2.5, 1.25, 3


class Sums(NamedTuple):
    """Each `[cells, frames]`."""

    statistic: Tensor
    doppler: Tensor
    snr: Tensor

    def where(self, mask: Tensor, other: "Sums") -> "Sums":
        return Sums(*(own.where(mask, theirs) for own, theirs in zip(self, other, strict=True)))


class PathSum:
    """The hand-made sum. It takes the clutter as Gaussian, at the level that its model and the cells around give.

    Attributes:
        mean: `[cells, 1, dopplers]`, the levelled outputs over about a dwell.
        usual: The same shape: what those outputs would be without a target.
        around: The same shape: the level of the cells around, where that has risen, and otherwise 1.
        usable: The same shape: 0 at the Doppler of a still echo, and otherwise 1.
    """

    def __init__(self, frames: int, looks: Looks) -> None:
        self.frames, self.looks, self.span, context = frames, looks, max(1, looks.span), looks.background.context
        # A coherent look's bins are finer and its steps longer, so a target turns by more of them.
        chances = min(CROSSING * self.span, 1 / 3), min(TURNING * self.span**2, 0.3)
        self.paths = Paths(frames // self.span, *chances, math.ceil(context.step))
        self.curve = false_alarm_curve(self.paths.steps, *chances, looks.fineness, context.cells == 1)
        self.usual, self.mean, self.around, self.usable = looks.bins.new_ones(4, context.cells, 1, len(looks.doppler))
        self.ratios = self.usual.repeat(1, (self.paths.steps - 1) * self.span, 1) * math.exp(-self.paths.shift)
        self.phases, self.pending = looks.model.carrier[:, :0], list[Tensor]()
        self.usual[looks.frames_used < SETTLED_FRAMES] = max(YOUNG_ERRORS)

    def __call__(self, series: Tensor, strong_doppler: Tensor) -> Sums:
        """Take the last frames of `series`. `strong_doppler` `[cells, frames]` is NaN, or what one frame shows."""
        looks, paths, count = self.looks, self.paths, strong_doppler.shape[1]
        outputs, shown = looks(series, strong_doppler)
        # A model made from other cells errs alike in every frame, and its errors would add up.
        used = (shown & looks.own[:, None])[..., None].float()
        outputs = looks.levelled(outputs).nan_to_num_(0).mul_(used).add_(1 - used)
        self.pending.append(outputs)
        self.phases = torch.cat([self.phases, looks.still_phase(series[:, -count:])], 1)[:, -STILL_FRAMES:]
        log_ratios = paths.log_ratio(outputs / self.usual).mul_(used).mul_(self.usable)
        at = (~strong_doppler.isnan()).nonzero(as_tuple=True)
        line = wrap(looks.doppler - strong_doppler[at][:, None]).abs() * series.shape[2] < 1
        log_ratios[at] = log_ratios[at].masked_fill_(line, STRONG_LOG_RATIO / paths.steps)
        ratios = torch.cat([self.ratios, log_ratios.sub_(paths.shift).exp_()], 1)
        self.ratios = ratios[:, count:]
        summed = paths.summed([ratios[:, at : at + count] for at in range(0, paths.steps * self.span, self.span)])
        value, index = credited(summed * looks.bins[:, None], paths.hop, (at, line) if len(line) else None)
        value += paths.steps * paths.shift
        statistic = self.curve(value) - looks.bins.sum(1, keepdim=True).log10()
        return Sums(statistic, looks.doppler[index], self.snr(value))

    def snr(self, log_sum: Tensor) -> Tensor:
        """In one frame, of a steady target that would give this sum."""
        return self.paths.snr_of(log_sum) / self.span

    def review(self) -> None:
        """Take in the looks since the last review. A rise too slight for one frame adds up over many."""
        if not self.pending:
            return
        outputs, self.pending = torch.cat(self.pending, 1), []
        recent = outputs.mean(1, keepdim=True)
        self.mean.lerp_(recent, min(1, outputs.shape[1] / self.frames))
        if self.looks.background.context.exists:
            self.around = self._level_around(recent, outputs.shape[1])
            self._take_back(outputs[:, max(0, outputs.shape[1] - self.ratios.shape[1]) :])

    def clutter_changed(self) -> Tensor:
        """`[cells]`: whether more has risen than one line in one cell."""
        risen = (self.mean[:, 0] > CHANGED_OWN) | (self.around[:, 0] > CHANGED_AROUND)
        return (risen * self.looks.bins).sum(1) >= CHANGED_BINS * self.span

    def follow(self, held: Tensor, regrid: bool) -> None:
        """Take the newer models as `Looks.follow` does, and the level of the band and the cells around."""
        looks, before = self.looks, self.looks.doppler
        looks.follow(held, regrid)
        if regrid:
            nearest = wrap(looks.doppler[:, None] - before).abs().argmin(1)
            on_grid = self.ratios, self.mean, self.around
            self.ratios, self.mean, self.around = (each[..., nearest] for each in on_grid)
        # A still echo gives the same output in every frame, so its looks are not independent.
        still = self.phases.mean(1).abs() > STILL_COHERENCE
        self.usable = 1 - still[:, None, None].float() * looks.at_zero
        count, steps = looks.count[:, None], self.paths.steps
        self.usual = _risen(looks.beside(self.mean) / count, steps * count).clamp_(min=self.around)
        if (young := looks.frames_used < SETTLED_FRAMES).any():
            self.usual *= torch.where(looks.like, *YOUNG_ERRORS).where(young[:, None], 1)[:, None]

    def _level_around(self, recent: Tensor, frames: int) -> Tensor:
        """`[cells, 1, dopplers]`: how far the cells around have risen, at each Doppler or in the band about it.

        A band holds enough samples to show a step in the `recent` mean of so many `frames`, long before `mean` does.
        """
        looks, context, steps = self.looks, self.looks.background.context, self.paths.steps
        count, means = looks.count[:, None] + 1, torch.cat([self.mean, recent], 1)
        levels = torch.cat([self.mean, (looks.beside(means) + means) / count], 1)
        levels[~looks.background.modelled] = torch.nan
        medians = context.levels(levels, (0.5,), lambda found: found[..., 0].nan_to_num(1).amax(1))
        samples = torch.cat([torch.full_like(count, steps), steps * count, frames / self.span * count], 1)
        return _risen(medians, context.size * samples).amax(1, keepdim=True)

    def _take_back(self, outputs: Tensor) -> None:
        """Lower the ratios of the last `outputs` where the clutter turns out to have been above `usual`."""
        (cells,) = (self.around > self.usual).any(2)[:, 0].nonzero(as_tuple=True)
        outputs, usual, first = outputs[cells], self.usual[cells], self.ratios.shape[1] - outputs.shape[1]
        taken, right = (self.paths.log_ratio(outputs / each) for each in (usual, usual.maximum(self.around[cells])))
        self.ratios[cells, first:] *= right.sub_(taken).exp_()


def _risen(level: Tensor, samples: Tensor) -> Tensor:
    """`level`, which is a mean of so many independent outputs, or 1 where chance explains it."""
    risen = torch.gt(level, 1 + RISEN * samples.rsqrt(), out=torch.empty_like(level))
    return risen.mul_(level).clamp_(min=1)
