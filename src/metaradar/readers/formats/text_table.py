"""Where the rows of a text table are. The `csv` module splits them; nothing in a row is skipped without a word."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

from metaradar.errors import InputError
from metaradar.readers.formats.fields import column_name, is_number, tidy

_SEPARATORS = "\t;|, "
_OPENING_LINES = 200
_COMMENT = re.compile(r"[#%](?![A-Z/0]+[!?]|N/A)")  # Spreadsheets write a failed cell as #DIV/0! or #N/A.
_UNIT = re.compile(r"[(\[]?(|-|s|ms|m|m/s|v|mv|db|deg|hz|lsb|counts)[)\]]?", re.IGNORECASE)
_SCALE = re.compile(r"1\.0e[-+]\d+ \*\s*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
_THOUSANDS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = tuple[int, list[str]]  # A line number, counted from 1, and that line's fields.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextTable:
    """A table's separator, its header if it has one, its number of columns and the line of its first row."""

    path: Path
    separator: str
    headings: list[str] | None
    width: int
    first_line: int
    decimal_comma: bool

    @property
    def names(self) -> list[str] | None:
        return None if self.headings is None else [column_name(heading) for heading in self.headings]

    def rows(self) -> Iterator[Row]:
        """Every data row, `width` fields long, with decimal points."""
        for number, fields in _split(_lines(self.path), self.separator):
            if number < self.first_line or _is_comment(fields, self.width):
                continue
            if fields[0].lower() in ("mean", "average") or any(map(_TOTAL.fullmatch, fields)):
                log.warning("%s, line %d is a summary of other rows, so it is left out", self.path, number)
                continue
            if len(fields) > self.width:
                raise InputError(f"{self.path}, line {number}: {len(fields)} fields, but the table has {self.width}")
            if self.decimal_comma:
                fields = [field.replace(",", ".") if is_number(field) else field for field in fields]
            yield number, fields + [""] * (self.width - len(fields))


def find_table(path: Path) -> TextTable:
    """The separator is the one that leaves fewest digits outside numbers. The header is the last row of words."""
    lines = list(islice(_lines(path), _OPENING_LINES))
    if scale := next(filter(_SCALE.fullmatch, lines), None):
        raise InputError(f"{path} is MATLAB's display, rounded and scaled by {scale.split()[0]}: use writematrix")
    splits = {separator: list(_split(lines, separator)) for separator in _SEPARATORS}
    if not all(splits.values()):
        raise InputError(f"{path} has no rows")
    separator = min(splits, key=lambda each: _misfit(splits[each]))
    rows = splits[separator]
    width = median_high(len(fields) for _, fields in _later(rows))
    numbers = median_high(sum(map(is_number, fields)) for _, fields in _later(rows))
    first = next(at for at, (_, fields) in enumerate(rows) if sum(map(is_number, fields)) >= numbers)

    opening = [(number, _unmarked(fields, separator)) for number, fields in rows[: max(first, 1)]]
    units = [row for row in opening if all(map(_UNIT.fullmatch, row[1]))]
    wordy = [row for row in opening if len(row[1]) >= width and row not in units and not any(map(is_number, row[1]))]
    header = wordy[-1][1] if wordy else None
    if header:
        first_line, width = max(wordy + units)[0] + 1, len(header)
    else:  # A damaged first row is still a row, to be reported and not skipped as a title.
        first_line = next((number for number, fields in rows[:first] if _is_row(fields, width)), rows[first][0])

    data = [(number, field) for number, fields in rows if number >= first_line for field in fields]
    commas = [(number, field) for number, field in data if "," in field and is_number(field)]
    if commas and all(_THOUSANDS_COMMA.fullmatch(field) for _, field in commas):
        raise InputError(
            f"{path}, line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals or thousands: "
            "save the file with decimal points and no thousands separators"
        )
    return TextTable(path, separator, header, width, first_line, bool(commas))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from map(tidy, file)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: if it is a table, save it as UTF-8") from error


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for raw in reader:
        fields = [field.strip() for field in raw]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield reader.line_num, fields


def _later(rows: list[Row]) -> list[Row]:
    """Rows that are past any title."""
    return rows[len(rows) // 2 :]


def _misfit(rows: list[Row]) -> tuple[int, bool]:
    later = [fields for _, fields in _later(rows)]
    stray = [sum(len(re.findall(r"\d", field)) for field in fields if not is_number(field)) for fields in later]
    return median_high(stray), median_high(map(len, later)) == 1


def _is_comment(fields: list[str], width: int) -> bool:
    """A row that fits the table and has numbers is data even if it starts with the mark, as a label or an id may."""
    if not _COMMENT.match(fields[0]):
        return False
    return fields[0] in ("#", "%") or len(fields) > width or not any(is_number(each.lstrip("#% ")) for each in fields)


def _is_row(fields: list[str], width: int) -> bool:
    partly_numeric = is_number(fields[0]) or (len(fields) == width and any(map(is_number, fields)))
    return partly_numeric and not _COMMENT.match(fields[0])


def _unmarked(fields: list[str], separator: str) -> list[str]:
    """Between spaces, the mark before a header that `numpy.savetxt` wrote is a field, but heads no column."""
    return [" ".join(fields[:2]), *fields[2:]] if separator == " " and fields[0] in ("#", "%") else fields
