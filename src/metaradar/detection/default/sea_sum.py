"""A dwell's sum for an unbroken series of unsteady clutter, as the frames go by."""

import math

import torch
from torch import Tensor

from metaradar.detection.default.looks import Looks
from metaradar.detection.default.paths import CROSSING, SINGLE_RANGE, credited, crossed
from metaradar.detection.default.sea_looks import FINENESS, HOP_FRAMES, LOOK_FRAMES
from metaradar.detection.default.trained_sum import TrainedSum
from metaradar.dsp.silence import live_cells
from metaradar.networks.dwell import MOST_LOG_RATIO, SLOPES


class SeaSum:
    """The trained sum, for the unsteady cells of contiguous frames. It takes a look at every `HOP_FRAMES`-th frame."""

    def __init__(self, frames: int, looks: Looks, trained: TrainedSum) -> None:
        self.frames, self.looks, self.trained = frames, looks, trained
        self.steps, self.seen, self.supported = (frames - LOOK_FRAMES) // HOP_FRAMES + 1, 0, False
        self.head: torch.nn.Module = trained.network.head
        (cells, pulses), like = looks.model.carrier.shape, looks.bins
        dtype = torch.float32 if self.steps * MOST_LOG_RATIO < SINGLE_RANGE else torch.float64
        self.ratios = like.new_ones(1, len(SLOPES), self.steps - 1, FINENESS * pulses, dtype=dtype)
        self.last = like.new_zeros(2, cells, 1)

    def __call__(self, series: Tensor, count: int, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The statistic, the Doppler and the log sum `[cells, count]`. They mean something in the `wanted` cells."""
        first, self.seen = (self.frames - 1 - self.seen) % HOP_FRAMES, self.seen + count
        found = self.last
        if first < count:
            found = torch.cat([found, self._summed(series[:, first - count - LOOK_FRAMES :], wanted)], 2)
        self.last = found[..., -1:]
        value, doppler = found[..., (torch.arange(count, device=found.device) - first) // HOP_FRAMES + 1]
        return self.trained.statistic(value, self.frames, self.supported), doppler, value

    def _summed(self, series: Tensor, wanted: Tensor) -> Tensor:
        """The log sums and their Dopplers `[2, cells, looks]`."""
        cells, hop, size = len(series), math.ceil(self.looks.background.context.step), self.ratios.shape[3]
        live = live_cells(series[wanted]).unfold(1, LOOK_FRAMES + 1, HOP_FRAMES).all(-1)[:, None, :, None]
        log_ratios, count = self.trained.log_ratios(self.head, series[wanted], self.looks.model[wanted]), live.shape[2]
        ratios = self.ratios.new_ones(cells, len(SLOPES), self.steps - 1 + count, size)
        ratios[:, :, :-count], ratios[wanted, :, -count:] = self.ratios, log_ratios.mul_(live).exp_().to(ratios)
        self.ratios, total = ratios[:, :, count:], ratios[:, :, :count]
        for at in range(1, self.steps):
            total = crossed(self.trained.network.moved(total), CROSSING, hop).mul_(ratios[:, :, at : at + count])
        value, index = credited(total.mean(1) / size, hop)
        return torch.stack([value, index / size])
