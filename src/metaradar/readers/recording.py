"""A recording of any format as corrected complex `[frames, cells, pulses]`, read a block at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.dsp.antennas import MOST_CHANNELS, Antennas, as_antennas
from metaradar.errors import InputError, positive_number
from metaradar.readers.checks import REVERSED_HINT, check_is_signal, check_order
from metaradar.readers.formats import read_any
from metaradar.readers.formats.pulse import find_waveform
from metaradar.readers.layout import MOST_FRAME_SAMPLES, Layout, find_layout
from metaradar.readers.receiver import Correction, estimate_image, estimate_offset
from metaradar.readers.source import Reader, Source, Variable
from metaradar.readers.stored import reading
from metaradar.readers.waveform import Waveform

BLOCK_SAMPLES = 2**20
_CORRECTIONS = ("auto", "always", "none")
_OPENING_FRAMES = 25  # Detectors are still learning here, so a target that enters later cannot pass for an offset.
_IMBALANCE_SAMPLES = 2**15
_MOST_OPENING_SAMPLES = 2**22


@dataclass(frozen=True, eq=False)
class Recording:
    """An open recording. The radar's parameters are None where neither the file nor the user gave them.

    Attributes:
        corrections: one for each channel that is read, or none.
        axes_assumed: neither the file nor the user said which of several axes is which.
        channel: the one that is read; None for all of them.
        channel_delays: `[channels]`, in pulse intervals, where transmitters take turns.
        antennas: where all channels are read. Unless their positions are known, a uniform line.
        receding_sign: of the Doppler of a target that moves away: 1 or -1.
        notes: what else was assumed, for people.
    """

    path: Path
    name: str
    layout: Layout
    prf_hz: float | None
    wavelength_m: float | None
    range_m: np.ndarray | None
    frame_period_s: float | None
    stored_times_s: np.ndarray | None
    corrections: tuple[Correction, ...] = ()
    axes_assumed: bool = False
    channel: int | None = 0
    channel_delays: np.ndarray | None = None
    receding_sign: int | None = None
    notes: tuple[str, ...] = ()
    antennas: Antennas | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        """Frames, cells and pulses."""
        return self.layout.shape

    @property
    def contiguous(self) -> bool:
        """Whether the frames were cut from one series, without gaps."""
        return self.layout.length("frames") == 1 and self.layout.cuts > 1 and self.frame_period_s is None

    @property
    def channels(self) -> int:
        """How many channels the file holds."""
        return self.layout.length("channels")

    @property
    def correction(self) -> Correction:
        """That of the first channel that is read."""
        return self.corrections[0] if self.corrections else Correction()

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Frames `start` to `stop`, counted as in a slice.

        Returns:
            complex64 `[frames, cells, pulses]`; or `[frames, channels, cells, pulses]` if opened with `channel="all"`.
        """
        start, stop, _ = slice(start, stop).indices(self.shape[0])
        if stop <= start:
            return self.read(0, 1)[:0]
        channels = slice(None) if self.channel is None else slice(self.channel, self.channel + 1)
        with reading(self.path, folder_allowed=True):
            iq = self.layout.read(start, stop, channels)
        if not np.isfinite(iq.view(np.float32)).all():
            frame, _, cell, _ = np.argwhere(~np.isfinite(iq))[0]
            place = f"frame {start + frame}" + ("" if self.layout.compression else f", cell {cell}")
            raise InputError(
                f"{self.path} has a NaN or infinite sample in {place}: write zeros where samples are missing"
            )
        for channel, correction in enumerate(self.corrections):
            iq[:, channel] = correction.apply(iq[:, channel])
        return iq if self.channel is None else iq[:, 0]

    def blocks(self, frames: int | None = None) -> Iterator[np.ndarray]:
        """The whole recording, `frames` at a time; by default about 8 MB of them."""
        frames = self.frames_holding(BLOCK_SAMPLES) if frames is None else frames
        if frames < 1:
            raise InputError(f"a block needs at least one frame, not {frames}")
        return (self.read(start, start + frames) for start in range(0, self.shape[0], frames))

    def frames_holding(self, samples: int) -> int:
        """How many frames fit in this many samples; at least one."""
        channels = self.channels if self.channel is None else 1
        return max(1, samples // (channels * self.layout.length(self.layout.fast_time) * self.shape[2]))

    def time_s(self, frames: np.ndarray) -> np.ndarray | None:
        """When frames start. Without a frame period or time stamps, each is taken to follow the last with no gap.

        A frame period is that of the stored frames, if the file has any, though they may be cut into shorter ones.
        """
        frame_s, cuts = self.shape[2] / self.prf_hz if self.prf_hz else None, self.layout.cuts
        stored, cut = np.divmod(frames, cuts)
        if self.stored_times_s is not None and (frame_s or cuts == 1):
            return self.stored_times_s[stored] + cut * (frame_s or 0)
        if self.frame_period_s and self.layout.length("frames") > 1:
            return stored * self.frame_period_s + cut * (frame_s or self.frame_period_s / cuts)
        period_s = self.frame_period_s or frame_s
        return np.asarray(frames) * period_s if period_s else None

    def velocity_mps(self, doppler: np.ndarray) -> np.ndarray | None:
        """The radial velocity of a normalised Doppler, with the same sign."""
        return doppler * self.wavelength_m * self.prf_hz / 2 if self.wavelength_m and self.prf_hz else None

    def range_rate_mps(self, doppler: np.ndarray) -> np.ndarray | None:
        """The same velocity, positive away from the radar. None unless the format or a setting fixes the sign."""
        velocity_mps = self.velocity_mps(doppler)
        return None if velocity_mps is None or self.receding_sign is None else self.receding_sign * velocity_mps


def open_recording(
    path: str | Path,
    *,
    pulses: int | None = None,
    variable: Variable = None,
    axes: str | Sequence[str | int] | None = None,
    check_axes: bool = True,
    channel: int | str | None = None,
    antennas: Any = None,
    prf_hz: float | None = None,
    wavelength_m: float | None = None,
    range_m: float | Sequence[float] | np.ndarray | None = None,
    cell_size_m: float | None = None,
    frame_period_s: float | None = None,
    positive_doppler: str | None = None,
    waveform: str | Path | np.ndarray | None = None,
    sample_rate_hz: float | None = None,
    slope_hz_per_s: float | None = None,
    bandwidth_hz: float | None = None,
    pulse_width_s: float | None = None,
    range_window: str | None = None,
    correction: str | Correction | tuple[Correction, ...] = "auto",
    target_free: bool = False,
    reader: Reader = read_any,
) -> Recording:
    """Open a file. Settings take the place of what the file says.

    Args:
        pulses: in a frame. By default as stored, or 32 for a continuous series.
        variable: the array, column or polarisation to read, or the names of I and Q.
        axes: for each stored axis, `frames`, `channels`, `cells`, `pulses`, `iq`, or an index to take. Fast time is
            `samples`, not `cells`, if it has yet to be range-compressed.
        check_axes: whether to refuse, or warn of, samples that do not look like what their axes say.
        channel: the antenna to read, from 0. With `all`, blocks are `[frames, channels, cells, pulses]`. `auto` is
            `all` if the antennas' positions are known, and so is the default if `antennas` is given.
        antennas: their positions in wavelengths, or whatever else `as_antennas` takes.
        range_m: of every cell, or of the first if their spacing is given or follows from the waveform.
        positive_doppler: `approaching` or `receding`: what a phase that advances from pulse to pulse means.
        waveform: `fmcw`, `lfm`, or the transmitted pulse: its samples, or the variable or file that holds them.
        sample_rate_hz, slope_hz_per_s, bandwidth_hz, pulse_width_s, range_window: see `Waveform`.
        correction: of receiver offset and IQ imbalance. `auto` corrects what cannot be an echo, `always` whatever it
            finds, and `none` nothing. A `Correction` from another recording is applied as it is.
        target_free: whether the file is known to hold clutter only.
        reader: reads the format.
    """
    path = Path(path)
    if not isinstance(correction, Correction | tuple) and correction not in _CORRECTIONS:
        raise InputError(f"correction must be one of {', '.join(_CORRECTIONS)}, not {correction!r}")
    with reading(path, folder_allowed=True):
        source = reader(path, variable)
        given = Waveform(
            find_waveform(path, waveform), sample_rate_hz, slope_hz_per_s, bandwidth_hz, pulse_width_s, range_window
        )
        axes = (source.axes or _array_axes(source, antennas)) if axes is None else axes
        layout = find_layout(f"{path} ({source.name})", source.samples, axes, pulses, source.waveform.updated(given))
    if given.known and not layout.compression:
        raise InputError(
            f"{given.known[0]} is for range compression: name the raw axis of {path}, as in axes=[pulses,samples]"
        )
    delays = _if_length(source.channel_delays, layout.length("channels"))
    array = _antennas(path, layout, source, antennas, delays)
    stored_times_s = None if frame_period_s else _if_length(source.frame_times_s, layout.length("frames"))
    if frame_period_s is None and stored_times_s is None and layout.length("frames") > 1:
        frame_period_s = source.frame_period_s
    if channel == "auto" or (channel is None and antennas is not None):
        channel = "all" if array and array.channels > 1 and source.channel is None else None
    recording = Recording(
        path,
        source.name,
        layout,
        prf_hz=_positive("prf_hz", source.prf_hz or None if prf_hz is None else prf_hz),
        wavelength_m=_positive("wavelength_m", source.wavelength_m or None if wavelength_m is None else wavelength_m),
        range_m=_ranges(layout, source, range_m, _positive("cell_size_m", cell_size_m)),
        frame_period_s=_positive("frame_period_s", frame_period_s),
        stored_times_s=stored_times_s,
        axes_assumed=axes is None and layout.length("frames") * layout.length("cells") > 1,
        channel=_channel(path, layout, (source.channel or 0) if channel is None else channel),
        channel_delays=delays,
        notes=_notes(
            source, layout, axes_named=axes is not None, ranges_given=bool(cell_size_m) or _is_several(range_m)
        ),
        receding_sign=_receding_sign(layout, source.positive_doppler, positive_doppler),
    )
    channels = range(recording.channels) if recording.channel is None else [recording.channel]
    if recording.channel is None:
        recording = _with_antennas(recording, array, source.antennas_assumed if antennas is None else None)
    opening = _opening(recording, channels[0])
    if "iq" in layout.axes and not layout.compression:
        check_is_signal(path, opening)
    if check_axes and not layout.compression and (axes is None or axes is not source.axes):
        check_order(f"{path} has shape {list(layout.samples.shape)}", source, layout, opening, named=axes is not None)

    if not isinstance(correction, str):
        corrections = correction if isinstance(correction, tuple) else (correction,) * len(channels)
        if len(corrections) != len(channels):
            raise InputError(f"{path} has {len(channels)} channels, but the correction is for {len(corrections)}")
        return replace(recording, corrections=corrections)
    analogue_iq = source.analogue_iq and (layout.compression is None or layout.compression.keeps_offset)
    if correction == "none" or (correction == "auto" and not analogue_iq):
        return recording
    openings = chain([opening], (_opening(recording, each) for each in channels[1:]))
    estimates = (_estimate(source, layout, iq, correction == "always", target_free) for iq in openings)
    return replace(recording, corrections=tuple(estimates))


def open_with_support(path: str | Path, support: str | Path, **settings: Any) -> tuple[Recording, Recording]:
    """A recording and its target-free support, opened alike. The support's receiver correction serves both."""
    clutter = open_recording(support, target_free=True, **settings)
    recording = open_recording(path, **{**settings, "correction": clutter.corrections or "none"})
    if clutter.shape[1] not in (1, recording.shape[1]) or clutter.shape[2] != recording.shape[2]:
        raise InputError(
            f"the support {support} has {clutter.shape[1]} cells of {clutter.shape[2]} pulses, "
            f"but {path} has {recording.shape[1]} of {recording.shape[2]}"
        )
    if (clutter.channel is None) != (recording.channel is None) or (
        recording.channel is None and clutter.channels != recording.channels
    ):
        raise InputError(f"the support {support} and {path} do not have the same antennas: pick one with channel=")
    if recording.prf_hz and clutter.prf_hz and not math.isclose(recording.prf_hz, clutter.prf_hz, rel_tol=0.01):
        raise InputError(f"the support {support} has PRF {clutter.prf_hz:g} Hz, but {path} has {recording.prf_hz:g} Hz")
    return recording, clutter


def _opening(recording: Recording, channel: int) -> np.ndarray:
    """The first frames of one channel."""
    recording = replace(recording, channel=channel)
    frames = max(_OPENING_FRAMES, recording.frames_holding(_IMBALANCE_SAMPLES))
    return recording.read(0, min(frames, recording.frames_holding(_MOST_OPENING_SAMPLES)))


def _estimate(source: Source, layout: Layout, opening: np.ndarray, always: bool, target_free: bool) -> Correction:
    offset = estimate_offset(
        opening if target_free else opening[:_OPENING_FRAMES],
        certain=always or layout.unsigned or source.code_zero is not None,
        target_free=target_free,
    )
    centring = Correction(offset, dropout=source.code_zero or 0j)
    if layout.compression:  # It moves the image to other cells, or spreads it over them.
        return centring
    return replace(centring, image=estimate_image(centring.apply(opening), certain=always))


def _positive(name: str, value: float | None) -> float | None:
    return None if value is None else positive_number(name, value)


def _if_length(values: np.ndarray | None, length: int) -> np.ndarray | None:
    return np.asarray(values, float) if values is not None and len(values) == length else None


def _is_several(values: Any) -> bool:
    return np.size(values) != 1


def _ranges(layout: Layout, source: Source, given_m: Any, cell_size_m: float | None) -> np.ndarray | None:
    cells = layout.shape[1]
    if given_m is None and cell_size_m is None and (stored_m := _if_length(source.range_m, cells)) is not None:
        return stored_m
    if cell_size_m is None and not _is_several(given_m):
        cell_size_m = layout.compression.cell_size_m if layout.compression else source.cell_size_m
    if given_m is None and cell_size_m is None:
        return None
    range_m = np.ravel(0.0 if given_m is None else given_m)
    if range_m.dtype.kind not in "iuf" or len(range_m) != (1 if cell_size_m else cells):
        raise InputError(f"range_m must be {cells} numbers, one for each cell, or the first of them with cell_size_m")
    return range_m + (cell_size_m or 0.0) * np.arange(cells)


def _channel(path: Path, layout: Layout, channel: int | str) -> int | None:
    count = layout.length("channels")
    if channel == "all":
        if count * layout.length(layout.fast_time) * layout.pulses > MOST_FRAME_SAMPLES:
            raise InputError(f"{path}: one frame of all {count} channels may hold up to {MOST_FRAME_SAMPLES:,} samples")
        return None
    if not isinstance(channel, int | np.integer) or not 0 <= channel < count:
        hint = "" if "channels" in layout.axes else ": name their axis, as in axes=[frames,channels,cells,pulses]"
        raise InputError(f"{path} has no channel {channel!r}, only 0{f' to {count - 1}' if count > 1 else ''}{hint}")
    return int(channel)


def _array_axes(source: Source, antennas: Any) -> tuple[str, ...] | None:
    """Those of a complex array with four axes, if its second and no other is as long as there are antennas."""
    shape, known = source.samples.shape, source.antenna_positions if antennas is None else antennas
    if known is None or len(shape) != 4 or source.samples.dtype.kind != "c":
        return None
    fits = shape[1] == as_antennas(known).channels and (antennas is None or shape.count(shape[1]) == 1)
    return ("frames", "channels", "cells", "pulses") if fits else None


def _antennas(path: Path, layout: Layout, source: Source, given: Any, delays: np.ndarray | None) -> Antennas | None:
    count = layout.length("channels")
    if given is None:
        positions = _if_length(source.antenna_positions, count)
        return None if positions is None else Antennas(positions, delays)
    if (listed := as_antennas(given).channels) != count:
        hint = "" if "channels" in layout.axes else ": name their axis, as in axes=[frames,channels,cells,pulses]"
        raise InputError(f"antennas lists {listed} channels, but {path} has {count}{hint}")
    return as_antennas(given, delays)


def _with_antennas(recording: Recording, known: Antennas | None, assumed: str | None) -> Recording:
    if known is None and recording.channels > MOST_CHANNELS:
        return recording
    if known is None:
        known = Antennas.line(recording.channels, recording.channel_delays)
        assumed = "the antennas are a uniform line at half a wavelength; if not, give antennas="
    return replace(recording, antennas=known, notes=(*recording.notes, *([assumed] if assumed else [])))


def _notes(source: Source, layout: Layout, axes_named: bool, ranges_given: bool) -> tuple[str, ...]:
    notes = [f"the codes are signed {layout.signed_bits}-bit, though saved as unsigned"] if layout.signed_bits else []
    if source.maybe_reversed and axes_named:
        notes.append(REVERSED_HINT)
    if source.cell_size_m and source.range_m is None and not (layout.compression or ranges_given):
        notes.append("cells are taken to be one sample apart, as in a pulse radar")
    return (*source.notes, *notes)


def _receding_sign(layout: Layout, stored: str | None, given: str | None) -> int | None:
    if (word := given or stored) is None:
        return layout.compression.receding_sign if layout.compression else None
    if word not in ("approaching", "receding"):
        raise InputError(f"positive_doppler must be approaching or receding, not {word!r}")
    return 1 if word == "receding" else -1
