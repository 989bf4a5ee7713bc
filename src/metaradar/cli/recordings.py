"""What the commands that read a recording share: its settings, its description and a progress bar."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from metaradar.errors import InputError
from metaradar.readers.recording import Recording

_SETTINGS = (
    *("pulses", "variable", "axes", "correction"),
    *("prf_hz", "wavelength_m", "range_m", "cell_size_m", "frame_period_s"),
)


def reading_settings(config: DictConfig) -> dict[str, Any]:
    """The keyword arguments of `open_recording`. The reader may be a class or a plain function."""
    try:
        is_class = isinstance(get_object(config.reader._target_), type)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot import the reader {config.reader._target_}: {error}") from error
    settings: Any = OmegaConf.to_container(OmegaConf.masked_copy(config, list(_SETTINGS)), resolve=True)
    return {**settings, "reader": instantiate(config.reader, _partial_=not is_class, _convert_="all")}


def numbered_blocks(recording: Recording) -> Iterator[tuple[int, np.ndarray]]:
    """Each block with the number of its first frame."""
    first = 0
    with tqdm(total=recording.shape[0], unit="frame", delay=0.5, leave=False) as progress:
        for block in recording.blocks():
            yield first, block
            first += len(block)
            progress.update(len(block))


def describe(recording: Recording) -> dict[str, str]:
    """What was read and what was assumed, by heading."""
    layout, (frames, cells, pulses) = recording.layout, recording.shape
    stored = ", ".join(
        f"{length} {axis}" if isinstance(axis, str) else f"index {axis} of {length}"
        for axis, length in zip(layout.axes, layout.samples.shape, strict=True)
        if length > 1
    )
    spare = layout.length("pulses") % pulses
    range_m, times_s = recording.range_m, recording.time_s(np.array([0, frames - 1]))
    speed_mps = recording.velocity_mps(np.array(0.5))
    timed = recording.frame_period_s or recording.stored_times_s is not None or "frames" not in layout.axes
    return {
        "File": str(recording.path),
        "Read": f"{recording.name}: {stored} ({layout.samples.dtype.name})",
        "Frames": f"{frames} x {cells} cells x {pulses} pulses" + (f"; {spare} pulses left over" if spare else ""),
        "PRF": f"{recording.prf_hz:g} Hz" if recording.prf_hz else "unknown; set prf_hz",
        "Wavelength": f"{recording.wavelength_m:.4g} m" if recording.wavelength_m else "unknown; set wavelength_m",
        "Range": "unknown; set range_m and cell_size_m" if range_m is None else f"{range_m[0]:g} to {range_m[-1]:g} m",
        "Velocity": "unknown" if speed_mps is None else f"unambiguous within {speed_mps:.4g} m/s either way",
        "Time": "unknown"
        if times_s is None
        else f"{times_s[0]:g} to {times_s[1]:g} s" + ("" if timed else ", if frames have no gaps; set frame_period_s"),
        "Correction": str(recording.correction),
    }


def show(lines: dict[str, str]) -> None:
    print("\n".join(f"{heading:<12}{text}" for heading, text in lines.items()))
