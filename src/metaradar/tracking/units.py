"""Tracks in seconds, metres and metres a second."""

import numpy as np
import pandas as pd

from metaradar.detection.hits import with_units
from metaradar.readers.recording import Recording


def tracks_with_units(tracks: pd.DataFrame, recording: Recording) -> pd.DataFrame:
    """Add `time_s`, `range_m`, `velocity_mps`, `range_sd_m` and `velocity_sd_mps`; NaN where they are not known."""
    table = with_units(tracks, recording)
    range_m, cell = recording.range_m, tracks["cell"].to_numpy()
    cell_m = np.nan if range_m is None or len(range_m) < 2 else np.gradient(range_m)[cell]
    velocity_sd_mps = recording.velocity_mps(tracks["doppler_sd"].to_numpy())
    return table.assign(
        range_m=table["range_m"] + np.nan_to_num(cell_m) * (tracks["position"] - cell),
        range_sd_m=abs(cell_m) * tracks["position_sd"],
        velocity_sd_mps=np.nan if velocity_sd_mps is None else velocity_sd_mps,
    )
