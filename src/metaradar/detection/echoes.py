"""What a Doppler filter measures in the samples around a block's hits."""

from functools import cached_property

import numpy as np

from metaradar.detection.patches import Patches
from metaradar.dsp.windows import hann

# The half-width of a Hann-windowed Doppler line.
LINE_BINS = 2
# Ground with this part of a cell's still power hardly moves its peak.
_FAINT_GROUND = 0.01
_PIECE_SAMPLES = 2**18


def wrapped(doppler: np.ndarray) -> np.ndarray:
    """`dsp.doppler.wrap` for arrays."""
    return doppler - np.floor(doppler + 0.5)


def doppler_filters(doppler: np.ndarray, pulses: int) -> np.ndarray:
    """Hann-windowed weights `[..., pulses]` that give the amplitude of one pulse of a line at each Doppler."""
    phase = (-2 * np.pi * doppler[..., None] * np.arange(pulses)).astype(np.float32)
    return hann(pulses).astype(np.float32) * (np.cos(phase) + 1j * np.sin(phase))


class Echoes(Patches):
    """Measurements in the cells around the hits of one channel."""

    def amplitude(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """Of one pulse of each line `[count]`."""
        return abs(self.filtered(frame, cell[:, None], doppler)[:, 0]).astype(float)

    def filtered(self, frame: np.ndarray, cells: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """Complex amplitudes in `cells` `[count, width]`, each row in one frame and at one Doppler `[count]`."""
        outputs = np.empty(cells.shape, np.complex64)
        rows, kept = self._rows(frame, cells)
        step = max(1, _PIECE_SAMPLES // (cells.shape[1] * self.pulses))
        cancelled, window = self._cancelled(frame, cells[:, cells.shape[1] // 2], doppler), hann(self.pulses)
        for first in range(0, len(frame), step):
            at = slice(first, first + step)
            weights = doppler_filters(doppler[at], self.pulses)
            still_gain, share = weights.sum(1, keepdims=True), cancelled[at, None]
            weights = (weights - share * still_gain * window) / (1 - share * abs(still_gain) ** 2)
            outputs[at] = np.einsum("lcp,lp->lc", self._samples[rows[at]], weights.astype(np.complex64))
        return outputs * kept

    def profiles(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray, lobe: int, least: float) -> np.ndarray:
        """Complex amplitudes `[count, 2 * reach + 1]` around each line, without what the cells on its flanks hold too.

        A detector finds a line under clutter, interference or another target's skirts, all of which the plain filter
        lets in. This one keeps its gain at the line's Doppler, and passes the least of the flanks (Capon's filter).

        Args:
            lobe: Cells on either side that belong to the line, and not to its flanks.
            least: Flanks with less than this part of the line's power, such as its own sidelobes, are left alone.
        """
        outputs = np.empty((len(frame), len(self.offsets)), complex)
        (rows, kept), flank = self._rows(frame, self.around(cell)), abs(self.offsets) > lobe
        cancelled = self._cancelled(frame, cell, doppler)
        window, step = hann(self.pulses), max(1, _PIECE_SAMPLES // (len(self.offsets) * self.pulses))
        for first in range(0, len(frame), step):
            at = slice(first, first + step)
            samples = self._samples[rows[at]].astype(complex) * kept[at, :, None]
            samples -= (cancelled[at, None] * (samples @ window))[..., None]
            plain = samples @ doppler_filters(doppler[at], self.pulses)[..., None]
            products = (samples * window) @ samples[:, flank].conj().swapaxes(1, 2)
            load = least * abs(plain[:, len(flank) // 2, 0]) ** 2 + 1e-12 * abs(products).max((1, 2)) + 1e-100
            gram = products[:, flank] + load[:, None, None] * np.eye(flank.sum())
            adapted = plain - products @ np.linalg.solve(gram, plain[:, flank])
            # To cancel one flank it may let in a far stronger echo that is mostly in the line's own cells.
            quieter = np.linalg.norm(adapted, axis=1) < np.linalg.norm(plain, axis=1)
            outputs[at] = np.where(quieter, adapted[..., 0], plain[..., 0])
        return outputs

    def spectra(self, frame: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Power `[count, 2 * pulses]` without the still echo, in FFT order, averaged over `cells` `[count, width]`."""
        rows, kept = self._rows(frame, cells)
        return (self._spectra(rows) * kept[..., None]).sum(1) / kept.sum(1, keepdims=True).clip(min=1)

    def noise(self, frame: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """Power in one pulse of the background around each cell, from medians over Doppler and range."""
        rows, kept = self._rows(frame, self.around(cell))
        return quantile_where(self._floors[rows], kept, 0.5)

    def _cancelled(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """How much of the still echo is taken out of each line, since it may pass even the window's sidelobes.

        Within a bin of zero that takes most of the line too, so it is done only as far as ground lies around it.
        """
        share, slow = np.ones(len(frame)), abs(doppler) * self.pulses < 1
        if slow.any():
            rows, kept = self._rows(frame[slow], self.around(cell[slow]))
            still = self._still_powers[rows] * kept
            ground = np.nan_to_num(quantile_where(still, kept, 0.5), posinf=0)
            faint = _FAINT_GROUND * np.maximum(still[:, still.shape[1] // 2], ground) + 1e-100
            share[slow] = 1 - (faint / (faint + ground)) ** 2
        return share

    @cached_property
    def _still_powers(self) -> np.ndarray:
        return abs(self._samples @ hann(self.pulses).astype(np.complex64)).astype(float) ** 2

    @cached_property
    def _floors(self) -> np.ndarray:
        pieces = np.array_split(np.arange(len(self._kept)), self._samples.size // _PIECE_SAMPLES + 1)
        medians = np.concatenate([np.sort(self._spectra(rows))[:, self.pulses] for rows in pieces])
        return medians / (np.log(2) * (hann(self.pulses) ** 2).sum())

    def _spectra(self, rows: np.ndarray) -> np.ndarray:
        samples, window = self._samples[rows], hann(self.pulses).astype(np.float32)
        moving = samples - (samples * window).sum(-1, keepdims=True)
        return abs(np.fft.fft(moving * window, 2 * self.pulses)).astype(float) ** 2


def quantile_where(values: np.ndarray, used: np.ndarray, share: float) -> np.ndarray:
    """The value that `share` of each row's `used` values lie below, and infinity where none is used."""
    return np.sort(np.where(used, values, np.inf))[np.arange(len(values)), (share * used.sum(1)).astype(int)]
