"""The error raised for anything a user can put right."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A bad file, array or setting. The message is one line that names the cause."""


@contextmanager
def settings_of(owner: str) -> Iterator[None]:
    """Report a setting that a call does not take as bad input."""
    try:
        yield
    except TypeError as error:
        cause = re.sub(r"got (an unexpected|multiple values for) keyword argument", "it takes no", str(error))
        raise InputError(f"bad setting for {owner}: {cause.split('() ')[-1]}") from error


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """`value`, if it is a whole number within these bounds."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least} up" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def positive_number(name: str, value: Any) -> float:
    """`value`, if it is a finite number above 0."""
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)
