"""What a peak's cell and the cells around it show at its Doppler: the inputs of the marginal tail and the arbiter."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from metaradar.detection.default.censor import periodogram
from metaradar.detection.default.context import RangeContext, live_quantiles, middle, usual_quantile
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.peaks import MATCHED, Peaks
from metaradar.detection.default.range_view import RangeView, moving_spectra
from metaradar.detection.default.rise import has_risen
from metaradar.dsp.doppler import nearest_index, power
from metaradar.networks.cell_model import at_doppler

UPPER = 0.85
# Where a peak's width is looked at: in half Doppler bins, and in resolution cells.
BESIDE_DOPPLER, BESIDE_RANGE = (2, 4, 8), (1, 2, 4, 7)
# Cells from the whole range that a peak is compared with.
RIVALS = 64


def _around(values: Tensor, near: Tensor, index: Tensor) -> Tensor:
    """The positive `values` `[cells, ...]` at the flat `index` `[peaks]` in the cells `near`; NaN in place of 0."""
    around = values.take(near * values[0].numel() + index[:, None, None])
    return around * (around / around)


def _windows(values: Tensor, near: Tensor, index: Tensor, parts: tuple[float, ...]) -> Tensor:
    """Their quantiles `[peaks, 3, parts]`."""
    return live_quantiles(_around(values, near, index), parts)


def _both_sides(values: Tensor) -> Tensor:
    """The lesser and then the greater of each pair in `[peaks, 2 * distances]`."""
    return torch.cat(values.unflatten(1, (2, -1)).aminmax(dim=1), 1)


def marginal_inputs(
    filters: Filters, context: RangeContext, recent: Tensor, looks: int, cell: Tensor, doppler: Tensor
) -> Tensor:
    """`[peaks, MARGINAL_INPUTS]`. The judged frame is no input, so nothing in it can hide a target.

    Args:
        recent: `[cells, dopplers]`, mean output power in the last `looks` frames that were learned from.
    """
    model, size = filters.model, recent.shape[1]
    near, index = context.windows(cell), nearest_index(doppler, size)
    usual = recent.new_tensor([usual_quantile(looks, part) for part in (0.5, UPPER)])
    recent = _around(recent, near, index)
    level_spread = live_quantiles(_around(filters.usual, near, 2 * index + 1) + 0 * recent, (0.5, UPPER))
    recent = live_quantiles(recent, (0.5, UPPER)) / usual
    own = (doppler - model.centre[cell])[:, None]
    level, spread, gain, persistence = (
        at_doppler(each, own, cell)[:, 0] for each in (model.level, model.level_spread, model.gain, model.persistence)
    )
    (least, most), (deepest, clearest) = (each[cell].log().aminmax(dim=1) for each in (model.level_spread, model.gain))
    inputs = [level, spread, spread.log(), least, most, power(persistence), (clearest - gain.log()) / 5]
    inputs += [(clearest - deepest) / 5, *level.new_tensor([math.log(size / 64), context.exists])]
    ranged = torch.cat([recent, (recent[..., 1:] / recent[..., :1]).clamp(min=1), level_spread], 2)
    ranged = ranged.log().nan_to_num(0).clamp(-4, 4).mean(1) * context.exists
    return torch.cat([torch.stack(torch.broadcast_tensors(*inputs), 1), ranged], 1)


@dataclass
class Surroundings:
    """Two views of the judged frames, each `[cells, frames, dopplers]`, and what came before them.

    Attributes:
        outputs: Through each cell's whitened filters.
        spectra: Through a window.
        samples, before: `[cells, frames, pulses]`, the frames themselves and the one before each.
        recent, odds: `[cells, dopplers]`, the mean output power and the censor's log odds at the last review.
        stale: `[cells, dopplers]`, the rise of the clutter that only a cell's own filters show.
        frames_used: `[cells]`, by each cell's model.
    """

    filters: Filters
    view: RangeView
    outputs: Tensor
    spectra: Tensor
    samples: Tensor
    before: Tensor
    recent: Tensor
    odds: Tensor
    stale: Tensor
    frames_used: Tensor

    def range_limits(self, peaks: Peaks, looks: int, significance: float) -> tuple[Tensor, Tensor]:
        """`[peaks]` each: the most evidence that all windows of cells allow, and that the middle one does.

        This is ordered-statistic CFAR on the filter outputs, now and in the last `looks` frames. It acts only on a rise
        beyond chance, such as rain that the models do not know yet, so it costs steady clutter no sensitivity.
        """
        context, size = self.view.context, self.outputs.shape[2]
        near, index = context.windows(peaks.cell), nearest_index(peaks.doppler, size)
        now = _windows(self.outputs, near, peaks.frame * size + index, (0.5,)) / math.log(2)
        recent = _windows(self.recent, near, index, (0.5,)) / usual_quantile(looks, 0.5)
        level = torch.cat(
            [torch.cat([now, recent], 2), pad(self.stale[peaks.cell, index, None, None], (1, 0), value=1)], 1
        )
        # A median is worth a mean of half as many samples, and the greatest of the windows errs low half as often.
        worth = level.new_tensor([1, looks]) * context.worth
        # Like with like: between two filters, beside a notch, the other cells' outputs would be far higher too.
        own = peaks.power.minimum(self.outputs[peaks.cell, peaks.frame, index]).where(
            peaks.test != MATCHED, peaks.power
        )
        limit = worth * (own[:, None, None] / (level * worth)).log1p()
        limit = limit.where(has_risen(level, worth, significance), torch.inf).amin(2)
        return limit.amin(1), middle(limit[:, :3])

    def _contrasts(self, cell: Tensor, frame: Tensor, index: Tensor, beside: Tensor) -> Tensor:
        """`[peaks, features]` that need no model: how the peak stands out of the whole range, and whether it lasts."""
        (cells, _, size), context, view = self.outputs.shape, self.view.context, self.view
        spectra, levels = self.spectra[cell, frame], view.level[cell]
        own, level, recent = (each.gather(1, index[:, None]) for each in (spectra, levels, view.recent[cell]))
        # A spike has the spectrum of the clutter around it, and a target its own.
        contrasts, overall = spectra / levels, spectra.sum(1, keepdim=True) / levels.sum(1, keepdim=True)
        shape = [_both_sides(contrasts.gather(1, beside)), live_quantiles(contrasts, (0.5, UPPER, 1)), overall]

        along = torch.cat([cell[:, None], context.beside(cell, (1, 2)).flatten(1)], 1)
        earlier = moving_spectra(self.before[along, frame[:, None]]).take_along_dim(index[:, None, None], 2)[..., 0]
        lasts = [earlier[:, :1] / own, earlier.amax(1, keepdim=True) / own, view.least[cell, index, None] / recent]

        everywhere = torch.linspace(0, cells - 1, min(cells, RIVALS), device=cell.device).long()
        rivals = []
        for values, at, mine in ((self.spectra, frame * size + index, own), (view.recent, index, recent)):
            for near in (context.windows(cell)[:, 1:2], everywhere.expand(len(cell), 1, -1)):
                apart = context.distance(near, cell[:, None, None]) > 2 * context.step
                others = _around(values, near, at).where(apart, torch.nan)
                rivals.append(live_quantiles(others, (0.92, 1))[:, 0] / mine)
        # A window with far lower sidelobes shows whether the peak has leaked from another Doppler.
        unleaked = periodogram(self.samples[cell, frame]).gather(1, index[:, None]) / (size / 2)
        ratios = [torch.cat(shape, 1) * level / own, *lasts, *rivals, own / level, recent / level, unleaked / own]
        return torch.cat(ratios, 1).log() * context.exists

    def __call__(self, cell: Tensor, frame: Tensor, doppler: Tensor) -> Tensor:
        """`[peaks, features]`: logs of ratios, so the receiver's gain does not matter."""
        size, context, view = self.outputs.shape[2], self.view.context, self.view
        index = nearest_index(doppler, size)
        outputs, spectra = self.outputs[cell, frame], self.spectra[cell, frame]
        output, own = (each.gather(1, index[:, None]) for each in (outputs, spectra))
        recent, lasting, modelled = (each[cell, index, None] for each in (view.recent, view.lasting, self.filters.gain))
        modelled = 1 / modelled
        earlier = power((self.before[cell, frame] * self.filters.bank[cell, :, index]).sum(1, keepdim=True))
        still = power(self.samples[cell, frame].mean(1, keepdim=True))
        sides = torch.tensor([-1, 1], device=cell.device)[:, None]
        beside = ((index[:, None, None] + sides * index.new_tensor(BESIDE_DOPPLER)) % size).flatten(1)

        in_cell = [
            *(output, earlier, self.recent[cell, index, None], live_quantiles(self.recent[cell], (0.5, 1))),
            *(live_quantiles(outputs, (0.25, 0.5, 0.75)), outputs.amax(1, keepdim=True) / output),
            *(live_quantiles(spectra, (0.25, 0.75, 1)) / own, (still / own).clamp(min=0.1)),
            *(_both_sides(outputs.gather(1, beside)) / output, _both_sides(spectra.gather(1, beside)) / own),
            *(own / modelled, own / recent, recent / lasting, lasting / modelled),
            spectra.sum(1, keepdim=True) / view.recent[cell].sum(1, keepdim=True),
            _both_sides(view.recent[cell[:, None], beside]) / recent,
        ]

        near, now = context.windows(cell), frame * size + index
        along = context.beside(cell, BESIDE_RANGE).flatten(1)
        windows = [
            _windows(self.outputs, near, now, (0.5, UPPER)),
            _windows(self.spectra, near, now, (0.25, 0.5, UPPER)) / own[..., None],
            _windows(view.recent, near, index, (0.25, 0.5, UPPER)) / recent[..., None],
            _windows(view.lasting, near, index, (0.25, 0.5, UPPER)) / lasting[..., None],
            _windows(self.filters.gain, near, index, (0.5,)) * modelled[..., None],
        ]
        left, centre, right = torch.cat(windows, 2).unbind(1)
        in_range = [
            *(left.fmin(right), centre, left.fmax(right)),
            _both_sides(self.spectra[along, frame[:, None], index[:, None]]) / own,
            _both_sides(view.lasting[along, index[:, None]]) / lasting,
        ]
        logs = torch.cat(
            [
                self._contrasts(cell, frame, index, beside),
                torch.cat(in_cell, 1).log(),
                torch.cat(in_range, 1).log() * context.exists,
            ],
            1,
        )
        bins = torch.minimum(index, size - index) / 2
        given = [(-bins).exp(), self.odds[cell, index] / 5, self.frames_used[cell].clamp(max=25) / 25]
        given += own.new_tensor([math.log(context.stride), context.size / context.length, math.log(view.worth) / 4])
        # The inverse hyperbolic sine keeps a 90 dB target within what training has seen.
        logs = (logs.nan_to_num_(0, 0, 0) / 2).asinh()
        return torch.cat([logs, torch.stack(torch.broadcast_tensors(*given), 1)], 1)
