"""Finding peaks."""

import torch
from torch import Tensor

# The largest value of each test, and the index of its Doppler.
Peaks = tuple[Tensor, Tensor]


def largest(values: Tensor) -> Peaks:
    """`values.max(-1)` for non-negative float32, in place, several times faster: the index rides in the lowest bits."""
    mask = (1 << (values.shape[-1] - 1).bit_length()) - 1
    index = torch.arange(values.shape[-1], dtype=torch.int32, device=values.device)
    top = values.view(torch.int32).bitwise_and_(~mask).bitwise_or_(index).amax(-1)
    return top.view(torch.float32), (top & mask).long()
