"""Tapers."""

import warnings
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from metaradar.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


def hann(length: int) -> np.ndarray:
    """A Hann window that sums to 1 and has no zero at its ends. A constant leaks into bins -1 and 1 only."""
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    return window / window.sum()


@cache
def taper(window: str, length: int) -> "Tensor":
    """A SciPy window by name, with its parameter after a colon: `boxcar`, `hamming`, `chebwin:80`."""
    # Both are slow to import. The readers do without the first, and the learned detectors without the second.
    import torch
    from scipy.signal import get_window

    name, *parameters = window.split(":")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.tensor(get_window((name, *map(float, parameters)) if parameters else name, length, False))
    except (ValueError, TypeError) as error:
        raise InputError(f"window {window!r} is not a SciPy window such as hamming or chebwin:80") from error
