"""Pairing and grouping items by index, without loops."""

import numpy as np


def index_pairs(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair `(i, j)` with `starts[i] <= j < stops[i]`."""
    counts = (stops - starts).clip(min=0)
    item = np.repeat(np.arange(len(starts)), counts)
    return item, np.arange(len(item)) + (starts + counts - np.cumsum(counts))[item]


def connected(count: int, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Labels from 0 for `count` items, the same for those that a chain of links from `one` to `other` joins."""
    label = np.arange(count)
    while (label[one] != label[other]).any():
        np.minimum.at(label, np.maximum(label[one], label[other]), np.minimum(label[one], label[other]))
        while (label[label] != label).any():
            label = label[label]
    return np.unique(label, return_inverse=True)[1]


def greatest(values: np.ndarray, label: np.ndarray) -> np.ndarray:
    """The index of each label's greatest value, the first of equals, in order of label."""
    order = np.lexsort((-values, label))
    return order[np.diff(label[order], prepend=-1) != 0]


def extents(values: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's least and greatest value, in order of label."""
    return values[greatest(-values, label)], values[greatest(values, label)]
