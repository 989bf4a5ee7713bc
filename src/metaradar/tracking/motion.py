"""How targets move and are measured, and the filter that follows them."""
# ruff: noqa: B905 - a strict zip takes as long as one motion's arithmetic

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, sqrt, tau
from typing import NamedTuple

# A Gaussian with a weight: position, rate, Doppler, and the covariances pp, pr, rr and dd.
# A frame has few tracks, so plain floats are many times faster than arrays.
Component = tuple[float, float, float, float, float, float, float, float]
# One component for each motion, weighted by its probability.
State = list[Component]
# Standard deviations within which a detection may belong to a track.
GATE = 4.0
# The most acceleration that a dwell follows.
_GENTLE = 0.1


@dataclass(frozen=True)
class Motion:
    """Standard deviations for one kind of target, in resolution cells, frames and cycles per pulse.

    Doppler is not tied to the rate in range: it may be aliased, and a file may give neither its scale nor its sign.

    Attributes:
        rate: Of a new target.
        acceleration: The change of rate in one frame.
        doppler_step: The change of Doppler in one frame.
        range_glint, doppler_glint: How far one frame's echo strays from the target's own, however strong it is.
        lasts: The mean number of frames before a target takes up another motion.
        detected: The least share of frames in which a target must be detected to be followed through this motion.
    """

    rate: float
    acceleration: float
    doppler_step: float
    range_glint: float
    doppler_glint: float
    lasts: float
    detected: float


# fmt: off
#                     rate  acceleration  doppler_step  range_glint  doppler_glint  lasts  detected
# Its range glint allows for a receiver that puts each echo in one whole cell.
STEADY_POINT = Motion(0.2,  0.005,        0.002,        0.27,        0.0,           500,   0.5)
EXTENDED =     Motion(0.5,  0.05,         0.01,         1.0,         0.06,          20,    0.7)
# Sampled so slowly that it crosses several cells in a frame, and its Doppler says nothing.
ERRATIC =      Motion(1.5,  0.2,          0.05,         1.0,         0.25,          50,    0.95)
TURNING =      Motion(1.5,  1.0,          0.4,          1.0,         0.04,          2,     0.95)
# fmt: on


class Detection(NamedTuple):
    """One row of a target list.

    Attributes:
        position_variance, doppler_variance: From noise alone.
        summed: The statistic of a detection that only a dwell has made, and otherwise 0.
        first_cell, last_cell: The ends of its echo.
    """

    position: float
    doppler: float
    position_variance: float
    doppler_variance: float
    snr_db: float = 0.0
    summed: float = 0.0
    first_cell: float = 0.0
    last_cell: float = 0.0
    angles: Sequence[float] = ()


class MultipleModelFilter:
    """The interacting multiple model filter: a Kalman filter for each motion, mixed by their probabilities.

    Args:
        stride: Cells in one resolution cell.
    """

    def __init__(self, motions: Sequence[Motion], stride: float) -> None:
        others = len(motions) - 1
        # Every motion is fed by one pool of all that leave, so mixing takes no pairs of motions.
        self._leaving = [1 / each.lasts / others if others else 1.0 for each in motions]
        self._least_leaving = min(self._leaving)
        self._steps = [((stride * each.acceleration) ** 2, each.doppler_step**2) for each in motions]
        self._seen = [
            ((stride * each.range_glint) ** 2, each.doppler_glint**2, each.detected / tau, each.acceleration < _GENTLE)
            for each in motions
        ]
        self._missed = [1 - each.detected for each in motions]
        self._rate_variance = [(stride * each.rate) ** 2 for each in motions]
        self._glint, self._all = max(each[0] for each in self._seen), [1.0] * len(motions)

    def start(self, first: Detection) -> State:
        position, doppler, pp, dd = first[:4]
        return [
            (1 / len(self._seen), position, 0.0, doppler, pp + range_glint, 0.0, rr, dd + doppler_glint)
            for (range_glint, doppler_glint, _, _), rr in zip(self._seen, self._rate_variance)
        ]

    def predict(self, state: State, total: float, agility: float = 0.0) -> tuple[State, float]:
        """The state one frame later, and the probability of taking up each other motion meanwhile.

        Args:
            total: The sum of the weights of `state`. Those of the result add up to 1.
            agility: The least of that probability, for a target that has often changed its motion.
        """
        leaving = self._leaving if agility < self._least_leaving else [max(each, agility) for each in self._leaving]
        w0, p0, r0, d0, pp0, pr0, rr0, dd0 = _merged(state, leaving)
        predicted, motions = [], len(state)
        for (w, p, r, d, pp, pr, rr, dd), (push, drift), left in zip(state, self._steps, leaving):
            w += w0 - w * left * motions
            new = w0 / w
            own, dp, dr, dv = 1.0 - new, p0 - p, r0 - r, d0 - d
            rr = own * (rr + new * dr * dr) + new * rr0
            pr = own * (pr + new * dp * dr) + new * pr0
            pp = own * (pp + new * dp * dp) + new * pp0 + pr + pr + rr + 0.25 * push
            dd = own * (dd + new * dv * dv) + new * dd0 + drift
            r += new * dr
            predicted.append((w / total, p + new * dp + r, r, d + new * dv, pp, pr + rr + 0.5 * push, rr + push, dd))
        return predicted, w0 / total

    def expect(self, state: State, noise: float) -> tuple[float, float, float]:
        """The mean position, the reach of the gate for a `noise` variance, and the probability of a miss."""
        centre = widest = miss = 0.0
        for (w, p, _, _, pp, _, _, _), missed in zip(state, self._missed):
            centre += w * p
            miss += w * missed
            if pp > widest:
                widest = pp
        return centre, GATE * sqrt(widest + self._glint + noise), miss

    def update(self, state: State, seen: Detection) -> tuple[State, float, float]:
        """The state if `seen` is the target's, the density of that, and the weight of the motions whose gate holds it.

        The state's weights add up to that density. Only the gentle motions have a gate for a dwell's detection.
        """
        position, doppler, position_noise, doppler_noise, _, summed, _, _, _ = seen
        updated, density, gated = [], 0.0, 0.0
        for (w, p, r, d, pp, pr, rr, dd), (range_glint, doppler_glint, scale, gentle) in zip(state, self._seen):
            a, b = 1.0 / (pp + range_glint + position_noise), 1.0 / (dd + doppler_glint + doppler_noise)
            off, turn = position - p, (doppler - d + 0.5) % 1.0 - 0.5
            x, y, kept = off * a, turn * b, 1.0 - pp * a
            distance = off * x + turn * y
            if distance < GATE * GATE and (gentle or not summed):
                gated += w
            w *= scale * sqrt(a * b) * exp(-0.5 * distance)
            density += w
            updated.append(
                (w, p + pp * x, r + pr * x, d + dd * y, pp * kept, pr * kept, rr - pr * pr * a, dd - dd * dd * b)
            )
        return updated, density, gated

    def miss(self, state: State) -> State:
        """After a frame without a detection."""
        return [(each[0] * missed, *each[1:]) for each, missed in zip(state, self._missed)]

    def estimate(self, state: State) -> Component:
        """One Gaussian for all motions."""
        return _merged(state, self._all)


def _merged(state: State, shares: list[float]) -> Component:
    """The Gaussian with the moments of these `shares` of the components."""
    total = p0 = r0 = d0 = pp0 = pr0 = rr0 = dd0 = 0.0
    origin = state[0][1]
    for (w, p, r, d, pp, pr, rr, dd), share in zip(state, shares):
        w *= share
        p -= origin
        total += w
        p0 += w * p
        r0 += w * r
        d0 += w * d
        pp0 += w * (pp + p * p)
        pr0 += w * (pr + p * r)
        rr0 += w * (rr + r * r)
        dd0 += w * (dd + d * d)
    p, r, d = p0 / total, r0 / total, d0 / total
    return total, origin + p, r, d, pp0 / total - p * p, pr0 / total - p * r, rr0 / total - r * r, dd0 / total - d * d
