"""Each cell's bank of whitened Doppler filters, and how its false alarms are shared among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import doppler_grid, power
from metaradar.dsp.rows import Rows, rows_of
from metaradar.networks.cell_model import CellModel, at_doppler, clutter_share, hard_zone
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.whitener import with_spectrum

# Further filters in each cell.
GAPS = 4


def false_alarm_shares(gain: Tensor, pulses: int, tuning: Tuning) -> Tensor:
    """Each Doppler's share `[..., dopplers]`, of mean 1, from the filters' output power for a unit target."""
    # With 8 pulses the hard zone is most of the band, and only the rest keeps the rate from falling short.
    share = 1 + hard_zone(gain) * tuning.hard_zone_bonus * min(1, pulses / 8 - 1)
    return share / share.mean(-1, keepdim=True)


def _screen_bounds(usual: Tensor, zones: Tensor, share: Tensor, tuning: Tuning) -> Tensor:
    """`[cells, 6, dopplers]`: what an output must exceed for the encoder to look at it.

    In a calm frame the encoder lowers the threshold, but no further than the rest of the peak's zone shows. So the
    bound is that of the GLRT for an inverse-gamma texture, which is linear in the energies of the two zones. The rows
    are its two slopes and its offset, its least and its most, and the level of a loud frame.
    """
    level, spread = usual.unbind(-1)
    threshold, loud, zones = tuning.screen_power - share, (level + spread).exp(), zones.mT + 1e-6
    member = zones / zones.sum(1, keepdim=True)
    # The model's level counts as this many samples, beside the others of the zone.
    prior = spread**-2
    samples = prior + ((member * zones.sum(2, keepdim=True)).sum(1) - 1).clamp(min=0)
    # The zone's energy includes the output's own.
    slope = -(-threshold / samples).expm1()
    offset, least = slope * prior * (level - spread).exp(), (level - tuning.level_deviations * spread).exp()
    return torch.cat([member * slope[:, None], torch.stack([offset, threshold * least, threshold * loud, loud], 1)], 1)


@dataclass
class GapFilters(Rows):
    """A few more filters for the screen, where a target between two of the bank's would pass neither.

    That happens beside a narrow line of clutter, where the whitened target turns fast with its Doppler.

    Attributes:
        bank: `[cells, pulses, GAPS]`.
        below: `[cells, GAPS]`, the bank's filter below each.
        persistence, bound: `[cells, GAPS]`, the model's, and the output from which the encoder looks.
    """

    bank: Tensor
    below: Tensor
    persistence: Tensor
    bound: Tensor

    @classmethod
    def of(cls, model: CellModel, whitening: Tensor, unit: Tensor, share: Tensor, tuning: Tuning) -> "GapFilters":
        """`unit` `[cells, pulses, 4 * pulses]` holds the conjugate whitened targets at and between the filters."""
        on, midway = unit[..., ::2], unit[..., 1::2]
        passed = torch.maximum(*(power(torch.linalg.vecdot(each, midway, dim=1)) for each in (on, on.roll(-1, 2))))
        below = passed.topk(GAPS, largest=False).indices
        bank = whitening.mT @ midway.gather(2, below[:, None].expand(-1, unit.shape[1], -1))
        doppler = (below + 0.5) / on.shape[2] - model.centre[:, None]
        bound = (tuning.screen_power - share) * (model.level + model.level_spread).exp()
        return cls(bank, below, at_doppler(model.persistence, doppler), at_doppler(bound, doppler))


@dataclass
class Filters(Rows):
    """A `CellModel` and what follows from it. The bank's `dopplers`, twice the pulses, are the same in all cells.

    Attributes:
        bank: `[cells, pulses, dopplers]`, takes a frame to filter outputs of unit mean power.
        gain: `[cells, dopplers]`, output power of a target of one unit of the samples.
        persistence: `[cells, dopplers]`, the model's.
        usual: `[cells, dopplers, 2]`, the model's `level` and `level_spread`.
        zones: `[cells, dopplers, 2]`, each filter's degrees of freedom in the clutter and in the noise.
        share: `[cells, grid]`, on the model's grid: the log of each Doppler's share of the false alarms.
        bounds: `[cells, 6, dopplers]`, for the screen.
        steadiest: `[cells]`, the filter whose output repeats best from frame to frame.
    """

    model: CellModel
    bank: Tensor
    gain: Tensor
    persistence: Tensor
    usual: Tensor
    zones: Tensor
    share: Tensor
    bounds: Tensor
    steadiest: Tensor
    gaps: GapFilters

    @classmethod
    def of(cls, model: CellModel, tuning: Tuning) -> "Filters":
        (cells, pulses), grid = model.carrier.shape, model.gain.shape[1]
        whitening = model.whitening * model.carrier[:, None]
        targets = torch.fft.fft(whitening.conj(), 4 * pulses)
        gain = power(targets).sum(1)
        unit, gain = targets.mul_(gain.rsqrt()[:, None]), gain[:, ::2].contiguous()
        bank = whitening.mT @ unit[..., ::2]

        doppler = doppler_grid(2 * pulses, gain.device) - model.centre[:, None]
        share, freedom = clutter_share(model.spectrum, model.gain), model.spectrum * model.gain / grid
        nearest = model.nearest_filter()
        zones = gain.new_zeros(cells, 2 * pulses, 2).scatter_add_(
            1, nearest[..., None].expand(-1, -1, 2), torch.stack([share, 1 - share], -1) * freedom[..., None]
        )
        persistence, usual = (
            at_doppler(each, doppler)
            for each in (model.persistence, torch.stack([model.level, model.level_spread], -1))
        )
        share = false_alarm_shares(model.gain, pulses, tuning).log()
        bounds = _screen_bounds(usual, zones, at_doppler(share, doppler), tuning)
        steadiest, gaps = power(persistence).argmax(1), GapFilters.of(model, whitening, unit, share, tuning)
        return cls(model, bank, gain, persistence, usual, zones, share, bounds, steadiest, gaps)

    def share_at(self, cell: Tensor, doppler: Tensor) -> Tensor:
        """`share` of the cells `[rows]` at Dopplers `[rows, dopplers]`."""
        return at_doppler(self.share, doppler - self.model.centre[cell, None], cell)


def _with_own_noise(filters: Filters, history: Tensor, tuning: Tuning) -> Filters:
    """Cells that share their history also share a noise floor. Give back its own to a cell where that differs."""
    zone = filters.zones[..., 1:] + 1e-6
    levels = (power(history @ filters.bank, overwrite=True) @ (zone / zone.sum(1, keepdim=True)))[..., 0]
    variance, level = torch.var_mean(levels, 1)
    # A few frames can agree by chance, but they vary no less than Gaussian noise.
    variance = variance.maximum(1 / zone.sum((1, 2))) / history.shape[1]
    if (differs := (level - 1).square() > tuning.significance**2 * variance).any():
        model = filters.model[differs]
        factor = 1 + (level[differs, None].clamp(min=0.1) - 1) * (1 - clutter_share(model.spectrum, model.gain))
        filters[differs] = Filters.of(with_spectrum(model, model.spectrum * factor), tuning)
    return filters


def models_in_pieces(
    network: DefaultNetwork, history_of: Callable[[Tensor], Tensor], position: Tensor, wanted: Tensor, tuning: Tuning
) -> Iterator[tuple[Tensor, Filters]]:
    """Model the `wanted` `[rows]` a few at a time, each with the rows around it. Gives each piece's rows and filters.

    Args:
        history_of: Gives the history `[some, frames, pulses]` of some rows.
        position: `[rows]`, rising. Only rows whose positions follow on share their history.
    """
    (chosen,), reach = wanted.nonzero(as_tuple=True), network.whitener.reach
    _, frames, pulses = history_of(chosen[:1]).shape
    step = max(8 * reach, batch_size(position.device, 2**18 // (pulses * max(frames, 2 * pulses))))

    @torch.no_grad()
    def piece(own: Tensor) -> tuple[Tensor, Filters]:
        near = torch.arange(
            max(0, int(own[0]) - reach), min(len(position), int(own[-1]) + reach + 1), device=own.device
        )
        rows = near[((position[near, None] - position[own]).abs() <= reach).any(1)]
        history, kept = history_of(rows), torch.searchsorted(rows, own)
        model = network.whitener(history, position[rows], kept)[0]
        return own, _with_own_noise(Filters.of(model, tuning), rows_of(history, kept), tuning)

    return map(piece, chosen.tensor_split(-(-len(chosen) // step)))


def adapt_cells(network: DefaultNetwork, history: Tensor, position: Tensor, tuning: Tuning) -> Filters:
    """The filters of every row of `history` `[cells, frames, pulses]`."""
    pieces = models_in_pieces(network, partial(rows_of, history), position, torch.ones_like(position), tuning)
    return Filters.joined([filters for _, filters in pieces])
