"""Cutting work into pieces that suit the device."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def batch_size(device: torch.device, on_cpu: int) -> int:
    """Items to process at once: few enough for a CPU's cache, or enough to fill a GPU."""
    return max(1, on_cpu) * (1 if device.type == "cpu" else 128)


def each_piece(work: Callable[[Piece], Result], pieces: Iterable[Piece], device: torch.device) -> Iterator[Result]:
    """`map` without gradients, with one piece on each of torch's CPU threads.

    Torch factorises a batch of small matrices on one thread, so whole pieces share the cores far better. Short
    element-wise work is faster in a plain loop, because torch's own threads spin for a few milliseconds after use.
    """
    pieces, threads, work = list(pieces), torch.get_num_threads(), torch.no_grad()(work)
    if device.type != "cpu" or min(threads, len(pieces)) < 2:
        yield from map(work, pieces)
        return
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def at_callers_precision(piece: Piece) -> Result:
        with torch.autocast("cpu", *precision):
            return work(piece)

    try:
        yield from _pool(threads, os.getpid()).map(at_callers_precision, pieces)
    finally:
        # A worker's setting also becomes the default of threads that start later.
        torch.set_num_threads(threads)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Starting threads costs as much as a small job. A forked `process` has none of its parent's."""
    return ThreadPoolExecutor(threads, initializer=_use_one_thread)


def _use_one_thread() -> None:
    torch.get_num_threads()  # the first call in a thread applies the default, and would undo the next line
    torch.set_num_threads(1)
