"""A dwell: one decision from several frames, with no threshold before their sum."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, leaky_relu, pad

from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.background import Background, is_live
from metaradar.detection.default.censor import CERTAIN, within_a_bin
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.paths import Paths, false_alarm_curve
from metaradar.detection.default.scoring import Scores
from metaradar.detection.default.tail_slope import TailSlope
from metaradar.dsp.doppler import power

# Contiguous frames that make one coherent look.
COHERENT_FRAMES = 4
# A target may cross a cell every four frames, and turn by half a Doppler bin every ten.
CROSSING, TURNING = 0.1, 0.05
# The Dopplers beside a peak, in half bins, that show whether the clutter has risen.
NEAREST, FARTHEST = 3, 8
# False alarms spent on the last frame alone, which finds a strong target at once.
ONE_FRAME_SHARE = 0.1


def _beside(values: Tensor) -> Tensor:
    """The sum over the Dopplers beside each of `[cells, frames, dopplers]`."""
    farthest = min(FARTHEST, values.shape[-1] // 2 - 1)
    width = farthest - NEAREST + 1
    sums = avg_pool1d(pad(values, (farthest, farthest), "circular"), width, 1) * width
    return sums[..., : values.shape[-1]] + sums[..., -values.shape[-1] :]


def levelled(outputs: Tensor, filters: Filters) -> Tensor:
    """Output powers `[cells, frames, dopplers]` made exponential whether or not the clutter is spiky.

    A spike lifts a band and a target one line. So the level is estimated from the Dopplers beside, in the same zone,
    under an inverse-gamma prior as tight as the clutter has been steady. The output is then Lomax.
    """
    finer = outputs.shape[2] // filters.gain.shape[1]
    noise = (2 * filters.gain / filters.gain.amax(1, keepdim=True)).clamp(max=1)
    level, swing, noise = (
        each.repeat_interleave(finer, 1).roll(-(finer // 2), 1)[:, None] for each in (*filters.usual.unbind(-1), noise)
    )
    count, total = (sum(zone * _beside(zone * each) for zone in (noise, 1 - noise)) / 2 for each in (1, outputs))
    prior = swing.square().reciprocal()
    return (count + prior) * (outputs / (total + prior * level.exp())).log1p()  # type: ignore[no-any-return]


def coherent_outputs(series: Tensor, frames: int, filters: Filters) -> Tensor:
    """Whitened spectra `[cells, looks, 2 * frames * pulses]` of each run of `frames` contiguous frames.

    Args:
        series: `[cells, frames + looks, pulses]`. Its first frame only starts the prediction-error filter.
    """
    pulses = series.shape[2]
    taps = filters.model.whitening[:, -1] * filters.model.carrier
    errors = (series.flatten(1)[:, 1:].unfold(1, pulses, 1) @ taps[..., None])[..., 0]
    outputs = power(torch.fft.fft(errors.unfold(1, frames * pulses, pulses), 2 * frames * pulses)) / (frames * pulses)
    # A gap in the series raises every Doppler.
    outputs = outputs / (outputs.median(-1, keepdim=True).values / math.log(2) / 1.5).clamp(min=1)
    return outputs * is_live(series).unfold(1, frames + 1, 1).all(-1, keepdim=True)


class Dwell:
    """Sums the default detector's filter outputs over the last `frames` frames, along every plausible path.

    Attributes:
        found: `[cells, dopplers]`, where it is certain of a target, which may be too weak for the censor to see.
    """

    def __init__(self, frames: int, contiguous: bool, background: Background) -> None:
        self.background, self.contiguous = background, contiguous
        self.span = min(frames, COHERENT_FRAMES) if contiguous else 1
        # A coherent look's bins are finer and its steps longer, so a target turns by more of them.
        chances = min(CROSSING * self.span, 1 / 3), min(TURNING * self.span**2, 0.3)
        self.paths = Paths(frames // self.span, *chances, background.context.step)
        self.curve = false_alarm_curve(self.paths.steps, *chances, background.context.cells == 1)
        self.frames, self.seen, self.slope = frames, 0, TailSlope(background.tuning)
        cells, pulses, dopplers = background.filters.bank.shape
        self.past = background.filters.bank.new_zeros(cells, self.span, pulses)
        self.usual = background.recent.new_ones(cells, 1, self.span * dopplers)
        self.mean, self.ratios = (
            self.usual.clone(),
            self.usual.double().repeat(1, (self.paths.steps - 1) * self.span, 1),
        )
        self.found = torch.zeros_like(background.recent, dtype=torch.bool)
        self.pending: list[tuple[Tensor, Tensor]] = []

    def __call__(self, now: Tensor, one_frame: Scores) -> Scores:
        """Take the next frames `[cells, frames, pulses]` and their own scores."""
        filters, (_, count, pulses), outputs = self.background.filters, now.shape, one_frame.outputs
        if self.contiguous:
            series = torch.cat([self.past, now], 1)
            outputs, self.past = coherent_outputs(series, self.span, filters), series[:, count:]
        live = outputs.any(-1, keepdim=True)
        # A model made from other cells errs alike in every frame, and its errors would add up.
        live &= self.background.frames_used[:, None, None] > 0
        # The sidelobes of a target that one frame shows would pass for weak targets.
        plain = (one_frame.statistic > CERTAIN)[..., None]
        used = live & ~(plain & ~within_a_bin(one_frame.doppler, outputs.shape[2], pulses))
        outputs = torch.where(used, levelled(outputs, filters).nan_to_num(0), 1)
        ratios = torch.cat([self.ratios, torch.where(used, self.paths.ratio(outputs / self.usual), 1)], 1)
        self.ratios = ratios[:, count:]
        summed = self.paths.summed(
            [ratios[:, first : first + count] for first in range(0, self.paths.steps * self.span, self.span)]
        )
        value, index = self.paths.best(summed)
        statistic = (self.curve(value.clamp(min=-1e3)) - math.log10(self.span * pulses)).clamp(min=LEAST_STATISTIC)
        statistic = leaky_relu(statistic, 1 / self.slope.value) * self.slope.value
        statistic = torch.where(live[..., 0], statistic, LEAST_STATISTIC)
        statistic[:, : max(0, self.frames - 1 - self.seen)] = torch.nan
        self.pending.append((outputs, statistic))
        self.seen += count
        self.found = (statistic[:, -1:] > CERTAIN) & within_a_bin(index[:, -1] / summed.shape[2], 2 * pulses, pulses)

        alone = one_frame.statistic + math.log10(ONE_FRAME_SHARE)
        # A target that one frame shows is measured best by that frame.
        own = (alone > statistic) | plain[..., 0]
        snr = (value / self.paths.steps + self.paths.snr).square() / (4 * self.paths.snr) / self.span
        return replace(
            one_frame,
            statistic=statistic.maximum(alone),
            doppler=torch.where(own, one_frame.doppler, index / summed.shape[2]),
            power=torch.where(own, one_frame.power, snr),
        )

    def review(self, correct: bool) -> None:
        """Follow the level that the cells around share: a rise too slight for one frame would add up over many."""
        if not self.pending:
            return
        outputs, statistic = (torch.cat(each, 1) for each in zip(*self.pending, strict=True))
        self.pending, context, quiet = [], self.background.context, self.background.without_target()
        self.mean.lerp_(outputs.mean(1, keepdim=True), min(1, outputs.shape[1] / self.frames))
        if context.exists:
            mean = self.mean.masked_fill(~self.background.modelled[:, None, None], torch.nan)
            cell = torch.arange(context.cells, device=mean.device)
            self.usual = context.quantiles(mean, cell, (0.5,))[..., 0].nan_to_num(1).amax(1).clamp(min=1)
        if correct:
            counted = statistic[quiet]
            self.slope.count(counted[~counted.isnan()], worth=min(1, 4 / self.frames))
