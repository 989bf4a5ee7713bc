"""From the cells' models and some frames to the statistic."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, pad

from metaradar.batches import batch_size, each_piece
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.context import RangeContext, live_quantiles
from metaradar.detection.default.evidence import conditional_evidence
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.peaks import main_lobe
from metaradar.detection.default.screen import phase_steps, screen
from metaradar.detection.default.surroundings import Surroundings, range_limit
from metaradar.detection.targets import Lines
from metaradar.detection.thresholds import Curve
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import wrap
from metaradar.dsp.lines import resolve_lines
from metaradar.networks.cell_model import at_doppler, hard_zone, white_arc
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES


def pooled(evidence: Tensor, doppler: Tensor, stride: int, pulses: int, tuning: Tuning) -> Tensor:
    """Evidence `[cells, frames]` for a point target, or if greater for one shared with a cell `stride` away."""
    low, high = evidence[:-stride], evidence[stride:]
    total = (low + high).clamp(min=1)
    # Both cells' peaks must move to one Doppler, down the parabolas around them.
    joint = total - low * high / total * (white_arc(pulses) * wrap(doppler[stride:] - doppler[:-stride])).square()
    pair = (joint - total.log() + math.log(tuning.pair_share)).nan_to_num(0)
    result = evidence.clone()
    # A cell does not share in a neighbour's much stronger target.
    result[:-stride] = result[:-stride].maximum(pair * (high < tuning.pair_ratio * low))
    result[stride:] = result[stride:].maximum(pair * (low < tuning.pair_ratio * high))
    return result


@dataclass
class Scores:
    """Of each cell and frame's best Doppler, `[cells, frames]`; and every filter's `outputs`."""

    statistic: Tensor
    doppler: Tensor
    power: Tensor
    outputs: Tensor


@dataclass
class Judge:
    """Judges frames against fixed models.

    A peak gets two tests. The encoder's asks whether the rest of the frame explains it, as it would a spike. The
    marginal one does not look there, so neither a second target nor a target's own spread can hide a strong peak.

    Attributes:
        head: The encoder's last layer, which a support may have adapted.
        recent: `[cells, dopplers]`, mean output power in the last `recent_frames` frames that were learned from.
        odds: `[cells, dopplers]`, the censor's log odds of a target there in those frames.
        slack: `[cells, dopplers]`, how many times louder than its model the clutter may be, for the marginal test.
        curve: Corrects Rice's count of false alarms.
        slope: Of the tail that the recording itself has shown, by which a positive statistic is multiplied.
        neighbours: Whether adjacent cells may share a target.
        screened: Whether the encoder is spared the frames that show no peak.
    """

    network: DefaultNetwork
    head: nn.Module
    filters: Filters
    recent: Tensor
    recent_frames: int
    odds: Tensor
    slack: Tensor
    context: RangeContext
    curve: Curve
    slope: float
    tuning: Tuning
    neighbours: bool
    screened: bool

    def __call__(self, series: Tensor, now: Tensor) -> Scores:
        """Judge `now` `[cells, frames, pulses]`, each after its `ANCHOR_FRAMES` in `series`, which starts earlier."""
        filters, tuning, (cells, _, pulses) = self.filters, self.tuning, now.shape
        before = series[:, ANCHOR_FRAMES - 1 : -1]
        before = before * phase_steps(filters, before, now, tuning.significance)[:, None]
        first = screen(filters, before, now, tuning)
        doppler, power = first.index / (2 * pulses), first.outputs.gather(2, first.index[..., None])[..., 0]
        evidence, share = first.peak, filters.share_at(torch.arange(cells, device=now.device), doppler)

        cell, frame = ((first.promising | (not self.screened)) & (power > 0)).nonzero(as_tuple=True)
        step, window = batch_size(now.device, 2**14 // pulses), torch.arange(ANCHOR_FRAMES + 1, device=now.device)

        def examine(start: int) -> Tensor:
            at = cell[start : start + step], frame[start : start + step]
            samples = series[at[0][:, None], at[1][:, None] + window]
            samples[:, -2], samples[:, -1] = before[at], now[at]
            model = filters.model[at[0]]
            dopplers, powers, found = conditional_evidence(self.network.encoder, self.head, model, samples, tuning)
            # The bank's own peak is a third candidate, for the marginal test alone.
            dopplers, powers = (torch.cat([a, b[at][:, None]], 1) for a, b in ((dopplers, doppler), (powers, power)))
            found, shares = self._evidence(first.outputs, *at, dopplers, powers, pad(found, (0, 1)))
            best = (found + shares).argmax(1, keepdim=True)
            line = main_lobe(model, dopplers, powers, best)
            return torch.cat(
                [found.gather(1, best), shares.gather(1, best), dopplers.gather(1, line), powers.gather(1, line)], 1
            ).T

        if results := list(each_piece(examine, range(0, len(cell), step), now.device)):
            for values, examined in zip((evidence, share, doppler, power), torch.cat(results, 1), strict=True):
                values[cell, frame] = examined
        if self.neighbours and cells > self.context.stride:
            evidence = pooled(evidence, doppler, self.context.stride, pulses, tuning)
        statistic = self._statistic(evidence, share).masked_fill_(power == 0, LEAST_STATISTIC)
        return Scores(statistic, doppler, power, first.outputs)

    def lines(self, now: Tensor, scores: Scores, threshold: float) -> Lines:
        """Every Doppler line above `threshold`. Beside a cell's best one, the others get the marginal test."""
        cell, frame = (scores.statistic > threshold).nonzero(as_tuple=True)
        doppler, power, statistic = (
            each[cell, frame, None] for each in (scores.doppler, scores.power, scores.statistic)
        )
        if len(cell):
            model, least = self.filters.model, threshold * math.log(10) + math.log(white_arc(now.shape[2]))
            whitening = model.whitening[cell] * model.carrier[cell, None]
            white = (whitening @ now[cell, frame, :, None])[..., 0]
            others, powers = (each[:, 1:] for each in resolve_lines(white, whitening, doppler[:, 0], least))
            further = self._statistic(*self._evidence(scores.outputs, cell, frame, others, powers, 0 * powers))
            doppler, power = torch.cat([doppler, others], 1), torch.cat([power, powers], 1)
            statistic = torch.cat([statistic, further.minimum(statistic)], 1)
        row, line = (statistic > threshold).nonzero(as_tuple=True)
        return Lines(frame[row], cell[row], wrap(doppler[row, line]), statistic[row, line], power[row, line])

    def _evidence(
        self, outputs: Tensor, cell: Tensor, frame: Tensor, doppler: Tensor, power: Tensor, conditional: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The greater of the two tests' evidence within the range's limit, and the log share of false alarms."""
        surroundings = Surroundings(self.filters, self.context, outputs, self.recent, self.recent_frames)
        inputs, level, worth = surroundings(cell, frame, doppler)
        odds = at_doppler(self.odds, doppler, cell)
        # A test earns false alarms in proportion to the odds that it finds a target.
        share = (odds - self.tuning.least_odds).clamp(max=math.log(self.tuning.most_share))
        marginal = self.network.scene.marginal(inputs).evidence(power / at_doppler(self.slack, doppler, cell)) + share
        # Clipping and splatter raise every Doppler outside the clutter, where a target leaves most of them low.
        # One that the censor has seen may fill up to half.
        clear = outputs[cell, frame].masked_fill_(hard_zone(self.filters.gain[cell]) > 0.5, torch.nan)
        median, upper = live_quantiles(clear, (0.5, 0.75))[0].split(1, 1)
        broadband = torch.where(odds > 0, median / math.log(2), upper / math.log(4))
        evidence = conditional.maximum(marginal.minimum(power / broadband.clamp(min=1)).nan_to_num(0))
        if self.context.exists:
            evidence = evidence.minimum(range_limit(power, level, worth, self.tuning.significance))
        return evidence, self.filters.share_at(cell, doppler)

    def _statistic(self, evidence: Tensor, share: Tensor) -> Tensor:
        """Minus log10 of the number of Dopplers at which a target-free frame reaches this evidence, by Rice."""
        crossings = (evidence.clamp(min=1) / math.pi).log() / 2 + math.log(white_arc(self.filters.bank.shape[1]))
        raw = ((evidence + share - crossings) / math.log(10)).nan_to_num(0).clamp(min=LEAST_STATISTIC)
        return leaky_relu(self.curve(raw), 1 / self.slope) * self.slope
