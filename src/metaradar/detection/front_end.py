"""Mending what a receiver did to whole pulses and frames, before any detector sees them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.tuning import Tuning
from metaradar.dsp.autoregression import fit_whitening
from metaradar.dsp.bad_pulses import (
    LOG_SPREAD,
    find_bad_pulses,
    noise_response,
    prediction_errors,
    pulse_scores,
    rises,
    score_limit,
)
from metaradar.dsp.clipping import Rails
from metaradar.dsp.covariance import row_products
from metaradar.dsp.gain_steps import GainSteps
from metaradar.dsp.mending import mend
from metaradar.dsp.pulse_gains import PulseGains
from metaradar.dsp.range_correlation import range_correlation, redundancy
from metaradar.dsp.silence import has_zero_parts, live_cells
from metaradar.dsp.unsteady_pulses import UnsteadyPulses

# Bounds on the cost: cells that are searched for faults, pulses that are modelled together, the model's order, and
# frames that a gain is compared with.
SAMPLE_CELLS, SEGMENT_PULSES, MOST_ORDER, GAIN_FRAMES = 32, 128, 12, 16
# Samples that are taken at once on a CPU: of those cells, and of all.
PIECE_SAMPLES, MOST_SAMPLES = 2**16, 2**21
USUAL_TUNING = Tuning()


class Survey(NamedTuple):
    """What the sampled cells show of each frame."""

    scores: Tensor  # [frames, pulses], the log of each pulse's prediction error over the usual one
    suspect: Tensor  # [frames], whether some pulse stands out
    levels: Tensor  # [frames, 2, cells], the log of the noise floor and of the whole power
    independent: Tensor  # [frames], how many independent cells the live ones are worth
    freedom: Tensor  # [frames], independent samples in one cell's noise floor


class FrontEnd:
    """Refills lost, jammed and clipped samples, undoes a taper and steps of gain, and measures range correlation.

    It is causal, and its results do not depend on the block sizes. Frames without a fault pass bit for bit.

    Args:
        search: Look for faults. Otherwise only exact zeros are mended, which costs next to nothing.

    Attributes:
        stride: The least spacing at which range cells are practically independent.
        correlation: Of the background, `E[x[cell + lag] * conj(x[cell])]` from lag 0; negligible beyond its end.
        measured: Whether a live frame has come. The first one fixes `stride` and `correlation`.
        patched: Bool `[frames, cells]` of the last block: refilled on its own, and so without that correlation.
    """

    def __init__(
        self, cells: int, pulses: int, device: torch.device, tuning: Tuning = USUAL_TUNING, search: bool = True
    ) -> None:
        self.tuning, self.device, self.search = tuning, device, search and cells >= tuning.least_cells
        self.stride, self.correlation = 1, torch.ones(1, dtype=torch.complex64, device=device)
        self.measured, self.quantised, self.frames, self.redundancy = False, False, 0, 1.0
        self.sample = torch.linspace(0, cells - 1, min(cells, SAMPLE_CELLS), device=device).round().long()
        parts = math.ceil(pulses / SEGMENT_PULSES)
        self.segments = [slice(pulses * part // parts, pulses * (part + 1) // parts) for part in range(parts)]
        self.order = max(1, min(MOST_ORDER, int(tuning.order_share * pulses)))
        self.gain = GainSteps(len(self.sample), GAIN_FRAMES, tuning.significance, device)
        self.rails = Rails(device)
        self.pattern = PulseGains(pulses, self.order, tuning.significance, device)
        self.unsteady = UnsteadyPulses(self.segments, self.order, tuning.least_cells, tuning.significance)

    def __call__(self, block: Tensor) -> Tensor:
        """The mended frames `[frames, cells, pulses]`: `block` itself if nothing was wrong with it."""
        first, pieces, changed = 0, [], False
        self.patched, self._block_start = block.new_zeros(block.shape[:2], dtype=torch.bool), self.frames
        while first < len(block):
            # Mending works in double precision, so a long block is taken a part at a time.
            size = batch_size(self.device, MOST_SAMPLES // block[0].numel()) if self.measured else 1
            if self.search:
                most = batch_size(self.device, PIECE_SAMPLES // (len(self.sample) * block.shape[2]))
                size = min(size, most, self.pattern.due, self.unsteady.due)
            piece = block[first : first + size]
            whole = self._without_clipping(piece) if self.search else piece
            pieces.append(self._mended(whole) if self.measured else self._first(whole))
            changed |= pieces[-1] is not piece
            first, self.frames = first + len(piece), self.frames + len(piece)
        return torch.cat(pieces) if changed else block

    def _first(self, frame: Tensor) -> Tensor:
        """Mend a frame that comes before any live one, and learn from it what stays fixed."""
        mended = self._without_zeros(frame)
        self.measured = bool(live_cells(mended).any())
        if not self.measured:
            return mended
        self._measure(frame, mended)
        if not self.search:
            return mended
        survey = self._survey(mended)
        self.pattern.learn(frame, mended, self.sample, survey.scores, survey.independent)
        even = self.pattern.undone(frame)
        mended, survey = self._without_faults(even)
        if mended is not frame:
            # The search needs the correlation, which the faults themselves distort: so both are done again.
            self._measure(even, mended)
            mended, survey = self._without_faults(even)
        self.gain(survey.levels, survey.independent, survey.freedom)
        self.unsteady.learn(mended)
        return mended

    def _measure(self, frame: Tensor, mended: Tensor) -> None:
        part = (0, slice(None), self.segments[0])
        # Refilled pulses are drawn cell by cell, and would dilute the correlation.
        refilled = None if mended is frame else 2 * (mended != frame)[part].sum(0) > live_cells(mended).sum()
        self.correlation, self.stride = range_correlation(
            mended[part], refilled, self.order, self.tuning.significance, self.tuning.independent_below
        )
        if self.search:
            self.redundancy = redundancy(self.correlation, self.sample)

    def _mended(self, frames: Tensor) -> Tensor:
        if not self.search:
            return self._without_zeros(frames)
        self.pattern.confirm(frames[0])
        frames = self.unsteady.struck_out(self.pattern.undone(frames))
        mended, survey = self._without_faults(frames)
        self.pattern.learn(frames, mended, self.sample, survey.scores, survey.independent)
        self.unsteady.learn(mended)
        log_gain = self.gain(survey.levels, survey.independent, survey.freedom)
        return mended * (-log_gain / 2).exp().float()[:, None, None] if log_gain.any() else mended

    def _without_faults(self, frames: Tensor) -> tuple[Tensor, Survey]:
        filled = self._without_zeros(frames)
        survey = self._survey(filled)
        at = survey.suspect.nonzero()[:, 0]
        if not len(at):
            return filled, survey
        sample = filled[at[:, None], self.sample]
        lost = ~frames[at[:, None], self.sample].bool().any(1)
        independent, significance = survey.independent[at], self.tuning.significance
        parts = [
            find_bad_pulses(sample[..., each], lost[:, each], self.order, independent, significance)
            for each in self.segments
        ]
        bad = torch.cat(parts, 1)
        found = (bad != lost).any(1)
        if not found.any():
            return filled, survey
        at, bad = at[found], bad[found]
        faulty = filled[at]
        missing = (bad[:, None] | (faulty != frames[at])) & live_cells(faulty)[..., None]
        faulty = self._refilled(faulty, missing, torch.zeros_like(missing), at)
        for whole, part in zip(survey, self._survey(faulty), strict=True):
            whole[at] = part
        return filled.index_copy(0, at, faulty), survey

    def _survey(self, frames: Tensor) -> Survey:
        sample = frames[:, self.sample]
        energy = row_products(sample, sample)
        independent = self._independent(energy > 0)
        scores, floors, freedom = [], [], torch.zeros_like(independent)
        for segment in self.segments:
            part = sample[..., segment]
            whitening = fit_whitening(part, self.order).to(part.dtype)
            errors = prediction_errors(white := part @ whitening.mT, whitening)
            scores.append(rises(pulse_scores(errors, energy > 0), white, energy > 0))
            gain, band = noise_response(whitening)
            floors.append(errors.mean(2) / gain[:, None])
            freedom += band * (part.shape[2] - self.order)
        rise, levels = torch.cat(scores, 1), torch.stack([torch.stack(floors).mean(0), energy], 1).log()
        levels = levels.where((energy > 0)[:, None], torch.nan)
        suspect = rise.amax(1) > score_limit(LOG_SPREAD / independent.sqrt(), self.tuning.significance)
        return Survey(rise, suspect, levels, independent, freedom)

    def _independent(self, live: Tensor) -> Tensor:
        """How many independent cells the `live` ones `[frames, cells]` of the sample are worth; 0 if too few."""
        count = live.sum(1)
        return (count / self.redundancy).clamp(min=1) * (count >= self.tuning.least_cells)

    def _without_clipping(self, frames: Tensor) -> Tensor:
        at, clipped = self.rails.clipped(frames)
        if not len(at):
            return frames
        # Whole numbers can reach their greatest value twice by chance, so a sample that fits its prediction stays.
        mended = self._refilled(frames[at], clipped, clipped, at)
        return frames if torch.equal(mended, frames[at]) else frames.index_copy(0, at, mended)

    def _without_zeros(self, frames: Tensor) -> Tensor:
        at = has_zero_parts(frames).nonzero()[:, 0]
        if not len(at):
            return frames
        zero = torch.view_as_real(frames if len(at) == len(frames) else frames[at]) == 0
        real, imaginary = zero.unbind(3)
        # Integer samples can truly be zero. They give themselves away by being zero far more often in one part.
        quantised = ((real ^ imaginary).flatten(1).any(1).cumsum(0) > 0) | self.quantised
        self.quantised, missing = bool(quantised[-1]), real & imaginary
        live = ~missing.all(2, keepdim=True)
        missing &= live
        some = missing.flatten(1).any(1)
        if not some.any():
            return frames
        at, missing, live, quantised = at[some], missing[some], live[some], quantised[some]
        lost = (missing == live).all(1) & (live.sum(1) >= self.tuning.least_cells)
        mended = self._refilled(frames[at], missing, missing & quantised[:, None, None] & ~lost[:, None], at)
        return frames if torch.equal(mended, frames[at]) else frames.index_copy(0, at, mended)

    def _refilled(self, frames: Tensor, missing: Tensor, doubtful: Tensor, at: Tensor) -> Tensor:
        # What is mostly lost cannot be refilled: it falls silent, unless the zeros may be true.
        gone = torch.stack([missing[..., each].float().mean(2) > 0.5 for each in self.segments]).any(0)[..., None]
        frames, missing = frames.masked_fill(gone & (missing & ~doubtful).any(2, keepdim=True), 0), missing & ~gone
        for segment in self.segments:
            part, number = (..., segment), self.frames + at
            gaps, settings = (missing[part], doubtful[part]), (self.order, self.tuning.significance)
            mended = mend(frames[part], *gaps, number, self.sample, *settings, self.correlation)
            new = mended != frames[part]
            in_all = (new | ~live_cells(mended)[..., None]).all(1, keepdim=True)
            self.patched[number - self._block_start] |= (new & ~in_all).any(2)
            frames[part] = mended
        return frames
