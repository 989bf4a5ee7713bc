"""The angles of the tracks, where the detections have them."""

import math
from dataclasses import dataclass

COLUMNS = ("angle_deg", "elevation_deg")
# Detections that an angle and its rate are fitted to, and the scatter that is taken until a track shows its own.
_MEMORY, _FIRST_SCATTER_DEG = 12, 5.0
# In standard deviations. Multipath throws an angle far off now and then, so a miss counts for no more than this.
_WILDEST = 4.0


@dataclass(slots=True)
class Bearing:
    """An alpha-beta filter of growing memory on one angle of a track.

    The antennas do not say how far a target's glint moves its angle, so each track measures its own scatter.

    Attributes:
        variance: Of one detection.
    """

    angle_deg: float
    deg_per_frame: float = 0.0
    variance: float = _FIRST_SCATTER_DEG**2
    hits: int = 1

    def predict(self) -> None:
        self.angle_deg = _clipped(self.angle_deg + self.deg_per_frame, 90)

    def penalty(self, seen_deg: float) -> float:
        """What a detection's score loses for its angle."""
        deviations = min(abs(seen_deg - self.angle_deg) / math.sqrt(self.variance * self._spread), _WILDEST)
        return min(0.0, 1 - deviations**2 / 2)

    def update(self, seen_deg: float) -> None:
        error = _clipped(seen_deg - self.angle_deg, _WILDEST * math.sqrt(self.variance * self._spread))
        count = min(self.hits + 1, _MEMORY)
        self.variance = max(self.variance + (error**2 / self._spread - self.variance) / count, 1e-6)
        self.angle_deg = _clipped(self.angle_deg + _gain(count) * error, 90)
        self.deg_per_frame += 6 / (count * (count + 1)) * error * (count > 2)
        self.hits = count

    def differs(self, other: "Bearing") -> bool:
        """By more than the detections of either scatter."""
        return (self.angle_deg - other.angle_deg) ** 2 > _WILDEST**2 * max(self.variance, other.variance)

    @property
    def sd_deg(self) -> float:
        return math.sqrt(self.variance * _gain(self.hits))

    @property
    def _spread(self) -> float:
        """The variance of the next detection about the prediction, over that of one detection."""
        return 1 / (1 - _gain(max(self.hits + 1, 3)))


def _gain(count: int) -> float:
    """Of the last of `count` points in a fitted line, which is also that line's variance there."""
    return 2 * (2 * count - 1) / (count * (count + 1))


def _clipped(value: float, most: float) -> float:
    return min(max(value, -most), most)
