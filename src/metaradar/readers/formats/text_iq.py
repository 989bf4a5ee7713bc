"""IQ samples as text, one pulse to a row. The rows are converted once, to a temporary file that is read in parts."""

import cmath
import math
import re
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.table import Row, TextTable, find_table, is_number, parse_complex
from metaradar.readers.formats.variables import choose, iq_pairs, listing
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import Stored, mapped

_FIELDS_AT_ONCE = 2**16
_CELL_COLUMN = re.compile(r"(range_?)?(cell|bin|gate|channel)(_.*)?|range(_.*)?")


def read_text(path: Path, variable: Variable) -> Source:
    """Columns I and Q, complex columns, or I and Q by turns for several cells."""
    table = find_table(path)
    if table.names_in_comment and variable is None and not iq_pairs(table.names or []):
        table = replace(table, headings=None)  # A remark that happens to have a word for each column.
    names = table.names or [str(column) for column in range(table.width)]
    _, first = next(table.rows(), (0, []))
    if not any(map(is_number, first)):
        raise InputError(f"{path} holds no IQ samples: it has no rows of numbers")
    complex_names = [
        name for name, field in zip(names, first, strict=True) if is_number(field) and re.search(r"[ij]\)?$", field)
    ]
    pairs = iq_pairs(names)

    if variable is None and (complex_names == names or (table.names is None and table.width % 2 == 0)):
        chosen = names
    elif variable is None and len(pairs) > 1 and all(pair[0][-1].isdigit() for pair in pairs):
        chosen = [name for pair in pairs for name in pair]
    else:
        chosen = list(choose(path, names, [(name,) for name in complex_names] + pairs, variable))

    if twice := next((name for name, count in Counter(names).items() if count > 1 and name in chosen), None):
        raise InputError(f"{path} has two columns named {twice!r}: number them by cell, as in i0,q0,i1,q1")
    signals = {*chosen, *complex_names, *chain(*pairs)}
    cell_columns = [index for index, name in enumerate(names) if _CELL_COLUMN.fullmatch(name) and name not in signals]
    rows = _rows_of_one_cell(table, cell_columns)

    is_complex = chosen[0] in complex_names
    if len(chosen) == 1 and not is_complex:
        raise InputError(f"{path}: column {chosen[0]} is real: name both I and Q, with variable=[I,Q]")
    row_shape = (len(chosen),) if is_complex or len(chosen) == 2 else (len(chosen) // 2, 2)
    samples = _convert(path, rows, [names.index(name) for name in chosen], complex if is_complex else float, row_shape)
    return Source(samples, name=f"columns {listing(chosen)}")


def _rows_of_one_cell(table: TextTable, cell_columns: list[int]) -> Iterator[Row]:
    _, first = next(table.rows())
    for number, fields in table.rows():
        for column in cell_columns:
            if fields[column] != first[column]:
                raise InputError(f"{table.path}, line {number}: the rows mix cells: give each cell its own columns")
        yield number, fields


def _convert(path: Path, rows: Iterator[Row], columns: list[int], kind: type, row_shape: tuple[int, ...]) -> Stored:
    scratch = TemporaryFile()  # noqa: SIM115  It lives as long as the samples do.
    count = 0
    while (values := _numbers(path, islice(rows, max(1, _FIELDS_AT_ONCE // len(columns))), columns, kind)).size:
        scratch.write(values.tobytes())
        count += values.size // len(columns)
    scratch.flush()
    samples = mapped(lambda: np.memmap(scratch, kind, "r", shape=(count, *row_shape)))
    weakref.finalize(samples, scratch.close)
    return samples


def _numbers(path: Path, rows: Iterator[Row], columns: list[int], kind: type) -> np.ndarray:
    parse = parse_complex if kind is complex else float
    values = []
    for number, fields in rows:
        for column in columns:
            try:
                value = parse(fields[column])
            except ValueError:
                value = math.nan
            if not cmath.isfinite(value):
                raise InputError(f"{path}, line {number}: expected a finite number, found {fields[column][:40]!r}")
            values.append(value)
    return np.array(values, dtype=kind)
