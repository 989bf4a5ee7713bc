"""Tapers."""

import warnings
from functools import cache

import torch
from torch import Tensor

from metaradar.errors import InputError


@cache
def taper(window: str, length: int) -> Tensor:
    """A SciPy window by name, with its parameter after a colon: `boxcar`, `hamming`, `chebwin:80`."""
    from scipy.signal import get_window  # slow to import, and the learned detectors do without it

    name, *parameters = window.split(":")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.tensor(get_window((name, *map(float, parameters)) if parameters else name, length, False))
    except (ValueError, TypeError) as error:
        raise InputError(f"window {window!r} is not a SciPy window such as hamming or chebwin:80") from error
