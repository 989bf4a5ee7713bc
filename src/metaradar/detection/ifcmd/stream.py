"""IfCMD on a recording: each cell gathers its support, is fine-tuned, and is then judged frame by frame."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from metaradar.batches import each_piece
from metaradar.detection.base import LEAST_STATISTIC, Detector, Stream
from metaradar.detection.front_end import FrontEnd
from metaradar.detection.ifcmd.following import REVIEW, Following
from metaradar.detection.ifcmd.tuned_cell import TunedCell, check_pulses
from metaradar.dsp.doppler import power
from metaradar.dsp.silence import live_cells
from metaradar.errors import InputError
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.ifcmd_whitening import Whitening

LEAST_SUPPORT, MOST_SUPPORT = 5, 100


@dataclass
class _Cell:
    """What a stream keeps for one cell. Frames `[frames, 3, pulses]` hold it between its two neighbours.

    Attributes:
        support: Its opening live frames, or the given support.
        before: Its latest live frame.
        tuned: By which neighbours are live, as the bits 1 and 2: the encoder sees a dead one as a different scene.
    """

    support: Tensor
    before: Tensor | None = None
    tuned: dict[int, TunedCell] = field(default_factory=dict)


class IfcmdStream(Stream):
    """A cell's neighbours are the nearest independent cells, and its silent frames are passed over."""

    def __init__(
        self,
        detector: Detector,
        support: Tensor | None,
        network: IfcmdNetwork,
        tune: Callable[[Tensor, int], TunedCell],
        shots: int,
        follow: bool,
    ) -> None:
        super().__init__(detector, support)
        self.network, self.tune, self.shots, self.follow = network, tune, shots, follow

    def start(self, cells: int, pulses: int) -> int:
        check_pulses(self.network, pulses)
        self.front_end = FrontEnd(cells, pulses, self.device, self.tuning)
        self.cells = [_Cell(torch.empty(0, 3, pulses, dtype=torch.complex64, device=self.device)) for _ in range(cells)]
        grid = self.network.channels // 2
        self.following = Following(cells, grid, self.shots, self.device) if self.follow else None
        if self.support is None:
            return self.shots
        support = self.support[-MOST_SUPPORT:]
        if support.shape[1] == cells:
            support = self.front_end(support)
        else:
            # A support of one cell cannot show the faults that a search would mend in the recording.
            support = FrontEnd(1, pulses, self.device, self.tuning)(support).expand(-1, cells, -1)
            self.front_end = FrontEnd(cells, pulses, self.device, self.tuning, search=False)
        most = int(live_cells(support).sum(0).max())
        if most < LEAST_SUPPORT:
            raise InputError(f"support has too few frames: IfCMD needs {LEAST_SUPPORT}, got {most}")
        for index, cell in enumerate(self.cells):
            cell.support = self._with_neighbours(support, index)[1]
            cell.before = cell.support[-1:] if len(cell.support) >= LEAST_SUPPORT else None
        return 0

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        frames = self.front_end(block)
        self.stride, silent = self.front_end.stride, ~live_cells(frames)
        statistic[silent], doppler[silent] = LEAST_STATISTIC, 0
        if self.following is None:
            return self._judge_cells(frames, statistic, doppler)
        reviews = list(range(REVIEW - self.frames % REVIEW, len(frames), REVIEW))
        for piece in zip(*(each.tensor_split(reviews) for each in (frames, statistic, doppler)), strict=True):
            self._judge_cells(*piece)
            self.following.add_statistics(piece[1], self.stride)

    def _judge_cells(self, frames: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        def judge_cell(index: int) -> None:
            cell, (frame, near) = self.cells[index], self._with_neighbours(frames, index)
            if cell.before is None:
                wanted = self.shots - len(cell.support)
                cell.support, frame, near = torch.cat([cell.support, near[:wanted]]), frame[wanted:], near[wanted:]
                cell.before = cell.support[-1:] if len(cell.support) == self.shots else None
            if len(frame):
                statistic[frame, index], doppler[frame, index] = self._judged(index, near)

        list(each_piece(judge_cell, range(len(self.cells)), self.device))

    def _with_neighbours(self, frames: Tensor, index: int) -> tuple[Tensor, Tensor]:
        """The numbers of the frames in which this cell is live, and `[frames, 3, pulses]` of those."""
        cells = index + self.front_end.stride * torch.arange(-1, 2, device=self.device)
        inside = cells.clamp(0, frames.shape[1] - 1)
        frame = live_cells(frames[:, index]).nonzero()
        return frame[:, 0], frames[frame, inside] * (cells == inside)[:, None]

    def _judged(self, index: int, now: Tensor) -> tuple[Tensor, Tensor]:
        cell = self.cells[index]
        assert cell.before is not None
        before, cell.before = torch.cat([cell.before, now[:-1]]), now[-1:].clone()
        usable = live_cells(now) & live_cells(before) & live_cells(cell.support).all(0)
        kinds, statistic = usable[:, 0] + 2 * usable[:, 2], torch.empty(len(now), device=self.device)
        doppler = torch.empty_like(statistic)
        for kind in kinds.unique().tolist():
            alike = kinds == kind
            kept = usable[alike][0, :, None]
            if kind not in cell.tuned:
                cell.tuned[kind] = self.tune(cell.support * kept, index)
            found, excess = self._scored(index, cell.tuned[kind], now[alike] * kept, before[alike] * kept)
            # The similarity says nothing about Doppler: report the filter that most exceeds its usual level.
            statistic[alike], doppler[alike] = found.float(), excess.argmax(-1) / excess.shape[-1]
        return statistic, doppler

    def _scored(self, index: int, tuned: TunedCell, now: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        """The statistic `[frames]`, and each filter's power over its usual level `[frames, dopplers]`."""
        if not isinstance(tuned.scale, Whitening):
            series = self.cells[index].support[:, 1], now[:, 1]
            usual, excess = (power(torch.fft.fft(each, self.network.bins)) for each in series)
            return tuned.statistic(tuned.distance(now, before)), excess / usual.mean(0)
        spectra, scale = tuned.scale.spectra(now, before), 1.0
        if self.following is not None and tuned.level is not None:
            self.following.add_powers(index, power(spectra) / tuned.level, live_cells(now[0]))
            spectra, scale = spectra * self.following.map[index].rsqrt(), self.following.scale
        return tuned.statistic(tuned.whitened_distance(spectra)) / scale, power(spectra[:, 1]).amax(1)
