"""A recording in words, for the terminal."""

import numpy as np

from metaradar.readers.recording import Recording

_ASSUMED = "assumed to be in that order; if not, name them, as in axes=[cells,pulses,frames]"
_SIGNS = {
    1: "positive Doppler is receding",
    -1: "positive Doppler is approaching",
    None: "unknown; set positive_doppler=approaching or receding",
}


def describe_recording(recording: Recording) -> dict[str, str]:
    """What was read and what was assumed, by heading."""
    layout, (frames, cells, pulses) = recording.layout, recording.shape
    stored = ", ".join(
        f"{length} {axis}" if isinstance(axis, str) else f"index {axis} of {length}"
        for axis, length in zip(layout.axes, layout.samples.shape, strict=True)
        if length > 1
    )
    spare = layout.length("pulses") % pulses
    speed_mps = recording.velocity_mps(np.array(0.5))
    return {
        "File": str(recording.path),
        "Read": f"{recording.name}: {stored} ({layout.samples.dtype.name})",
        **({"Axes": _ASSUMED} if recording.axes_assumed else {}),
        **({"Assumed": "; ".join(recording.notes)} if recording.notes else {}),
        **({"Channel": _channel(recording)} if recording.channels > 1 else {}),
        **({"Cells": f"by {layout.compression.name}"} if layout.compression else {}),
        "Frames": f"{frames} x {cells} cells x {pulses} pulses" + (f"; {spare} pulses left over" if spare else ""),
        "PRF": f"{recording.prf_hz:g} Hz" if recording.prf_hz else "unknown; set prf_hz",
        "Wavelength": f"{recording.wavelength_m:.4g} m" if recording.wavelength_m else "unknown; set wavelength_m",
        "Range": _range_span(recording),
        "Velocity": "unknown" if speed_mps is None else f"unambiguous within {speed_mps:.4g} m/s either way",
        "Sign": _SIGNS[recording.receding_sign],
        "Time": _time_span(recording),
        "Correction": str(recording.correction),
    }


def _channel(recording: Recording) -> str:
    if recording.channel is None:
        return f"all {recording.channels}: {recording.antennas or 'a uniform line'}; channel= picks one"
    return f"{recording.channel} of 0 to {recording.channels - 1}; channel= picks another, or all"


def _range_span(recording: Recording) -> str:
    if (range_m := recording.range_m) is not None:
        return f"{range_m[0]:g} to {range_m[-1]:g} m"
    if recording.layout.compression:
        return "unknown; set sample_rate_hz, and for FMCW slope_hz_per_s"
    return "unknown; set range_m and cell_size_m"


def _time_span(recording: Recording) -> str:
    frames, _, pulses = recording.shape
    starts_s = recording.time_s(np.array([0, frames - 1]))
    if starts_s is None:
        return "unknown"
    end_s = starts_s[1] + (pulses / recording.prf_hz if recording.prf_hz else 0)
    timed = recording.frame_period_s or recording.stored_times_s is not None or recording.layout.length("frames") == 1
    return f"{starts_s[0]:g} to {end_s:g} s" + ("" if timed else ", if frames have no gaps; set frame_period_s")


def show(lines: dict[str, str]) -> None:
    print("\n".join(f"{heading:<12}{text}" for heading, text in lines.items()))
