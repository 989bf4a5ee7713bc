"""The default detector's cheap first look: which frames could reach the threshold."""

import math

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.filters import STRIDE, Filters
from metaradar.dsp.doppler import power
from metaradar.dsp.peaks import largest
from metaradar.networks.cell_model import innovation, white_arc

# The screen passes a cell whose evidence is at least this part of what a detection takes.
SCREEN_PART = 0.65
# Below this, the previous frame predicts too little to be worth subtracting.
LEAST_CARRY = 0.25


def screen_frames(filters: Filters, before: Tensor, now: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Optimistic evidence and its grid index `[cells, frames]`, and output power summed over the frames."""
    carry = filters.model.carry[:, None, ::STRIDE]
    predicted = power(carry).amax((1, 2)) > LEAST_CARRY**2
    step = batch_size(now.device, 2**18 // (now.shape[1] * filters.bank.shape[2]))

    def piece(first: int) -> tuple[Tensor, Tensor, Tensor]:
        cells = slice(first, first + step)
        bank = filters.bank[cells]
        outputs = now[cells] @ bank
        (some,) = predicted[cells].nonzero(as_tuple=True)
        repeating, powers = outputs[some], power(outputs, overwrite=True)
        total = powers.sum(1)
        if len(some):
            powers[some] = innovation(repeating, before[cells][some] @ bank[some], carry[cells][some])[0]
        return *largest(powers.mul_(filters.boost[cells, None])), total

    parts = map(piece, range(0, len(now), step))
    evidence, index, total = (torch.cat(each) for each in zip(*parts, strict=True))
    return evidence, index * STRIDE, total


def screen_level(threshold: float, pulses: int) -> float:
    """The evidence that a frame needs in the screen for a detection at `threshold` to be possible."""
    needed = threshold * math.log(10) + math.log(white_arc(pulses))
    return SCREEN_PART * (needed + math.log(max(needed, 1) / math.pi) / 2)
