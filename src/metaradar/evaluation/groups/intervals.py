"""The confidence interval of a rate measured on scenes."""

import numpy as np
from scipy.stats import beta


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
    low = beta.ppf(0.025, rate * trials, (1 - rate) * trials + 1) if rate > 0 else 0.0
    high = beta.ppf(0.975, rate * trials + 1, (1 - rate) * trials) if rate < 1 else 1.0
    return float(rate), float(low), float(high)
