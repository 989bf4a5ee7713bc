"""Each cell's history without its targets, and the models made from it."""

import copy

import torch
from torch import Generator, Tensor
from torch.nn.functional import max_pool1d, pad

from metaradar.detection.default.censor import Censor, Known, censored, views_of, with_still_echo
from metaradar.detection.default.context import RangeContext
from metaradar.detection.default.filters import adapt_cells, models_in_pieces
from metaradar.detection.default.range_filter import RangeFilter
from metaradar.detection.default.range_view import FLICKER, RangeView, moving_spectra
from metaradar.detection.default.rise import ALIKE, Review, Rise
from metaradar.detection.default.support import SupportModels
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import power
from metaradar.dsp.rows import rows_of
from metaradar.dsp.silence import live_cells
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES
from metaradar.simulation.draws import complex_normal, phasors

LEAST_HISTORY, RANGE_HISTORY = 5, 25
# Cells that the censor sees at a review though spikes or a rise of the clutter would explain them.
DOUBTFUL_CELLS = 32


def interleaved(cells: int, stride: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The cells in an order in which each is followed by the one `stride` on, and their positions for the whitener."""
    cell = torch.arange(cells, device=device)
    position, order = (cell % stride * 2 * cells + cell // stride).sort()
    return order, position


def _without_silence(history: Tensor) -> Tensor:
    """Leave out the frames that all cells have lost, and repeat a cell's live ones in place of its other gaps."""
    live = live_cells(history)
    if live.all():
        return history
    history, live = history[:, live.any(0)], live[:, live.any(0)]
    slot = torch.arange(history.shape[1], device=history.device)
    count = live.sum(1, keepdim=True).clamp(min=1)
    source = (~live).byte().argsort(dim=1, stable=True).gather(1, (slot - len(slot)) % count)
    return history.gather(1, source[..., None].expand_as(history))


class Background:
    """Keeps the last `frames` frames of every cell, censored, and a model of each cell.

    Attributes:
        order, position: The cells as `interleaved` gives them. Only independent cells share their history.
        modelled: `[cells]`, whether the cell's filters mean anything.
        frames_used: `[cells]`, how many of its own frames they come from.
        holding: `[cells]`, whether the censor found a target in its last frames.
        odds: `[cells, dopplers]`, the log odds of that target; 0 where there is none.
        supported: `[cells]`, whether it keeps the model of a long support.
        recent: `[cells, dopplers]`, the filters' mean output power in the last frames, without their targets.
        rise: The same in the cells around.
        misfit: `[cells]`, the evidence against its model so far.
        expected: `odds`, spread as far as a target goes until the next review.
        looks: Frames that `recent` is the mean of.
        view, matched: The two tests along range, which learn from the same frames.
    """

    def __init__(
        self, network: DefaultNetwork, context: RangeContext, first: Tensor, frames: int, shared: bool, tuning: Tuning
    ) -> None:
        # A history that keeps the filters of a cell finite until it has its own.
        noise = complex_normal(Generator().manual_seed(0), LEAST_HISTORY, first.shape[1]).to(first.device)
        self.network, self.context, self.frames, self.tuning = network, context, frames, tuning
        self.order, self.position = interleaved(
            context.cells, context.stride if shared else context.cells, noise.device
        )
        self.filters = adapt_cells(network, noise[None], self.position[:1], tuning)[0 * self.order]
        self.frames_used = torch.zeros_like(self.order)
        self.modelled = self.frames_used > 0
        self.blocks: list[Tensor] = []
        self.live_counts: list[Tensor] = []
        self.support: SupportModels | None = None
        self.trusted, self.holding, self.supported = False, self.modelled.clone(), self.modelled.clone()
        self.recent = torch.ones_like(self.filters.gain)
        self.odds, self.misfit = torch.zeros_like(self.recent), torch.zeros(context.cells, device=noise.device)
        self.expected, self.looks = self.odds, LEAST_HISTORY
        context.learn(first[:, None])
        self.rise = Rise(context, self.recent, tuning)
        self.view = RangeView(context, first[:, None])
        self.matched = RangeFilter(context.stride, context.cells, first.device)

    def start_from_range(self, frame: Tensor) -> Tensor | None:
        """Model each cell of `frame` `[cells, pulses]` with the cells around it in place of its past.

        Returns:
            The end of that past, `[cells, ANCHOR_FRAMES, pulses]`, or None if there are too few cells.
        """
        live = live_cells(frame)
        # Targets among a cell's references would hide its own.
        plain = self.view.peaks(frame[:, None], moving_spectra(frame[:, None]), self.tuning.significance**2)[0]
        for usable in (live.index_fill(0, plain, False), live):
            references = self.context.references(live, usable, RANGE_HISTORY)
            if references.shape[1] >= LEAST_HISTORY:
                break
        else:
            return None
        # Its own still echo is clutter, however quiet the others are, and may drift a little within a frame.
        turns, drifts = phasors(Generator().manual_seed(0), 2, references.shape[1], 1).to(frame.device)
        turns = turns + drifts * FLICKER**0.5 * torch.linspace(-1, 1, frame.shape[1], device=frame.device)
        self.modelled, still = live, frame.mean(-1)[:, None, None]
        sources = references.new_zeros(len(frame), len(turns)).masked_scatter_(live[:, None], references.flip(1))

        def past(cells: Tensor) -> Tensor:
            return frame[sources[cells]] + still[cells] * turns

        cell = torch.arange(len(frame), device=frame.device)
        for cells, filters in models_in_pieces(self.network, past, 2 * cell, live, self.tuning):
            self.filters[cells] = filters
        return (frame[sources[:, -ANCHOR_FRAMES:]] + still * turns[-ANCHOR_FRAMES:]) * live[:, None, None]

    def start_from_support(self, support: Tensor) -> None:
        """Model each cell from target-free `[cells or 1, frames, pulses]`."""
        own = support.expand(self.context.cells, -1, -1)
        self.trusted, count = True, live_cells(own).sum(1)
        if len(support) > 1:
            self._model(count >= LEAST_HISTORY, [support], count)
        elif count[0] >= LEAST_HISTORY:
            filters = adapt_cells(self.network, _without_silence(support), self.position[:1], self.tuning)
            self.filters = filters[0 * self.order]
        self.frames_used = count * (count >= LEAST_HISTORY)
        self.modelled = self.frames_used > 0
        if own.shape[1] > 2 * self.frames:
            self.support, self.supported = SupportModels(copy.deepcopy(self.filters), own, self.frames), count > 0
        self.remember(own[:, -self.frames :])
        if len(support) > 1:
            last = own[:, -RANGE_HISTORY:]
            self.context.learn(last)
            self.matched.learn(last, self.filters.bank, power(last @ self.filters.bank))

    def learn(
        self,
        block: Tensor,
        censor: Censor | None,
        seed: int,
        found: Tensor | None = None,
        views: tuple[Tensor, ...] | None = None,
    ) -> None:
        """Take in `[cells, frames, pulses]`, and model a fixed number of cells again.

        Args:
            found: `[cells, dopplers]`, targets to take out whatever the censor says.
            views: The block's powers through the present filters and its `moving_spectra`, if they are at hand.
        """
        if not self.blocks:
            self.context.learn(block)
        self.remember(block)
        self.view.learn(block, moving_spectra(block) if views is None else views[1])
        count = torch.stack(self.live_counts).sum(0)
        # A young model gains so much from more frames that it does not wait for its turn.
        young = count >= (LEAST_HISTORY * self.frames_used).clamp(min=LEAST_HISTORY)
        first = young & (self.frames_used == 0)
        due = (young | self._most_misfit()) & (count >= LEAST_HISTORY)
        self.frames_used[due], self.modelled[due], self.misfit[due] = count[due], True, 0
        # A cell's first model holds its targets. The censor tells them from the cells around.
        self._model(first, self.blocks, count)
        outputs = power(block @ self.filters.bank, overwrite=True) if views is None or first.any() else views[0]
        received = self.live_counts[-1].clamp(min=1)[:, None]
        self.recent, self.looks = outputs.sum(1) / received, int(received.max())
        if censor is not None:
            self._censor(censor, outputs, due, seed, found)
        due &= ~first | self._within_reach(self.holding)
        if self.support is not None:
            (cells,) = due.nonzero(as_tuple=True)
            cells = cells[self.support.fit(cells, self._history(cells, self.blocks)[:, -self.frames :])]
            self.supported &= ~due
            self.filters[cells], due[cells], self.supported[cells] = self.support.filters[cells], False, True
        self._model(due, self.blocks, count)

        (changed,) = (due | self.holding).nonzero(as_tuple=True)
        outputs[changed] = power(self.blocks[-1][changed] @ rows_of(self.filters.bank, changed))
        self.recent = outputs.sum(1) / received
        self.matched.learn(self.blocks[-1], self.filters.bank, outputs)
        freedom = self.filters.zones.sum(1) + 1e-3
        level = ((self.recent[:, None] @ self.filters.zones)[:, 0] + 1e-3) / freedom
        self.misfit += (freedom * (level - 1 - level.log())).sum(1).log1p().nan_to_num(0) * (self.live_counts[-1] > 0)
        self.expected = self._expected()
        self.rise.learn(self._review(block), self.holding)

    def _review(self, block: Tensor) -> Review:
        return Review(self.filters, block, self.blocks[0][:, :LEAST_HISTORY], self.recent, self.looks)

    def _expected(self) -> Tensor:
        """`odds`, spread over one independent cell and two bins, which is as far as a target goes in a few frames."""
        stride = self.context.stride
        if not len(cell := self.holding.nonzero()[:, 0]):
            return self.odds
        around = max_pool1d(pad(self.odds[None, cell], (4, 4), "circular"), 9, 1)[0].repeat(2 * stride + 1, 1)
        near = self.context.inside(torch.arange(-stride, stride + 1, device=cell.device)[:, None] + cell)
        return self.odds.scatter_reduce(0, near.view(-1, 1).expand_as(around), around, "amax")

    def frozen(self) -> "Background":
        """A copy to judge with, which later learning leaves as it is."""
        return copy.deepcopy(self, {id(each): each for each in (self.network, self.blocks, self.support)})

    def without_target(self) -> Tensor:
        """`[cells]`: live, clear of targets, and modelled from the recording."""
        stride = self.context.stride
        near = max_pool1d(self.holding[None].float(), 2 * stride + 1, 1, stride)[0] > 0
        return ~near & (self.live_counts[-1] > 0) & ~self.supported

    def _censor(self, censor: Censor, outputs: Tensor, due: Tensor, seed: int, found: Tensor | None) -> None:
        """Clean the last block where it shows something new or a target stays, and where a model may hold one."""
        block, live = self.blocks[-1], (self.live_counts[-1] > 0) & (self.frames_used > 0)
        review, least, raised = self._review(block), self.rise.least_raised, self.recent.amax(1)
        clear = self.rise.prominence(review) * (raised > least)
        raised = (raised > least) & (clear >= clear.topk(min(len(clear), DOUBTFUL_CELLS)).values[-1].clamp(max=least))
        raised = raised if found is None else raised | found.any(1)
        (suspects,) = ((raised | self.holding | due) & live).nonzero(as_tuple=True)
        self.holding, self.odds = self.holding & ~live, self.odds * ~live[:, None]
        modulation = self.view.recent < ALIKE * self.view.sidebands
        known = Known(found, self.rise.lasting_clutter(review, suspects) | modulation, self.trusted)
        # Without range context nothing tells a target from a change in the clutter.
        if len(suspects) and (self.context.exists or (found is not None and found.any())):
            views = views_of(self.filters, block, outputs, live)
            cells, cleaned, odds = censored(
                censor, self.filters, block, views, suspects, self.context, known, self.tuning.least_odds, seed
            )
            earlier = torch.cat([each[cells] for each in self.blocks[-LEAST_HISTORY:-1] or [block]], 1)
            cleaned = with_still_echo(self.filters[cells], cleaned, earlier, seed)
            self.blocks[-1] = block.index_put((cells,), cleaned * live_cells(block[cells])[..., None])
            self.holding[cells], self.odds[cells] = True, odds

    def _most_misfit(self) -> Tensor:
        """`[cells]`: whole runs of neighbours. Chance adds to the misfit of every run, so each has its turn."""
        # The neighbours at the ends of a run lend their history, so runs cost less than single cells.
        cells, run = len(self.order), 4 * max(self.network.whitener.reach, 1)
        runs = pad(self.misfit[self.order], (0, -cells % run), value=torch.nan).view(-1, run).nanmean(1)
        chosen = runs.topk(min(len(runs), round(1 + self.tuning.modelled_part * len(runs)))).indices
        rows = torch.zeros_like(runs, dtype=torch.bool).index_fill_(0, chosen, True).repeat_interleave(run)
        return rows[:cells][self.order.argsort()]

    def _within_reach(self, cells: Tensor) -> Tensor:
        """`[cells]`: those that may share their history with the marked ones."""
        reach = self.network.whitener.reach
        return max_pool1d(cells[None, self.order].float(), 2 * reach + 1, 1, reach)[0, self.order.argsort()] > 0

    def is_full(self, period: int) -> bool:
        """Whether the history has its whole length, in blocks of `period` live frames."""
        whole = all(block.shape[1] == period for block in self.blocks) and len(self.blocks) * period >= self.frames
        return whole and bool((torch.stack(self.live_counts) == period).all())

    def skip(self, blocks: Tensor, reviews: "Background", row: int) -> None:
        """Take in one cell's `[blocks, frames, pulses]`, and what a `row` of `reviews` has learned from them."""
        for block in blocks[-len(self.blocks) :].clone():
            self.remember(block[None])
        self.filters[:], self.view.lasting = reviews.filters[row : row + 1], reviews.view.lasting[row : row + 1]

    def remember(self, block: Tensor) -> None:
        self.blocks.append(block)
        self.live_counts.append(live_cells(block).sum(1))
        while sum(each.shape[1] for each in self.blocks[1:]) >= self.frames:
            del self.blocks[0], self.live_counts[0]

    @staticmethod
    def _history(cells: Tensor, blocks: list[Tensor]) -> Tensor:
        return _without_silence(torch.cat([rows_of(block, cells) for block in blocks], 1))

    def _model(self, wanted: Tensor, blocks: list[Tensor], count: Tensor) -> None:
        """Model the `wanted` `[cells]` from their frames in `blocks`, `count` of them live, and their neighbours'."""
        if not wanted.any():
            return
        live = count[self.order] > 0
        order, position = self.order[live], self.position[live]

        def history(rows: Tensor) -> Tensor:
            return self._history(order[rows], blocks)

        for rows, filters in models_in_pieces(self.network, history, position, wanted[order], self.tuning):
            self.filters[order[rows]] = filters
