"""Which detection belongs to which track, and how common those are that belong to none."""

import math

import numpy as np

_STRONGEST_DB = 120
# Strays are counted in so many bands of Doppler, each of which starts with this count.
_BANDS, _BAND_PRIOR = 9, 2
# The rate of faint detections that false alarms give, and the cell-frames that it counts as.
_USUAL_FAINT, _USUAL_WORTH = 1e-3, 10_000


class Strays:
    """Counts the detections that fit no track: false alarms, multipath, and parts of other targets.

    Attributes:
        cell_frames: In which they were counted.
        faint: Those that only a dwell has made.
    """

    def __init__(self, pfa: float) -> None:
        self.pfa, self.cell_frames, self.faint = pfa, 1, 0
        self._at_least = [0] * (_STRONGEST_DB + 1)  # by whole decibels of SNR
        self._in_band = [_BAND_PRIOR] * _BANDS

    def add(self, snr_db: float, doppler: float) -> None:
        """Count a one-frame detection."""
        self._in_band[round(doppler * _BANDS) % _BANDS] += 1
        for level in range(_level(snr_db) + 1):
            self._at_least[level] += 1

    def trust(self) -> float:
        """The factor, up to 1, by which a dwell's statistic overstates how rare its faint detections are."""
        rate = (self.faint + _USUAL_FAINT * _USUAL_WORTH) / (self.cell_frames + _USUAL_WORTH)
        # Squared, because echoes that outlast a dwell have a heavier tail than their first detections show.
        return min(1, math.log(rate) / math.log(_USUAL_FAINT)) ** 2

    def rate(self) -> float:
        """Per cell and frame."""
        return max(self.pfa, self._at_least[0] / self.cell_frames)

    def density(self, snr_db: float, doppler: float) -> float:
        """Per cell, frame and cycle of Doppler, of the strays near this Doppler that are at least half as strong."""
        share = self._in_band[round(doppler * _BANDS) % _BANDS] / (self._at_least[0] / _BANDS + _BAND_PRIOR)
        density = share * self._at_least[_level(snr_db - 3.0)] / self.cell_frames
        return density if density > self.pfa else self.pfa


def _level(snr_db: float) -> int:
    return 0 if snr_db < 0 else int(snr_db) if snr_db < _STRONGEST_DB else _STRONGEST_DB


def assign(gains: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
    """Global nearest neighbour: the pairs of a track and a detection that give the most of these positive gains."""
    if len(gains) < 2:
        return list(gains)
    tracks, detections = zip(*gains, strict=True)
    if len(set(tracks)) == len(set(detections)) == len(gains):
        return list(gains)
    from scipy.optimize import linear_sum_assignment  # slow to import, and a quiet recording never needs it

    row, column = ({name: index for index, name in enumerate(dict.fromkeys(each))} for each in (tracks, detections))
    table = np.zeros((len(row), len(column)))
    for (track, detection), gain in gains.items():
        table[row[track], column[detection]] = gain
    best = dict(zip(*(each.tolist() for each in linear_sum_assignment(table, maximize=True)), strict=True))
    return [(track, detection) for track, detection in gains if best.get(row[track]) == column[detection]]
