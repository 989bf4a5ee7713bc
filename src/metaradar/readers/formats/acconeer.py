"""Acconeer A121 recordings from the Exploration Tool. A sweep is a pulse, and a distance point is a cell."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.readers.formats.variables import choose
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import Stored, whole
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS

_CARRIER_HZ = 60.5e9
_FRAME = "/result/frame"


def is_acconeer(arrays: Mapping[str, Stored]) -> bool:
    return "server_info" in arrays and any(name.endswith(_FRAME) for name in arrays)


def acconeer_source(path: Path, arrays: Mapping[str, Stored], variable: Variable) -> Source:
    """The frames of one sensor in one session."""
    entries = [name for name in arrays if name.endswith(_FRAME)]
    name = choose(path, entries, [(entry,) for entry in entries], variable)[0]
    entry = name.removesuffix(_FRAME)
    session, group, _ = entry.rsplit("/", 2)

    def document(key: str) -> dict[str, Any]:
        return json.loads(whole(arrays[key]).item())

    # The oldest files keep their one session's configuration at the top.
    groups = document("session_config" if "session_config" in arrays else f"{session}/session_config")["groups"]
    sensor = groups[int(group.removeprefix("group_"))][str(whole(arrays[f"{entry}/sensor_id"]).item())]
    metadata = document(f"{entry}/metadata")
    points = [part["start_point"] + part["step_length"] * np.arange(part["num_points"]) for part in sensor["subsweeps"]]
    ticks = whole(arrays[f"{entry}/result/tick"])
    return Source(
        arrays[name],
        axes=("frames", "pulses", "cells"),
        name=name,
        prf_hz=sensor["sweep_rate"] or metadata["max_sweep_rate"],  # With no rate set, it sweeps as fast as it can.
        wavelength_m=SPEED_OF_LIGHT_MPS / _CARRIER_HZ,
        range_m=np.concatenate(points) * metadata["base_step_length_m"],
        frame_times_s=(ticks - ticks[:1]) / document("server_info")["ticks_per_second"],
        positive_doppler="receding",
    )
