"""Pictures of a recording, its detections and its tracks, gathered block by block in memory that stays bounded."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy import fft

from metaradar.dsp.windows import hann
from metaradar.readers.recording import Recording

_MOST_COLUMNS = 600
_MOST_ROWS = 256
_LARGE_SAMPLES = 2**24
_PIECE_SAMPLES = 2**16  # Small enough to stay in the cache.
_DYNAMIC_RANGE_DB = 80
_LEAST_COLOUR_RANGE_DB = 10  # so that noise alone looks flat
_MOST_TRACKS = 200
_MOST_NUMBERED = 20
# Bright against the image, and none like the detections' red.
_TRACK_COLOURS = ("#00e5ff", "#76ff03", "#ffffff", "#ff80ff", "#ffa726", "#b39dff")
_NUMBER_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "bbox": {"facecolor": "k", "alpha": 0.6, "pad": 1, "lw": 0},
}
_VELOCITY_LABELS = {
    1: "Velocity away from the radar (m/s)",
    -1: "Velocity towards the radar (m/s)",
    None: "Velocity (m/s)",
}


class _Scale(NamedTuple):
    label: str
    values: np.ndarray  # At the centre of each pixel.


class Overview:
    """Power over pairs of time, range and Doppler, the pixels that hold a detection, and the longest tracks.

    Against time, a pixel shows the strongest of the Dopplers or ranges that it stands for.

    Args:
        with_still: Keep each frame's still echo, which in most real recordings outshines everything that moves.
    """

    def __init__(self, recording: Recording, with_still: bool = True) -> None:
        self._recording, self._with_still = recording, with_still
        self._tracks: dict[int, dict[int, tuple[float, float]]] = {}  # position and Doppler in each column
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
        # In each pixel, the position and the Doppler of one detection.
        self._range_time_marks = np.full((columns, rows, 2), np.nan)
        self._doppler_time_marks = np.full((columns, self._dopplers, 2), np.nan)
        self._range_doppler_marks = np.full((rows, self._dopplers, 2), np.nan)

    def add(self, first_frame: int, iq: np.ndarray) -> None:
        """Take in a block of `[frames, cells, pulses]`, or of `[frames, channels, cells, pulses]` by its mean power."""
        iq = iq if iq.ndim == 4 else iq[:, None]
        step = self._recording.frames_holding(_PIECE_SAMPLES)
        for start in range(0, len(iq), step):
            piece = iq[start : start + step]
            if not self._with_still:
                piece = piece - np.einsum("...p,p->...", piece, self._window)[..., None]
            amplitudes = self._by_row(abs(fft.fft(piece * self._window, self._dopplers, overwrite_x=True)))
            spectra = (fft.fftshift(amplitudes, axes=-1).astype(float) ** 2).mean(axis=1)
            columns = _pixel(self._column_starts, first_frame + start + np.arange(len(piece)))
            np.add.at(self._frames_seen, columns, 1)
            np.add.at(self._range_time, columns, spectra.max(axis=2))
            np.add.at(self._doppler_time, columns, spectra.max(axis=1))
            self._range_doppler += spectra.sum(axis=0)

    def mark(self, frames: np.ndarray, positions: np.ndarray, dopplers: np.ndarray) -> None:
        """Note detections."""
        columns, rows = _pixel(self._column_starts, frames), _pixel(self._row_starts, positions.round().clip(min=0))
        bins = (np.rint(dopplers * self._dopplers).astype(int) + self._dopplers // 2) % self._dopplers
        places = np.stack([positions, dopplers], 1)
        self._range_time_marks[columns, rows] = places
        self._doppler_time_marks[columns, bins] = places
        self._range_doppler_marks[rows, bins] = places

    def follow(self, tracks: np.ndarray, frames: np.ndarray, positions: np.ndarray, dopplers: np.ndarray) -> None:
        """Note rows of tracks."""
        columns = _pixel(self._column_starts, frames)
        for track, column, position, doppler in zip(
            tracks.tolist(), columns.tolist(), positions, dopplers, strict=True
        ):
            self._tracks.setdefault(track, {}).setdefault(column, (position, doppler))
        going_on = set(tracks.tolist())
        for track in self._longest_tracks()[_MOST_TRACKS:]:
            if track not in going_on:
                del self._tracks[track]

    def detections_figure(self, title: str) -> Figure:
        """Detections and tracks over range and Doppler against time; for a single frame, over range against Doppler."""
        time, distance, doppler = self._scales()
        seen = self._frames_seen[:, None]
        views = [(time, doppler, self._doppler_time / seen, self._doppler_time_marks)]
        if len(distance.values) > 1:
            views.insert(0, (time, distance, self._range_time / seen, self._range_time_marks))
        if len(time.values) == 1:
            views = [(doppler, distance, self._range_doppler.T, self._range_doppler_marks)]
        figure, panels = _figure(title, len(views))
        for axes, (x, y, power, marks) in zip(panels, views, strict=True):
            self._image(axes, x, y, power)
            at = np.nonzero(~np.isnan(marks[..., 0]))
            positions, dopplers = marks[at].T
            ranges, speeds = self._ranges(distance, positions), self._speeds(doppler, dopplers)
            places = time.values[at[0]] if x is time else speeds, ranges if y is distance else speeds
            dots = axes.scatter(*places, 12, "#ff2d2d", linewidths=0, label="detection")
            lines = self._draw_tracks(axes, x, y, over_range=y is distance) if x is time else []
        figure.legend(handles=[dots, *lines[:1]], loc="outside lower right", ncols=2, frameon=False)
        return figure

    def range_doppler_figure(self, title: str) -> Figure:
        """Range against Doppler, which is a spectrum for one cell, and Doppler against time."""
        time, distance, doppler = self._scales()
        figure, panels = _figure(title, 2 if len(time.values) > 1 else 1)
        mean_power = self._range_doppler / self._frames_seen.sum()
        if len(distance.values) > 1:
            self._image(panels[0], doppler, distance, mean_power.T)
        else:
            panels[0].plot(doppler.values, _decibels(mean_power[0]))
            panels[0].set(xlabel=doppler.label, ylabel="Mean power (dB)")
            panels[0].grid(alpha=0.3)
        if len(panels) > 1:
            self._image(panels[1], time, doppler, self._doppler_time / self._frames_seen[:, None])
        return figure

    def _longest_tracks(self) -> list[int]:
        return sorted(self._tracks, key=lambda track: -len(self._tracks[track]))

    def _draw_tracks(self, axes: Axes, time: _Scale, y: _Scale, over_range: bool) -> list[Line2D]:
        axes.autoscale(False)
        lines = []
        for rank, track in enumerate(self._longest_tracks()[:_MOST_TRACKS]):
            times = time.values[list(self._tracks[track])]
            positions, dopplers = np.array(list(self._tracks[track].values())).T
            if over_range:
                values = self._ranges(y, positions)
            else:
                values = self._speeds(y, dopplers)
                values[1:][abs(np.diff(dopplers)) > 0.5] = np.nan  # no stroke across the picture where Doppler wraps
            colour = _TRACK_COLOURS[rank % len(_TRACK_COLOURS)]
            lines += axes.plot(times, values, color=colour, linewidth=1.3, label="track")
            if rank < _MOST_NUMBERED:
                offset = 3, (-14 if values[0] > y.values[len(y.values) * 7 // 8] else 7)
                axes.annotate(str(track), (times[0], values[0]), offset, **_NUMBER_STYLE, color=colour)
        return lines

    def _ranges(self, distance: _Scale, positions: np.ndarray) -> np.ndarray:
        return np.interp(positions, self._row_starts, distance.values)

    def _speeds(self, doppler: _Scale, dopplers: np.ndarray) -> np.ndarray:
        return dopplers * (doppler.values[1] - doppler.values[0]) * self._dopplers

    def _image(self, axes: Axes, x: _Scale, y: _Scale, power: np.ndarray) -> None:
        decibels = _decibels(power)
        # The notch that a still echo leaves would take up half of the colours.
        lowest = None if self._with_still or np.isnan(decibels).all() else np.nanpercentile(decibels, 20)
        mesh = axes.pcolormesh(_edges(x.values), _edges(y.values), decibels.T, cmap="cividis", vmin=lowest)
        if lowest is not None:
            mesh.set_clim(vmax=max(np.nanmax(decibels), lowest + _LEAST_COLOUR_RANGE_DB))
        axes.set(xlabel=x.label, ylabel=y.label)
        label = "Mean power (dB)" if self._with_still else "Power without still echoes (dB)"
        axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.01)

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        """Cells that share a pixel show their strongest, so that a point target is not averaged away."""
        return values.take(self._row_cells, axis=2).max(axis=2)

    def _scales(self) -> tuple[_Scale, _Scale, _Scale]:
        recording = self._recording
        dopplers = fft.fftshift(fft.fftfreq(self._dopplers))
        range_m = None if recording.range_m is None else recording.range_m[self._row_starts]
        return (
            _scale("Time (s)", recording.time_s(self._column_starts), "Frame", self._column_starts),
            _scale("Range (m)", range_m, "Cell", self._row_starts),
            _scale(
                _VELOCITY_LABELS[recording.receding_sign],
                recording.velocity_mps(dopplers),
                "Doppler (cycles per pulse)",
                dopplers,
            ),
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


def _edges(centres: np.ndarray) -> np.ndarray:
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.concatenate([centres[:1] - halves[0], centres + np.append(halves, halves[-1])[: len(centres)]])


def _decibels(power: np.ndarray) -> np.ndarray:
    """Dead cells and dropouts are left blank, so that they do not stretch the colour scale."""
    decibels = 10 * np.log10(np.where(power > 0, power, np.nan))
    return np.maximum(decibels, np.nanmax(decibels, initial=-np.inf) - _DYNAMIC_RANGE_DB)
