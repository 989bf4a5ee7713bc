"""The target list: one row for each target in each frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metaradar.detection.antennas.angles import ChannelEchoes
from metaradar.detection.echoes import Echoes
from metaradar.detection.merging import Merger, views
from metaradar.detection.patches import gather_from, patch_reach
from metaradar.detection.tuning import Tuning
from metaradar.dsp.antennas import Antennas
from metaradar.dsp.doppler import wrap

if TYPE_CHECKING:
    import pandas as pd

_PIECE_SAMPLES = 2**18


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

    @classmethod
    def empty(cls, device: torch.device) -> "Lines":
        place, value = torch.zeros(0, dtype=torch.long, device=device), torch.zeros(0, device=device)
        return cls(place, place, value, value, value)

    def where(self, index: Tensor) -> "Lines":
        """Those that a mask or a list of indices picks."""
        picked = (each[index] for each in (self.frame, self.cell, self.doppler, self.statistic))
        return Lines(*picked, snr=None if self.snr is None else self.snr[index])  # type: ignore[misc]

    def shifted(self, frames: int) -> "Lines":
        return replace(self, frame=self.frame + frames)

    @staticmethod
    def joined(parts: Sequence["Lines"]) -> "Lines":
        """All of one or more parts. They keep their SNR only if every line has one."""
        columns = zip(
            *(vars(each).values() for each in [part for part in parts if len(part.frame)] or parts), strict=True
        )
        return Lines(*(None if any(part is None for part in each) else torch.cat(each) for each in columns))  # type: ignore[arg-type]


class Scores(NamedTuple):
    """What a stream makes of one channel's frames.

    Attributes:
        statistic, doppler: `[frames, cells]`.
        lines: Gives those of the detected cells that a mask `[frames, cells]` picks. Call it before the next block.
    """

    statistic: Tensor
    doppler: Tensor
    lines: Callable[[Tensor], Lines]


class TargetList:
    """Keeps what a block's list is made from, so that a caller who never reads the list does not wait for it.

    Args:
        block: `[frames, cells, pulses]`, which `first_frame` frames came before; with `antennas`,
            `[frames, channels, cells, pulses]`.
        stride: The spacing at which range cells are independent.
    """

    def __init__(
        self,
        lines: Lines,
        block: Tensor,
        first_frame: int,
        stride: int,
        tuning: Tuning,
        antennas: Antennas | None = None,
    ) -> None:
        self._first_frame, self._stride, self._tuning = first_frame, stride, tuning
        frame, cell = (each.long().cpu().numpy() for each in (lines.frame, lines.cell))
        doppler, statistic = (
            each.float().cpu().numpy() for each in (wrap(lines.doppler.nan_to_num()), lines.statistic)
        )
        order = np.lexsort((doppler, cell, frame))
        self._lines = frame[order], cell[order], doppler[order], statistic[order]
        self._snr = None if lines.snr is None else lines.snr.cpu().numpy().astype(float)[order]
        reach = patch_reach(stride)
        self._echoes = (
            Echoes(gather_from(block), block.shape[1], frame, cell, reach)
            if antennas is None
            else ChannelEchoes(block, frame, cell, reach, antennas)
        )

    def table(self) -> "pd.DataFrame":
        """The columns of `Detections.targets`, in order of frame, cell and Doppler."""
        import pandas as pd  # slow to import, and many callers never need it

        # Pieces of whole frames bound the memory, however many lines there are.
        frame = self._lines[0]
        step = max(1, _PIECE_SAMPLES // self._echoes.pulses)
        starts = np.unique([0, *np.searchsorted(frame, frame[::step])])
        pieces = [self._columns(slice(*ends)) for ends in pairwise([*starts, len(frame)])]
        return pd.DataFrame({name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]})

    def _columns(self, piece: slice) -> dict[str, np.ndarray]:
        (frame, cell, doppler, statistic), kept = (each[piece] for each in self._lines), self._echoes
        echoes, in_beams = (kept, None) if isinstance(kept, Echoes) else kept.in_beams(frame, cell, doppler)
        if self._snr is None:
            view = views(frame, in_beams)
            snr = echoes.pulses * echoes.amplitude(view, cell, doppler) ** 2 / echoes.noise(view, cell).clip(min=1e-100)
        else:
            snr = self._snr[piece]
        merger = Merger(frame, cell, doppler, snr, echoes, self._stride, self._tuning, in_beams)
        # Among strong peaks, a learned detector's statistic says how sure it is, and not how clear they are.
        best, surest, position, first_cell, last_cell = merger.merge(statistic, statistic if self._snr is None else snr)
        angles = {} if isinstance(kept, Echoes) else kept.angles(frame[best], cell[best], doppler[best], self._stride)
        return {
            "frame": frame[best] + self._first_frame,
            "cell": cell[best],
            "doppler": doppler[best],
            "statistic": surest,
            "position": position,
            "snr_db": 10 * np.log10(snr[best].clip(1e-30, 1e30)),
            "first_cell": first_cell,
            "last_cell": last_cell,
            **angles,
        }
