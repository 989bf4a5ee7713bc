"""The error raised for anything a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A bad file, array or setting. The message is one line that names the cause."""


@contextmanager
def settings_of(owner: str) -> Iterator[None]:
    """Report a setting that a call does not take as bad input."""
    try:
        yield
    except TypeError as error:
        raise InputError(f"bad setting for {owner}: {str(error).split('() ')[-1]}") from error
