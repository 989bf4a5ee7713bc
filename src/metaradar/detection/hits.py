"""From a detector's hits, one for each cell, to detections, one for each target in a frame."""

import numpy as np
import pandas as pd

from metaradar.readers.receiver import hann
from metaradar.readers.recording import Recording

_SAME_TARGET_BINS = 2  # The half-width of a windowed Doppler line.


def merge_hits(iq: np.ndarray, detected: np.ndarray, statistic: np.ndarray, doppler: np.ndarray) -> pd.DataFrame:
    """Join hits in adjacent cells of a frame whose Dopplers agree. The hit with the largest statistic stands for them.

    Args:
        iq: `[frames, cells, pulses]`.
        detected, statistic, doppler: `[frames, cells]`, from a detector.

    Returns:
        The columns `frame, cell, doppler, statistic, strength_db, first_cell, last_cell`, in order of frame and cell.
        Strength is the power of one pulse of the line at that Doppler, in dB over one unit of the samples.
    """
    pulses = iq.shape[-1]
    frames, cells = np.nonzero(detected)
    doppler_steps = abs((np.diff(doppler[frames, cells]) + 0.5) % 1 - 0.5)
    starts = np.ones(len(frames), bool)
    starts[1:] = (np.diff(frames) != 0) | (np.diff(cells) != 1) | (doppler_steps > _SAME_TARGET_BINS / pulses)
    firsts, lasts = np.flatnonzero(starts), np.flatnonzero(np.roll(starts, -1))
    peaks = np.lexsort((-statistic[frames, cells], np.cumsum(starts)))[firsts]

    at = frames[peaks], cells[peaks]
    steering = hann(pulses) * np.exp(-2j * np.pi * np.outer(doppler[at], np.arange(pulses)))
    with np.errstate(divide="ignore"):
        strength_db = 20 * np.log10(abs((iq[at] * steering).sum(axis=-1)))
    return pd.DataFrame(
        {
            "frame": at[0],
            "cell": at[1],
            "doppler": doppler[at],
            "statistic": statistic[at],
            "strength_db": strength_db,
            "first_cell": cells[firsts],
            "last_cell": cells[lasts],
        }
    )


def with_units(table: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    """Add `time_s`, `range_m` and `velocity_mps`. Each is NaN if the recording does not give it."""
    columns = {
        "time_s": recording.time_s(table["frame"].to_numpy()),
        "range_m": None if recording.range_m is None else recording.range_m[table["cell"].to_numpy()],
        "velocity_mps": recording.velocity_mps(table["doppler"].to_numpy()),
    }
    return table.assign(**{name: np.nan if values is None else values for name, values in columns.items()})
