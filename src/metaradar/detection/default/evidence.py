"""Evidence for a target: minus the log of the chance that clutter gives a filter this much power."""

import math

from torch import Tensor, nn

from metaradar.detection.default.peaks import candidates
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import wrap
from metaradar.networks.cell_model import CellModel, at_doppler, white_arc
from metaradar.networks.siamese import SiameseEncoder, Tail, look


def conditional_evidence(
    encoder: SiameseEncoder, head: nn.Module, model: CellModel, frames: Tensor, risen: Tensor, tuning: Tuning
) -> tuple[Tensor, Tensor, Tensor]:
    """The encoder's verdict on the last of `frames` `[rows, ANCHOR_FRAMES + 1, pulses]`.

    Args:
        risen: `[rows, dopplers]`, how many times louder than the model the clutter has become.

    Returns:
        The Doppler, output power and evidence `[rows, 2]` of two peaks.
    """
    white = model.whiten(frames)
    doppler = candidates(model, white, risen.gather(1, model.nearest_filter()), tuning.screen_power)
    seen = look(model, white, doppler)
    tail = Tail.from_head(head(encoder(seen)[0]))
    evidence = tail.evidence(seen.output_power)
    louder = (tail.level - at_doppler(model.level, doppler)).tanh()
    evidence = evidence + (tuning.loud_frame_bonus * louder).log1p()
    return doppler + model.centre[:, None], seen.output_power, evidence.nan_to_num(0)


def pooled(evidence: Tensor, doppler: Tensor, stride: int, pulses: int, tuning: Tuning) -> Tensor:
    """Evidence `[cells, frames]` for a point target, or if greater for one shared with a cell `stride` away."""
    # Evidence in a calm frame can be negative, which would turn the cost of moving a peak into a gain.
    low, high = evidence[:-stride].clamp(min=0), evidence[stride:].clamp(min=0)
    total = (low + high).clamp(min=1)
    # Both cells' peaks must move to one Doppler, down the parabolas around them.
    joint = total - low * high / total * (white_arc(pulses) * wrap(doppler[stride:] - doppler[:-stride])).square()
    pair = (joint - total.log() + math.log(tuning.pair_share)).nan_to_num(0)
    result = evidence.clone()
    # A cell does not share in a neighbour's much stronger target.
    result[:-stride] = result[:-stride].maximum(pair * (high < tuning.pair_ratio * low))
    result[stride:] = result[stride:].maximum(pair * (low < tuning.pair_ratio * high))
    return result
