"""Single fields of a text table: numbers and column names."""

import re

_REAL = r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"\(?[-+]?(?:{_REAL}(?:[ij]|[-+]{{1,2}}{_REAL}[ij])?|nan|inf)\)?", re.IGNORECASE)
_SPACED_SIGN = re.compile(rf"(?<=[\d.]) *([-+]) *(?=-?{_REAL}[ij]\b)", re.IGNORECASE)


def tidy(line: str) -> str:
    """A line with plain minus signs, and with MATLAB's `1 + 2i` closed up so that it stays one field."""
    line = line.replace("\N{MINUS SIGN}", "-").lstrip(" ")
    return _SPACED_SIGN.sub(r"\1", line) if "i" in line or "j" in line else line


def is_number(field: str) -> bool:
    """Whether a field is a real or complex number, with decimal points or commas."""
    return bool(_NUMBER.fullmatch(field))


def is_complex(field: str) -> bool:
    return is_number(field) and field.rstrip(")")[-1] in "ijIJ"


def parse_complex(field: str) -> complex:
    """A number as Python (`1+2j`) or MATLAB (`1+2i`) writes it. A `%f+%fi` format writes `1+-2i`."""
    return complex(field.lower().replace("i", "j").replace("+-", "-"))


def column_name(heading: str) -> str:
    """`Range (m)` becomes `range_m`."""
    return "_".join(re.findall(r"\w+", heading.lower()))
