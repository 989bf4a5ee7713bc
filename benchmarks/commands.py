"""Times the commands that read and write recordings, from start to exit.

python benchmarks/commands.py [--cpu]
"""

import tempfile
from collections.abc import Iterator

import numpy as np
from scenes import busy
from timing import Row, python_seconds, row, show, sized


def all_rows() -> Iterator[Row]:
    torch_s = python_seconds("-c", "import torch", repeats=3)
    yield row("import metaradar", python_seconds("-c", "import metaradar", repeats=3), torch_s)
    yield row("metaradar --help", python_seconds("-m", "metaradar", "--help", repeats=3), torch_s)
    with tempfile.TemporaryDirectory() as scratch:
        for frames, cells in sized([(100, 24), (300, 1000)], [(9, 24)]):
            np.save(f"{scratch}/iq.npy", busy(frames, cells))
            files = f"input={scratch}/iq.npy", f"output={scratch}/found"
            for command in (["detect"], ["detect", "dwell=8"], ["detect", "detector=ca_cfar"], ["inspect"]):
                ours_s = python_seconds("-m", "metaradar", *command, *files)
                yield row(f"metaradar {' '.join(command)}, {cells} cells x {frames}", ours_s)
        yield row("metaradar simulate", python_seconds("-m", "metaradar", "simulate", f"output={scratch}/scene.npz"))


if __name__ == "__main__":
    show(all_rows())
