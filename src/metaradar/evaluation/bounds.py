"""Confidence bounds on a rate."""

from scipy.stats import beta


def clopper_pearson(rate: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """`trials` is the number of independent ones, and need not be whole."""
    hits, tail = rate * trials, (1 - confidence) / 2
    low = beta.ppf(tail, hits, trials - hits + 1) if rate > 0 else 0.0
    high = beta.isf(tail, hits + 1, trials - hits) if rate < 1 else 1.0
    return float(low), float(high)
