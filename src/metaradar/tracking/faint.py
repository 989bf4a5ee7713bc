"""Targets too weak for one frame: from the cells that a dwell suspects, to rows for the tracker."""

import numpy as np
import pandas as pd

from metaradar.detection.echoes import LINE_BINS, wrapped
from metaradar.detection.indexing import connected, greatest, index_pairs

# How far a sidelobe may stand above its bound, in decibels, with the errors of both SNRs.
_SIDELOBE_MARGIN_DB = 6.0
# Resolution cells that a target may cross in a dwell.
_TRAIL = 4.5


def faint_targets(suspects: pd.DataFrame, targets: pd.DataFrame, pulses: int, stride: int) -> pd.DataFrame:
    """One row for each group of adjacent `suspects` of one Doppler that none of the one-frame `targets` explains.

    Args:
        suspects: With the columns `frame, cell, doppler, statistic, snr_db`.
        targets: In order of frame.
    """
    suspects = suspects.sort_values(["frame", "cell"], kind="stable", ignore_index=True)
    frame, cell, doppler, statistic, snr_db = suspects.to_numpy(float).T
    place = frame * 2**31 + cell
    one, other = index_pairs(np.arange(len(place)), np.searchsorted(place, place + stride + 1, "right"))
    alike = abs(wrapped(doppler[one] - doppler[other])) * pulses <= LINE_BINS
    group = connected(len(place), one[alike], other[alike])
    # The statistic is nearly the log of each cell's likelihood, except that a slow mover's saturates.
    height = statistic + snr_db / 10
    best = greatest(height, group)
    weight = 10 ** (height - height[best][group])
    position = np.bincount(group, weight * cell, len(best)) / np.bincount(group, weight, len(best))

    listed = {name: targets[name].to_numpy() for name in ("frame", "doppler", "snr_db", "first_cell", "last_cell")}
    row, target = index_pairs(*(np.searchsorted(listed["frame"], frame[best], side) for side in ("left", "right")))
    first, last = listed["first_cell"][target], listed["last_cell"][target]
    away = np.maximum(first - position[row], position[row] - last) / stride
    # Without a range window, a sidelobe falls as 1 / (pi * distance).
    sidelobe_db = listed["snr_db"][target] - 20 * np.log10(np.pi * away.clip(min=1))
    apart = abs(wrapped(doppler[best][row] - listed["doppler"][target])) * pulses
    # Where a target at zero Doppler has been, the still echo has changed as a slow mover's does.
    explained = (away < np.where(doppler[best][row] == 0, _TRAIL, 1.5)) & (apart <= LINE_BINS)
    explained |= (sidelobe_db + _SIDELOBE_MARGIN_DB > snr_db[best][row]) & (apart <= LINE_BINS / 2)
    rows = suspects.iloc[best].assign(position=position, first_cell=cell[best], last_cell=cell[best], faint=True)
    return rows[np.bincount(row, explained, len(best)) == 0]  # type: ignore[no-any-return]
