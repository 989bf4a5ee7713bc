"""Labelled range profiles from an NPZ, MAT or CSV file."""

import logging
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat

from metaradar.errors import InputError
from metaradar.readers.arrays import OPENERS, load_arrays
from metaradar.readers.scatterers import finite_numbers
from metaradar.readers.stored import reading
from metaradar.readers.table import find_table

SCALES = ("auto", "amplitude", "power", "db")
LABEL_NAMES = ("label", "labels")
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
    """
    if scale not in SCALES:
        raise InputError(f"the profile scale must be one of {', '.join(SCALES)}, not {scale!r}")
    path = Path(path)
    arrays = load_arrays(path) if path.suffix.lower() in OPENERS else _table_arrays(path)
    if "labels" not in arrays and path.suffix.lower() == ".mat" and not h5py.is_hdf5(path):
        with reading(path):
            cells = loadmat(path, variable_names=["labels"], simplify_cells=True)
            arrays |= {name: np.asarray(cells[name]).astype(str) for name in cells.keys() & {"labels"}}
    if missing := [name for name in ("profiles", "labels") if name not in arrays]:
        raise InputError(
            f"{path} has no plain array of numbers or text named {missing[0]!r}; it has {', '.join(arrays) or 'none'}"
        )
    labels, values = _texts(arrays["labels"]), arrays["profiles"]
    if values.ndim != 2 or len(labels) not in values.shape or not values.size or values.dtype.kind not in "fciu":
        raise InputError(f"{path}: profiles must be numbers in [{len(labels)} labels, cells], not {values.shape}")
    values = values if len(values) == len(labels) else values.T
    bad = ~np.isfinite(values).all(1) | (labels == "")
    azimuth_deg = arrays.get("azimuth_deg")
    if azimuth_deg is not None:
        azimuth_deg = azimuth_deg.ravel()
        if len(azimuth_deg) != len(labels) or azimuth_deg.dtype.kind not in "fiu":
            raise InputError(f"{path}: azimuth_deg must have one number for each of the {len(labels)} profiles")
        bad |= ~np.isfinite(azimuth_deg)
    if bad.any():
        raise InputError(f"{path}: profile {bad.argmax() + 1} has no label, or a value that is not a finite number")
    return Profiles(_amplitude(path, values, scale), labels, azimuth_deg)


def _table_arrays(path: Path) -> dict[str, np.ndarray]:
    with reading(path):
        layout = find_table(path)
        rows = [fields for _, fields in layout.rows()]
    # Cells are often headed 0, 1, 2..., and then the header looks like a row of data.
    names = layout.names or [field.lower() for field in rows.pop(0)]
    table = pd.DataFrame(rows, columns=names).drop(columns="", errors="ignore")
    label = next((name for name in LABEL_NAMES if name in table), None)
    if label is None:
        raise InputError(f"{path} needs a header row with a column named 'label'")
    # The cells are the largest family of numbered columns, such as c0, c1, c2. Any other column is a note.
    parts = table.columns.str.extract(r"^(?P<stem>.*?)(?P<number>(?:^-)?\d+\.?\d*)\D*$").dropna()
    if parts.empty:
        raise InputError(f"{path} has no numbered columns of range cells, such as 0, 1, 2 or cell0, cell1, cell2")
    parts = parts[parts["stem"] == parts["stem"].mode()[0]]
    cells = table.columns[parts["number"].astype(float).sort_values().index]
    numbers = finite_numbers(path, table.mask(table == ""), [*cells, *{"azimuth_deg"} & set(table)])
    arrays = {"labels": table[label].to_numpy(str), "profiles": numbers[cells].to_numpy(float)}
    return arrays | {name: numbers[name].to_numpy(float) for name in {"azimuth_deg"} & set(table)}


def _texts(labels: np.ndarray) -> np.ndarray:
    """Labels as text. MATLAB pads them with spaces, and stores whole numbers as floats."""
    if labels.dtype == "U1" and labels.ndim == 2 and min(labels.shape) > 1:  # A version 7.3 character matrix
        labels = np.array(["".join(row) for row in labels])
    labels = labels.ravel()
    if labels.dtype.kind == "f":
        return np.array([f"{label:.15g}" if np.isfinite(label) else "" for label in labels])
    return pd.Series(labels.astype(str), dtype=str).str.strip().str.normalize("NFC").to_numpy(str)


def _amplitude(path: Path, values: np.ndarray, scale: str) -> np.ndarray:
    values = np.abs(values).astype(float) if np.iscomplexobj(values) else values.astype(float)
    below_peak = values - values.max(1, keepdims=True)
    if scale == "db":
        return 10 ** (below_peak / 20)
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
