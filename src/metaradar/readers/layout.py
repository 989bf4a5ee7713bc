"""From samples in any axis order to complex `[frames, cells, pulses]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.stored import Stored

AXES = ("frames", "cells", "pulses", "iq")
DEFAULT_PULSES = 32
FEWEST_PULSES = 2
MOST_FRAME_SAMPLES = 2**24


@dataclass(frozen=True)
class Layout:
    """Stored samples, the meaning of each axis, and the pulses in one frame."""

    samples: Stored
    axes: tuple[str | int, ...]
    pulses: int

    def length(self, axis: str) -> int:
        """The stored length of an axis; 1 if there is no such axis."""
        return self.samples.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def cuts(self) -> int:
        """How many frames one stored frame, or a continuous series, is cut into."""
        return self.length("pulses") // self.pulses

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.length("frames") * self.cuts, self.length("cells"), self.pulses

    def read(self, start: int, stop: int) -> np.ndarray:
        """Frames `start` to `stop`, as complex64 `[frames, cells, pulses]`."""
        if self.length("frames") > 1:
            spans = {"frames": slice(start // self.cuts, -(-stop // self.cuts))}
            first = start % self.cuts
        else:
            spans, first = {"pulses": slice(start * self.pulses, stop * self.pulses)}, 0
        index = [slice(axis, axis + 1) if isinstance(axis, int) else spans.get(axis, slice(None)) for axis in self.axes]
        values = np.asarray(self.samples[tuple(index)])

        named = [self.axes.index(axis) for axis in AXES if axis in self.axes]
        lengths = [values.shape[self.axes.index(axis)] if axis in self.axes else 1 for axis in AXES]
        values = np.moveaxis(values, named, range(len(named))).reshape(lengths)
        with np.errstate(over="ignore", invalid="ignore"):  # The caller reports samples that are not finite.
            iq = (values[..., 0] + 1j * values[..., 1] if "iq" in self.axes else values[..., 0]).astype(np.complex64)
        frames = iq.reshape(*iq.shape[:2], -1, self.pulses).swapaxes(1, 2).reshape(-1, iq.shape[1], self.pulses)
        return np.ascontiguousarray(frames[first : first + stop - start])


def find_layout(label: str, samples: Stored, axes: str | Sequence[str | int] | None, pulses: int | None) -> Layout:
    """Check the axes and pulse count given, or settle them where there is only one reading."""
    label = f"{label} has shape {list(samples.shape)}"
    if 0 in samples.shape:
        raise InputError(f"{label}, so it holds no samples")
    if samples.dtype.kind != "c" and 2 not in samples.shape:
        raise InputError(f"{label} and is real: detection needs complex samples, or I and Q along an axis of length 2")
    if pulses is not None and (not isinstance(pulses, int | np.integer) or pulses < FEWEST_PULSES):
        raise InputError(f"pulses must be a whole number, at least {FEWEST_PULSES}, not {pulses!r}")
    names = _named_axes(label, samples, _only_reading(label, samples, pulses) if axes is None else axes)

    stored = samples.shape[names.index("pulses")]
    framed = "frames" in names and samples.shape[names.index("frames")] > 1
    pulses = int(pulses or (stored if "frames" in names else min(stored, DEFAULT_PULSES)))
    if stored < max(pulses, FEWEST_PULSES) or (framed and stored % pulses):
        raise InputError(
            f"{label}: its {'frames' if framed else 'series'} of {stored} pulses cannot be cut into frames of "
            f"{max(pulses, FEWEST_PULSES)}" + ("; leave pulses= out" if stored >= FEWEST_PULSES else "")
        )
    layout = Layout(samples, names, pulses)
    if layout.length("cells") * (stored if framed else pulses) > MOST_FRAME_SAMPLES:
        raise InputError(f"{label}: one frame may hold up to {MOST_FRAME_SAMPLES:,} samples; check axes= and pulses=")
    return layout


def _only_reading(label: str, samples: Stored, pulses: int | None) -> list[str]:
    shape, real = samples.shape, samples.dtype.kind != "c"
    cube = list(AXES if real else AXES[:3])
    if len(shape) == len(cube) and shape[2] > 1 and (not real or shape[3] == 2):
        if pulses in (None, shape[2]):
            return cube
        label += f", which as [frames,cells,pulses] has {shape[2]} pulses, not {pulses}"

    lengths = [length for length in shape if length > 1]
    readings = [
        list(order)
        for order in permutations(cube, len(lengths))
        if "pulses" in order and (not real or ("iq" in order and lengths[order.index("iq")] == 2))
    ]
    if len(readings) == 1:
        return readings[0]
    if not readings:
        raise InputError(f"{label}: name each axis, or give an index to take, as in axes=[frames,0,cells,pulses]")
    options = ", ".join(f"axes=[{','.join(reading)}]" for reading in readings[:6])
    raise InputError(f"{label}; say which axis is which (cells are fast time, pulses slow) with one of {options}")


def _named_axes(label: str, samples: Stored, axes: str | Sequence[str | int]) -> tuple[str | int, ...]:
    """One name or index for every stored axis. The user may leave out axes of length 1, and a last `iq`."""
    shape, real = samples.shape, samples.dtype.kind != "c"
    words = axes.strip("[]").replace(",", " ").split() if isinstance(axes, str) else np.ravel(axes).tolist()
    names: list[str | int] = [int(word) if str(word).isdigit() else str(word).lower() for word in words]
    if real and "iq" not in names:
        names.append("iq")
    if len(names) == sum(length > 1 for length in shape):
        remaining = iter(names)
        names = [next(remaining) if length > 1 else 0 for length in shape]

    named = [name for name in names if isinstance(name, str)]
    if len(names) != len(shape) or "pulses" not in named or len(set(named) & set(AXES)) != len(named):
        raise InputError(
            f"{label}, which axes=[{','.join(map(str, words))}] does not fit: give each axis one of "
            f"{', '.join(AXES)} or an index to take, with pulses among them"
        )
    for name, length in zip(names, shape, strict=True):
        if name == "iq" and (length != 2 or not real):
            raise InputError(f"{label}: iq must name an axis of length 2 in real samples")
        if isinstance(name, int) and name >= length:
            raise InputError(f"{label}: index {name} is beyond an axis of length {length}")
    return tuple(names)
