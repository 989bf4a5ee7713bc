"""The radar's parameters among a file's named arrays."""

import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.source import HIGHEST_PRF_HZ, Source
from metaradar.readers.stored import Stored, whole
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS, Waveform

_SLOPES = ("slope_hz_per_s", "slope", "sweep_slope", "chirp_slope")
_LEAST_SLOPE_HZ_PER_S = 1e9  # Less, under a name without a unit, may be in MHz/us, or be a monopulse slope.

log = logging.getLogger(__name__)


def with_parameters(path: Path, source: Source, arrays: Mapping[str, Stored], name: str, others: list[str]) -> Source:
    """Add what the file says about the array `name`. Groups that hold only `others`, other signals, say nothing."""
    reals = {key.lower(): array for key, array in arrays.items() if array.dtype.kind in "iuf"}
    foreign = {group for other in others for group in _groups(other)} - set(_groups(name))
    reals = {key: array for key, array in reals.items() if foreign.isdisjoint(_groups(key))}

    def values(*keys: str) -> np.ndarray | None:
        return _nearest(reals, name, keys)

    def number(*keys: str, unit: str = "", lowest: float = -math.inf, highest: float = math.inf) -> float | None:
        found = values(*keys)
        if found is None or len(np.unique(found)) != 1 or not found[0]:
            return None
        if unit and not lowest <= found[0] <= highest:
            log.warning("%s: %s is %g, which cannot be in %s, so it is not used", path, keys[0], found[0], unit)
            return None
        return float(found[0])

    interval_s = number("pri", "pri_s", "prt", unit="seconds", lowest=0, highest=0.5)
    carrier_hz = number("fc", "carrier_hz", "frequency_hz", unit="Hz", lowest=1e6)
    rate_hz = number("fs", "sample_rate_hz", "sample_rate", unit="Hz", lowest=1)
    prf_hz = number("prf_hz", "prf") or (1 / interval_s if interval_s else None)
    lengths = [length for length in source.samples.shape if length > 2]
    if rate_hz and rate_hz <= HIGHEST_PRF_HZ and len(lengths) == 1:  # One series is sampled in slow time.
        prf_hz = prf_hz or rate_hz
    # A pulse radar's cells are one sample apart; those of an FMCW radar, which has a slope, are not.
    pulsed = rate_hz and rate_hz > HIGHEST_PRF_HZ and len(lengths) > 1 and values(*_SLOPES) is None
    positions, heights = values("antenna_positions"), values("antenna_heights")
    if heights is not None and (positions is None or len(positions) != len(heights)):
        raise InputError(f"{path} needs one of antenna_positions for each of its antenna_heights")
    slope = number(*_SLOPES) or 0
    slope_hz_per_s = slope if abs(slope) >= _LEAST_SLOPE_HZ_PER_S else number("slope_hz_per_s")
    return replace(
        source,
        prf_hz=prf_hz,
        wavelength_m=number("wavelength_m", "wavelength", "lambda") or (carrier_hz and SPEED_OF_LIGHT_MPS / carrier_hz),
        range_m=values("range_m", "range", "range_axis", "rangeaxis"),
        cell_size_m=SPEED_OF_LIGHT_MPS / (2 * rate_hz) if pulsed and rate_hz else None,
        frame_times_s=values("frame_times_s"),
        frame_period_s=number("frame_period_s", unit="seconds", lowest=0),
        antenna_positions=positions if positions is None or heights is None else np.stack([positions, heights], 1),
        channel_delays=values("channel_delays"),
        waveform=Waveform(sample_rate_hz=rate_hz, slope_hz_per_s=slope_hz_per_s),
    )


def _groups(name: str) -> list[str]:
    """`a/b` gives `a/b/` and `a/`. An array counts as the group of its attributes."""
    parts = name.lower().split("/")
    return ["/".join(parts[:depth]) + "/" for depth in range(len(parts), 0, -1)]


def _nearest(arrays: Mapping[str, Stored], name: str, keys: Collection[str]) -> np.ndarray | None:
    """The first of `keys` on `name`, beside it or above it; failing that, in other groups if they all agree."""
    near = [group + key for group in [*_groups(name), ""] for key in keys if group + key in arrays]
    found = near[:1] or [each for each in arrays if each.rpartition("/")[2] in keys]
    # A parameter has at most one value for each cell, frame or pulse.
    found = [each for each in found if sum(length > 1 for length in arrays[each].shape) <= 1]
    values = [whole(arrays[each]).astype(float).ravel() for each in found]
    return values[0] if values and all(np.array_equal(each, values[0]) for each in values) else None
