"""The paper's four features of a subtarget's profile."""

import numpy as np


def profile_features(profile: np.ndarray, cell: np.ndarray, amplitude: np.ndarray, range_step_m: float) -> np.ndarray:
    """Features of many sparse profiles at once. None depends on the gain.

    Args:
        profile: `[strong cells]`, which profile each belongs to: sorted, from 0, with none left out.
        cell: `[strong cells]`, rising within each profile.

    Returns:
        `[profiles, 4]`: the length in metres; the amplitude-weighted second central moment in square metres;
        the distance in metres from the highest peak to the nearer edge; and that peak over the second highest,
        which is 1 where there is no other.
    """
    first = np.flatnonzero(np.diff(profile, prepend=-1))
    last = np.flatnonzero(np.diff(profile, append=-1))
    total = np.bincount(profile, amplitude)
    centre = np.bincount(profile, amplitude * cell) / total
    moment = np.bincount(profile, amplitude * (cell - centre[profile]) ** 2) / total

    touching = (np.diff(profile) == 0) & (np.diff(cell) == 1)
    rising = np.diff(amplitude) > 0
    is_peak = ~np.r_[touching & rising, False] & ~np.r_[False, touching & ~rising]
    height = amplitude * is_peak[: len(amplitude)]
    ranked = np.lexsort((-height, profile))
    top, runner_up = ranked[first], height[ranked[np.minimum(first + 1, last)]]
    ratio = height[top] / np.where(runner_up > 0, runner_up, height[top])

    to_edge = np.minimum(cell[top] - cell[first], cell[last] - cell[top])
    size = cell[last] - cell[first] + 1
    return np.stack([size * range_step_m, moment * range_step_m**2, to_edge * range_step_m, ratio], 1)
