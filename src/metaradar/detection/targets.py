"""The target list: one row for each target in each frame."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from metaradar.detection.echoes import Echoes
from metaradar.detection.indexing import extents, greatest
from metaradar.detection.merging import Merger
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import wrap

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Lines:
    """Every Doppler line above the threshold in a block, each cell's strongest included: `[lines]`, in any order.

    Attributes:
        frame: Within the block.
        snr: Linear, at the filter's output. With None it is estimated from the samples.
    """

    frame: Tensor
    cell: Tensor
    doppler: Tensor
    statistic: Tensor
    snr: Tensor | None


class TargetList:
    """Keeps what a block's list is made from, so that a caller who never reads the list does not wait for it.

    Args:
        block: `[frames, cells, pulses]`, which `first_frame` frames came before.
        stride: The spacing at which range cells are independent.
    """

    def __init__(self, lines: Lines, block: Tensor, first_frame: int, stride: int, tuning: Tuning) -> None:
        self._first_frame, self._stride, self._tuning = first_frame, stride, tuning
        frame, cell = (each.long().cpu().numpy() for each in (lines.frame, lines.cell))
        doppler, statistic = (each.float().cpu().numpy() for each in (wrap(lines.doppler), lines.statistic))
        order = np.lexsort((doppler, cell, frame))
        self._lines = frame[order], cell[order], doppler[order], statistic[order]
        self._snr = None if lines.snr is None else lines.snr.float().cpu().numpy()[order]
        # Far enough that a point's main lobe fills less than half of the cells.
        self._echoes = Echoes(block, frame, cell, reach=2 * stride + 2)

    def table(self) -> "pd.DataFrame":
        """The columns of `Detections.targets`, in order of frame, cell and Doppler."""
        import pandas as pd  # slow to import, and many callers never need it

        (frame, cell, doppler, statistic), snr, echoes = self._lines, self._snr, self._echoes
        if snr is None:
            power = abs(echoes.filtered(frame, cell[:, None], doppler)[:, 0]).astype(float) ** 2
            snr = echoes.pulses * power / echoes.noise(frame, cell).astype(float).clip(min=1e-45)
        merged = Merger(frame, cell, doppler, snr, echoes, self._stride, self._tuning).merge()
        best = np.sort(greatest(merged.amplitude, merged.target))
        first_cell, last_cell = (each[merged.target[best]] for each in extents(cell, merged.target))
        return pd.DataFrame(
            {
                "frame": frame[best] + self._first_frame,
                "cell": cell[best],
                "doppler": doppler[best],
                "statistic": statistic[best],
                "position": merged.position[best].astype(float),
                "snr_db": 10 * np.log10(snr[best].astype(float).clip(1e-30, 1e30)),
                "first_cell": first_cell,
                "last_cell": last_cell,
            }
        )
