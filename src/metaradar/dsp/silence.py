"""Finding exact zeros quickly, in data that seldom has any."""

import torch
from torch import Tensor


def has_zero_parts(frames: Tensor) -> Tensor:
    """Whether each of the `frames` `[frames, cells, pulses]` has a real or an imaginary part that is exactly zero."""
    parts = torch.view_as_real(frames).flatten(1)
    # NumPy does this at the speed of memory, four times as fast as torch.
    return ~(torch.from_numpy(parts.numpy().all(1)) if parts.is_cpu else parts.all(1))


def live_cells(frames: Tensor) -> Tensor:
    """Whether each series of `frames` `[..., pulses]` holds anything but zeros."""
    live = frames[..., frames.shape[-1] // 2].bool()
    if not live.all():
        live[~live] = frames[~live].bool().any(-1)
    return live
