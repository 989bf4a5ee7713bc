"""A table of point scatterers: one row each, grouped into labelled views."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.formats.table import finite_numbers, read_table

COLUMNS = ("view", "label", "amplitude", "range_m", "cross_range_m")
ANGLES = ("depression_deg", "azimuth_deg")


def read_scatterers(path: str | Path) -> pd.DataFrame:
    """The table's `COLUMNS`, and those of `ANGLES` that it has. Labels are text."""
    table = read_table(path, text=("label", "view"))
    if missing := [name for name in COLUMNS if name not in table]:
        raise InputError(f"{path} has no column {missing[0]!r}: a scatterer table needs {', '.join(COLUMNS)}")
    table = table[[name for name in (*COLUMNS, *ANGLES) if name in table]]
    if (unnamed := table[["view", "label"]].isna()).any(axis=None):
        row, column = np.argwhere(unnamed)[0]
        raise InputError(f"{path}, data row {row + 1}: {unnamed.columns[column]} is empty")
    # Views are put in order by their numbers, unless that would make one view of 1.1 and 1.10.
    numbers = pd.to_numeric(table["view"], errors="coerce")
    table = table.assign(view=numbers) if numbers.nunique() == table["view"].nunique() else table
    table = table.assign(**finite_numbers(path, table, list(table.columns[2:])))
    if (table["amplitude"] < 0).any():
        raise InputError(f"{path} has negative amplitudes: give linear amplitudes, not decibels")
    table = table[table["amplitude"] > 0]
    if table.empty:
        raise InputError(f"{path} has no scatterer with an amplitude above zero")
    return table.assign(label=table["label"].astype(str).str.normalize("NFC"))
