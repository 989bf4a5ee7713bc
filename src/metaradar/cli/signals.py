"""SIGTERM stops a command as Ctrl-C does: at once, with its scratch files removed and a status that says so."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Terminated(SystemExit):
    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


def _stop(*_: Any) -> None:
    for rank in multiprocessing.active_children():
        rank.terminate()
    raise Terminated


def stop_on_sigterm() -> Any:
    """Returns the handler that was replaced. Only the main thread can have one."""
    return signal.signal(signal.SIGTERM, _stop) if threading.current_thread() is threading.main_thread() else None


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    earlier = stop_on_sigterm()
    try:
        yield
    finally:
        if earlier is not None:
            signal.signal(signal.SIGTERM, earlier)
