"""One track's life: its state, the evidence that it is a target, its SNR, and its rows."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

from metaradar.tracking.bearings import Bearing
from metaradar.tracking.motion import Component, Detection, MultipleModelFilter, State

# Detections over which the SNR is averaged, and frames over which the changes of motion are.
_SNR_MEMORY, _AGILITY_MEMORY = 16, 64
# The standard deviation of a Rayleigh target's SNR, which is taken until a track shows its own.
_RAYLEIGH_DB = 5.57
# The bounds of a track's separation. Below the lower one it is a part of another's target.
_LEAST_SEPARATION, _MOST_SEPARATION = -2, 80
# Places in a row.
FRAME, DETECTED, DOPPLER, POSITION, RATE = 0, 1, 2, 4, 6


@dataclass(slots=True)
class Track:
    """A track is tentative until it has a `number`.

    Attributes:
        total: The sum of the weights of `state`.
        agility: How often it has changed its motion.
        centre, miss_score: Its predicted position in this frame, and what a miss would add to its score.
        score: Log likelihood ratio of a target against false alarms, for Wald's sequential test.
        best_score: The most that it has been.
        best_statistic: The clearest of its faint detections.
        separation: Frames for which it may still go unresolved from another track.
        predecessor: The confirmed track that it began beside.
        waiting: Rows that are reported only if the score reaches the level of confirmation.
        last_seen, last_released: The row of its last detection, and the last that it has reported.
    """

    state: State
    snr_db: float
    bearings: list[Bearing]
    total: float = 1.0
    agility: float = 0.0
    centre: float = 0.0
    miss_score: float = 0.0
    snr_variance: float = _RAYLEIGH_DB**2
    hits: int = 1
    faint_hits: int = 0
    score: float = 0.0
    best_score: float = 0.0
    best_statistic: float = 0.0
    separation: int = 0
    number: int | None = None
    predecessor: "Track | None" = None
    waiting: list[list] = field(default_factory=list)
    last_seen: list = field(default_factory=list)
    last_released: list = field(default_factory=list)

    @property
    def faint(self) -> bool:
        """Whether most of its detections come from a dwell."""
        return 2 * self.faint_hits > self.hits

    def predict(self, model: MultipleModelFilter, noise: float) -> float:
        """Move on by a frame. Returns the reach of its gate, for detections whose position has this variance."""
        self.state, change = model.predict(self.state, self.total, self.agility)
        # A walker who stands for a moment does not become a steady point. Half, so that it can fade.
        self.agility += (0.5 * change - self.agility) / _AGILITY_MEMORY
        self.centre, reach, self.total = model.expect(self.state, noise)
        self.miss_score = math.log(self.total)
        for bearing in self.bearings:
            bearing.predict()
        return reach

    def rank(self) -> tuple[bool, float]:
        """Confirmed tracks claim their detections first, and the strongest of them first of all."""
        return self.number is None, -self.snr_db

    def penalty(self, seen: Detection) -> float:
        """What a detection's score loses for its SNR and angles. Fades have long tails: hence Laplace."""
        penalty = 1.0 - abs(seen.snr_db - self.snr_db) / _RAYLEIGH_DB
        penalty = penalty if penalty < 0.0 else 0.0
        if self.bearings:
            penalty += sum(map(Bearing.penalty, self.bearings, seen.angles))
        return penalty

    def hit(self, seen: Detection) -> None:
        """Take a detection into the mean SNR and the angles."""
        self.hits += 1
        self.faint_hits += seen.summed > 0.0
        share, error = 1 / (self.hits if self.hits < _SNR_MEMORY else _SNR_MEMORY), seen.snr_db - self.snr_db
        self.snr_db += share * error
        self.snr_variance += share * ((1.0 - share) * error * error - self.snr_variance)
        if self.bearings:
            for bearing, angle_deg in zip(self.bearings, seen.angles, strict=True):
                bearing.update(angle_deg)

    def note(self, frame: int, detected: bool, estimate: Component) -> None:
        """Add this frame's row to those that wait. A detection lays the missed frames on a line from the one before."""
        _, position, rate, doppler, pp, _, rr, dd = estimate
        hits = self.hits if self.hits < 2 * _SNR_MEMORY else 2 * _SNR_MEMORY - 1
        row = [frame, detected, doppler, dd, position, pp, rate, rr, self.snr_db, self.snr_variance / hits]
        if self.bearings:
            row += [each.angle_deg for each in self.bearings] + [each.sd_deg for each in self.bearings]
        if detected:
            if self.waiting and not self.waiting[-1][DETECTED]:
                _interpolate(self.last_seen, self.waiting[self.last_seen[FRAME] + 1 - frame :], row)
            self.last_seen = row
        self.waiting.append(row)

    def count_separation(self, host: "Track | None", resolved: bool) -> None:
        """Two targets are seen apart, or else together in most frames. The parts of one take turns.

        Args:
            resolved: It has a detection in this frame that no stronger track claims.
        """
        if host is None:
            if self.number is not None and resolved:
                self.separation += 2 * (self.separation < _MOST_SEPARATION)
            elif self.separation > 0 and not resolved:
                self.separation -= 1
            return
        if self.number is None:
            self.predecessor = self.predecessor or host
        if not resolved:
            self.separation -= 1
            if self.separation < _LEAST_SEPARATION:
                self.score = -math.inf
        elif host.last_seen[FRAME] == self.last_seen[FRAME] and self.separation < _MOST_SEPARATION:
            self.separation += 1

    def has_lost_to(self, other: "Track", frames: int, doppler_bin: float) -> bool:
        """Whether it has ended, or been unsure for `frames`, and `other` may be its target.

        That has its Doppler, or else is as faint or as strong and began within as many frames. A track that was
        missed for longer than it was seen has no Doppler or time to go by.
        """
        first = other.waiting[0][FRAME]
        if not self.waiting or self.waiting[-1][FRAME] + 1 < first:
            return False
        alike = self.faint == other.faint
        turn = (self.last_seen[DOPPLER] - other.last_seen[DOPPLER] + 0.5) % 1 - 0.5
        soon = first - self.last_released[FRAME] <= frames or len(self.waiting) > self.hits
        same = abs(turn) < doppler_bin or (alike and soon)
        return same and (self.score == -math.inf or len(self.waiting) >= frames)

    def succeed(self, host: "Track") -> None:
        """Take over the number of a track that has lost its target, and the frames that it has not reported."""
        own = [row for row in self.waiting if row[FRAME] > host.last_released[FRAME]]
        between = [row for row in host.waiting if row[FRAME] < own[0][FRAME]]
        _interpolate(host.last_released, between, own[0])
        self.waiting, self.number, self.separation = between + own, host.number, host.separation
        host.score, host.waiting = -math.inf, []

    def release(self, level: float, rows: list[float]) -> None:
        """If it is confirmed, add its waiting rows to `rows`, each after its number."""
        if self.number is None:
            return
        for row in self.waiting:
            rows.append(self.number)
            rows += row
        self.last_released = self.last_seen
        # The score is not saved up: however old a track is, a miss must be made good before it goes on.
        self.waiting, self.score, self.best_score, self.predecessor = [], level, level, None


def _interpolate(first: list, between: list[list], last: list) -> None:
    """Lay the rows `between` on the line from `first` to `last`, as missed."""
    turn = (last[DOPPLER] - first[DOPPLER] + 0.5) % 1 - 0.5
    for row in between:
        part = (row[FRAME] - first[FRAME]) / (last[FRAME] - first[FRAME])
        row[DETECTED], row[DOPPLER] = False, first[DOPPLER] + part * turn
        for place in (POSITION, RATE):
            row[place] = first[place] + part * (last[place] - first[place])


class Hosts:
    """Confirmed tracks by position, to find one within `reach` of another track."""

    def __init__(self, reach: float) -> None:
        self._reach, self._centres, self._tracks = reach, list[float](), list[Track]()

    def add(self, track: Track) -> None:
        index = bisect_left(self._centres, track.centre)
        self._centres.insert(index, track.centre)
        self._tracks.insert(index, track)

    def beside(self, track: Track) -> Track | None:
        """Tracks at different angles are not beside each other."""
        for index in range(bisect_left(self._centres, track.centre - self._reach), len(self._centres)):
            if self._centres[index] > track.centre + self._reach:
                break
            host = self._tracks[index]
            if host.score > -math.inf and not any(map(Bearing.differs, host.bearings, track.bearings)):
                return host
        return None
