"""Faults of a recording: dead cells, dropouts and clipping."""

import numpy as np


class Health:
    """Takes a recording's samples before receiver correction, which would move the converter's limits."""

    def __init__(self, cells: int) -> None:
        self._frames = 0
        self._parts = 0
        self._flat_frames = np.zeros(cells, int)
        self._extremes = [(-np.inf, 0), (np.inf, 0)]  # The highest and the lowest value, each with its count.

    def add(self, iq: np.ndarray) -> None:
        """Count a block of `[frames, cells, pulses]`."""
        flat = (iq == iq[..., :1]).all(axis=-1)
        self._frames += len(iq)
        self._flat_frames += flat.sum(axis=0)
        parts = (iq[~flat] if flat.any() else iq).ravel().view(iq.real.dtype)
        self._parts += parts.size
        for side, find in enumerate((np.max, np.min)):
            earlier, count = self._extremes[side]
            extreme = find(parts, initial=earlier)
            ties = int(np.count_nonzero(parts == extreme))
            self._extremes[side] = extreme, ties + (count if extreme == earlier else 0)

    @property
    def dead_cells(self) -> np.ndarray:
        """The cells whose samples never change within a frame."""
        return np.flatnonzero(self._flat_frames == self._frames)

    @property
    def dropouts(self) -> int:
        """How often a working cell's samples do not change for a whole frame."""
        return int(self._flat_frames[self._flat_frames < self._frames].sum())

    @property
    def clipped_fraction(self) -> float:
        """The share of I and Q values that pile up at the highest or lowest value. A few may tie by chance."""
        return sum(count for _, count in self._extremes if count >= 8) / max(self._parts, 1)
