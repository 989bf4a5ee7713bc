"""Pictures of a recording and its detections, gathered block by block in memory that does not grow with it."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import fft

from metaradar.readers.receiver import hann
from metaradar.readers.recording import Recording

_MOST_COLUMNS = 600
_MOST_ROWS = 256
_LARGE_SAMPLES = 2**24
_PIECE_SAMPLES = 2**16  # Small enough to stay in the cache.
_DYNAMIC_RANGE_DB = 80


class _Scale(NamedTuple):
    label: str
    values: np.ndarray  # At the centre of each pixel.


class Overview:
    """Mean power over pairs of time, range and Doppler, and the pixels that hold a detection."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        frames, cells, pulses = recording.shape
        columns, rows = min(frames, _MOST_COLUMNS), min(cells, _MOST_ROWS)
        # Padding only smooths the picture, and on a large recording it would take as long as a detector.
        self._dopplers = max(pulses, 64 if frames * cells * pulses < _LARGE_SAMPLES else 32)
        self._window = hann(pulses).astype(np.float32)
        self._row_starts = -(-np.arange(rows) * cells // rows)
        row_ends = np.append(self._row_starts[1:], cells)
        self._row_cells = np.minimum(self._row_starts + np.arange(-(-cells // rows))[:, None], row_ends - 1)
        self._column_starts = -(-np.arange(columns) * frames // columns)
        self._frames_seen = np.zeros(columns)
        self._range_time = np.zeros((columns, rows))
        self._doppler_time = np.zeros((columns, self._dopplers))
        self._range_doppler = np.zeros((rows, self._dopplers))
        self._range_time_marks = np.zeros_like(self._range_time, bool)
        self._doppler_time_marks = np.zeros_like(self._doppler_time, bool)
        self._range_doppler_marks = np.zeros_like(self._range_doppler, bool)

    def add(self, first_frame: int, iq: np.ndarray) -> None:
        """Take in a block of `[frames, cells, pulses]`."""
        step = self._recording.frames_holding(_PIECE_SAMPLES)
        for start in range(0, len(iq), step):
            piece = iq[start : start + step]
            parts = piece.view(piece.real.dtype)
            power = np.einsum("fcp,fcp->fc", parts, parts, dtype=float) / piece.shape[-1]
            amplitudes = self._by_row(abs(fft.fft(piece * self._window, self._dopplers, overwrite_x=True)))
            spectra = fft.fftshift(amplitudes, axes=-1).astype(float) ** 2
            columns = _pixel(self._column_starts, first_frame + start + np.arange(len(piece)))
            np.add.at(self._frames_seen, columns, 1)
            np.add.at(self._range_time, columns, self._by_row(power))
            np.add.at(self._doppler_time, columns, spectra.max(axis=1))
            self._range_doppler += spectra.sum(axis=0)

    def mark(self, frames: np.ndarray, cells: np.ndarray, dopplers: np.ndarray) -> None:
        """Note detections."""
        columns, rows = _pixel(self._column_starts, frames), _pixel(self._row_starts, cells)
        bins = (np.rint(dopplers * self._dopplers).astype(int) + self._dopplers // 2) % self._dopplers
        self._range_time_marks[columns, rows] = True
        self._doppler_time_marks[columns, bins] = True
        self._range_doppler_marks[rows, bins] = True

    def detections_figure(self, title: str) -> Figure:
        """Detections over range and Doppler against time; for a single frame, over range against Doppler."""
        time, distance, doppler = self._scales()
        seen = self._frames_seen[:, None]
        views = [(time, doppler, self._doppler_time / seen, self._doppler_time_marks)]
        if len(distance.values) > 1:
            views.insert(0, (time, distance, self._range_time / seen, self._range_time_marks))
        if len(time.values) == 1:
            views = [(doppler, distance, self._range_doppler.T, self._range_doppler_marks.T)]
        figure, panels = _figure(title, len(views))
        for axes, (x, y, power, marks) in zip(panels, views, strict=True):
            _image(axes, x, y, power)
            columns, rows = np.nonzero(marks)
            dots = axes.scatter(x.values[columns], y.values[rows], 12, "#ff2d2d", linewidths=0, label="detection")
        figure.legend(handles=[dots], loc="outside lower right", frameon=False)
        return figure

    def range_doppler_figure(self, title: str) -> Figure:
        """Range against Doppler, which is a spectrum for one cell, and Doppler against time."""
        time, distance, doppler = self._scales()
        figure, panels = _figure(title, 2 if len(time.values) > 1 else 1)
        mean_power = self._range_doppler / self._frames_seen.sum()
        if len(distance.values) > 1:
            _image(panels[0], doppler, distance, mean_power.T)
        else:
            panels[0].plot(doppler.values, _decibels(mean_power[0]))
            panels[0].set(xlabel=doppler.label, ylabel="Mean power (dB)")
            panels[0].grid(alpha=0.3)
        if len(panels) > 1:
            _image(panels[1], time, doppler, self._doppler_time / self._frames_seen[:, None])
        return figure

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        """Cells that share a pixel show their strongest, so that a point target is not averaged away."""
        return values.take(self._row_cells, axis=1).max(axis=1)

    def _scales(self) -> tuple[_Scale, _Scale, _Scale]:
        recording = self._recording
        dopplers = fft.fftshift(fft.fftfreq(self._dopplers))
        range_m = None if recording.range_m is None else recording.range_m[self._row_starts]
        return (
            _scale("Time (s)", recording.time_s(self._column_starts), "Frame", self._column_starts),
            _scale("Range (m)", range_m, "Cell", self._row_starts),
            _scale("Velocity (m/s)", recording.velocity_mps(dopplers), "Doppler (cycles per pulse)", dopplers),
        )


def _scale(label: str, values: np.ndarray | None, plain_label: str, plain_values: np.ndarray) -> _Scale:
    usable = values is not None and (np.diff(values) > 0).all()  # Overlapping sweeps repeat ranges.
    return _Scale(label, np.asarray(values)) if usable else _Scale(plain_label, plain_values)


def _pixel(starts: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return np.searchsorted(starts, indices, side="right") - 1


def _figure(title: str, panels: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(10, 1 + 3.2 * panels), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure, list(figure.subplots(panels, squeeze=False)[:, 0])


def _image(axes: Axes, x: _Scale, y: _Scale, power: np.ndarray) -> None:
    mesh = axes.pcolormesh(_edges(x.values), _edges(y.values), _decibels(power).T, cmap="cividis")
    axes.set(xlabel=x.label, ylabel=y.label)
    axes.figure.colorbar(mesh, ax=axes, label="Mean power (dB)", pad=0.01)


def _edges(centres: np.ndarray) -> np.ndarray:
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.concatenate([centres[:1] - halves[0], centres + np.append(halves, halves[-1])[: len(centres)]])


def _decibels(power: np.ndarray) -> np.ndarray:
    """Dead cells and dropouts are left blank, so that they do not stretch the colour scale."""
    decibels = 10 * np.log10(np.where(power > 0, power, np.nan))
    return np.maximum(decibels, np.nanmax(decibels, initial=-np.inf) - _DYNAMIC_RANGE_DB)
