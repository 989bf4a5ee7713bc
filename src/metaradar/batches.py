"""Cutting work into pieces that suit the device."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# These bind the calling thread alone. `torch.set_num_threads` would also bind every later thread of the program.
_TORCH = ctypes.CDLL(torch._C.__file__)
_LIMITS = [
    getattr(_TORCH, name) for name in ("omp_set_num_threads", "MKL_Set_Num_Threads_Local") if hasattr(_TORCH, name)
]


def batch_size(device: torch.device, on_cpu: int) -> int:
    """Items to process at once: few enough for a CPU's cache, or enough to fill a GPU."""
    return max(1, on_cpu) * (1 if device.type == "cpu" else 128)


def piece_size(device: torch.device, on_cpu: int, items: int) -> int:
    """A `batch_size` for `each_piece`, down to a quarter of it if that gives every thread a share of the `items`."""
    share = -(-items // torch.get_num_threads()) if device.type == "cpu" else items
    return min(batch_size(device, on_cpu), max(share, on_cpu // 4, 1))


def each_piece(work: Callable[[Piece], Result], pieces: Iterable[Piece], device: torch.device) -> Iterator[Result]:
    """`map` without gradients, with one piece on each of torch's CPU threads.

    Torch factorises a batch of small matrices on one thread, so whole pieces share the cores far better. Short
    element-wise work is faster in a plain loop, because torch's own threads spin for a few milliseconds after use.
    """
    pieces, threads, work = list(pieces), torch.get_num_threads(), torch.no_grad()(work)
    if device.type != "cpu" or min(threads, len(pieces)) < 2 or not _LIMITS:
        yield from map(work, pieces)
        return
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def at_callers_precision(piece: Piece) -> Result:
        with torch.autocast("cpu", *precision):
            return work(piece)

    yield from _pool(threads, os.getpid()).map(at_callers_precision, pieces)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Starting threads costs as much as a small job. A forked `process` has none of its parent's."""
    return ThreadPoolExecutor(threads, initializer=_use_one_thread)


def _use_one_thread() -> None:
    torch.get_num_threads()  # the first call in a thread applies the default, and would undo the limits
    for limit in _LIMITS:
        limit(1)
