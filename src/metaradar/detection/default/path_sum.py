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
        usable: The same shape: 0 at the Doppler of a still echo, and otherwise 1.
    """

    def __init__(self, frames: int, looks: Looks) -> None:
        self.frames, self.looks, self.span, context = frames, looks, max(1, looks.span), looks.background.context
        # A coherent look's bins are finer and its steps longer, so a target turns by more of them.
        chances = min(CROSSING * self.span, 1 / 3), min(TURNING * self.span**2, 0.3)
        self.paths = Paths(frames // self.span, *chances, math.ceil(context.step))
        self.curve = false_alarm_curve(self.paths.steps, *chances, looks.fineness, context.cells == 1)
        self.usual, self.mean, self.usable = looks.bins.new_ones(3, context.cells, 1, len(looks.doppler))
        self.ratios = self.usual.repeat(1, (self.paths.steps - 1) * self.span, 1) * math.exp(-self.paths.shift)
        self.phases, self.pending = looks.model.carrier[:, :0], list[Tensor]()
        self.usual[looks.frames_used < SETTLED_FRAMES] = max(YOUNG_ERRORS)

    def __call__(self, series: Tensor, strong_doppler: Tensor) -> Sums:
        """Take the last frames of `series`. `strong_doppler` `[cells, frames]` is as for `Looks`."""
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
        self.usable = 1 - still[:, None, None].float() * looks.at_zero
        self.usual = self._risen(looks.beside(self.mean) / looks.count[:, None], looks.count[:, None])
        if context.exists:
            mean = self.mean[:, 0].masked_fill(~looks.background.modelled[:, None], torch.nan)

            def greatest_rise(medians: Tensor) -> Tensor:
                return self._risen(medians[..., 0].nan_to_num(1), context.size).amax(1)

            self.usual.clamp_(min=context.levels(mean, (0.5,), greatest_rise, context.size // 2)[:, None])
        if (young := looks.frames_used < SETTLED_FRAMES).any():
            self.usual *= torch.where(looks.like, *YOUNG_ERRORS).where(young[:, None], 1)[:, None]

    def _risen(self, level: Tensor, count: Tensor | int) -> Tensor:
        """`level`, which is a mean over `count` independent outputs of each look, or 1 where chance explains it."""
        risen = torch.gt(level, 1 + RISEN / (self.paths.steps * count) ** 0.5, out=torch.empty_like(level))
        return risen.mul_(level).clamp_(min=1)
