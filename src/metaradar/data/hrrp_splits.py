"""Splitting a library into training, validation and test views, with no near copies on two sides."""

import numpy as np
import pandas as pd
import torch

from metaradar.errors import InputError
from metaradar.simulation.vehicles import Library

GUARD_DEG = 3.0
CYCLE = np.array(["train", "train", "test", "train", "train", "train", "val", "train"])


def split_by_sector(library: Library, azimuth_deg: np.ndarray | None, with_test: bool = True) -> dict[str, Library]:
    """Deal each label's views out by aspect sector: one in eight to validation, and one in eight to test.

    A held-out view is dropped if it is within `GUARD_DEG` of a view in another split, or an exact copy of one.

    Args:
        azimuth_deg: `[views]`. Without it, a label's views are taken to go once round the vehicle, in order.
    """
    cycle = CYCLE if with_test else np.where(CYCLE == "test", "train", CYCLE)
    part = np.empty(len(library), dtype=object)
    for label, name in enumerate(library.names):
        views = np.flatnonzero(library.labels == label)
        angle_deg = np.arange(len(views)) * 360 / len(views) if azimuth_deg is None else azimuth_deg[views] % 360
        aspects, rank = np.unique(angle_deg, return_inverse=True)
        sectors = len(cycle) * (3 if len(aspects) >= 96 and np.ptp(aspects) > 300 else 1)
        dealt = cycle[rank * sectors // len(aspects) % len(cycle)]
        part[views] = dealt
        for held_out in set(cycle) - {"train"}:
            mine, others = dealt == held_out, dealt != held_out
            apart_deg = abs((angle_deg[mine, None] - np.unique(angle_deg[others]) + 180) % 360 - 180)
            part[views[mine][(apart_deg < GUARD_DEG).any(1)]] = "dropped"
        content = torch.cat([library.amplitude[views], library.offset_m[views].flatten(1)], 1)
        copies = pd.Series(dealt).groupby(content.unique(dim=0, return_inverse=True)[1].numpy()).transform("nunique")
        part[views[(copies > 1) & (dealt != "train")]] = "dropped"
        if not set(cycle) <= set(part[views]):
            raise InputError(
                f"{name!r} has too few distinct aspects to hold some out ({len(views)} views): "
                f"give at least {len(cycle)} different views, more than {GUARD_DEG:g} degrees apart"
            )
    return {str(split): library[torch.tensor(part == split)] for split in set(cycle)}
