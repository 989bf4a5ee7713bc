"""A text table with a header row, as a data frame."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.formats.text_table import find_table
from metaradar.readers.stored import reading


def read_table(path: str | Path, text: Collection[str] = ()) -> pd.DataFrame:
    """Names are in snake case, and empty fields are NaN. Columns of numbers are numeric, except those in `text`."""
    path = Path(path)
    with reading(path):
        layout = find_table(path)
        if layout.names is None:
            raise InputError(f"{path} has no header row that names its {layout.width} columns")
        table = pd.DataFrame([fields for _, fields in layout.rows()], columns=layout.names)
    table = table.loc[:, table.columns != ""]
    if table.columns.has_duplicates:
        raise InputError(f"{path} has two columns named {table.columns[table.columns.duplicated()][0]!r}")
    table = table.mask(table == "")
    for name in table.columns.difference(list(text)):
        with suppress(ValueError):
            table[name] = pd.to_numeric(table[name])
    return table


def finite_numbers(path: str | Path, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """These columns as floats, or an error that names the first value that is not one."""
    numbers = table[columns].apply(pd.to_numeric, errors="coerce").astype(float)
    if not (finite := np.isfinite(numbers.to_numpy())).all():
        row, column = np.argwhere(~finite)[0]
        value = table[columns[column]].iloc[row]
        problem = "is empty" if pd.isna(value) else f"is {str(value)!r}, not a finite number"
        raise InputError(f"{path}, data row {row + 1}: {columns[column]} {problem}")
    return numbers
