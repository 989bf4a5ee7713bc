"""Text tables as people save them: any usual separator, title lines, empty rows, decimal commas."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.readers.stored import reading

_SEPARATORS = "\t;|, "  # Commas and spaces come last because they also occur inside fields.
_COMMENT = re.compile(r"[#%](?![A-Z/0]+[!?]|N/A)")  # Spreadsheets write a failed cell as #DIV/0! or #N/A.
_UNIT = re.compile(r"[(\[]?(|-|s|ms|m|m/s|v|mv|db|deg|hz|lsb|counts)[)\]]?", re.IGNORECASE)
_OPENING_LINES = 200
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = tuple[int, list[str]]  # A line number, counted from 1, and that line's fields.


@dataclass(frozen=True)
class TextTable:
    """Where a text file's rows are, and how they are written."""

    path: Path
    separator: str
    headings: list[str] | None
    width: int
    first_line: int
    decimal_comma: bool
    names_in_comment: bool

    @property
    def names(self) -> list[str] | None:
        return None if self.headings is None else [column_name(heading) for heading in self.headings]

    def rows(self) -> Iterator[Row]:
        """Every data row, `width` fields long, with decimal points."""
        for number, fields in _split(_lines(self.path), self.separator):
            if number < self.first_line or (_COMMENT.match(fields[0]) and len(fields) != self.width):
                continue
            if len(fields) > self.width:
                raise InputError(f"{self.path}, line {number}: {len(fields)} fields, but the table has {self.width}")
            if self.decimal_comma:
                fields = [field.replace(",", ".") if _DECIMAL_COMMA.fullmatch(field) else field for field in fields]
            yield number, fields + [""] * (self.width - len(fields))


def read_table(path: str | Path) -> pd.DataFrame:
    """A table with a header row. Names are in snake case, columns of numbers are numeric and empty fields are NaN."""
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
    for name in table.columns:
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


def find_table(path: Path) -> TextTable:
    """Work out the separator, the header and the first row from the opening lines."""
    lines = list(islice(_lines(path), _OPENING_LINES))
    splits = {separator: list(_split(lines, separator)) for separator in _SEPARATORS}
    if not all(splits.values()):
        raise InputError(f"{path} has no rows")
    separator = next((each for each, rows in splits.items() if _usual_width(rows) > 1), ",")
    rows = splits[separator]
    numbers = [sum(map(is_number, fields)) for _, fields in rows]
    usual_numbers = median_high(numbers[len(rows) // 2 :])
    first_usual = next(index for index, count in enumerate(numbers) if count >= usual_numbers)
    width = _usual_width(rows)

    opening = rows[: max(first_usual, 1)]
    wordy = [row for row in opening if len(_headings(row[1], separator)) >= width and not any(map(is_number, row[1]))]
    headers = [row for row in wordy if not all(map(_UNIT.fullmatch, row[1]))]
    header, in_comment = None, False
    if headers:
        header, in_comment = _headings(headers[-1][1], separator), bool(_COMMENT.match(headers[-1][1][0]))
        first_line, width = wordy[-1][0] + 1, len(header)
    else:  # A damaged first row is still a row, to be reported and not skipped as a title.
        damaged = [number for number, fields in opening if _is_partly_a_row(fields, width)]
        first_line = damaged[0] if damaged else rows[first_usual][0]
    data = [row for row in rows if row[0] >= first_line]
    return TextTable(path, separator, header, width, first_line, _has_decimal_comma(path, data), in_comment)


def column_name(heading: str) -> str:
    """`Range (m)` becomes `range_m`."""
    return "_".join(re.findall(r"\w+", heading.lower()))


def is_number(field: str) -> bool:
    """Whether a field is a real or complex number, with a decimal point or comma."""
    try:
        parse_complex(field.replace(",", "."))
    except ValueError:
        return False
    return any(map(str.isdigit, field)) or field.lower().lstrip("+-") in ("nan", "inf")


def parse_complex(field: str) -> complex:
    """A number as Python (`1+2j`) or MATLAB (`1 + 2i`) writes it."""
    return complex(re.sub(r"(?<=[\d.])i", "j", re.sub(r" *([-+]) *", r"\1", field)))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from (line.replace("\N{MINUS SIGN}", "-") for line in file)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: if it is a table, save it as UTF-8") from error


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((line.lstrip(" ") for line in lines), delimiter=separator, skipinitialspace=True)
    for raw in reader:
        fields = [field.strip() for field in raw]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield reader.line_num, fields


def _is_partly_a_row(fields: list[str], width: int) -> bool:
    partly_numeric = is_number(fields[0]) or (len(fields) == width and any(map(is_number, fields)))
    return partly_numeric and not _COMMENT.match(fields[0])


def _usual_width(rows: list[Row]) -> int:
    return median_high(len(fields) for _, fields in rows[len(rows) // 2 :])


def _headings(fields: list[str], separator: str) -> list[str]:
    """Between spaces, the mark before a header that `numpy.savetxt` wrote is a field, but heads no column."""
    return [field for field in fields if separator != " " or column_name(field)]


def _has_decimal_comma(path: Path, rows: list[Row]) -> bool:
    commas = [(number, field) for number, fields in rows for field in fields if _DECIMAL_COMMA.fullmatch(field)]
    if commas and all(_THOUSANDS_COMMA.fullmatch(field) for _, field in commas):
        raise InputError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals or thousands: "
            "save the file with decimal points and no thousands separators"
        )
    return bool(commas)
