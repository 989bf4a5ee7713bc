"""The default detector's first look: every frame through every cell's filter bank."""

from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.peaks import peak_dopplers
from metaradar.dsp.doppler import power
from metaradar.dsp.peaks import largest
from metaradar.dsp.rows import Rows
from metaradar.networks.cell_model import PLAUSIBLE, innovation


@dataclass
class Screened(Rows):
    """Tensors start `[cells, frames]`.

    Attributes:
        powers: `[..., dopplers]`, of each filter's output.
        outputs: The same, less its prediction from the frame before.
        peak, index, doppler: The output that stands highest over its usual level: by how much, and where.
        promising: Whether the encoder might find a target.
    """

    powers: Tensor
    outputs: Tensor
    peak: Tensor
    index: Tensor
    doppler: Tensor
    promising: Tensor


def phase_steps(filters: Filters, before: Tensor, now: Tensor, significance: float, separate: bool = False) -> Tensor:
    """`[cells, frames]`: how the receiver's phase has turned since the frame before, judged by the echoes that repeat.

    All cells have one receiver, unless they are `separate` recordings.
    """
    cell, best = torch.arange(len(now), device=now.device), filters.steadiest
    persistence, bank = filters.persistence[cell, best, None], filters.bank[cell, :, best, None]
    earlier, later = ((each * bank.mT).sum(2) for each in (before, now))
    votes = later * (persistence * earlier).conj() / (1 - power(persistence))
    votes = votes * (power(earlier).maximum(power(later)) < PLAUSIBLE)
    total = votes if separate else votes.sum(0)
    # The left side is twice the log likelihood ratio of a turn against none.
    return torch.where(4 * (total.abs() - total.real) > significance**2, total.sgn(), 1).expand_as(votes)


def screen(filters: Filters, frames: Tensor, turn: Tensor, risen: Tensor) -> Screened:
    """Filter the last of `frames` `[cells, frames, pulses]`, one for each phase step in `turn`.

    Args:
        frames: As many first ones are the frame before each, so the two sets may overlap.
        risen: `[cells, dopplers]`, how many times louder than their models the cells around have become.
    """
    count = turn.shape[1]
    step = batch_size(frames.device, 2**16 // (count * filters.bank.shape[2]))

    def piece(first: int) -> Screened:
        at = slice(first, first + step)
        filtered, bounds = frames[at] @ filters.bank[at], filters.bounds[at]
        powers, before = power(filtered), filtered[:, :count] * turn[at, :, None]
        outputs = innovation(filtered[:, -count:], before, filters.persistence[at, None], powers[:, :count])[0]
        levelled = outputs.nan_to_num_(0, 1e30) / risen[at, None]
        offset, least, most, loud = bounds[:, 2:, None].unbind(1)
        bound = torch.baddbmm(offset, levelled @ filters.zones[at], bounds[:, :2]).clamp_(least, most)
        promising = bound.sub_(levelled).amin(-1) < 0
        peak, index = largest(levelled.div_(loud))
        doppler = peak_dopplers(outputs.flatten(0, 1), index.view(-1, 1)).view_as(peak)
        return Screened(powers[:, -count:], outputs, peak, index, doppler, promising)

    screened, gaps = Screened.joined(list(map(piece, range(0, len(frames), step)))), filters.gaps
    filtered = frames @ gaps.bank
    outputs = innovation(filtered[:, -count:], filtered[:, :count] * turn[..., None], gaps.persistence[:, None])[0]
    screened.promising |= (outputs / (gaps.bound * risen.gather(1, gaps.below))[:, None]).amax(2) > 1
    return screened
