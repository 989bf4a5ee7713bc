"""Correcting the threshold from the recording itself, where its clutter is unsteady."""

import math

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

# The tail is measured between these statistics. Anything above is taken for a target.
KNEE, TARGET = 1.5, 7.0
# Frames for which a cell counts as unsteady, and for which it is not counted after a target.
UNSTEADY_FRAMES, TARGET_FRAMES = 1000, 50
# The trained tail counts as this many crossings of the knee.
PRIOR = 6.0
STANDARD_ERRORS = 1.5
MEMORY_CELL_FRAMES, MEMORY_FRAMES = 100_000, 500


class TailCorrection:
    """Fits an exponential tail to the statistic, and lowers the statistic if that tail is heavier than promised.

    Targets cannot raise the threshold of steady cells, which are never corrected. Among the others, cells in or
    beside which a target has lately been seen are left out of the fit.
    """

    def __init__(self, cells: int, device: torch.device) -> None:
        self.unsteady_until, self.target_until = torch.zeros(2, cells, dtype=torch.long, device=device)
        self.unsteady = self.unsteady_until > 0
        # Frames counted, crossings of the knee, and their summed excess.
        self.sums = torch.zeros(3, dtype=torch.float64, device=device)
        self.offset, self.stretch = 0.0, 1.0

    def __call__(self, statistic: Tensor) -> Tensor:
        """Correct `[cells, frames]`."""
        if (self.offset, self.stretch) == (0, 1):
            return statistic
        lowered = statistic.minimum(KNEE - self.offset + (statistic - KNEE) / self.stretch)
        return torch.where(self.unsteady[:, None], lowered, statistic)

    def update(self, statistic: Tensor, unsteady: Tensor, served: Tensor, frame: int) -> None:
        """Count the uncorrected `statistic` `[cells, frames]` that ends at `frame`, and note the `unsteady` cells.

        Cells that a support's model has `served` are not counted: the support has shown their tail without targets.
        """
        self.unsteady_until[unsteady] = frame + UNSTEADY_FRAMES
        self.unsteady = self.unsteady_until > frame
        # A weak target that stays shows as most frames crossing the knee.
        target = (statistic > TARGET).any(1) | ((statistic > KNEE).float().mean(1) > 0.75)
        self.target_until[max_pool1d(target[None].float(), 3, 1, 1)[0] > 0] = frame + TARGET_FRAMES
        self.count(statistic[self.unsteady & (self.target_until <= frame) & ~served])

    def count(self, statistic: Tensor) -> None:
        """Add target-free statistics `[cells, frames]` to the fit."""
        if not statistic.numel():
            return
        excess = statistic.double() - KNEE
        self.sums *= max(1 - excess.numel() / MEMORY_CELL_FRAMES, 1 - statistic.shape[1] / MEMORY_FRAMES, 0)
        self.sums += torch.stack([excess.new_tensor(excess.numel()), (excess > 0).sum(), excess[excess > 0].sum()])
        counted, crossings, total = self.sums.tolist()
        self.offset = max(0, math.log10((crossings + PRIOR) / (counted * 10**-KNEE + PRIOR)))
        # While crossings are few, the tail may well be heavier than they show.
        caution = 1 + STANDARD_ERRORS / math.sqrt(crossings + PRIOR)
        self.stretch = max(1, caution * (total * math.log(10) + PRIOR) / (crossings + PRIOR))
