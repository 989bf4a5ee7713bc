"""Whether samples look like what their axes say they are."""

import logging
from pathlib import Path

import numpy as np

from metaradar.dsp.windows import hann
from metaradar.errors import InputError
from metaradar.readers.layout import Layout
from metaradar.readers.source import Source

REVERSED_HINT = "axes count as h5py lists them; if MATLAB's h5write wrote the file, that is the reverse of its size"
_MOST_CELLS = 1024
_MOST_SAMPLES = 2**16
# Cells whose covariance is taken, and a part of their power that is less than any receiver's noise.
_RUN_CELLS, _EMPTY = 16, 1e-7

log = logging.getLogger(__name__)


def check_is_signal(path: Path, iq: np.ndarray) -> None:
    """Refuse two columns that are not I and Q, such as time and amplitude."""
    series = iq[:, 0].ravel()
    steps = np.diff([series.real, series.imag])
    rising, falling = (steps >= 0).all(axis=1), (steps <= 0).all(axis=1)
    if len(series) >= 128 and (rising | falling).sum() == 1:
        raise InputError(f"{path} does not hold I and Q: one of the two is constant or runs one way, as a clock does")


def check_order(label: str, source: Source, layout: Layout, iq: np.ndarray, named: bool) -> None:
    """Refuse axes that look wrong. If the user named them, and the file cannot have turned them round, only warn.

    Args:
        iq: the opening `[frames, cells, pulses]`.
    """
    iq = iq[: 1 + _MOST_SAMPLES // iq[0].size]
    ranges = 0 if source.range_m is None else len(source.range_m)
    if ranges == iq.shape[1] and layout.samples.shape.count(ranges) == 1:
        return  # The file's own ranges say which axis is cells.
    if axis := likelier_pulse_axis(iq):
        doubt = f"its {axis} look like slow time and its pulses do not"
    elif iq.shape[1] not in (1, ranges) and ranges == layout.length("pulses"):
        doubt = "it has a range for each of its pulses, and not for each cell"
    elif looks_uncompressed(iq):
        doubt = "its cells look like pulses, or are not range-compressed"
    else:
        return
    if not named:
        likely = "[pulses,cells,frames]" if axis == "frames" else "[cells,pulses,frames] or [frames,pulses,cells]"
        raise InputError(
            f"{label}; read as [frames,cells,pulses], {doubt}: say which axis is which, as in "
            f"axes={likely}, or axes=[frames,pulses,samples] for raw ADC samples"
        )
    if source.maybe_reversed:
        raise InputError(f"{label}, and {doubt}: {REVERSED_HINT}. To read it as it is, pass check_axes=false")
    log.warning("%s, and %s: check axes=, in which raw fast time is called samples", label, doubt)


def likelier_pulse_axis(iq: np.ndarray) -> str | None:
    """`frames` or `cells`, if the samples change slowly along that axis, as clutter does, and not along the pulses.

    Args:
        iq: `[frames, cells, pulses]`.
    """
    iq = iq[:, :_MOST_CELLS].astype(complex)
    frames, cells, pulses = (_neighbour_correlation(np.moveaxis(iq, axis, 0)) for axis in range(3))
    # A windowed range FFT alone correlates neighbouring cells by about 0.7.
    cells = 0 if pulses < 0.3 and cells > 0.85 and _is_oversampled(iq) else cells
    if pulses < 0.3 and max(frames, cells) > 0.85:
        return "frames" if frames > cells else "cells"
    return None


def _is_oversampled(iq: np.ndarray) -> bool:
    """Whether the cells fill a wide band and leave the rest empty. Along slow time, noise would fill it."""
    runs = np.lib.stride_tricks.sliding_window_view(iq[:4, :, :32], min(iq.shape[1], _RUN_CELLS), 1)
    runs = runs[runs.all(-1)]  # A dead cell or a lost sample is a sharp edge.
    powers = np.linalg.eigvalsh(runs.T @ runs.conj())
    return bool(powers[0] < _EMPTY * powers.mean() and powers[-2] > powers[-1] / 10)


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
    by_tone = (abs(np.fft.fft(iq * hann(cells)[:, None], axis=1)) ** 2).sum(axis=(0, 2))
    even = np.median(by_cell) > by_cell.mean() / 2
    # Oversampled cells fill only part of the band too, but smoothly.
    beside = by_tone.take(by_tone.argmax() + np.array([-4, -3, 3, 4]), mode="wrap")
    sharp = beside.mean() < by_tone.max() / 10 and np.median(by_tone) < by_tone.mean() / 10
    return bool(cells >= 24 and even and sharp)
