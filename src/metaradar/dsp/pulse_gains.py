"""A gain that each pulse has in every frame: a taper across slow time, or a first chirp of other strength."""

import torch
from torch import Tensor

from metaradar.dsp.bad_pulses import LOG_SPREAD
from metaradar.dsp.doppler import power
from metaradar.dsp.stationary_gains import StationaryGains, likelihood_ratio

# A pattern is looked for after 1, 4, 16 and this many frames. One that was found is refined every `REFINED` frames.
OPENING, REFINED = 64, 8
# A gain below this is the rounding of a zero, and may have either sign: such a pulse is lost.
LEAST_GAIN = 1e-6


class PulseGains:
    """Believes in a pattern once both the power and the prediction error of some pulse depart beyond chance.

    In strong clutter a taper hardly shows in the errors, so one that falls at both ends has a likelihood ratio test.

    Attributes:
        gains: Amplitudes `[pulses]` of unit mean power, or None while all pulses seem alike.
        due: Frames that may pass, with these gains, before they are looked at again.
    """

    def __init__(self, pulses: int, order: int, significance: float, device: torch.device) -> None:
        self.order, self.significance, self.frames, self.due = order, significance, 0, 1
        self.gains: Tensor | None = None
        # Before a pattern is found: both scores, summed over the independent cells of all frames; and their number.
        self.scores, self.independent = torch.zeros(2, pulses, dtype=torch.float64, device=device), 0.0
        # Since the gains last changed: the frames as received and as mended.
        self.recent: list[tuple[Tensor, Tensor]] = []
        self.likeliest = StationaryGains(order, slice(0, pulses))

    def undone(self, frames: Tensor) -> Tensor:
        return frames if self.gains is None else (frames / self.gains).masked_fill_(self.gains < LEAST_GAIN, 0)

    def confirm(self, frame: Tensor) -> None:
        """Drop the first frame's pattern if the second, `[cells, pulses]`, is nearer to flat: it was a start-up."""
        if self.gains is None or self.frames > 1 or not (held := frame.bool().any(0)).any():
            return
        own = _guessed(frame)
        logs = torch.stack([own, own / self.gains])[:, held].log()
        from_flat, from_gains = (logs - logs.median(1, keepdim=True).values).abs().mean(1)
        if from_flat < from_gains:
            self.gains, self.due, self.scores, self.independent = None, 3, torch.zeros_like(self.scores), 0.0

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
            self._refine(frames, mended, sample, float(independent[-1]))
            return
        logs = power(mended[:, sample]).log_().nan_to_num_(torch.nan, neginf=torch.nan).nanmean(1)
        scores = torch.stack([logs - logs.median(1, keepdim=True).values, error_scores], 1)
        self.scores += (scores * independent[:, None, None]).nan_to_num(0).sum(0)
        self.independent += float(independent.sum())
        if not self.due and self.independent:
            self._look(frames[-1:], mended[-1:], sample, float(independent[-1]))
        if not self.due:
            self.due = 3 * self.frames if self.frames < OPENING else 2**62
            if self.frames == 1:
                # The first frame comes before its bad pulses can be searched for.
                self.scores, self.independent = torch.zeros_like(self.scores), 0.0

    def _look(self, received: Tensor, mended: Tensor, sample: Tensor, independent: float) -> None:
        """Decide on a pattern, from the scores so far and the last frame `[1, cells, pulses]`."""
        scored, uneven = (self.scores[0] / self.independent).exp(), self._uneven()
        gains = _guessed(mended[0], scored / scored.mean() * self.independent if self.frames > 1 else None)
        span = _span(received * (gains >= LEAST_GAIN))
        if uneven or (independent and 2**0.5 * gains[span][[0, -1]].max() < gains[span].median()):
            self.likeliest = StationaryGains(self.order, span)
            gains = self.likeliest.fit(mended, gains)
            if uneven or self._likelier(mended[0, sample], gains, torch.ones_like(gains), independent):
                self._set(gains)

    def _likelier(self, frame: Tensor, gains: Tensor, than: Tensor, independent: float) -> bool:
        span = self.likeliest.span
        ratio = likelihood_ratio(frame[:, span] / than[span], (gains / than)[span], self.order, independent)
        return ratio > self.significance

    def _uneven(self) -> bool:
        # The cube root of a mean power is nearly normal.
        deviations = 3 * (self.scores / self.independent / 3).expm1() * self.independent**0.5 / LOG_SPREAD
        # In one frame, a pulse that is too strong may have been jammed.
        alike = deviations.prod(0) > 0 if self.frames > 1 else (deviations < 0).all(0)
        return bool((alike & (deviations.abs().amin(0) > self.significance)).any())

    def _refine(self, received: Tensor, mended: Tensor, sample: Tensor, independent: float) -> None:
        assert self.gains is not None
        self.recent.append((received, mended))
        if self.due:
            return
        received, mended = map(torch.cat, zip(*self.recent, strict=True))
        # A pulse that was refilled in most frames has the wrong gain, which only its received samples can show.
        wrong = ((received != mended) & received.bool()).any(1).sum(0) > max(1, len(mended) / 2)
        frames, span = received.where(wrong & received.bool(), mended) * self.gains, _span(received)
        if wrong.any() or span != self.likeliest.span:
            self.likeliest = StationaryGains(self.order, span)
        gains = self.likeliest.fit(frames, self.gains)
        if self.frames <= OPENING and independent:
            # A fault in the first frames can lead the fit astray for good.
            afresh = StationaryGains(self.order, span)
            other = afresh.fit(frames, _guessed(frames.flatten(0, 1)).where(self.gains >= LEAST_GAIN, 0))
            if self._likelier(frames[-1, sample], other, gains, independent):
                self.likeliest, gains = afresh, other
        self._set(gains)

    def _set(self, gains: Tensor) -> None:
        self.gains = (gains / gains.square().mean().sqrt()).clamp(min=1e-30).float()
        self.due, self.recent = min(self.frames, REFINED), []


def _span(frames: Tensor) -> slice:
    """The pulses from the first to the last that any of `frames` holds. Many tapers end in zeros."""
    held = frames.bool().any(0).any(0).byte()
    return slice(int(held.argmax()), len(held) - int(held.flip(0).argmax()))


def _guessed(series: Tensor, earlier: Tensor | None = None) -> Tensor:
    """Gains `[pulses]` from the powers of `series` `[rows, pulses]`, and from `earlier` weighted sums of them.

    Each row counts by the inverse of its variance over the pulses. Noise and clutter then count about once, and a
    steady echo, whose shape is the pattern itself, counts by its strength.
    """
    powers = power(series).double()
    estimate = powers.sum(0) if earlier is None else earlier
    for _ in range(3):
        undone = powers / (estimate / estimate.mean()).clamp(min=1e-60)
        mean = undone.mean(1)
        weights = (mean / undone.var(1).maximum(1e-12 * mean.square())).nan_to_num(0, 0)
        estimate = weights @ powers + (0 if earlier is None else earlier)
    return (estimate / estimate.mean()).sqrt().clamp(min=1e-30)
