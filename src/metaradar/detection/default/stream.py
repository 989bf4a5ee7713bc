"""The default detector over time: when each cell is modelled, and from which frames."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor
from torch.nn.functional import max_pool1d

from metaradar.detection.base import LEAST_STATISTIC, Stream
from metaradar.detection.default.calibration import nearest_curve
from metaradar.detection.default.change import ChangeMonitor
from metaradar.detection.default.correction import TailCorrection
from metaradar.detection.default.filters import Filters, adapt_cells
from metaradar.detection.default.lasting import clean_opening, clean_recent
from metaradar.detection.default.scoring import score
from metaradar.detection.default.support import LEAST_SPELLS, SPELL, SupportModels, head_for_support
from metaradar.detection.default.tracks import TrackBonus
from metaradar.errors import InputError
from metaradar.networks.siamese import ANCHOR_FRAMES

if TYPE_CHECKING:
    from metaradar.detection.default.detector import DefaultDetector

LEAST_HISTORY, FULL_HISTORY, MOST_HISTORY, MOST_SUPPORT = 5, 25, 100, 1000
LEAST_PULSES, MOST_PULSES = 8, 256
# Up to this many cells, modelling all of them again costs less than finding out which need it.
FEW_CELLS = 32
# The encoder's thresholds swing more than this only in unsteady clutter.
UNSTEADY_SWING = 0.5
# After a change too wide to be a target, its cells are modelled again at every review for this long.
UNSETTLED_FRAMES = 40
# The same after a drift, which is slower and tends to go on.
RESTLESS_FRAMES = 100


@dataclass(frozen=True)
class StreamSettings:
    """Options of the default detector.

    Attributes:
        history: Frames that a cell's model is made from, once there are that many.
        review: Frames between two checks of whether the clutter has changed: 10, or 5 for up to 32 cells.
        neighbours: Use adjacent cells. Turn it off if the cells are not adjacent in range.
        screen: Below a Pfa of 1e-3, show the encoder only the frames that could reach the threshold.
        hold_targets: Keep detected targets out of the history, and favour their cells through short fades.
        correct: Correct the threshold from the recording where its clutter is unsteady.
    """

    history: int = 100
    review: int | None = None
    neighbours: bool = True
    screen: bool = True
    hold_targets: bool = True
    correct: bool = True

    def __post_init__(self) -> None:
        if not LEAST_HISTORY <= self.history <= MOST_HISTORY or not 1 <= (self.review or 1) <= 1000:
            raise InputError(f"history must be {LEAST_HISTORY} to {MOST_HISTORY} frames, and review 1 to 1000")


class DefaultStream(Stream):
    """Models change only at fixed frame numbers, the reviews, which is why block sizes do not matter."""

    def __init__(self, detector: "DefaultDetector", support: Tensor | None) -> None:
        super().__init__(detector, support)
        self.detector, self.network, self.settings = detector, detector.network, detector.settings
        self.reach = self.network.whitener.reach * self.settings.neighbours
        self.head: torch.nn.Module = self.network.encoder.head
        self.filters: Filters | None = None
        self.support_models: SupportModels | None = None
        self.pending: list[tuple[Tensor, Tensor, Tensor]] = []

    def start(self, cells: int, pulses: int) -> int:
        if not LEAST_PULSES <= pulses <= MOST_PULSES:
            raise InputError(f"the default detector takes {LEAST_PULSES} to {MOST_PULSES} pulses, got {pulses}")
        self.cell = torch.arange(cells, device=self.device)
        self.adjacent = torch.full((cells - 1, 1), self.reach > 0, device=self.device)
        self.screen = self.detector.screen(pulses) if cells > FEW_CELLS else 0.0
        self.curve = nearest_curve(self.detector.curves, pulses)
        self.correction = TailCorrection(cells, self.device)
        self.tracks = TrackBonus(cells, pulses, self.device)
        self.monitor = ChangeMonitor(cells, 2 * pulses, self.device)
        self.outputs = torch.zeros(cells, 2 * pulses, device=self.device)
        self.unsettled_until, self.restless_until = torch.zeros(2, cells, dtype=torch.long, device=self.device)
        self.served = torch.zeros_like(self.cell, dtype=torch.bool)
        self.awake = torch.ones_like(self.cell, dtype=torch.bool)
        # The history, as the blocks that arrived between reviews: `[cells, frames, pulses]` each.
        self.history: list[Tensor] = []
        self.anchor = torch.empty(cells, 0, pulses, dtype=torch.complex64, device=self.device)
        if self.support is None:
            return LEAST_HISTORY
        if len(self.support) < LEAST_HISTORY:
            raise InputError(f"support has too few frames: {LEAST_HISTORY} are needed, got {len(self.support)}")
        support = self.support.transpose(0, 1)
        self.head = head_for_support(self.network, support[:, -2 * MOST_SUPPORT :], self.reach)
        self.history = [support[:, -MOST_SUPPORT:].expand(cells, -1, -1)]
        self.anchor = self.history[0][:, -ANCHOR_FRAMES:]
        # Copies of one cell are not independent neighbours.
        self._model(self.cell, MOST_SUPPORT, self.reach if len(support) == cells else 0)
        if self.filters is not None and support.shape[1] >= LEAST_SPELLS * SPELL:
            self._keep_support(SupportModels(self.filters, self.history[0]))
        self.history = [self.history[0][:, -self.settings.history :]]
        return 0

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        done = 0
        while done < len(block):
            frame = self.frames + done
            # Reviews wait for the frame after them, so a recording that ends on one does not pay for it.
            if frame and self._next_review(frame - 1) == frame:
                self._review(frame)
            rows = slice(done, min(len(block), self._next_review(frame) - self.frames))
            series = torch.cat([self.anchor, block[rows].transpose(0, 1)], 1)
            frames, self.anchor = series[:, self.anchor.shape[1] :], series[:, -ANCHOR_FRAMES:]
            trained = found = statistic[rows].T.clone()
            if self.filters is not None:
                encoder = self.network.encoder
                raw, found, outputs = score(encoder, self.head, self.filters, series, self.adjacent, self.screen)
                trained = torch.where(self.awake[:, None], self.curve(raw), LEAST_STATISTIC)
                corrected = self.correction(trained)
                statistic[rows] = (self.tracks(corrected, found) if self.settings.hold_targets else corrected).T
                doppler[rows] = found.T
                self.outputs += outputs
            self.pending.append((frames, trained, found))
            done = rows.stop

    def _keep_support(self, models: SupportModels) -> None:
        if not len(models.cells):
            return
        self.support_models, self.served[models.cells] = models, True
        if self.settings.correct:
            frames = self.history[0][models.cells[:FEW_CELLS]]
            apart = torch.zeros_like(self.adjacent[: len(frames) - 1])
            raw = score(self.network.encoder, self.head, models.filters[:FEW_CELLS], frames, apart, 0)[0]
            self.correction.count(self.curve(raw))

    def _next_review(self, frame: int) -> int:
        period = self.settings.review or (5 if len(self.cell) <= FEW_CELLS else 10)
        if self.support is not None:
            return (frame // period + 1) * period
        if frame < FULL_HISTORY:
            return LEAST_HISTORY if frame < LEAST_HISTORY else FULL_HISTORY
        return frame + period - (frame - FULL_HISTORY) % period

    def _review(self, frame: int) -> None:
        frames, statistic, doppler = (torch.cat(parts, 1) for parts in zip(*self.pending, strict=True))
        self.pending = []
        opening = self.support is None and frame <= FULL_HISTORY
        if self.filters is not None and self.settings.hold_targets:
            corrected, settled = self.correction(statistic), self.unsettled_until <= frame
            wide = clean_recent(self.filters.model, frames, corrected, doppler, settled, frame)
            self.unsettled_until[wide] = frame + UNSETTLED_FRAMES
        if self.filters is not None and self.settings.correct and not opening:
            unsteady = (self.filters.model.swing.amax(1) > UNSTEADY_SWING) | (self.restless_until > frame)
            self.correction.update(statistic, unsteady, self.served, frame)
        self.history.append(frames)
        while sum(block.shape[1] for block in self.history[1:]) >= self.settings.history:
            del self.history[0]

        stale = self.cell
        if not opening:
            changed, drifting = self.monitor.changed(self.outputs, frames.shape[1])
            self.restless_until[drifting] = frame + RESTLESS_FRAMES
            changed |= (self.restless_until > frame) | (len(self.cell) <= FEW_CELLS)
            changed |= ~self.awake & (frames[:, :, 0] != 0).any(1)
            changed |= self.unsettled_until >= frame
            if self.support_models is not None and self.filters is not None:
                served, filters = self.support_models.serving(frames)
                changed[self.support_models.cells] = True
                self.served.zero_()[served] = True
                changed[served], self.filters[served], self.restless_until[served] = False, filters, 0
            stale = self.cell[changed]
        self.outputs.zero_()
        self._model(stale, self.settings.history, self.reach)
        if opening and frame == FULL_HISTORY and self.reach and self.settings.hold_targets:
            assert self.filters is not None
            self.history = [torch.cat(self.history, 1)]
            self._model(clean_opening(self.filters, self.history[0]), self.settings.history, self.reach)

    def _model(self, cells: Tensor, frames: int, reach: int) -> None:
        """Model `cells` from the last `frames` of their history and their neighbours'."""
        if not len(cells):
            return
        wanted = torch.zeros_like(self.awake).index_fill_(0, cells, True)
        rows = self.cell[max_pool1d(wanted[None].float(), 2 * reach + 1, 1, reach)[0] > 0]
        history, awake = _without_silence(torch.cat([block[rows] for block in self.history], 1)[:, -frames:])
        filters = adapt_cells(self.network.whitener, history, rows, reach)
        if len(cells) == len(self.cell):
            self.filters, self.awake = filters, awake
        else:
            assert self.filters is not None
            filters, history = filters[wanted[rows]], history[wanted[rows]]
            self.filters[cells], self.awake[cells] = filters, awake[wanted[rows]]
        self.monitor.restart(cells, filters, history)


def _without_silence(history: Tensor) -> tuple[Tensor, Tensor]:
    """Repeat a cell's live frames in place of silent ones. Also says which cells have enough live frames."""
    live = (history != 0).any(-1)
    count = live.sum(1, keepdim=True)
    if live.all():
        return history, count[:, 0] > 0
    slot = torch.arange(history.shape[1], device=history.device)
    source = (~live).byte().argsort(dim=1, stable=True).gather(1, (slot - len(slot)) % count.clamp(min=1))
    awake = count[:, 0] >= min(len(slot), 2 * LEAST_HISTORY)
    history = history.gather(1, source[..., None].expand_as(history))
    # Noise in place of a dead cell keeps its model finite; the cell is not judged.
    noise = torch.randn(history.shape[1:], dtype=history.dtype, generator=Generator().manual_seed(0))
    return torch.where(count[..., None] > 0, history, noise.to(history.device)), awake
