"""A table of point scatterers: one row each, grouped into labelled views."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.table import read_table

COLUMNS = ("view", "label", "amplitude", "range_m", "cross_range_m")
ANGLES = ("depression_deg", "azimuth_deg")


def read_scatterers(path: str | Path) -> pd.DataFrame:
    """The table's `COLUMNS`, and those of `ANGLES` that it has. Labels are text."""
    table = read_table(path)
    if missing := [name for name in COLUMNS if name not in table]:
        raise InputError(f"{path} has no column {missing[0]!r}: a scatterer table needs {', '.join(COLUMNS)}")
    table = table[[name for name in (*COLUMNS, *ANGLES) if name in table]]
    if (unnamed := table[["view", "label"]].isna()).any(axis=None):
        row, column = np.argwhere(unnamed)[0]
        raise InputError(f"{path}, data row {row + 1}: {unnamed.columns[column]} is empty")
    table = table.assign(**finite_numbers(path, table, list(table.columns[2:])))
    if (table["amplitude"] < 0).any():
        raise InputError(f"{path} has negative amplitudes: give linear amplitudes, not decibels")
    table = table[table["amplitude"] > 0]
    if table.empty:
        raise InputError(f"{path} has no scatterer with an amplitude above zero")
    return table.assign(label=table["label"].astype(str).str.normalize("NFC"))


def finite_numbers(path: str | Path, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """These columns as floats, or an error that names the first value that is not one."""
    numbers = table[columns].apply(pd.to_numeric, errors="coerce").astype(float)
    if not (finite := np.isfinite(numbers.to_numpy())).all():
        row, column = np.argwhere(~finite)[0]
        value = table[columns[column]].iloc[row]
        problem = "is empty" if pd.isna(value) else f"is {str(value)!r}, not a finite number"
        raise InputError(f"{path}, data row {row + 1}: {columns[column]} {problem}")
    return numbers
