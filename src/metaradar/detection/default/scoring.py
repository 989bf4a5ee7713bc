"""The default detector's statistic: screen every frame with a filter bank, show the promising ones to the encoder."""

import math

import torch
from torch import Tensor, nn

from metaradar.batches import batch_size, each_piece
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.evidence import examine
from metaradar.detection.default.filters import Filters
from metaradar.detection.default.screen import screen_frames
from metaradar.dsp.doppler import wrap
from metaradar.networks.cell_model import OVERSAMPLING, white_arc
from metaradar.networks.siamese import ANCHOR_FRAMES, SiameseEncoder

# False alarms spent on a target shared with one given neighbour, relative to those spent on point targets.
PAIR_SHARE = 0.2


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
    evidence, index, outputs = screen_frames(filters, series[:, ANCHOR_FRAMES - 1 : -1], now)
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
