"""Faults of a recording: dead cells, dropouts, clipping, and axes that were misread."""

import numpy as np

from metaradar.readers.receiver import hann

_MOST_CELLS = 1024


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


def likelier_pulse_axis(iq: np.ndarray) -> str | None:
    """`frames` or `cells`, if the samples change slowly along that axis, as clutter does, and not along the pulses.

    Args:
        iq: `[frames, cells, pulses]`.
    """
    iq = iq[:, :_MOST_CELLS].astype(complex)
    frames, cells, pulses = (_neighbour_correlation(np.moveaxis(iq, axis, 0)) for axis in range(3))
    # A windowed range FFT alone correlates neighbouring cells by about 0.7.
    if pulses < 0.3 and max(frames, cells) > 0.85:
        return "frames" if frames > cells else "cells"
    return None


def _neighbour_correlation(series: np.ndarray) -> float:
    before, after = series[:-1], series[1:]
    scale = np.linalg.norm(before) * np.linalg.norm(after)
    return float(abs(np.vdot(before, after)) / scale) if scale else 0.0


def looks_uncompressed(iq: np.ndarray) -> bool:
    """Whether every cell has much the same power, as a few tones across the cells.

    So it is with raw FMCW samples, or with their chirps taken for cells. Compressed cells have unrelated phases.

    Args:
        iq: `[frames, cells, pulses]`.
    """
    cells = min(iq.shape[1], _MOST_CELLS)
    iq = iq[:, :cells].astype(complex)
    iq -= iq.mean()  # A receiver's offset is in every cell too.
    by_cell = (abs(iq) ** 2).sum(axis=(0, 2))
    by_tone = np.sort((abs(np.fft.fft(iq * hann(cells)[:, None], axis=1)) ** 2).sum(axis=(0, 2)))
    even = np.median(by_cell) > by_cell.mean() / 2
    return bool(cells >= 16 and even and np.median(by_tone) < by_tone.mean() / 10)
