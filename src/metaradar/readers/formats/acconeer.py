"""Acconeer A121 and A111 recordings from the Exploration Tool. A sweep is a pulse, and a distance point is a cell."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.variables import choose
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import Stored, whole
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS

_CARRIER_HZ = 60.5e9
_FRAME = "/result/frame"

log = logging.getLogger(__name__)


def is_a121(arrays: Mapping[str, Stored]) -> bool:
    return "server_info" in arrays and any(name.endswith(_FRAME) for name in arrays)


def a121_source(path: Path, arrays: Mapping[str, Stored], variable: Variable) -> Source:
    """The frames of one sensor in one session."""
    entries = [name for name in arrays if name.endswith(_FRAME)]
    name = choose(path, entries, [(entry,) for entry in entries], variable)[0]
    entry = name.removesuffix(_FRAME)
    session, group, _ = entry.rsplit("/", 2)

    document = partial(_document, arrays)

    # The oldest files keep their one session's configuration at the top.
    groups = document("session_config" if "session_config" in arrays else f"{session}/session_config")["groups"]
    sensor = groups[int(group.removeprefix("group_"))][str(whole(arrays[f"{entry}/sensor_id"]).item())]
    metadata = document(f"{entry}/metadata")
    points = [part["start_point"] + part["step_length"] * np.arange(part["num_points"]) for part in sensor["subsweeps"]]
    ticks = whole(arrays[f"{entry}/result/tick"])
    times_s = (ticks - ticks[:1]) / document("server_info")["ticks_per_second"]
    source = Source(
        arrays[name],
        axes=("frames", "pulses", "cells"),
        name=name,
        prf_hz=sensor["sweep_rate"] or metadata["max_sweep_rate"],  # With no rate set, it sweeps as fast as it can.
        wavelength_m=SPEED_OF_LIGHT_MPS / _CARRIER_HZ,
        range_m=np.concatenate(points) * metadata["base_step_length_m"],
        frame_times_s=times_s,
        positive_doppler="receding",
    )
    if source.samples.shape[1] > 1:
        return source
    # With one sweep a frame, the frames are the slow time.
    prf_hz = _frame_rate_hz(path, times_s) or sensor.get("frame_rate")
    return replace(source, axes=("pulses", 0, "cells"), prf_hz=prf_hz, frame_times_s=None)


def is_a111(arrays: Mapping[str, Stored]) -> bool:
    return {"sensor_config_dump", "session_info", "data"} <= arrays.keys()


def a111_source(path: Path, arrays: Mapping[str, Stored]) -> Source:
    """The IQ service's `[sweeps, sensors, distances]`."""
    if arrays["data"].dtype.kind != "c":
        raise InputError(f"{path} is an A111 recording with no phase: only those of the IQ service can be read")
    session, rate_hz = _document(arrays, "session_info"), _document(arrays, "sensor_config_dump").get("update_rate")
    if not rate_hz and "sample_times" in arrays:  # These are the computer's times, and less even than the sensor.
        rate_hz = _frame_rate_hz(path, whole(arrays["sample_times"]))
    return Source(
        arrays["data"],
        axes=("pulses", "channels", "cells"),
        name="data",
        prf_hz=rate_hz,
        wavelength_m=SPEED_OF_LIGHT_MPS / _CARRIER_HZ,
        range_m=session["range_start_m"] + np.linspace(0, session["range_length_m"], arrays["data"].shape[-1]),
        analogue_iq=False,
    )


def _document(arrays: Mapping[str, Stored], key: str) -> dict[str, Any]:
    return json.loads(whole(arrays[key]).item())


def _frame_rate_hz(path: Path, times_s: np.ndarray) -> float | None:
    steps_s = np.diff(times_s)
    if not len(steps_s) or (usual_s := float(np.median(steps_s))) <= 0:
        return None
    if uneven := np.count_nonzero(abs(steps_s - usual_s) > usual_s / 2):
        log.warning("%s: %d of %d sweeps come early or late, which smears the Doppler", path, uneven, len(steps_s))
    return 1 / usual_s
