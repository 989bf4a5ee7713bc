"""Sharing results between ranks."""

from typing import Any

import torch


def gather(world_size: int, result: Any) -> list[Any]:
    """Every rank's picklable `result`, in rank order. All ranks must call it."""
    results = [result] * world_size
    if world_size > 1:
        torch.distributed.all_gather_object(results, result)
    return results
