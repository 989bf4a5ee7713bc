"""Times the default detector: beside a plain CFAR, frame by frame, on one measured cell, and at ten times the size.

python benchmarks/default.py [RECORDING] [--cpu]
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from cfar_peer import peer_cfar
from scenes import SCENES, stream
from timing import Row, arguments, at_ten_times, seconds, show, sized

from metaradar import load_detector, open_recording

# Of the IfCMD paper's radar.
CELLS_A_SECOND = 450_000
# Frames and cells, and the runs of which the best counts.
SIZES = sized([(100, 240, 3), (1000, 2400, 1)], [(8, 40, 1)])
STREAMED = sized([(300, 240), (300, 2400)], [(8, 24)])


def rate_rows() -> Iterator[Row]:
    detector = load_detector()
    detector.detect(SCENES["busy"](*sized((30, 48), (6, 24))))
    for frames, cells, repeats in SIZES:
        for name, draw in SCENES.items():
            iq = draw(frames, cells)
            ours_s, peer_s = (
                seconds(partial(detector.detect, iq), repeats),
                seconds(partial(peer_cfar, iq), 2 * repeats),
            )
            yield {
                "scene": f"{name}, {cells} cells x {frames}",
                "ours_s": ours_s,
                "peer_s": peer_s,
                "times_the_peer": ours_s / peer_s,
                "cells_a_second": round(frames * cells / ours_s),
                "of_real_time": frames * cells / ours_s / CELLS_A_SECOND,
            }


def frame_seconds(iq: np.ndarray) -> np.ndarray:
    """Of each frame after the first judged one, in a stream that is pushed one frame at a time."""
    running, results = load_detector().stream(), []
    times = [seconds(lambda frame=frame: results.append(running.push(frame[None]).statistic), 1) for frame in iq]
    return np.array(times[np.isfinite(results).any((1, 2)).argmax() + 1 :])


def stall_rows() -> Iterator[Row]:
    for frames, cells in STREAMED:
        for name, draw in SCENES.items():
            iq = draw(frames, cells)
            # A stall of the detector's own comes at the same frame in both runs, and one of the machine's does not.
            times = np.min([frame_seconds(iq) for _ in range(sized(2, 1))], 0)
            yield {
                "stream": f"{name}, {cells} cells x {frames}",
                "median_ms": 1e3 * np.median(times),
                "slowest_ms": 1e3 * times.max(),
                "slowest_over_median": times.max() / np.median(times),
                "at_frame": frames - len(times) + times.argmax(),
            }


def recording_row(path: str) -> Row:
    iq = open_recording(path).read()
    ours_s = seconds(partial(load_detector().detect, iq), 2)
    return {"recording": f"{iq.shape[1]} cells x {len(iq)}", "ours_s": ours_s, "frames_a_second": len(iq) / ours_s}


def scaling_rows() -> Iterator[Row]:
    warm_up, size = sized((40, 500), (2, 2))
    yield at_ten_times("default, cells by 100 frames", partial(stream, "default", sized(100, 1)), warm_up, size)
    yield at_ten_times("default, frames of 240 cells", partial(stream, "default", cells=sized(240, 1)), warm_up, size)


def main(*recordings: str) -> None:
    for rows in (rate_rows, stall_rows, scaling_rows):
        show(rows())
    if recordings:
        show(map(recording_row, recordings))


if __name__ == "__main__":
    main(*arguments())
