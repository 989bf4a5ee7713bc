"""Finding the samples that a converter has clipped."""

import torch
from torch import Tensor


class Rails:
    """The greatest and the least value so far. One that comes twice, exactly, is where the converter ends."""

    def __init__(self, device: torch.device) -> None:
        self.ends = torch.zeros(1, 2, device=device)

    def clipped(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Which of the next `frames` `[frames, cells, pulses]` have clipped samples, and a mask of those in each."""
        parts = torch.view_as_real(frames).flatten(1)
        peaks = torch.stack([parts.amax(1), -parts.amin(1)], 1)
        ends = torch.cat([self.ends, peaks]).cummax(0).values
        self.ends, reached = ends[-1:], (peaks == ends[1:]) & (peaks > 0)
        (at,) = reached.any(1).nonzero(as_tuple=True)
        on_rail = torch.stack([parts[at] == peaks[at, :1], parts[at] == -peaks[at, 1:]], 1)
        again = reached[at] & ((on_rail.sum(2) > 1) | (ends[at] == peaks[at]))
        mask = (on_rail & again[..., None]).any(1).view(len(at), *frames.shape[1:], 2).any(3)
        some = mask.flatten(1).any(1)
        return at[some], mask[some]
