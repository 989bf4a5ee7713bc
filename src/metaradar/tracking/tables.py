"""From a table of targets to the tracker's detections, and from its rows to a table of tracks."""

from collections.abc import Iterator
from itertools import pairwise, repeat

import numpy as np
import pandas as pd

from metaradar.detection.echoes import wrapped
from metaradar.tracking.motion import Detection

# A dwell tells only the cell, and errs alike in successive frames.
FAINT_CELLS = 0.5
# The columns of `Track.note`. It gives variances in place of the standard deviations.
_MOTION = ("doppler", "doppler_sd", "position", "position_sd", "cells_per_frame", "cells_per_frame_sd")
_ESTIMATES = (*_MOTION, "snr_db", "snr_sd_db")


def scans_of(
    targets: pd.DataFrame, angles: list[str], pulses: int, stride: int
) -> Iterator[tuple[int, list[Detection]]]:
    """Each frame that has targets, with its detections in order of position.

    Their variances are near the Cramer-Rao bounds, with that of rounding Doppler to half a bin.
    """
    frame, position, doppler, snr_db = (targets[name].to_numpy() for name in ("frame", "position", "doppler", "snr_db"))
    summed = np.zeros(len(frame))
    if "faint" in targets and (faint := targets["faint"].to_numpy(bool)).any():
        summed[faint] = targets["statistic"].to_numpy()[faint]
    noise = 10 ** (-snr_db.clip(min=0) / 10)
    variances = (
        stride**2 * np.where(summed, FAINT_CELLS**2, noise / 2),
        (6 * noise / (2 * np.pi) ** 2 + 0.5**2 / 12) / pulses**2,
    )
    extent = (targets[name].to_numpy() if name in targets else position for name in ("first_cell", "last_cell"))
    order = np.lexsort((position, frame))
    columns = np.array([position, doppler, *variances, snr_db, summed, *extent], float)[:, order].tolist()
    seen = targets[angles].to_numpy(float)[order].tolist() if angles else repeat(())
    detections, frame = list(map(Detection._make, zip(*columns, seen, strict=False))), frame[order]
    starts = np.flatnonzero(np.diff(frame, prepend=-np.inf)).tolist()
    for first, stop in pairwise([*starts, len(frame)]):
        yield int(frame[first]), detections[first:stop]


def track_table(rows: list[float], angles: list[str], cells: int) -> pd.DataFrame:
    """The columns of `tracks.csv` that need no units, from the rows of `Track.release`."""
    added = [*angles, *(name.replace("_deg", "_sd_deg") for name in angles)]
    values = np.array(rows, float).reshape(-1, 3 + len(_ESTIMATES) + len(added)).T.copy()
    (number, frame, detected), estimates, bearings = np.split(values, [3, 3 + len(_ESTIMATES)])
    estimates[0], estimates[1::2] = wrapped(estimates[0]), np.sqrt(estimates[1::2])
    whole = np.array([number, frame, estimates[2].round().clip(0, cells - 1)], np.int64)
    columns = zip(
        ("track", "frame", "cell", *_ESTIMATES, "detected", *added),
        (*whole, *estimates, detected > 0, *bearings),
        strict=True,
    )
    return pd.DataFrame(dict(columns), copy=False)
