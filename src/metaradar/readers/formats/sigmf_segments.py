"""Where the capture segments of a SigMF recording lie in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError

_CLOCK_JITTER_S = 0.1  # A segment's date often comes from the computer, and not from the receiver.
_MOST_LOST = 100  # for each pulse that was kept


@dataclass(frozen=True)
class Segments:
    """Runs of pulses with gaps between them.

    Attributes:
        edges: `[segments + 1]`, the pulses in the file at which they start and the last ends.
        delays: `[segments]`, the pulses that were lost before each.
    """

    edges: np.ndarray
    delays: np.ndarray

    @classmethod
    def of(
        cls, path: Path, captures: list[dict[str, Any]], samples: int, cells: int, rate_hz: float | None
    ) -> "Segments":
        """From the `captures` of a file with this many `samples`, of which `cells` make one pulse."""
        if any(capture.get("core:header_bytes") for capture in captures[1:]):
            raise InputError(f"{path} has header bytes between its captures: save the samples alone, as .sigmf-data")
        starts = [min(capture["core:sample_start"], samples) for capture in captures[1:]]
        gaps = [max(0, _lost_pulses(path, *pair, cells, rate_hz)) for pair in pairwise(captures)]
        if sum(gaps) > _MOST_LOST * (samples // cells):
            raise InputError(f"the gaps in {path} are over {_MOST_LOST} times as long as its captures: split it there")
        return cls(np.array([0, *starts, samples]) // cells, np.cumsum([0, *gaps]))

    @property
    def lost(self) -> int:
        return int(self.delays[-1])

    @property
    def pulses(self) -> int:
        """From the first to the last, the lost ones included."""
        return int(self.edges[-1]) + self.lost

    def within(self, start: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """For each run among these pulses: its place after `start`, its first pulse in the file, and its length."""
        firsts, ends = ((edges + self.delays).clip(start, stop) for edges in (self.edges[:-1], self.edges[1:]))
        for run in np.flatnonzero(ends > firsts):
            yield int(firsts[run] - start), int(firsts[run] - self.delays[run]), int(ends[run] - firsts[run])


def _lost_pulses(path: Path, before: dict[str, Any], after: dict[str, Any], cells: int, rate_hz: float | None) -> int:
    """By the receiver's count of samples where there is one, and otherwise by the dates."""
    kept = after["core:sample_start"] - before["core:sample_start"]
    if "core:global_index" in after:
        first = before.get("core:global_index", before["core:sample_start"])
        pulses, spare = divmod(after["core:global_index"] - first - kept, cells)
        if spare:
            raise InputError(
                f"{path} lost part of a pulse before sample {after['core:sample_start']}, "
                "which would shift every later range: split the recording there"
            )
        return pulses
    if not (rate_hz and "core:datetime" in before and "core:datetime" in after):
        return 0
    began, resumed = (datetime.fromisoformat(each["core:datetime"]) for each in (before, after))
    gap_s = (resumed - began).total_seconds() - kept / rate_hz
    return round(gap_s * rate_hz / cells) if gap_s > _CLOCK_JITTER_S else 0
