"""Keeping two commands out of one directory."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from metaradar.errors import InputError


@contextmanager
def held(directory: Path) -> Iterator[None]:
    """The system frees the lock when the process ends, so a killed run never blocks its own resumption."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    path = directory / ".lock"
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another command is writing to {directory}; wait for it, or choose another") from None
        except OSError:
            pass  # Some cluster file systems have no locks.
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
