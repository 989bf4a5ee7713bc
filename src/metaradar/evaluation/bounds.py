"""95% intervals."""

import numpy as np
from scipy.stats import beta


def clopper_pearson(rate: float, trials: float) -> tuple[float, float]:
    """Of a rate. `trials` is the number of independent ones, and need not be whole."""
    hits, tail = rate * trials, 0.025
    low = beta.ppf(tail, hits, trials - hits + 1) if rate > 0 else 0.0
    high = beta.isf(tail, hits + 1, trials - hits) if rate < 1 else 1.0
    return float(low), float(high)


def ratio_interval(above: np.ndarray, below: np.ndarray, resamples: int) -> tuple[float, float]:
    """Of `above.sum() / below.sum()`, by resampling their pairs."""
    drawn = np.random.default_rng(0).integers(len(above), size=(resamples, len(above)))
    low, high = np.quantile(above[drawn].sum(1) / below[drawn].sum(1).clip(min=1e-30), [0.025, 0.975])
    return float(low), float(high)
