"""From the cells' models and some frames to the statistic."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from metaradar.batches import batch_size
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.arbitration import ARBITRATED, Arbiter, Arbitration
from metaradar.detection.default.background import Background
from metaradar.detection.default.evidence import conditional_evidence, pooled
from metaradar.detection.default.peaks import ENCODER, MARGINAL, MATCHED, RANGE, Peaks, main_lobe
from metaradar.detection.default.range_view import LEAST_RATIO, moving_spectra
from metaradar.detection.default.screen import Screened, phase_steps, screen
from metaradar.detection.default.surroundings import Surroundings
from metaradar.detection.targets import Lines
from metaradar.detection.thresholds import Curve
from metaradar.dsp.doppler import nearest_index, wrap
from metaradar.dsp.lines import resolve_lines
from metaradar.dsp.rows import rows_of
from metaradar.networks.cell_model import at_doppler, white_arc
from metaradar.networks.siamese import ANCHOR_FRAMES


@dataclass
class Judgement:
    """Of each cell and frame's best Doppler, `[cells, frames]`; `Screened`'s views; and the other `peaks`."""

    statistic: Tensor
    doppler: Tensor
    power: Tensor
    powers: Tensor
    outputs: Tensor
    peaks: Peaks
    arbitration: Arbitration


def _refined(peaks: Peaks, doppler: Tensor, power: Tensor, outputs: Tensor) -> Peaks:
    """The range test gives only a rough Doppler and power, so take the filters' where they see more.

    Args:
        doppler, power: `[cells, frames]`, of the encoder's peak.
    """
    at, size, rough = (peaks.cell, peaks.frame), outputs.shape[2], peaks.test == RANGE
    same = rough & (wrap(peaks.doppler - doppler[at]).abs() * size < 4) & (power[at] > peaks.power)
    filtered = torch.where(same, power[at], outputs[*at, nearest_index(peaks.doppler, size)])
    return replace(peaks, doppler=doppler[at].where(same, peaks.doppler), power=peaks.power.maximum(filtered * rough))


def _corrected(statistic: Tensor, slope: Tensor) -> Tensor:
    return statistic.minimum(statistic * slope)


@dataclass
class Judge:
    """Judges frames against a fixed background.

    Four tests propose peaks, each with the statistic that it would have in the clutter that the test assumes:

    - the encoder's asks whether the rest of the frame explains a filter's output, as it would a spike;
    - the marginal one does not look there, so neither a second target nor a target's own spread can hide it;
    - the matched one is the marginal test after `RangeFilter`;
    - the range test of `RangeView` needs no model.

    A rise of the clutter around a peak limits its statistic. The arbiter sees all views of each peak of the last three
    tests, and lowers its statistic where their assumption is in doubt.

    Attributes:
        head: The encoder's last layer, which a support may have adapted.
        curve: Corrects Rice's count of false alarms.
        slope: Of the tail that the recording itself has shown, by which a positive statistic is multiplied.
        neighbours: Whether adjacent cells may share a target.
        screened: Whether the encoder is spared the frames that show no peak.
    """

    background: Background
    head: nn.Module
    arbiter: Arbiter
    curve: Curve
    slope: float
    neighbours: bool
    screened: bool

    def __call__(self, series: Tensor, patched: Tensor, now: Tensor | None = None) -> Judgement:
        """Judge the frames of `series` `[cells, frames, pulses]` that follow its first `ANCHOR_FRAMES`.

        Args:
            patched: `[cells, frames]`, the front end's, of the judged frames.
            now: Frames to judge in their place. They do not become the past of the next.
        """
        return self.deciding(series, patched, now)(series.real.new_full((len(series),), self.slope))

    def deciding(self, series: Tensor, patched: Tensor, now: Tensor | None = None) -> Callable[[Tensor], Judgement]:
        """Runs the four tests, and gives a function that finishes the judgement with any slope `[cells]`."""
        background, before = self.background, series[:, ANCHOR_FRAMES - 1 : -1]
        filters, tuning, view, matched = background.filters, background.tuning, background.view, background.matched
        both = series[:, ANCHOR_FRAMES - 1 :] if now is None else torch.cat([before, now], 1)
        now = series[:, ANCHOR_FRAMES:] if now is None else now
        turn = phase_steps(filters, before, now, tuning.significance, background.context.separate)
        first, spectra = screen(filters, both, turn, background.rise.level), moving_spectra(now)
        statistic, doppler, power, strongest = self._conditional(series, turn, now, first)

        state = background.recent, background.expected, background.rise.stale, background.frames_used
        surroundings = Surroundings(filters, view, first.outputs, spectra, now, before, *state)
        others = [strongest]
        if background.context.exists:
            others.append(Peaks.of(RANGE, *view.peaks(now, spectra, LEAST_RATIO)))
        if matched.taps is not None:
            others.append(Peaks.of(MATCHED, *matched.peaks(now, filters.bank, patched, tuning.screen_power)))
        cell, frame = at = (statistic > ARBITRATED).nonzero(as_tuple=True)
        proposed = Peaks.joined([Peaks.of(ENCODER, cell, frame, doppler[at], power[at], statistic[at]), *others])
        statistic.clamp_(max=ARBITRATED)

        def decided(slope: Tensor) -> Judgement:
            arbitration = Arbitration(background, surroundings, self.arbiter, self._statistic, slope)
            peaks = arbitration(proposed)
            best = peaks[peaks.statistic > statistic[peaks.cell, peaks.frame]].best_of_cells(statistic.shape[1])
            best = _refined(best, doppler, power, first.outputs)
            pairs = (statistic, best.statistic), (doppler, best.doppler), (power, best.power)
            final, *line = (values.index_put((best.cell, best.frame), better) for values, better in pairs)
            final = _corrected(final, slope[:, None])
            return Judgement(final, line[0], line[1], first.powers, first.outputs, peaks, arbitration)

        return decided

    def lines(self, now: Tensor, scores: Judgement, threshold: float) -> Lines:
        """Every Doppler line above `threshold`: each cell's best, and others that CLEAN or the range test resolves."""
        cell, frame = at = (scores.statistic > threshold).nonzero(as_tuple=True)
        best = Peaks.of(ENCODER, cell, frame, scores.doppler[at], scores.power[at], scores.statistic[at])
        if len(cell):
            filters, pulses = self.background.filters, now.shape[2]
            whitening = rows_of(filters.model.whitening, cell).mul_(filters.model.carrier[cell, None])
            white = (whitening @ now[at][..., None])[..., 0]
            least = threshold * math.log(10) + math.log(white_arc(pulses))
            found = resolve_lines(white, whitening, best.doppler, least, filters.gain[cell])
            doppler, power = (each[:, 1:] for each in found)
            row, line = power.nonzero(as_tuple=True)
            resolved = Peaks.of(MARGINAL, cell[row], frame[row], doppler[row, line], power[row, line])
            others = [scores.arbitration(resolved), scores.peaks[scores.peaks.test == RANGE]]
            for rank, other in enumerate(others):
                other = replace(other, statistic=_corrected(other.statistic, scores.arbitration.slope[other.cell]))
                other.statistic = other.statistic.minimum(scores.statistic[other.cell, other.frame])
                other = other[other.statistic > threshold]
                best = Peaks.joined([best, other.apart_from(best, now.shape[1], 2 / pulses) if rank else other])
        return Lines(best.frame, best.cell, wrap(best.doppler), best.statistic, best.power)

    def _conditional(
        self, series: Tensor, turn: Tensor, now: Tensor, first: Screened
    ) -> tuple[Tensor, Tensor, Tensor, Peaks]:
        """The encoder's statistic, Doppler and power `[cells, frames]`, and the peaks for the marginal test."""
        background, (cells, _, pulses) = self.background, now.shape
        filters, tuning, encoder = background.filters, background.tuning, background.network.encoder
        doppler, power = first.doppler.clone(), first.outputs.gather(2, first.index[..., None])[..., 0]
        evidence, share = first.peak, filters.share_at(torch.arange(cells, device=now.device), doppler)
        stride, promising = background.context.stride, first.promising | (not self.screened)
        if paired := self.neighbours and cells > stride:
            promising |= pooled(evidence, doppler, stride, pulses, tuning) + share > tuning.screen_power
        cell, frame = (promising & (power > 0)).nonzero(as_tuple=True)
        on_grid = first.index / (2 * pulses)
        step, window = batch_size(now.device, 2**13 // pulses), torch.arange(ANCHOR_FRAMES + 1, device=now.device)

        def examine(start: int) -> Tensor:
            at = cell[start : start + step], frame[start : start + step]
            samples = series[at[0][:, None], at[1][:, None] + window]
            samples[:, -2], samples[:, -1] = samples[:, -2] * turn[*at, None], now[at]
            model, risen = filters.model[at[0]], background.rise.level[at[0]]
            dopplers, powers, found = conditional_evidence(encoder, self.head, model, samples, risen, tuning)
            shares = filters.share_at(at[0], dopplers)
            best = (found + shares).argmax(1, keepdim=True)
            # The bank's own peak is a third candidate, for the marginal test alone.
            dopplers, powers = (torch.cat([a, b[at][:, None]], 1) for a, b in ((dopplers, on_grid), (powers, power)))
            loud = at_doppler(filters.usual, dopplers, at[0]).sum(-1).exp()
            clearest = (powers / loud / risen.gather(1, nearest_index(dopplers, 2 * pulses))).argmax(1, keepdim=True)
            lines = main_lobe(model, dopplers, powers, torch.cat([best, clearest], 1))
            picked = (found, best), (shares, best), (dopplers, lines), (powers, lines)
            return torch.cat([values.gather(1, index) for values, index in picked], 1).T

        results = torch.cat([power.new_empty(6, 0), *map(examine, range(0, len(cell), step))], 1)
        for values, row in ((evidence, 0), (share, 1), (doppler, 2), (power, 4)):
            values[cell, frame] = results[row]
        if paired:
            evidence = pooled(evidence, doppler, stride, pulses, tuning)
        if background.matched.taps is not None:
            share = share - math.log(2)  # the matched test gets the other half
        statistic = self._statistic(evidence, share).masked_fill_(power == 0, LEAST_STATISTIC)
        return statistic, doppler, power, Peaks.of(MARGINAL, cell, frame, results[3], results[5])

    def _statistic(self, evidence: Tensor, share: Tensor) -> Tensor:
        """Minus log10 of the number of Dopplers at which a target-free frame reaches this evidence, by Rice."""
        pulses = self.background.filters.bank.shape[1]
        crossings = (evidence.clamp(min=1) / math.pi).log() / 2 + math.log(white_arc(pulses))
        return self.curve(((evidence + share - crossings) / math.log(10)).nan_to_num(0).clamp(min=LEAST_STATISTIC))
