"""A text table with one range profile in each row, and a numbered column for each range cell."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.formats.fields import column_name
from metaradar.readers.formats.table import finite_numbers
from metaradar.readers.formats.text_table import find_table
from metaradar.readers.stored import reading

# Such as 7, cell7, -0.15 or r=0.15 m. The hyphen in cell-7 is no minus sign.
_NUMBERED = re.compile(r"[#% ]*(?P<stem>.*?)(?P<number>(?:(?<![a-z])-)?\d+[.,]?\d*(?:e[-+]?\d+)?)\D*")
_MOST_NUMBERED_NOTES = 2


def table_arrays(path: Path) -> dict[str, np.ndarray]:
    """`profiles`, `labels`, and `azimuth_deg` if the table has it."""
    with reading(path):
        layout = find_table(path)
        rows = [fields for _, fields in layout.rows()]
    # Cells are often headed 0, 1, 2..., and then the header looks like a row of data.
    headings = layout.headings or rows.pop(0)
    named = {column_name(heading): heading for heading in headings}
    label = named.get("label") or named.get("labels")
    if label is None:
        raise InputError(f"{path} needs a header row with a column named 'label'")
    cells = _cell_headings(path, headings)
    table = pd.DataFrame(rows, columns=headings).replace("", None)
    table = table.loc[:, ~table.columns.duplicated()]
    arrays = {
        "labels": table[label].fillna("").to_numpy(str),
        "profiles": finite_numbers(path, table, cells).to_numpy(),
    }
    if "azimuth_deg" in named:
        arrays["azimuth_deg"] = finite_numbers(path, table, [named["azimuth_deg"]]).to_numpy()
    return arrays


def _cell_headings(path: Path, headings: list[str]) -> list[str]:
    """The one series of numbered columns, such as c0, c1, c2, in rising order. Any other column is a note."""
    by_stem: dict[str, list[tuple[float, str]]] = {}
    for heading in headings:
        if match := _NUMBERED.fullmatch(heading.lower()):
            by_stem.setdefault(match["stem"], []).append((float(match["number"].replace(",", ".")), heading))
    series = [sorted(columns) for columns in by_stem.values() if len(columns) > _MOST_NUMBERED_NOTES]
    if not series:
        raise InputError(f"{path} has no numbered columns of range cells, such as 0, 1, 2 or cell0, cell1, cell2")
    if len(series) > 1:
        starts = " and ".join(repr(columns[0][1]) for columns in series[:2])
        raise InputError(f"{path} has series of columns that start at {starts}: keep one, of each cell's amplitude")
    numbers, cells = zip(*series[0], strict=True)
    steps = np.diff(numbers)
    if (uneven := abs(steps - np.median(steps)) >= np.median(steps) / 2).any():
        before, after = cells[uneven.argmax() :][:2]
        raise InputError(f"{path}: column {before!r} is followed by {after!r}, so a range cell is missing or repeated")
    return list(cells)
