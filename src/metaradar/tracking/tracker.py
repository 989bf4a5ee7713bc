"""The tracker: predict, associate, update, start, and confirm or end."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import pandas as pd

from metaradar.errors import InputError
from metaradar.tracking.association import Strays, assign
from metaradar.tracking.bearings import COLUMNS, Bearing
from metaradar.tracking.motion import (
    ERRATIC,
    EXTENDED,
    GATE,
    STEADY_POINT,
    TURNING,
    Detection,
    Motion,
    MultipleModelFilter,
    State,
)
from metaradar.tracking.tables import FAINT_CELLS, scans_of, track_table
from metaradar.tracking.track import Hosts, Track

# Two detections fix a rate, and so fit any line. Only a third can show that they are one target.
_FEWEST_HITS = 3
# The most that a track's SNR may lie above a faint detection of its own.
_FADE_DB = 10.0
# The part of a miss that counts while another track's echo may hide the target.
_HIDDEN_MISS = 0.2
# The log odds against a target's ending in any one frame.
_LASTING = 4.0
# Resolution cells within which two tracks may follow parts of one target, and the separation that shows two.
_BESIDE, _SECOND_TARGET = 2.0, 10

# A track's detection, its state with it, the density of that, the score, and whether a stronger track claims it too.
_Hit = tuple[Detection, State, float, float, bool]


class Tracker:
    """Turns target lists into tracks. It is causal, and the results do not depend on the block sizes.

    Args:
        cells, pulses: The shape of a frame.
        pfa: The detector's. If detections that fit no track are more common than this, their rate is used.
        stride: Cells in one resolution cell: the `stride` of a stream that has had its first block.
        false_track_rate: The most tracks that false alarms should make, per cell and frame.
        longest_coast: Frames without a detection that end a steady track; a quarter as many end a tentative one.
        motions: The kinds of motion that a target may have.
        dwell: Frames that a faint detection rests on.

    Attributes:
        confirmed, confirmed_faint: The number of tracks so far, and of those that a dwell has confirmed.
    """

    def __init__(
        self,
        cells: int,
        pulses: int,
        pfa: float,
        stride: int = 1,
        false_track_rate: float = 1e-7,
        longest_coast: int = 16,
        motions: Sequence[Motion] = (STEADY_POINT, EXTENDED, ERRATIC, TURNING),
        dwell: int = 1,
    ) -> None:
        for name, value in {"pfa": pfa, "false_track_rate": false_track_rate}.items():
            if not 0 < value < 1:
                raise InputError(f"{name} must be above 0 and below 1, got {value!r}")
        if min(counts := (cells, pulses, stride, longest_coast)) < 1:
            raise InputError(f"cells, pulses, stride and longest_coast must be positive, got {counts}")
        if not motions or not all(each.lasts > 1 and 0 < each.detected < 1 for each in motions):
            raise InputError("at least one motion is needed, and each must have lasts above 1 and detected in (0, 1)")
        self.cells, self.pulses, self.false_track_rate = cells, pulses, false_track_rate
        self.stride, self.longest_coast, self.dwell = stride, longest_coast, dwell
        self.filter, self.strays = MultipleModelFilter(motions, stride), Strays(pfa)
        self.confirmed, self.confirmed_faint = 0, 0
        miss_cost = -math.log1p(-min(each.detected for each in motions))
        # The loss of score that ends a tentative track, and a confirmed one.
        self._most_loss = (longest_coast / 4 - 0.5) * miss_cost, (longest_coast - 0.5) * miss_cost
        self._tracks: list[Track] = []
        self._angles: list[str] = []
        # The frame and the far end of each track's last moving echo.
        self._movers: dict[int, tuple[int, float]] = {}
        self._frame = 0

    def push(self, targets: pd.DataFrame) -> pd.DataFrame:
        """Take the `targets` of the next frames, and return the rows of tracks that they confirm or continue.

        A track's first rows, and those of frames in which it was missed, come once later detections bear them out.
        So each track's rows are in order of frame, but the table's need not be.

        A row whose column `faint` is true comes from a dwell. Successive ones share their evidence, so they continue a
        track, but confirm one only by a `statistic` as rare as `false_track_rate`, once it has outlasted the dwell.
        """
        if not self._frame:
            self._angles = [name for name in COLUMNS if name in targets]
        rows: list[float] = []
        for frame, scan in scans_of(targets, self._angles, self.pulses, self.stride):
            if frame < self._frame:
                raise InputError(f"targets must start after frame {self._frame - 1}, the last pushed; got {frame}")
            while self._tracks and self._frame < frame:
                self._step([], rows)
            self._frame = frame
            self._step(scan, rows)
        return track_table(rows, self._angles, self.cells)

    def _step(self, scan: list[Detection], rows: list[float]) -> None:
        """One frame, whose `scan` is in order of position. Adds the rows that it releases."""
        self.strays.cell_frames = self.cells * (self._frame + 1)
        # By Wald's bound, a track that starts on a false alarm reaches a score `s` with probability under e^-s.
        level = max(0.0, math.log(self.strays.rate() / self.false_track_rate))
        hits, fresh = self._associate(scan, level)
        frame, estimate, hosts = self._frame, self.filter.estimate, Hosts(_BESIDE * self.stride)
        for index, track in enumerate(self._tracks):
            hit, host = hits.get(index), hosts.beside(track)
            if hit:
                self._hit(track, hit, level)
            else:
                self._miss(track, hits)
            track.note(frame, hit is not None, estimate(track.state))
            track.count_separation(host, hit is not None and not hit[4])
            if hit and track.score >= level and track.hits >= _FEWEST_HITS:
                if track.number is None:
                    self._confirm(track, host)
                track.release(level, rows)
            elif track.score > track.best_score:
                track.best_score = min(level, track.score)
            if track.number is not None:
                hosts.add(track)
        self._end()
        self._start(fresh)
        self._tracks.sort(key=Track.rank)
        self._frame += 1

    def _associate(self, scan: list[Detection], level: float) -> tuple[dict[int, _Hit], list[Detection]]:
        """Predict the tracks. Returns the hits by the track's index, and the detections that start tracks."""
        positions, noise = [each[0] for each in scan], max([each[2] for each in scan], default=0.0)
        model, pairs, gains, claimed, sure = self.filter, {}, {}, set(), []
        for index, track in enumerate(self._tracks):
            reach = track.predict(model, noise)
            # The odds that it has not ended: after many misses, a detection is more likely another target's.
            loss = track.best_score - track.score
            doubt = loss - _LASTING if loss > _LASTING else 0.0
            sure.append(track.number is not None and not doubt)
            first = bisect_left(positions, track.centre - reach)
            for row in range(first, bisect_right(positions, track.centre + reach)):
                seen = scan[row]
                updated, density, gated = model.update(track.state, seen)
                if not gated:
                    continue
                # An echo where a confirmed track is likely to be is a part of its target, and no sign of a weaker one.
                shared = row in claimed
                if gated > 0.5 and sure[index]:
                    claimed.add(row)
                if (shared and track.number is None) or (seen.summed and not self._may_be_faint(track, seen)):
                    continue
                score = math.log(density / self.strays.density(seen.snr_db, seen.doppler)) + track.penalty(seen)
                if (gain := score - track.miss_score - doubt) > 0.0:
                    pairs[index, row] = seen, updated, density, score, shared
                    # A sure track chooses first, or one begun on a limb would take the body over when it turns.
                    gains[index, row] = gain + level * sure[index]
        hits, explained = {}, set()
        for index, row in assign(gains):
            hits[index] = pairs[index, row]
            claimed.add(row)
            # Only a track that is sure of itself explains a detection, or strays would make tracks of each other.
            if sure[index]:
                explained.add(row)
        if len(explained) == len(scan):
            return hits, []
        for row, seen in enumerate(scan):
            if row not in explained and not seen.summed:
                self.strays.add(seen.snr_db, seen.doppler)
        return hits, [seen for row, seen in enumerate(scan) if row not in claimed]

    def _may_be_faint(self, track: Track, seen: Detection) -> bool:
        """Beside a far stronger target, a dwell shows that target's trail. One that only dwells show leaves none."""
        near = abs(seen.position - track.centre) < GATE * FAINT_CELLS * self.stride
        moving = abs(track.state[0][3]) * self.pulses > 1.0
        fits = track.faint or seen.snr_db > track.snr_db - _FADE_DB
        return near and fits and not (moving and self._shadowed(seen))

    def _hit(self, track: Track, hit: _Hit, level: float) -> None:
        seen, track.state, track.total, score, _ = hit
        track.hit(seen)
        if track.number is not None or not seen.summed:
            track.score += score
            if track.number is not None and not seen.summed and abs(seen.doppler) * self.pulses > 1.0:
                self._movers[track.number] = self._frame, seen.last_cell
            return
        # Successive faint detections share their evidence, so they do not add up to a new track.
        track.best_statistic = max(track.best_statistic, seen.summed)
        certain = track.best_statistic * self.strays.trust() > -math.log10(self.false_track_rate)
        # One burst of echoes shows in a whole dwell's worth of frames.
        if certain and track.hits > self.dwell:
            track.score = max(track.score, level)

    def _miss(self, track: Track, hits: dict[int, _Hit]) -> None:
        """A confirmed track may hide in another's echo, but for no more than twice as long as it was seen."""
        margin = 1.5 * self.stride
        hidden = (track.number is not None and track.separation > 0) and any(
            seen.first_cell - margin < track.centre < seen.last_cell + margin
            for index, (seen, *_) in hits.items()
            if self._tracks[index].number is not None and not seen.summed
        )
        track.state = self.filter.miss(track.state)
        track.score += track.miss_score * (_HIDDEN_MISS if hidden else 1)

    def _confirm(self, track: Track, host: Track | None) -> None:
        """Beside a `host`, it must have shown itself to be a second target, or else carry on where that one failed."""
        second, before = track.separation >= _SECOND_TARGET, track.predecessor
        if not second and before is not None and before.has_lost_to(track, _FEWEST_HITS, 1 / self.pulses):
            track.succeed(before)
        elif second or host is None:
            track.number, self.confirmed = self.confirmed, self.confirmed + 1
            self.confirmed_faint += track.faint
            self._movers = {key: each for key, each in self._movers.items() if each[0] >= self._frame - self.dwell}

    def _end(self) -> None:
        """End the tracks that have lost as much as a long run of misses costs."""
        alive = []
        for track in self._tracks:
            if track.best_score - track.score < self._most_loss[track.number is not None]:
                alive.append(track)
            else:
                track.score = -math.inf
                self.strays.faint += track.faint_hits * (track.number is None)
        self._tracks = alive

    def _start(self, fresh: list[Detection]) -> None:
        for seen in fresh:
            if self._shadowed(seen):
                self.strays.faint += 1
                continue
            bearings = list(map(Bearing, seen.angles))
            self._tracks.append(Track(self.filter.start(seen), seen.snr_db, bearings, faint_hits=int(seen.summed > 0)))
            self._tracks[-1].note(self._frame, True, self.filter.estimate(self._tracks[-1].state))

    def _shadowed(self, seen: Detection) -> bool:
        """Whether it is a still echo that changes because a mover has passed in front of it within the dwell."""
        if not seen.summed or seen.doppler:
            return False
        front = seen.position - _BESIDE * self.stride
        return any(frame >= self._frame - self.dwell and cell < front for frame, cell in self._movers.values())
