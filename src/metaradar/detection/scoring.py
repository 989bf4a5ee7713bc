"""The default detector's statistic: screen every frame with a filter bank, show the promising ones to the encoder."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from metaradar.batches import batch_size, each_piece
from metaradar.detection.base import LEAST_STATISTIC, largest
from metaradar.detection.peaks import candidates
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, at_doppler, innovation, white_arc
from metaradar.networks.siamese import ANCHOR_FRAMES, SiameseEncoder, Tail, look
from metaradar.simulation.radar import power, wrap

# The screen keeps every second Doppler of the model's grid.
STRIDE = 2
# Extra share of the false alarms spent on each Doppler in the hard zone, where a decibel costs the most target power.
HARD_ZONE_BONUS = 3.0
# A further share within 10 dB of the clutter's peak, where it repeats and the skirts would use up the false alarms.
CORE_BONUS = 9.0
# False alarms spent on a target shared with one given neighbour, relative to those spent on point targets.
PAIR_SHARE = 0.2
# The screen passes a cell whose evidence is at least this part of what a detection takes.
SCREEN_PART = 0.65
# A frame whose other Dopplers hold more than this many times their usual energy is judged against that energy.
BROADBAND = 3.0
# Where the threshold follows the frame, the peaks that cross it are sharper, and so more numerous, than Rice's count.
SHARPENING = 0.35
STEADY_SWING = 0.35
# A line with this part of a frame's energy is held to no higher a threshold than the loudest plausible clutter's.
LINE_PART, LOUDEST_SWINGS, LOUDEST_MARGIN, LOUDEST_WEIGHT = 0.8, 5.0, 1.5, 0.12
# Clutter that repeats from frame to frame looks textured to the encoder, which overstates its far tail by this much.
REPEAT_RELIEF = 0.04
LEAST_CARRY = 0.25


@dataclass
class Filters:
    """A `CellModel` with what the screen derives from it.

    Attributes:
        bank: `[cells, pulses, dopplers]`, takes a frame to filter outputs of unit mean power.
        boost: `[cells, dopplers]`, turns output power into the most evidence that the encoder is likely to see in it.
        allowance: `[cells, grid]`, log of each Doppler's share of the false alarms.
    """

    model: CellModel
    bank: Tensor
    boost: Tensor
    allowance: Tensor

    @classmethod
    def of(cls, model: CellModel) -> "Filters":
        pulses = model.carrier.shape[1]
        whitening = model.whitening.to(torch.complex128)
        bank = torch.fft.fft(whitening.mT @ whitening.conj(), OVERSAMPLING // STRIDE * pulses)
        bank = bank.to(torch.complex64) * model.gain[:, None, ::STRIDE].rsqrt() * model.carrier[..., None]
        core = (2 * (10 * model.gain.amin(1, keepdim=True) / model.gain).log()).sigmoid()
        # With 8 pulses the zone is most of the band, and only the rest keeps the rate from falling short.
        bonus = HARD_ZONE_BONUS * min(1, pulses / 8 - 1)
        share = 1 + model.hard_zone() * (bonus + CORE_BONUS * core * power(model.carry))
        boost = (2 * model.swing - model.level)[:, ::STRIDE].exp()
        return cls(model, bank, boost, (share / share.mean(1, keepdim=True)).log())

    @classmethod
    def joined(cls, parts: list["Filters"]) -> "Filters":
        if len(parts) == 1:
            return parts[0]
        models = zip(*(vars(part.model).values() for part in parts), strict=True)
        derived = zip(*((part.bank, part.boost, part.allowance) for part in parts), strict=True)
        return cls(CellModel(*map(torch.cat, models)), *map(torch.cat, derived))

    def __getitem__(self, cells: Tensor | slice) -> "Filters":
        return Filters(self.model[cells], self.bank[cells], self.boost[cells], self.allowance[cells])

    def __setitem__(self, cells: Tensor | slice, other: "Filters") -> None:
        self.model[cells], self.bank[cells] = other.model, other.bank
        self.boost[cells], self.allowance[cells] = other.boost, other.allowance


def _screen(filters: Filters, before: Tensor, now: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Optimistic evidence and its grid index `[cells, frames]`, and output power summed over the frames."""
    carry = filters.model.carry[:, None, ::STRIDE]
    predicted = power(carry).amax((1, 2)) > LEAST_CARRY**2
    step = batch_size(now.device, 2**18 // (now.shape[1] * filters.bank.shape[2]))

    def piece(first: int) -> tuple[Tensor, Tensor, Tensor]:
        cells = slice(first, first + step)
        bank = filters.bank[cells]
        outputs = now[cells] @ bank
        powers = power(outputs)
        total = powers.sum(1)
        (some,) = predicted[cells].nonzero(as_tuple=True)
        if len(some):
            powers[some] = innovation(outputs[some], before[cells][some] @ bank[some], carry[cells][some])[0]
        return *largest(powers.mul_(filters.boost[cells, None])), total

    parts = map(piece, range(0, len(now), step))
    evidence, index, total = (torch.cat(each) for each in zip(*parts, strict=True))
    return evidence, index * STRIDE, total


def _spike_allowance(rise: Tensor, swing: Tensor) -> Tensor:
    """In spiky clutter, move false alarms from calm frames, where targets are plain anyway, to the loud third."""
    spikiness = swing.square() / (swing.square() + STEADY_SWING**2)
    share = 0.15 + 2.4 * (4 * (rise / swing - 0.35)).sigmoid()
    return (spikiness * (share - 1)).log1p().nan_to_num(0)


def examine(encoder: SiameseEncoder, head: nn.Module, filters: Filters, cell: Tensor, frames: Tensor) -> Tensor:
    """Evidence, Doppler and allowance `[3, rows]` of the last of `frames` `[rows, ANCHOR_FRAMES + 1, pulses]`."""
    model = filters.model[cell]
    white = model.whiten(frames)
    doppler = candidates(model, white)
    seen = look(model, white, doppler)
    tail = Tail.from_head(head(encoder(seen)[0]))
    energy = power(white[:, -1]).sum(-1, keepdim=True)
    rest = (energy - seen.output_power) / (white.shape[-1] - 1)
    # Dropouts, clipping and interference spread over all Dopplers, further than any training clutter does.
    tail.level = torch.where(rest > BROADBAND, tail.level.maximum((rest / BROADBAND).log()), tail.level)
    tail.weight = (tail.weight - REPEAT_RELIEF * power(seen.carry)).maximum(tail.weight / 8)
    evidence = (tail.evidence(seen.output_power) * (1 - SHARPENING * tail.weight)).nan_to_num(0)
    usual, swing = (at_doppler(values, doppler) for values in (model.level, model.swing))
    # The encoder takes whatever lies beside a line for clutter, even a strong target's own Doppler spread.
    loudest = Tail(usual + LOUDEST_SWINGS * swing + LOUDEST_MARGIN, torch.full_like(usual, LOUDEST_WEIGHT))
    is_line = seen.output_power > LINE_PART * energy
    evidence = evidence.maximum(loudest.evidence(seen.output_power).nan_to_num(0) * is_line)
    allowance = at_doppler(filters.allowance[cell], doppler) + _spike_allowance(tail.level - usual, swing)
    best = (evidence + allowance).argmax(1, keepdim=True)
    return torch.stack([each.gather(1, best)[:, 0] for each in (evidence, doppler + model.centre[:, None], allowance)])


def pool(evidence: Tensor, doppler: Tensor, adjacent: Tensor, pulses: int) -> Tensor:
    """Evidence `[cells, frames]` for a point target or for one shared with the next cell, whichever is greater.

    Args:
        adjacent: `[cells - 1, 1]`, whether each cell borders on the next.
    """
    low, high = evidence[:-1], evidence[1:]
    total = (low + high).clamp(min=1)
    # Both cells' peaks must move to one Doppler, down the parabolas around them.
    joint = total - low * high / total * (white_arc(pulses) * wrap(doppler[1:] - doppler[:-1])).square()
    pair = (joint - total.log() + math.log(PAIR_SHARE)) * adjacent
    pooled = evidence.clone()
    # A cell does not share in a neighbour's much stronger target.
    pooled[:-1] = pooled[:-1].maximum(pair * (high < 4 * low))
    pooled[1:] = pooled[1:].maximum(pair * (low < 4 * high))
    return pooled


def rice_statistic(evidence: Tensor, allowance: Tensor | float, pulses: int) -> Tensor:
    """Minus log10 of the number of Dopplers at which a target-free frame reaches this evidence."""
    crossings = (evidence.clamp(min=1) / math.pi).log() / 2 + math.log(white_arc(pulses))
    return ((evidence + allowance - crossings) / math.log(10)).clamp(min=LEAST_STATISTIC)


def screen_level(threshold: float, pulses: int) -> float:
    """The evidence that a frame needs in the screen for a detection at `threshold` to be possible."""
    needed = threshold * math.log(10) + math.log(white_arc(pulses))
    return SCREEN_PART * (needed + math.log(max(needed, 1) / math.pi) / 2)


def score(
    encoder: SiameseEncoder,
    head: nn.Module,
    filters: Filters,
    series: Tensor,
    adjacent: Tensor,
    screen: Tensor | float,
    echo: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Judge all but the first `ANCHOR_FRAMES` of `series` `[cells, frames, pulses]`.

    Args:
        screen: Frames with less evidence than this, per cell `[cells, 1]` or for all, keep the screen's statistic.
        echo: Added to each judged frame, and absent from the frames before it.

    Returns:
        The statistic before calibration and the Doppler, `[cells, frames]`, and the summed output powers.
    """
    pulses = series.shape[-1]
    now = series[:, ANCHOR_FRAMES:] if echo is None else series[:, ANCHOR_FRAMES:] + echo
    evidence, index, outputs = _screen(filters, series[:, ANCHOR_FRAMES - 1 : -1], now)
    evidence = evidence.nan_to_num(0, posinf=1e30)
    doppler = index / (OVERSAMPLING * pulses) + filters.model.centre[:, None]
    allowance = filters.allowance.gather(1, index)
    # The screen's Dopplers are too coarse to say whether two cells agree, so it assumes that near ones do.
    near = adjacent & (wrap(doppler.diff(dim=0)).abs() < 1 / pulses)
    cell, frame = (pool(evidence, torch.zeros_like(doppler), near, pulses) >= screen).nonzero(as_tuple=True)
    step = batch_size(series.device, 2**14 // pulses)
    window = torch.arange(ANCHOR_FRAMES + 1, device=series.device)

    def piece(first: int) -> Tensor:
        cells, frames = cell[first : first + step], frame[first : first + step]
        samples = series[cells[:, None], frames[:, None] + window]
        samples[:, -1] = now[cells, frames]
        return examine(encoder, head, filters, cells, samples)

    if found := list(each_piece(piece, range(0, len(cell), step), series.device)):
        evidence[cell, frame], doppler[cell, frame], allowance[cell, frame] = torch.cat(found, 1)
    return rice_statistic(pool(evidence, doppler, adjacent, pulses), allowance, pulses), doppler, outputs


def adapt_cells(whitener: nn.Module, history: Tensor, position: Tensor, reach: int) -> Filters:
    """Model every row of `history` `[cells, frames, pulses]`, a few at a time, each with the rows around it.

    Args:
        position: `[cells]`, rising range indices. Only rows whose indices follow on share their history.
        reach: The whitener's, or 0 to model each row alone.
    """
    position = position if reach else 2 * position
    step = max(8 * reach, batch_size(history.device, 2**17 // (history.shape[2] * max(history.shape[1:]))))

    def piece(first: int) -> Filters:
        rows = slice(max(0, first - 2 * reach), first + step + 2 * reach)
        return Filters.of(whitener(history[rows], position[rows])[0][first - rows.start :][:step])

    return Filters.joined(list(each_piece(piece, range(0, len(history), step), history.device)))
