"""The encoder's verdict on one frame, with limits for what it never met in training."""

import torch
from torch import Tensor, nn

from metaradar.detection.default.filters import Filters
from metaradar.detection.default.peaks import candidates
from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import at_doppler
from metaradar.networks.siamese import SiameseEncoder, Tail, look

# A frame whose other Dopplers hold more than this many times their usual energy is judged against that energy.
BROADBAND = 3.0
# Where the threshold follows the frame, the peaks that cross it are sharper, and so more numerous, than Rice's count.
SHARPENING = 0.35
STEADY_SWING = 0.35
# A line with this part of a frame's energy is held to no higher a threshold than the loudest plausible clutter's.
LINE_PART, LOUDEST_SWINGS, LOUDEST_MARGIN, LOUDEST_WEIGHT = 0.8, 5.0, 1.5, 0.12
# Clutter that repeats from frame to frame looks textured to the encoder, which overstates its far tail by this much.
REPEAT_RELIEF = 0.04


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
