"""A capture that the recorder split into numbered files, read as one run of bytes."""

import re
from pathlib import Path

import numpy as np

from metaradar.errors import InputError

_NUMBERED = re.compile(r"(?P<stem>.*_)(?P<number>0|[1-9]\d*)")
_SPLIT_BYTES = range(2**30 - 2**16, 2**30 + 1)  # TI's recorder ends a file at the last whole packet before 1 GiB.


def capture_parts(path: Path, frame_bytes: int) -> list[Path]:
    """This file and those that continue it: `name_0.bin`, `name_1.bin` and so on.

    Separate captures are numbered in the same way. So a part is continued only if the capture was cut inside a
    frame or at 1 GiB, or has the recorder's own `_Raw_` in its name, and only while the parts are of full size.
    """
    if not (match := _NUMBERED.fullmatch(path.stem)):
        return [path]

    def part(number: int) -> Path:
        return path.with_stem(f"{match['stem']}{number}")

    number, size = int(match["number"]), path.stat().st_size
    before = part(number - 1).stat().st_size if part(number - 1).is_file() else 0
    if before >= size and number * before % frame_bytes:
        raise InputError(
            f"{path} starts inside a frame, since it continues {part(number - 1).name}: open {part(0).name}"
        )
    parts = [path]
    if size % frame_bytes or size in _SPLIT_BYTES or match["stem"].lower().endswith("_raw_"):
        while (following := part(number + len(parts))).is_file():
            sizes = [each.stat().st_size for each in parts]
            if sizes[-1] < size and not sum(sizes) % frame_bytes:
                break
            parts.append(following)
    return parts


def read_bytes(parts: list[Path], start: int, stop: int) -> np.ndarray:
    """Bytes `start` to `stop` of the parts laid end to end."""
    values, filled = np.empty(stop - start, np.uint8), 0
    for part in parts:
        size = part.stat().st_size
        if start < size and filled < len(values):
            with part.open("rb") as file:
                file.seek(max(start, 0))
                filled += file.readinto(values[filled:].data)
        start -= size
    if filled < len(values):
        raise InputError(f"{parts[0]} became shorter while it was being read")
    return values
