"""A gain that each pulse has in every frame: a taper across slow time, or a first chirp of other strength."""

import torch
from torch import Tensor

from metaradar.dsp.bad_pulses import LOG_SPREAD
from metaradar.dsp.doppler import power

# A pattern is looked for after 1, 4, 16 and this many frames. One that was found is refined every `REFINED` frames.
OPENING, REFINED = 64, 8


class PulseGains:
    """Believes in a pattern once both the power and the prediction error of some pulse depart beyond chance.

    Attributes:
        gains: Amplitudes `[pulses]` of unit mean power, or None while all pulses seem alike.
        due: Frames that may pass, with these gains, before they are looked at again.
    """

    def __init__(self, pulses: int, significance: float, device: torch.device) -> None:
        self.significance, self.frames, self.due = significance, 0, 1
        self.gains: Tensor | None = None
        # Before a pattern is found: both scores, summed over the independent cells of all frames; and their number.
        self.scores, self.independent = torch.zeros(2, pulses, dtype=torch.float64, device=device), 0.0
        # Since the gains last changed: the weighted powers as mended and as received, and how often they differed.
        self.recent = torch.zeros(3, pulses, dtype=torch.float64, device=device)
        self.weight = 0.0

    def undone(self, frames: Tensor) -> Tensor:
        return frames if self.gains is None else frames / self.gains

    def learn(self, frames: Tensor, mended: Tensor, sample: Tensor, error_scores: Tensor, independent: Tensor) -> None:
        """Take in at most `due` frames `[frames, cells, pulses]`, from which the present gains have been undone.

        Args:
            mended: The same frames with their bad pulses refilled.
            sample: The cells that `error_scores` `[frames, pulses]` come from.
            independent: `[frames]`, how many independent cells those are worth.
        """
        if self.gains is None and self.frames >= OPENING:
            return
        self.frames, self.due = self.frames + len(frames), self.due - len(frames)
        if self.gains is not None:
            self._refine(frames.where(frames.bool(), mended), mended)
            return
        logs = power(mended[:, sample]).log_().nan_to_num_(torch.nan, neginf=torch.nan).nanmean(1)
        scores = torch.stack([logs - logs.median(1, keepdim=True).values, error_scores], 1)
        self.scores += (scores * independent[:, None, None]).nan_to_num(0).sum(0)
        self.independent += float(independent.sum())
        if not self.due and self._uneven():
            self._start(power(mended[-1]).double())
        elif not self.due:
            self.due = 3 * self.frames if self.frames < OPENING else 2**62
            if self.frames == 1:
                # The first frame comes before its bad pulses can be searched for.
                self.scores, self.independent = torch.zeros_like(self.scores), 0.0

    def _uneven(self) -> bool:
        if not self.independent:
            return False
        # The cube root of a mean power is nearly normal.
        deviations = 3 * (self.scores / self.independent / 3).expm1() * self.independent**0.5 / LOG_SPREAD
        # In one frame, a pulse that is too strong may have been jammed.
        alike = deviations.prod(0) > 0 if self.frames > 1 else (deviations < 0).all(0)
        return bool((alike & (deviations.abs().amin(0) > self.significance)).any())

    def _start(self, powers: Tensor) -> None:
        """From the scores so far, and from the steady echoes in the last frame's `powers` `[cells, pulses]`."""
        scored = (self.scores[0] / self.independent).exp()
        estimate, earlier = powers.sum(0) if self.frames == 1 else scored, self.independent * (self.frames > 1)
        for _ in range(3):
            estimate = (estimate / estimate.mean()).clamp(min=1e-60)
            weights = _weights(powers / estimate)
            estimate = earlier * scored / scored.mean() + (weights * powers).sum(0)
        self._set(estimate, float(estimate.mean()))

    def _refine(self, received: Tensor, mended: Tensor) -> None:
        assert self.gains is not None
        powers = power(mended).double()
        weights = _weights(powers)
        changed = (received != mended).any(1).sum(0)
        self.recent += torch.stack([(weights * powers).sum((0, 1)), (weights * power(received)).sum((0, 1)), changed])
        if self.due:
            return
        weight = float(self.recent[0].mean())
        # A pulse that was refilled in most frames has the wrong gain, which only its received samples can show.
        ratio = self.recent[1].where(self.recent[2] > REFINED / 2, self.recent[0]) / weight
        change = ratio.log().nan_to_num(0, 0, 0)
        share = weight / (self.weight + weight or 1)
        change = change.where(change.abs() * weight**0.5 > self.significance, share * change)
        self._set(self.gains.double().square() * change.exp(), self.weight + weight)

    def _set(self, powers: Tensor, weight: float) -> None:
        self.gains, self.weight = (powers / powers.mean()).clamp(min=1e-60).sqrt().float(), weight
        self.due, self.recent = min(self.frames, REFINED), torch.zeros_like(self.recent)


def _weights(powers: Tensor) -> Tensor:
    """Scale each cell's `powers` `[..., pulses]` to a mean of 1, and divide by the variance of the result.

    Noise and clutter then count about once. A steady echo, whose shape is the pattern itself, counts by its strength.
    """
    mean = powers.mean(-1, keepdim=True)
    return (mean / powers.var(-1, keepdim=True).maximum(1e-12 * mean.square())).nan_to_num(0, 0)
