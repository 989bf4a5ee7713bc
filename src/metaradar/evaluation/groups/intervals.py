"""The confidence interval of a rate measured on scenes."""

import numpy as np

from metaradar.evaluation.bounds import clopper_pearson


def ratio_interval(hits: np.ndarray, chances: np.ndarray | None = None) -> tuple[float, float, float]:
    """Hits over chances, summed over scenes, with a 95% Clopper-Pearson interval.

    The vehicles of one scene succeed or fail together, so the number of trials is the effective one.
    """
    chances = np.ones(len(hits)) if chances is None else chances
    if not chances.any():
        return np.nan, np.nan, np.nan
    rate = hits.sum() / chances.sum()
    variance = np.square(hits - rate * chances).sum() / chances.sum() ** 2
    trials = min(rate * (1 - rate) / variance, chances.sum()) if variance > 0 else len(hits)
    return float(rate), *clopper_pearson(rate, trials)
