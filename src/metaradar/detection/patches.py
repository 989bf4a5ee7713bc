"""A copy of the samples around a block's hits."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

# Takes a frame and a cell `[count]`, and gives their samples `[count, ..., pulses]`.
Gather = Callable[[np.ndarray, np.ndarray], np.ndarray]


def gather_from(block: Tensor) -> Gather:
    """For `[frames, cells, pulses]`, or `[frames, channels, cells, pulses]`."""
    return partial(_gather, block.movedim(-2, 1))


def _gather(block: Tensor, frame: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return block[torch.from_numpy(frame).to(block.device), torch.from_numpy(cell).to(block.device)].cpu().numpy()


def patch_reach(stride: int) -> int:
    """Cells on either side of a hit: enough that a point's main lobe fills less than half of them."""
    return 2 * stride + 2


class Patches:
    """The cells within `reach` of a hit, so that the caller may reuse the block. Other cells read as 0."""

    def __init__(self, gather: Gather, cells: int, frame: np.ndarray, cell: np.ndarray, reach: int) -> None:
        self.cells, self.reach, self.offsets = cells, reach, np.arange(-reach, reach + 1)
        # Compression by FFT wraps an echo round the ends. Among few cells that would be mistaken for its other flank.
        self.wraps = cells > 2 * len(self.offsets)
        self._kept = np.unique(frame[:, None] * cells + self.around(cell).clip(0, cells - 1))
        self._samples = gather(self._kept // cells, self._kept % cells)
        self.pulses = self._samples.shape[-1]

    def around(self, cell: np.ndarray) -> np.ndarray:
        """The cells `[count, 2 * reach + 1]` centred on each of `cell`."""
        cells = cell[:, None] + self.offsets
        return cells % self.cells if self.wraps else cells

    def _rows(self, frame: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where `cells` `[count, width]` are in the copy, and whether they are."""
        wanted = frame[:, None] * self.cells + cells
        rows = np.searchsorted(self._kept, wanted).clip(max=len(self._kept) - 1)
        return rows, (self._kept[rows] == wanted) & (cells >= 0) & (cells < self.cells)
