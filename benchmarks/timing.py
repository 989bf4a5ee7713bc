"""What the speed benchmarks share.

With `--cpu` they count CPU time, which on one thread hardly depends on what else the machine does. With `--tiny`, each
runs once at toy sizes, and its times mean nothing.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
import pandas as pd
import torch

T = TypeVar("T")
Row = dict[str, object]
TINY, CPU = "--tiny" in sys.argv, "--cpu" in sys.argv


def arguments() -> list[str]:
    return [each for each in sys.argv[1:] if each not in ("--tiny", "--cpu")]


def sized(full: T, tiny: T) -> T:
    return tiny if TINY else full


def clock() -> float:
    if not CPU:
        return time.perf_counter()
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The best of several runs."""
    times = []
    for _ in range(sized(repeats, 1)):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def side_by_side(*works: Callable[[], object], repeats: int = 5) -> list[float]:
    """The best time of each. They take turns, so that a busy moment on the machine slows them alike."""
    return np.min([[seconds(work, 2) for work in works] for _ in range(sized(repeats, 1))], 0).tolist()


def python_seconds(*arguments: str, repeats: int = 1, checkout: str | None = None) -> float:
    """The time of a Python process, from start to exit. It takes the package from `checkout`, if one is given."""
    variables = os.environ | ({"PYTHONPATH": f"{checkout}/src"} if checkout else {})
    command = [sys.executable, *arguments]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=variables), repeats)


def in_own_process(work: Callable[..., T], *arguments: object) -> T:
    # A spawned process would start with this one's peak memory.
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(work, arguments)


def _time_and_memory(work: Callable[[int], object], warm_up: int, size: int) -> tuple[float, float]:
    work(warm_up)
    return seconds(lambda: work(size), 1), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def at_ten_times(name: str, work: Callable[[int], object], warm_up: int, size: int) -> Row:
    """Time and peak memory at `size` and at ten times that, each in a process of its own."""
    (small_s, small_mib), (large_s, large_mib) = (
        in_own_process(_time_and_memory, work, warm_up, each) for each in (size, 10 * size)
    )
    times = {"work": name, "size": size, "s": small_s, "s_at_10x": large_s}
    each_kb = (large_mib - small_mib) * 2**20 / 1e3 / (9 * size)
    return times | {"mib": small_mib, "mib_at_10x": large_mib, "kb_for_each_more": each_kb}


def row(work: str, ours_s: float, peer_s: float = np.nan, note: str = "") -> Row:
    return {"work": work, "ours_ms": 1e3 * ours_s, "peer_ms": 1e3 * peer_s, "faster": peer_s / ours_s, "note": note}


def show(rows: Iterable[Row]) -> None:
    print(f"{torch.get_num_threads()} threads, {'CPU' if CPU else 'elapsed'} time")
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
