"""What was transmitted, and the range compression that follows from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Real

import numpy as np

from metaradar.dsp.compression import linear_fm, matched_filter, range_fft
from metaradar.dsp.windows import hann, taper
from metaradar.errors import InputError

SPEED_OF_LIGHT_MPS = 299_792_458.0
_FEWEST_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Compression:
    """Turns `[..., samples]` into `[..., cells]`.

    Attributes:
        name: the method, for people.
        receding_sign: the sign of a receding target's Doppler, if the waveform fixes it.
        keeps_offset: whether a constant in the samples is one constant in every cell.
    """

    name: str
    apply: Callable[[np.ndarray], np.ndarray]
    cells: int
    cell_size_m: float | None
    receding_sign: int | None = None
    keeps_offset: bool = False


@dataclass(frozen=True, eq=False)
class Waveform:
    """The transmitted signal and its sampling. None stands for what is not known.

    Attributes:
        waveform: `fmcw`, `lfm`, or the transmitted pulse as `[samples]`.
        sample_rate_hz: in fast time.
        slope_hz_per_s: of an FMCW chirp; negative if it sweeps down.
        bandwidth_hz, pulse_width_s: of a linear-FM pulse; the bandwidth is negative if it sweeps down.
        range_window: a SciPy window. By default Hann for FMCW, and none for a matched filter.
    """

    waveform: str | np.ndarray | None = None
    sample_rate_hz: float | None = None
    slope_hz_per_s: float | None = None
    bandwidth_hz: float | None = None
    pulse_width_s: float | None = None
    range_window: str | None = None

    def __post_init__(self) -> None:
        for name in ("sample_rate_hz", "pulse_width_s", "slope_hz_per_s", "bandwidth_hz"):
            value, signed = getattr(self, name), name in ("slope_hz_per_s", "bandwidth_hz")
            size = float(value) if isinstance(value, Real) else math.nan
            if value is not None and not 0 < (abs(size) if signed else size) < math.inf:
                raise InputError(f"{name} must be a {'non-zero' if signed else 'positive'} number, not {value!r}")

    @property
    def known(self) -> list[str]:
        """The names of the attributes that are set."""
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def updated(self, other: "Waveform") -> "Waveform":
        """This waveform, with whatever the other one knows in its place."""
        return replace(self, **{name: getattr(other, name) for name in other.known})

    def compression(self, label: str, samples: int, real: bool) -> Compression:
        """The range FFT or the matched filter, for pulses of this many samples."""
        if samples < _FEWEST_SAMPLES:
            raise InputError(f"{label}: range compression needs at least {_FEWEST_SAMPLES} samples a pulse")
        kind = self.waveform
        if kind is None and (self.bandwidth_hz or self.pulse_width_s):
            kind = "lfm"
        elif kind is None and (self.slope_hz_per_s or real):
            kind = "fmcw"
        if kind is None:
            raise InputError(
                f"{label}: say how to compress its samples, with waveform=fmcw, waveform=lfm, "
                "or waveform= the variable or file that holds the transmitted pulse"
            )
        if isinstance(kind, str) and kind == "fmcw":
            return self._range_fft(samples, real)
        if real:
            raise InputError(f"{label} and is real: a matched filter needs complex samples, or I and Q")
        return self._matched_filter(label, samples, self._linear_fm(samples) if isinstance(kind, str) else kind)

    def _range_fft(self, samples: int, real: bool) -> Compression:
        window = self._window(samples, default=hann)
        slope, rate_hz = self.slope_hz_per_s, self.sample_rate_hz

        def apply(beat: np.ndarray) -> np.ndarray:
            return range_fft(beat.conj() if slope and slope < 0 else beat, window)

        return Compression(
            f"range FFT, {self.range_window or 'Hann'} window",
            apply,
            cells=samples // 2 if real else samples,
            cell_size_m=SPEED_OF_LIGHT_MPS * rate_hz / (2 * abs(slope) * samples) if slope and rate_hz else None,
            # A longer delay raises an up-chirp's beat frequency and its phase together.
            receding_sign=int(np.sign(slope)) if slope else None,
        )

    def _linear_fm(self, samples: int) -> np.ndarray:
        if not (self.bandwidth_hz and self.pulse_width_s and self.sample_rate_hz):
            raise InputError("waveform=lfm needs bandwidth_hz, pulse_width_s and sample_rate_hz")
        if abs(self.bandwidth_hz) > self.sample_rate_hz:
            raise InputError(f"bandwidth_hz cannot exceed the sample rate of {self.sample_rate_hz:g} Hz")
        if not 1 <= (length := round(self.pulse_width_s * self.sample_rate_hz)) <= samples:
            raise InputError(f"pulse_width_s={self.pulse_width_s:g} is {length} samples: it must be 1 to {samples}")
        return linear_fm(self.bandwidth_hz, self.pulse_width_s, self.sample_rate_hz)

    def _matched_filter(self, label: str, samples: int, pulse: np.ndarray) -> Compression:
        if sum(length > 1 for length in pulse.shape) > 1 or not np.isfinite(pulse).all() or not pulse.any():
            raise InputError("waveform must be one series of finite samples, not all zero")
        pulse = np.trim_zeros(pulse.ravel(), "b").astype(complex)  # It is often saved with its listening time.
        if len(pulse) > samples:
            raise InputError(f"{label}: the waveform has {len(pulse)} samples, but a pulse's echoes only {samples}")
        return Compression(
            f"matched filter of {len(pulse)} samples, {self.range_window or 'no'} window",
            partial(matched_filter, pulse=pulse, window=self._window(len(pulse), default=np.ones)),
            cells=samples - len(pulse) + 1,
            cell_size_m=SPEED_OF_LIGHT_MPS / (2 * self.sample_rate_hz) if self.sample_rate_hz else None,
            keeps_offset=True,
        )

    def _window(self, length: int, default: Callable[[int], np.ndarray]) -> np.ndarray:
        if self.range_window is None:
            return default(length)
        return taper(str(self.range_window), length).numpy()
