"""Times reading measured recordings and detecting in them, through Python and through the command.

python benchmarks/recordings.py FOLDER [--cpu]

Those of `RECORDINGS` that FOLDER holds are timed.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import Row, arguments, python_seconds, seconds, show

from metaradar import load_detector, open_recording
from metaradar.evaluation.detection.recordings import ROOM, WALKERS

RECORDINGS: dict[str, dict[str, Any]] = {
    "ipix/hi.dat": {},
    "ipix/19980223_191919_antstep.mat": {"variable": ("Ihh", "Qhh")},
    "acconeer/breathing-sitting.h5": {},
    ROOM: {},
    **WALKERS,
}


def recording_row(folder: str, name: str, settings: dict[str, Any]) -> Row:
    path = Path(folder, name)
    iq, typed = open_recording(path, **settings).read(), [f"{key}={value}" for key, value in settings.items()]
    row = {"recording": name, "shape": " x ".join(map(str, iq.shape))}
    row["read_s"] = seconds(lambda: open_recording(path, **settings).read(), 1)
    antennas = open_recording(path, **settings).antennas if iq.ndim == 4 else None
    for detector in ("ca_cfar", "default"):
        row[f"{detector}_s"] = seconds(partial(load_detector(detector, 1e-4).detect, iq, antennas=antennas), 1)
    with tempfile.TemporaryDirectory() as scratch:
        words = [each.replace("(", "[").replace(")", "]") for each in typed]
        row["command_s"] = python_seconds("-m", "metaradar", "detect", f"input={path}", f"output={scratch}", *words)
    return row


def all_rows(folder: str) -> Iterator[Row]:
    return (
        recording_row(folder, name, settings) for name, settings in RECORDINGS.items() if Path(folder, name).exists()
    )


if __name__ == "__main__":
    show(all_rows(*arguments()))
