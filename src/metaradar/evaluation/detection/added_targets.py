"""Weak targets added to a measured FMCW recording through its range response, and the SNR that each one needs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import get_window

from metaradar.detection.base import Detector
from metaradar.dsp.compression import range_fft
from metaradar.dsp.windows import hann

# Frames between targets, so that a detector neither learns nor follows them.
SPACING = 8
# Each target's level is bisected within this span of SNR after integration, to 0.6 dB.
WEAKEST_DB, SPAN_DB, BISECTIONS = -2.0, 40.0, 6


def doppler_power(iq: np.ndarray) -> np.ndarray:
    """Mean-subtracted, Hann-windowed spectra `[..., pulses]` in FFT order, in which white noise keeps its power."""
    window = get_window("hann", iq.shape[-1])
    return abs(np.fft.fft((iq - iq.mean(-1, keepdims=True)) * window)) ** 2 / np.square(window).sum()


@dataclass(frozen=True)
class AddedTargets:
    """Steady points, each in one frame, at random fractional cells and Dopplers.

    Attributes:
        echo: `[targets, cells, pulses]`, whose peak in one pulse is as strong as the noise in its cell.
        offset_db: `[targets]`, shifts each one's levels, so that the bisection's steps do not show in a quantile.
    """

    iq: np.ndarray
    frame: np.ndarray
    position: np.ndarray
    echo: np.ndarray
    offset_db: np.ndarray

    @classmethod
    def draw(
        cls, iq: np.ndarray, first_frame: int, cells: np.ndarray, most: int, random: np.random.Generator
    ) -> "AddedTargets":
        """Up to `most`, between each of `cells` and the next. `iq` is a Hann-windowed FFT of real samples."""
        frames, count, pulses = iq.shape
        frame = np.arange(first_frame + random.integers(min(SPACING, frames - first_frame)), frames, SPACING)[:most]
        cell = random.choice(cells, len(frame))
        fraction, doppler, phase, offset = random.random((4, len(frame)))
        beat = np.exp(2j * np.pi * np.outer(cell + fraction, np.arange(2 * count)) / (2 * count))
        response = range_fft(beat, hann(2 * count))[:, :count]
        noise = np.median(doppler_power(iq), (0, 2)) / math.log(2)
        amplitude = np.interp(cell + fraction, np.arange(count), noise)[:, None] ** 0.5
        series = amplitude * np.exp(2j * np.pi * (np.outer(doppler, np.arange(pulses)) + phase[:, None]))
        return cls(iq, frame, cell + fraction, response[..., None] * series[:, None], offset)

    def needed_snr_db(self, detector: Detector, threshold: float, support: np.ndarray | None = None) -> np.ndarray:
        """`[targets]`: the SNR in one pulse from which each exceeds `threshold` in either of its two cells.

        It is infinite for a target that is never found, and NaN in a frame that the detector does not judge.
        """
        level_db = WEAKEST_DB + SPAN_DB / 2 + self.offset_db - 10 * math.log10(self.iq.shape[-1])
        cells, ever_found = self.position.astype(int)[:, None] + [0, 1], np.zeros(len(self.frame), bool)
        for halving in range(BISECTIONS):
            iq = self.iq.copy()
            iq[self.frame] += 10 ** (level_db[:, None, None] / 20) * self.echo
            statistic = detector.detect(iq, support).statistic[self.frame[:, None], cells].max(1)
            found = statistic > threshold
            level_db += np.where(found, -1, 1) * SPAN_DB / 2 ** (halving + 2)
            ever_found |= found
        return np.select([np.isnan(statistic), ever_found], [np.nan, level_db], np.inf)
