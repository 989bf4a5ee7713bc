"""The samples around a block's hits, and what a Doppler filter measures in them."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from metaradar.dsp.doppler import wrap
from metaradar.readers.receiver import hann

# The half-width of a Hann-windowed Doppler line.
LINE_BINS = 2
_PIECE_SAMPLES = 2**18


def wrapped(doppler: np.ndarray) -> np.ndarray:
    """`dsp.doppler.wrap` for arrays."""
    return wrap(torch.from_numpy(doppler)).numpy()


def doppler_filters(doppler: np.ndarray, pulses: int) -> np.ndarray:
    """Hann-windowed weights `[..., pulses]` that give the amplitude of one pulse of a line at each Doppler."""
    phase = (-2 * np.pi * doppler[..., None] * np.arange(pulses)).astype(np.float32)
    return hann(pulses).astype(np.float32) * (np.cos(phase) + 1j * np.sin(phase))


class Echoes:
    """A copy of the cells within `reach` of a hit, so that the caller may reuse the block. Other cells read as 0."""

    def __init__(self, block: Tensor, frame: np.ndarray, cell: np.ndarray, reach: int) -> None:
        _, self.cells, self.pulses = block.shape
        self.offsets = np.arange(-reach, reach + 1)
        # Compression by FFT wraps an echo round the ends. Among few cells that would be mistaken for its other flank.
        self.wraps = self.cells > 2 * len(self.offsets)
        self._kept = np.unique(frame[:, None] * self.cells + self.around(cell).clip(0, self.cells - 1))
        kept = torch.from_numpy(self._kept).to(block.device)
        self._samples = block[kept // self.cells, kept % self.cells].cpu().numpy()

    def around(self, cell: np.ndarray) -> np.ndarray:
        """The cells `[count, 2 * reach + 1]` centred on each of `cell`."""
        cells = cell[:, None] + self.offsets
        return cells % self.cells if self.wraps else cells

    def amplitude(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """Of one pulse of each line `[count]`."""
        return abs(self.filtered(frame, cell[:, None], doppler)[:, 0]).astype(float)

    def filtered(self, frame: np.ndarray, cells: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """Complex amplitudes in `cells` `[count, width]`, each row in one frame and at one Doppler `[count]`."""
        outputs = np.empty(cells.shape, np.complex64)
        rows, kept = self._rows(frame, cells)
        step = max(1, _PIECE_SAMPLES // (cells.shape[1] * self.pulses))
        for first in range(0, len(frame), step):
            at = slice(first, first + step)
            weights = doppler_filters(doppler[at], self.pulses)
            # A mover is measured without the still echo, which may be strong enough to pass the window's sidelobes.
            moving = abs(doppler[at, None]) * self.pulses >= 1
            weights -= moving * weights.sum(1, keepdims=True) * hann(self.pulses)
            outputs[at] = np.einsum("lcp,lp->lc", self._samples[rows[at]], weights)
        return outputs * kept

    def spectra(self, frame: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Power `[count, 2 * pulses]` without the still echo, in FFT order, averaged over `cells` `[count, width]`."""
        rows, kept = self._rows(frame, cells)
        return (self._spectra(rows) * kept[..., None]).sum(1) / kept.sum(1, keepdims=True).clip(min=1)

    def noise(self, frame: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """Power in one pulse of the background around each cell, from medians over Doppler and range."""
        rows, kept = self._rows(frame, self.around(cell))
        return quantile_where(self._floors[rows], kept, 0.5)

    @cached_property
    def _floors(self) -> np.ndarray:
        pieces = np.array_split(np.arange(len(self._kept)), self._samples.size // _PIECE_SAMPLES + 1)
        medians = np.concatenate([np.sort(self._spectra(rows))[:, self.pulses] for rows in pieces])
        return medians / (np.log(2) * (hann(self.pulses) ** 2).sum())

    def _spectra(self, rows: np.ndarray) -> np.ndarray:
        samples, window = self._samples[rows], hann(self.pulses).astype(np.float32)
        moving = samples - (samples * window).sum(-1, keepdims=True)
        return abs(np.fft.fft(moving * window, 2 * self.pulses)).astype(float) ** 2

    def _rows(self, frame: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wanted = frame[:, None] * self.cells + cells
        rows = np.searchsorted(self._kept, wanted).clip(max=len(self._kept) - 1)
        return rows, (self._kept[rows] == wanted) & (cells >= 0) & (cells < self.cells)


def quantile_where(values: np.ndarray, used: np.ndarray, share: float) -> np.ndarray:
    """The value that `share` of each row's `used` values lie below, and infinity where none is used."""
    return np.sort(np.where(used, values, np.inf))[np.arange(len(values)), (share * used.sum(1)).astype(int)]
