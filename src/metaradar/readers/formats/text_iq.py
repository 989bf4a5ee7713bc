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
from metaradar.readers.formats.fields import is_complex, is_number, parse_complex
from metaradar.readers.formats.text_table import Row, TextTable, find_table
from metaradar.readers.formats.variables import choose, iq_pairs, listing
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import Stored, mapped

_FIELDS_AT_ONCE = 2**16
_OPENING_ROWS = 200
_WHOLE = re.compile(r"-?(0|[1-9]\d*)")
_CELL_COLUMN = re.compile(r"(range_?)?(cell|bin|gate|channel)(_.*)?|range(_.*)?")


def read_text(path: Path, variable: Variable) -> Source:
    """Columns I and Q, complex columns, or I and Q by turns for several cells."""
    table = find_table(path)
    if table.headings and table.headings[0].startswith(("#", "%")) and not (variable or iq_pairs(table.names or [])):
        table = replace(table, headings=None)  # A remark that happens to have a word for each column.
    opening = list(islice(table.rows(), _OPENING_ROWS))
    if not opening or not any(map(is_number, opening[0][1])):
        raise InputError(f"{path} holds no IQ samples: it has no rows of numbers")
    if table.headings is None and _starts_with_column_numbers(path, opening):
        table = replace(table, headings=opening.pop(0)[1], first_line=opening[0][0])
    names = table.names or [str(column) for column in range(table.width)]
    # MATLAB and spreadsheets write a value with no imaginary part as a real number.
    complex_names = [name for at, name in enumerate(names) if any(is_complex(fields[at]) for _, fields in opening)]
    pairs, columns = iq_pairs(names), [name for name in names if name]
    unnamed = columns == [str(column) for column in range(len(columns))]

    if variable is None and unnamed and not complex_names:
        _check_commas_separate(table, opening)
    if variable is None and (complex_names == columns or (unnamed and not complex_names and len(columns) % 2 == 0)):
        chosen = columns
    elif variable is None and len(pairs) > 1 and all(pair[0][-1].isdigit() for pair in pairs):
        chosen = [name for pair in pairs for name in pair]
    else:
        chosen = list(choose(path, names, [(name,) for name in complex_names] + pairs, variable))

    if twice := next((name for name, count in Counter(names).items() if count > 1 and name in chosen), None):
        raise InputError(f"{path} has two columns named {twice!r}: number them by cell, as in i0,q0,i1,q1")
    signals = {*chosen, *complex_names, *chain(*pairs)}
    cell_columns = [index for index, name in enumerate(names) if _CELL_COLUMN.fullmatch(name) and name not in signals]
    rows = _rows_of_one_cell(table, cell_columns)

    kind = complex if chosen[0] in complex_names else float
    if len(chosen) == 1 and kind is float:
        raise InputError(f"{path}: column {chosen[0]} is real: name both I and Q, with variable=[I,Q]")
    row_shape = (len(chosen),) if kind is complex or len(chosen) == 2 else (len(chosen) // 2, 2)
    samples = _convert(path, rows, [names.index(name) for name in chosen], kind, row_shape)
    return Source(samples, name=f"columns {listing(chosen)}")


def _starts_with_column_numbers(path: Path, opening: list[Row]) -> bool:
    """Whether the first row is the header that pandas gives unnamed columns: 0, 1, 2, after a blank for any index."""
    (line, first), rest = opening[0], opening[1:]
    headings = first if first[0] else first[1:]
    if not rest or headings != [str(column) for column in range(len(headings))]:
        return False
    if first[0] and all(field.lstrip("-").isdigit() for _, fields in rest for field in fields):
        raise InputError(
            f"{path}, line {line}: {listing(first)} could be samples or the columns' numbers: "
            "give the file a header of names, such as I,Q"
        )
    return True


def _check_commas_separate(table: TextTable, opening: list[Row]) -> None:
    """Refuse decimal commas that passed for separators: what follows one has no sign, and may start with a zero."""
    if table.separator != "," or table.width % 2:
        return
    wholes, decimals = ([field for _, fields in opening for field in fields[side::2]] for side in (0, 1))
    if not all(re.fullmatch(r"\d*", field) for field in decimals) or not all(map(_WHOLE.fullmatch, wholes)):
        return
    signed_alone = len(opening) >= 32 and sum(field.startswith("-") for field in wholes) > len(wholes) / 4
    if signed_alone or any(re.match(r"0\d", field) for field in decimals):
        raise InputError(
            f"{table.path}: the commas look like decimal commas, not separators. If it holds I and Q, "
            "put semicolons between them, or give the file the header I,Q"
        )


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
