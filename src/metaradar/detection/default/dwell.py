"""A dwell: one decision from several frames, with no threshold before their sum."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.background import Background
from metaradar.detection.default.censor import CERTAIN, within_a_bin
from metaradar.detection.default.dwell_tail import DwellTail
from metaradar.detection.default.looks import Looks
from metaradar.detection.default.path_sum import SETTLED_FRAMES, PathSum, Sums
from metaradar.detection.default.scoring import Judgement
from metaradar.detection.default.sea_looks import LOOK_FRAMES
from metaradar.detection.default.sea_sum import SeaSum
from metaradar.detection.default.slow_movers import SlowMovers
from metaradar.detection.default.trained_sum import TrainedSum
from metaradar.detection.echoes import LINE_BINS
from metaradar.detection.targets import Lines
from metaradar.dsp.doppler import wrap
from metaradar.dsp.silence import live_cells

# Contiguous frames that make one coherent look.
COHERENT_FRAMES = 4
# False alarms spent on the last frame alone, which finds a strong target at once.
ONE_FRAME_SHARE = 0.1
# The level_spread of a settled model from which its clutter is unsteady.
UNSTEADY_LEVEL_SPREAD = 0.4
# The statistic from which a cell keeps its model for a dwell, and is reported to a tracker.
SUSPECTED = 3.5
# Frames between two fittings of the Doppler grid, and the most cells times frames of a support that are counted.
REGRID_FRAMES, SUPPORT_CELL_FRAMES = 200, 2**14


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
        self.path_sum, device = PathSum(frames, self.looks), self.looks.bins.device
        self.sea_sum: SeaSum | None = None
        if trained and contiguous and frames > LOOK_FRAMES:
            self.sea_sum = SeaSum(frames, self.looks, trained)
        self.slow, self.tail = SlowMovers(frames, background.context, device), DwellTail(cells, frames, device)
        self.past = background.filters.bank.new_zeros(cells, LOOK_FRAMES, pulses)
        self.found = torch.zeros_like(background.recent, dtype=torch.bool)
        self.unsteady, self.held_until = self._is_unsteady(), torch.zeros(cells, dtype=torch.long, device=device)
        self.seen, self.regridded, self.pending = 0, 0, list[tuple[Tensor, Tensor]]()
        self.suspected = torch.zeros_like(self.unsteady)

    def start_from_support(self, support: Tensor) -> None:
        """Adapt to target-free `[cells or 1, frames, pulses]`, and set the threshold from it."""
        cells, model = len(self.unsteady), self.looks.model
        support = support[:, -max(4 * self.frames, SUPPORT_CELL_FRAMES // cells) :].expand(cells, -1, -1)
        if support.shape[1] < 2 * self.frames + LOOK_FRAMES:
            return
        trial = Dwell(self.frames, self.looks.span > 0, self.background)
        if self.sea_sum is not None and self.unsteady.any():
            self.sea_sum.head = self.sea_sum.trained.adapted_head(support[self.unsteady], model[self.unsteady])
            trial.sea_sum = SeaSum(self.frames, trial.looks, self.sea_sum.trained)
            trial.sea_sum.head, trial.sea_sum.supported, self.sea_sum.supported = self.sea_sum.head, True, True
        parts = support.split(max(5, 2**8 // cells), 1)
        sums = [trial._summed(part, torch.full_like(part.real[..., 0], torch.nan)).statistic for part in parts]
        self.tail.fix(torch.cat(sums, 1)[:, self.frames :], self.unsteady)

    def __call__(self, now: Tensor, one_frame: Judgement, first: int = 0) -> Judgement:
        """Take the next frames `[cells, frames, pulses]`, which `first` came before, and their own scores."""
        strong, waiting = one_frame.statistic > CERTAIN, max(0, self.frames - 1 - self.seen)
        raw = self._summed(now, one_frame.doppler.where(strong, torch.nan))
        corrected = self.tail(raw.statistic, self.unsteady) + math.log10(1 - ONE_FRAME_SHARE)
        sums = raw._replace(statistic=corrected.nan_to_num(LEAST_STATISTIC))
        raw.statistic[:, :waiting], sums.statistic[:, :waiting] = torch.nan, LEAST_STATISTIC
        self.pending.append((raw.statistic, sums.statistic.maximum(one_frame.statistic)))
        self.seen += now.shape[1]
        self.suspected = sums.statistic[:, -1] > SUSPECTED
        if self.decides:
            pulses = now.shape[2]
            self.found = (sums.statistic[:, -1:] > CERTAIN) & within_a_bin(sums.doppler[:, -1], 2 * pulses, pulses)

        sums = self._with_slow_movers(now, sums)
        alone = Sums(one_frame.statistic + math.log10(ONE_FRAME_SHARE), one_frame.doppler, one_frame.power)
        # A target that one frame shows is measured best by that frame.
        own = (alone.statistic > sums.statistic) | strong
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
        self.path_sum.review()
        if self.pending:
            raw, statistic = (torch.cat(each, 1) for each in zip(*self.pending, strict=True))
            self.held_until[self._near(self.suspected)] = self.seen + self.frames
            if correct:
                # Without range context, a line that comes and goes is clutter however clear it is.
                certain = self._near((statistic > CERTAIN).any(1) | background.holding) & background.context.exists
                self.tail.count(raw, self.unsteady, certain)
        young, self.pending = not self.looks.own.any(), []
        held = (self.held_until > self.seen) & ~self.path_sum.clutter_changed()
        held &= self.looks.frames_used >= SETTLED_FRAMES
        # The trained sum allows for any swell, and a model from the recording would hold the target.
        if self.sea_sum is not None and self.sea_sum.supported:
            held |= self.unsteady
        regrid = not self.looks.span and (young or self.seen >= self.regridded + REGRID_FRAMES)
        self.path_sum.follow(held, regrid)
        self.unsteady |= self._is_unsteady()
        self.regridded = self.seen if regrid else self.regridded

    def _summed(self, now: Tensor, strong_doppler: Tensor) -> Sums:
        """Before any correction. The statistic is NaN where a cell is silent or has no model of its own."""
        series, count = torch.cat([self.past, now], 1), now.shape[1]
        self.past = series[:, count:]
        if self.sea_sum is None or not self.unsteady.any():
            sums = self.path_sum(series, strong_doppler)
        else:
            statistic, doppler, log_sum = self.sea_sum(series, count, self.unsteady)
            sums = Sums(statistic, doppler, self.path_sum.snr(log_sum))
            if not self.unsteady.all():
                sums = sums.where(self.unsteady[:, None], self.path_sum(series, strong_doppler))
        return sums._replace(statistic=sums.statistic.where(live_cells(now) & self.looks.own[:, None], torch.nan))

    def _with_slow_movers(self, now: Tensor, sums: Sums) -> Sums:
        statistic, snr = self.slow(now)
        statistic.masked_fill_(~live_cells(now), LEAST_STATISTIC)
        return sums.where(sums.statistic >= statistic, Sums(statistic, torch.zeros_like(snr), snr))

    def _is_unsteady(self) -> Tensor:
        """`[cells]`: whether the model is of unsteady clutter."""
        settled = self.looks.frames_used >= SETTLED_FRAMES
        return settled & (self.looks.model.level_spread.amax(1) > UNSTEADY_LEVEL_SPREAD)

    def _near(self, marked: Tensor) -> Tensor:
        """`[cells]`: those that a target in the `marked` ones may reach before the next review."""
        reach = 2 * self.background.context.stride
        return max_pool1d(marked[None].float(), 2 * reach + 1, 1, reach)[0] > 0
