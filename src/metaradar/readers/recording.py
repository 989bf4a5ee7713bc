"""A recording of any format as corrected complex `[frames, cells, pulses]`, read a block at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats import read_any
from metaradar.readers.health import likelier_pulse_axis
from metaradar.readers.layout import Layout, find_layout
from metaradar.readers.receiver import Correction, estimate_image, estimate_offset
from metaradar.readers.source import Reader, Variable
from metaradar.readers.stored import reading

BLOCK_SAMPLES = 2**20
_CORRECTIONS = ("auto", "always", "none")
_OPENING_FRAMES = 25  # Detectors are still learning here, so a target that enters later cannot pass for an offset.
_IMBALANCE_SAMPLES = 2**15
_AXES_SAMPLES = 2**16
_MOST_OPENING_SAMPLES = 2**22


@dataclass(frozen=True, eq=False)
class Recording:
    """An open recording. The radar's parameters are None where neither the file nor the user gave them."""

    path: Path
    name: str
    layout: Layout
    prf_hz: float | None
    wavelength_m: float | None
    range_m: np.ndarray | None
    frame_period_s: float | None
    stored_times_s: np.ndarray | None
    correction: Correction
    axes_assumed: bool = False  # Neither the file nor the user said which of several axes is which.

    @property
    def shape(self) -> tuple[int, int, int]:
        """Frames, cells and pulses."""
        return self.layout.shape

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Frames `start` to `stop`, counted as in a slice: complex64 `[frames, cells, pulses]`."""
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        if stop <= start:
            return np.empty((0, *self.shape[1:]), np.complex64)
        with reading(self.path):
            iq = self.layout.read(start, stop)
        if not np.isfinite(iq.view(np.float32)).all():
            frame, cell, _ = np.argwhere(~np.isfinite(iq))[0]
            raise InputError(
                f"{self.path} has a NaN or infinite sample in frame {start + frame}, cell {cell}: "
                "write zeros where samples are missing"
            )
        return self.correction.apply(iq)

    def blocks(self, frames: int | None = None) -> Iterator[np.ndarray]:
        """The whole recording, `frames` at a time; by default about 8 MB of them."""
        frames = self.frames_holding(BLOCK_SAMPLES) if frames is None else frames
        if frames < 1:
            raise InputError(f"a block needs at least one frame, not {frames}")
        return (self.read(start, start + frames) for start in range(0, self.shape[0], frames))

    def frames_holding(self, samples: int) -> int:
        """How many frames fit in this many samples; at least one."""
        return max(1, samples // (self.shape[1] * self.shape[2]))

    def time_s(self, frames: np.ndarray) -> np.ndarray | None:
        """When frames start. Without a frame period or time stamps, each is taken to follow the last with no gap."""
        stored, cut = np.divmod(frames, self.layout.cuts)
        frame_s = self.shape[2] / self.prf_hz if self.prf_hz else None
        if self.stored_times_s is not None and frame_s:
            return self.stored_times_s[stored] + cut * frame_s
        period_s = self.frame_period_s or frame_s
        return np.asarray(frames) * period_s if period_s else None

    def velocity_mps(self, doppler: np.ndarray) -> np.ndarray | None:
        """The radial velocity of a normalised Doppler, with the same sign."""
        return doppler * self.wavelength_m * self.prf_hz / 2 if self.wavelength_m and self.prf_hz else None


def open_recording(
    path: str | Path,
    *,
    pulses: int | None = None,
    variable: Variable = None,
    axes: str | Sequence[str | int] | None = None,
    prf_hz: float | None = None,
    wavelength_m: float | None = None,
    range_m: float | Sequence[float] | np.ndarray | None = None,
    cell_size_m: float | None = None,
    frame_period_s: float | None = None,
    correction: str | Correction = "auto",
    target_free: bool = False,
    reader: Reader = read_any,
) -> Recording:
    """Open a file. Settings take the place of what the file says.

    Args:
        pulses: in a frame. By default as stored, or 32 for a continuous series.
        variable: the array, column or polarisation to read, or the names of I and Q.
        axes: for each stored axis, `frames`, `cells`, `pulses`, `iq`, or an index to take.
        range_m: of every cell, or of the first if `cell_size_m` is given.
        correction: of receiver offset and IQ imbalance. `auto` corrects what cannot be an echo, `always` whatever it
            finds, and `none` nothing. A `Correction` from another recording is applied as it is.
        target_free: whether the file is known to hold clutter only.
        reader: reads the format.
    """
    path = Path(path)
    if not isinstance(correction, Correction) and correction not in _CORRECTIONS:
        raise InputError(f"correction must be one of {', '.join(_CORRECTIONS)}, not {correction!r}")
    with reading(path):
        source = reader(path, variable)
    axes = source.axes if axes is None else axes
    layout = find_layout(f"{path} ({source.name})", source.samples, axes, pulses)
    recording = Recording(
        path,
        source.name,
        layout,
        prf_hz=_positive("prf_hz", source.prf_hz or None if prf_hz is None else prf_hz),
        wavelength_m=_positive("wavelength_m", source.wavelength_m or None if wavelength_m is None else wavelength_m),
        range_m=_ranges(layout.shape[1], source.range_m, range_m, _positive("cell_size_m", cell_size_m)),
        frame_period_s=_positive("frame_period_s", frame_period_s),
        stored_times_s=None if frame_period_s else _if_length(source.frame_times_s, layout.length("frames")),
        correction=Correction(),
        axes_assumed=axes is None and layout.length("frames") * layout.length("cells") > 1,
    )
    opening_frames = max(_OPENING_FRAMES, recording.frames_holding(_IMBALANCE_SAMPLES))
    opening = recording.read(0, min(opening_frames, recording.frames_holding(_MOST_OPENING_SAMPLES)))
    if "iq" in layout.axes:
        _check_is_signal(path, opening)
    if recording.axes_assumed and (axis := likelier_pulse_axis(opening[: 1 + recording.frames_holding(_AXES_SAMPLES)])):
        raise InputError(
            f"{path} has shape {list(layout.samples.shape)}; read as [frames,cells,pulses], its {axis} look like slow "
            "time and its pulses do not: say which axis is which, as in axes=[cells,pulses,frames]"
        )
    if isinstance(correction, Correction):
        return replace(recording, correction=correction)
    if correction == "none" or (correction == "auto" and not source.analogue_iq):
        return recording
    always = correction == "always"
    offset = estimate_offset(
        opening if target_free else opening[:_OPENING_FRAMES],
        certain=always or _are_unsigned_codes(opening, layout.samples.dtype),
        target_free=target_free,
    )
    return replace(recording, correction=Correction(offset, estimate_image(opening, certain=always)))


def open_with_support(path: str | Path, support: str | Path, **settings: Any) -> tuple[Recording, Recording]:
    """A recording and its target-free support, opened alike. The support's receiver correction serves both."""
    clutter = open_recording(support, target_free=True, **settings)
    recording = open_recording(path, **{**settings, "correction": clutter.correction})
    if clutter.shape[1] not in (1, recording.shape[1]) or clutter.shape[2] != recording.shape[2]:
        raise InputError(
            f"the support {support} has {clutter.shape[1]} cells of {clutter.shape[2]} pulses, "
            f"but {path} has {recording.shape[1]} of {recording.shape[2]}"
        )
    if recording.prf_hz and clutter.prf_hz and not math.isclose(recording.prf_hz, clutter.prf_hz, rel_tol=0.01):
        raise InputError(f"the support {support} has PRF {clutter.prf_hz:g} Hz, but {path} has {recording.prf_hz:g} Hz")
    return recording, clutter


def _are_unsigned_codes(iq: np.ndarray, stored: np.dtype) -> bool:
    """Whether zero volts is somewhere mid-scale. Text and MATLAB files often hold such codes as floats."""
    parts = iq.view(np.float32)
    return stored.kind == "u" or (stored.kind != "i" and bool((parts >= 0).all() and (parts == parts.round()).all()))


def _check_is_signal(path: Path, iq: np.ndarray) -> None:
    """Refuse two columns that are not I and Q, such as time and amplitude."""
    series = iq[:, 0].ravel()
    steps = np.diff([series.real, series.imag])
    rising, falling = (steps >= 0).all(axis=1), (steps <= 0).all(axis=1)
    if len(series) >= 128 and (rising | falling).sum() == 1:
        raise InputError(f"{path} does not hold I and Q: one of the two is constant or runs one way, as a clock does")


def _positive(name: str, value: float | None) -> float | None:
    if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return None if value is None else float(value)


def _if_length(values: np.ndarray | None, length: int) -> np.ndarray | None:
    return np.asarray(values, float) if values is not None and len(values) == length else None


def _ranges(cells: int, stored_m: np.ndarray | None, given_m: Any, cell_size_m: float | None) -> np.ndarray | None:
    if given_m is None and cell_size_m is None:
        return _if_length(stored_m, cells)
    range_m = np.ravel(0.0 if given_m is None else given_m)
    if range_m.dtype.kind not in "iuf" or len(range_m) != (1 if cell_size_m else cells):
        raise InputError(f"range_m must be {cells} numbers, one for each cell, or the first of them with cell_size_m")
    return range_m + (cell_size_m or 0.0) * np.arange(cells)
