"""Truth tables: which frames and cells of a recording hold a target."""

from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.formats.table import read_table


def read_truth(path: Path, frames: int, cells: int) -> np.ndarray:
    """Bool `[frames, cells]` from a table with `frame` and `cell` columns, counted from 0."""
    table = read_table(path)
    columns = []
    for name, count in (("frame", frames), ("cell", cells)):
        if name not in table:
            raise InputError(f"{path} needs a {name} column; it has {', '.join(map(str, table.columns))}")
        values = pd.to_numeric(table[name], errors="coerce")
        if not (valid := values.isin(range(count))).all():
            raise InputError(f"{path} has the {name} {table[name][~valid].iloc[0]}, not one from 0 to {count - 1}")
        columns.append(values.to_numpy(int))
    targets = np.zeros((frames, cells), bool)
    targets[tuple(columns)] = True
    return targets
