"""The default detector over time: mend each frame, judge it, and learn the background from it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.detection.base import LEAST_STATISTIC, MOST_DWELL, Detector, Stream
from metaradar.detection.default.ahead import Ahead, judge_ahead, whole_blocks
from metaradar.detection.default.arbitration import Arbiter
from metaradar.detection.default.background import LEAST_HISTORY, Background
from metaradar.detection.default.censor import lasting_lines
from metaradar.detection.default.context import RangeContext
from metaradar.detection.default.dwell import Dwell
from metaradar.detection.default.scoring import Judge, Judgement
from metaradar.detection.default.support import head_for_support
from metaradar.detection.default.tail_slope import TailSlope
from metaradar.detection.front_end import FrontEnd
from metaradar.detection.targets import Lines
from metaradar.detection.thresholds import Curve, nearest_curve
from metaradar.dsp.silence import live_cells
from metaradar.errors import InputError, whole_number
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES

MOST_HISTORY, MOST_SUPPORT = 100, 1000
LEAST_PULSES, MOST_PULSES = 8, 256
BLOCK_FRAMES = 5


@dataclass(frozen=True)
class StreamSettings:
    """Options of the default detector.

    Attributes:
        history: Frames that a cell's model is made from, once there are that many.
        review: Frames between two updates of the models.
        neighbours: Use other cells. Turn it off if the cells are not adjacent in range.
        screen: Show the encoder only the frames with a peak.
        hold_targets: Keep targets out of the history.
        correct: Raise the threshold if the recording crosses it more often than promised.
        dwell: Frames that each decision rests on, ending with its own.
        contiguous: The frames were cut from one series without gaps, so a dwell may join them coherently.
    """

    history: int = 100
    review: int | None = None
    neighbours: bool = True
    screen: bool = True
    hold_targets: bool = True
    correct: bool = True
    dwell: int = 1
    contiguous: bool = False

    def __post_init__(self) -> None:
        whole_number("history", self.history, LEAST_HISTORY, MOST_HISTORY)
        whole_number("review", BLOCK_FRAMES if self.review is None else self.review, 1, 1000)
        whole_number("dwell", self.dwell, 1, MOST_DWELL)


class DefaultStream(Stream):
    """Models change only at fixed frame numbers, the reviews, which is why block sizes do not matter."""

    def __init__(
        self,
        detector: Detector,
        support: Tensor | None,
        network: DefaultNetwork,
        curves: Mapping[str, Curve],
        settings: StreamSettings,
        open_dwell: Callable[[Background], Dwell | None],
    ) -> None:
        super().__init__(detector, support)
        self.network, self.curves, self.settings, self.open_dwell = network, curves, settings, open_dwell
        self.head: torch.nn.Module = network.encoder.head
        self.censor = network.scene if settings.hold_targets else None
        self.arbiter: Arbiter = network.scene.arbiter
        self.background: Background | None = None
        self.dwell: Dwell | None = None
        self.pending: list[Tensor] = []
        self.scores: list[tuple[Tensor, Tensor]] = []
        self.views: list[tuple[Tensor, Tensor]] = []
        self.slope, self.seen, self.next_review = TailSlope(self.tuning), 0, 0
        self.last_held = 0

    def start(self, cells: int, pulses: int) -> int:
        if not LEAST_PULSES <= pulses <= MOST_PULSES:
            raise InputError(f"the default detector takes {LEAST_PULSES} to {MOST_PULSES} pulses, got {pulses}")
        self.front_end = FrontEnd(cells, pulses, self.device, self.tuning)
        self.anchor = torch.zeros(cells, ANCHOR_FRAMES, pulses, dtype=torch.complex64, device=self.device)
        if self.support is None:
            return LEAST_HISTORY
        if len(self.support) < LEAST_HISTORY:
            raise InputError(f"support has too few frames: {LEAST_HISTORY} are needed, got {len(self.support)}")
        return 0

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> Lines | None:
        if self.background is None and self.support is not None and self.support.shape[1] == block.shape[1]:
            self.support = self.front_end(self.support[-2 * MOST_SUPPORT :])
        block, lines, done = self.front_end(block).transpose(0, 1), [], 0
        if self.background is None:
            done = self._open(block)
            statistic[:done], doppler[:done] = LEAST_STATISTIC, 0
        while done < block.shape[1]:
            if (ahead := self._judged_ahead(block[:, done:], self.front_end.patched[done:])) is not None:
                rows = slice(done, done := done + ahead.statistic.numel())
                statistic[rows, 0], doppler[rows, 0] = ahead.statistic.flatten(), ahead.doppler.flatten()
                lines.append(ahead.lines.shifted(rows.start))
                continue
            rows = slice(done, done := done + self._frames_to_review())
            if (
                judged := self._judged(block[:, rows], self.front_end.patched[rows].T, self.frames + rows.start)
            ) is not None:
                scores, found = judged
                statistic[rows], doppler[rows] = scores.statistic.T, scores.doppler.T
                lines.append(found.shifted(rows.start))
        return Lines.joined(lines) if lines else None

    def finish(self) -> None:
        super().finish()
        if self.frames < (needed := self._warm_up + self.settings.dwell):
            raise InputError(f"a dwell of {self.settings.dwell} needs {needed} frames, and there are {self.frames}")

    def trial(self, frames: Tensor) -> Callable[[Tensor | None], Tensor]:
        """A function that judges each of `frames` `[frames, cells, pulses]` as if it were the next to be pushed.

        It takes an echo to add to each judged frame, which is absent from the frames before it, and gives the
        statistic. Nothing is learned from these frames, and the stream goes on without them.
        """
        if self.settings.dwell > 1:
            raise InputError("this benchmark adds a target to one frame, so it takes no dwell: use experiment=dwell")
        judge, front_end, anchor = self._reviewed(), copy.deepcopy(self.front_end), self.anchor
        assert self.background is not None
        judge.background = self.background.frozen()
        modelled = judge.background.modelled[:, None, None]

        def mended(block: Tensor) -> tuple[Tensor, Tensor]:
            own = copy.deepcopy(front_end)
            return own(block).transpose(0, 1), own.patched.T

        plain = mended(frames)
        series = torch.cat([anchor, plain[0]], 1)

        def statistic(echo: Tensor | None) -> Tensor:
            now, patched = plain if echo is None else mended(frames + echo)
            parts = []
            for first in range(0, len(frames), MOST_HISTORY):
                at, past = slice(first, first + MOST_HISTORY), slice(first, first + ANCHOR_FRAMES + MOST_HISTORY)
                parts.append(judge(series[:, past], patched[:, at], now[:, at] * modelled).statistic)
            return torch.cat(parts, 1).T

        return statistic

    @torch.inference_mode()  # a fifth faster with few cells
    def _judged(self, now: Tensor, patched: Tensor, first: int) -> tuple[Judgement, Lines] | None:
        """Take `[cells, frames, pulses]`, which end by the next review. None while there is too little history."""
        judge, now, judged = self._reviewed(), now.contiguous(), None
        series, modelled = torch.cat([self.anchor, now], 1), judge.background.modelled
        if modelled.any() or self.seen >= LEAST_HISTORY:
            unjudged = bool(now[~modelled].any())
            scores = judge(series * modelled[:, None, None] if unjudged else series, patched)
            self.views += [] if unjudged else [(scores.powers, scores.arbitration.surroundings.spectra)]
            self.scores.append((scores.statistic, scores.doppler))
            scores = scores if self.dwell is None else self.dwell(now, scores, first)
            judged = scores, judge.lines(now, scores, self.threshold)
        self.pending.append(now)
        self.anchor, self.seen = series[:, -ANCHOR_FRAMES:], self.seen + now.shape[1]
        return judged

    @torch.inference_mode()
    def _judged_ahead(self, frames: Tensor, patched: Tensor) -> Ahead | None:
        """Take the first of `[cells, frames, pulses]`, over many reviews, if the recording allows that."""
        period = self.settings.review or BLOCK_FRAMES
        if len(frames) > 1 or self.dwell is not None or self._frames_to_review() < period:
            return None
        judge = self._reviewed()
        # Reviews after a lasting line are wasted, so no more are tried than have passed since the last one.
        if not len(blocks := whole_blocks(judge.background, frames, period, (self.seen - self.last_held) // period)):
            return None
        patched = patched[: len(blocks) * period].view(-1, period)
        ahead = judge_ahead(judge, self.anchor, blocks, patched, self.slope, self.settings.correct, self.threshold)
        taken = frames[:, : ahead.statistic.numel()]
        self.pending, self.scores = [taken[:, -period:].clone()], [(ahead.statistic[-1:], ahead.doppler[-1:])]
        self.anchor, self.slope = torch.cat([self.anchor, taken], 1)[:, -ANCHOR_FRAMES:], ahead.slope
        self.seen = self.next_review = self.seen + taken.shape[1]
        return ahead

    def _open(self, block: Tensor) -> int:
        """Make the first models at the first live frame of `block`, and return how many frames come before it."""
        (cells, frames, _), settings = block.shape, self.settings
        if not len(live := live_cells(block).any(0).nonzero()):
            return frames
        self.stride = self.front_end.stride if settings.neighbours else 1
        # Cells that are not adjacent get windows too long to exist.
        context = RangeContext(cells, self.stride, self.tuning.context_cells if settings.neighbours else 4 * cells)
        first = block[:, live[0, 0]]
        self.background = Background(self.network, context, first, settings.history, settings.neighbours, self.tuning)
        if self.support is not None:
            support, (order, position) = self.support.transpose(0, 1), (self.background.order, self.background.position)
            ordered = support[order] if len(support) == cells else support
            self.head = head_for_support(self.network, ordered[:, -2 * MOST_SUPPORT :], position, self.tuning)
            self.background.start_from_support(support[:, -MOST_SUPPORT:])
            self.anchor = support[:, -ANCHOR_FRAMES:].expand(cells, -1, -1)
            if settings.correct and self.background.support is not None:
                # The recording may hold a weak target throughout, so its support shows the tail instead.
                shown = support[:, -max(MOST_SUPPORT // cells, 2 * LEAST_HISTORY) :].expand(cells, -1, -1)
                self.slope.count(self._reviewed()(shown, torch.zeros_like(live_cells(shown))).statistic)
        elif settings.neighbours:
            past = self.background.start_from_range(first)
            if past is not None:
                self.anchor, self._warm_up = past, 0
        self.dwell = self.open_dwell(self.background)
        if self.dwell is not None and self.support is not None and settings.correct:
            self.dwell.start_from_support(self.support.transpose(0, 1))
        return int(live[0])

    def _frames_to_review(self) -> int:
        period = self.settings.review or BLOCK_FRAMES
        if self.seen < LEAST_HISTORY and self.support is None:
            return LEAST_HISTORY - self.seen
        return period - (self.seen - LEAST_HISTORY * (self.support is None)) % period

    @torch.inference_mode()
    def _reviewed(self) -> Judge:
        """Reviews wait for the frame after them, so a recording that ends on one does not pay for it."""
        background, settings = self.background, self.settings
        assert background is not None
        if self.pending and self.seen == self.next_review:
            self._review(background)
        self.next_review = self.seen + self._frames_to_review()
        curve = nearest_curve(self.curves, self.anchor.shape[2])
        return Judge(
            background=background,
            head=self.head,
            arbiter=self.arbiter,
            curve=curve,
            slope=self.slope.value,
            neighbours=settings.neighbours and self.network.whitener.reach > 0,
            screened=settings.screen,
        )

    def _review(self, background: Background) -> None:
        block, found = torch.cat(self.pending, 1), None if self.dwell is None else self.dwell.found
        if self.scores:
            statistic, doppler = (torch.cat(each, 1) for each in zip(*self.scores, strict=True))
            lines = lasting_lines(statistic, doppler, block.shape[2])
            found = lines if found is None else lines | found
        whole = len(self.views) == len(self.pending)
        views = tuple(torch.cat(each, 1) for each in zip(*self.views, strict=True)) if whole else None
        background.learn(block, self.censor, self.seen, found, views)
        self.last_held = self.seen if background.holding.any() else self.last_held
        if self.settings.correct and self.scores and self.seen > LEAST_HISTORY:
            live = live_cells(block[:, -statistic.shape[1] :])
            self.slope.count(statistic[background.without_target()[:, None] & live])
        if self.dwell is not None:
            self.dwell.review(self.settings.correct)
        self.pending, self.scores, self.views = [], [], []
