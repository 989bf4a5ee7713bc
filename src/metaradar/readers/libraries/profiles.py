"""Labelled range profiles from an NPZ, MAT or CSV file."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.formats.arrays import OPENERS, load_arrays
from metaradar.readers.formats.text_table import find_table
from metaradar.readers.libraries.profile_table import table_arrays
from metaradar.readers.stored import reading

SCALES = ("auto", "amplitude", "power", "db")
ASSUMED_PEAK_DB = 25.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Profiles:
    """Linear amplitudes `[profiles, cells]`, with a text label and perhaps an aspect for each."""

    amplitude: np.ndarray
    labels: np.ndarray
    azimuth_deg: np.ndarray | None


def holds_profiles(path: str | Path) -> bool:
    """Whether a library file has a profile in each row, and not a scatterer."""
    path = Path(path)
    if path.suffix.lower() in OPENERS:
        return True
    with reading(path):
        table = find_table(path)
    return table.width > 10 and "amplitude" not in (table.names or [])


def read_profiles(path: str | Path, scale: str = "auto") -> Profiles:
    """Read arrays named `profiles`, `labels` and `azimuth_deg`, or a table with a `label` column.

    Args:
        scale: What the values are. `auto` takes them as amplitudes, or as logarithmic if any is negative.
            It refuses positive values that could be decibels.
    """
    if scale not in SCALES:
        raise InputError(f"the profile scale must be one of {', '.join(SCALES)}, not {scale!r}")
    path = Path(path)
    is_table = path.suffix.lower() not in OPENERS
    arrays = table_arrays(path) if is_table else load_arrays(path, ["profiles", "labels"], ["azimuth_deg"])
    labels, values = _texts(arrays["labels"]), arrays["profiles"]
    if not values.size:
        raise InputError(f"{path} holds no profiles")
    if values.ndim != 2 or len(labels) not in values.shape or values.dtype.kind not in "fciu":
        raise InputError(f"{path}: profiles must be numbers in [{len(labels)} labels, cells], not {values.shape}")
    values = values if len(values) == len(labels) else values.T
    if (labels == "").any():
        raise InputError(f"{path}: profile {(labels == '').argmax() + 1} has no label")
    bad = ~np.isfinite(values).all(1)
    azimuth_deg = arrays.get("azimuth_deg")
    if azimuth_deg is not None:
        azimuth_deg = azimuth_deg.ravel()
        if len(azimuth_deg) != len(labels) or azimuth_deg.dtype.kind not in "fiu":
            raise InputError(f"{path}: azimuth_deg must have one number for each of the {len(labels)} profiles")
        bad |= ~np.isfinite(azimuth_deg)
    if bad.any():
        raise InputError(f"{path}: profile {bad.argmax() + 1} has a value that is not a finite number")
    return Profiles(_amplitude(path, values, scale), labels, azimuth_deg)


def _texts(labels: np.ndarray) -> np.ndarray:
    """Labels as text. MATLAB pads them with spaces, and stores whole numbers as floats."""
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        return np.array([f"{label:.15g}" if np.isfinite(label) else "" for label in labels])
    if labels.dtype.kind == "S":
        labels = np.char.decode(labels, "utf-8", "replace")
    return pd.Series(labels.astype(str), dtype=str).str.strip().str.normalize("NFC").to_numpy(str)


def _could_be_decibels(values: np.ndarray) -> bool:
    """Positive values of the size of decibels, whose peaks stand lower above the rest than a vehicle's amplitudes."""
    peak = np.median(values.max(1))
    return bool(values.min() >= 0 and values.max() < 200 and 10 <= peak < 5 * np.median(values))


def _amplitude(path: Path, values: np.ndarray, scale: str) -> np.ndarray:
    scale = "amplitude" if np.iscomplexobj(values) and scale == "auto" else scale
    values = np.abs(values).astype(float) if np.iscomplexobj(values) else values.astype(float)
    below_peak = values - values.max(1, keepdims=True)
    if scale == "db":
        return 10 ** (below_peak / 20)
    if scale == "auto" and _could_be_decibels(values):
        raise InputError(
            f"{path} has values from {values.min():.3g} to {values.max():.3g} with low peaks, as decibels have: "
            "set data.profile_scale to db, amplitude or power"
        )
    if values.min() >= 0:
        return np.sqrt(values) if scale == "power" else values
    if scale != "auto":
        raise InputError(f"{path} has negative values, so they are not {scale}: set data.profile_scale=db if in dB")
    peak = -np.median(below_peak)
    if peak > 6 or peak == 0:
        log.warning("%s has negative values: reading them as decibels", path)
        return 10 ** (below_peak / 20)
    log.warning(
        "%s has negative values: reading them as a log scale, peaks %g dB above the median", path, ASSUMED_PEAK_DB
    )
    return 10 ** (below_peak * ASSUMED_PEAK_DB / peak / 20)
