"""CA-CFAR over several frames: the sum of its outputs, or M detections in N frames."""

import math
from typing import Any

import torch
from scipy import special
from torch import Tensor
from torch.nn.functional import pad

from metaradar.batches import batch_size
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.classical.cfar import Cfar
from metaradar.detection.classical.over_time import DwellDetector, DwellStream
from metaradar.detection.classical.sources import RangeSource
from metaradar.detection.front_end import FrontEnd
from metaradar.dsp.silence import live_cells
from metaradar.errors import InputError, whole_number


class SummedCfar(DwellDetector):
    """Follows each Doppler filter of a CA-CFAR along straight lines through range, and sums what it finds.

    A ratio `r` to K references becomes `K log(1 + r / K)`, which is exponential without a target. The sum of N is then
    gamma distributed, and Rice's formula counts the Dopplers.

    Args:
        cells_per_frame: The fastest walk through range that is tried, either way.
        window, oversampling, canceller, references, guard: As for `Cfar`.
    """

    def __init__(
        self,
        cells_per_frame: float = 0.25,
        window: str = "chebwin:70",
        oversampling: int = 2,
        canceller: int = 0,
        references: int | None = None,
        guard: int = 2,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not 0 <= cells_per_frame <= 1:
            raise InputError(f"cells_per_frame must be from 0 to 1, got {cells_per_frame!r}")
        self.cfar = Cfar("ca", window, canceller, oversampling, references=references, guard=guard, device=self.device)
        most = round(cells_per_frame * self.dwell)
        # Each line's offset in cells, from the oldest frame to the last.
        self.walks = (torch.arange(-most, most + 1)[:, None] * torch.arange(1 - self.dwell, 1) / self.dwell).round()

    def open_stream(self, support: Tensor | None) -> "SummedStream":
        if support is not None:
            raise InputError("this detector takes its references from the range, and no support")
        return SummedStream(self, None)

    def combined(self, looks: list[Tensor]) -> Tensor:
        return sum(looks[1:], looks[0])

    def chance(self, value: Tensor) -> Tensor:
        """That one line and Doppler gives more than `value` without a target."""
        return torch.special.gammaincc(value.new_tensor(self.dwell), value)

    def statistic(self, value: Tensor, pulses: int) -> Tensor:
        evidence = -self.chance(value.double().clamp(min=0)).clamp(min=1e-300).log()
        filters, step = self.cfar.oversampling * pulses, math.acos(self.cfar.overlap(pulses))
        crossings = self._crossings(value.double(), evidence) * step
        # Adjacent lines share most of their cells, so they count as fewer than they are.
        tries = len(self.walks) ** 0.85 * filters * torch.erf(crossings * math.sqrt(math.pi) / 2).clamp(min=1 / filters)
        return ((evidence - tries.log()) / math.log(10)).float()

    def _crossings(self, value: Tensor, evidence: Tensor) -> Tensor:
        """Upcrossings of a chi-square process in one radian of the filter's turn, over the chance of being above."""
        log_density = (self.dwell - 1) * value.log() - value - math.lgamma(self.dwell)
        return (value / math.pi).sqrt() * (log_density + evidence).exp().clamp(max=1)


class MOfN(SummedCfar):
    """Binary integration: `hits` of the frames must pass a first threshold, which follows from the Pfa.

    Args:
        hits: By default half of the dwell, rounded up.
    """

    def __init__(self, hits: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.hits = math.ceil(self.dwell / 2) if hits is None else whole_number("hits", hits, 1, self.dwell)

    def combined(self, looks: list[Tensor]) -> Tensor:
        """The highest first threshold that `hits` of the looks pass."""
        looks = list(looks)
        # Passes of a bubble sort, which are far faster than `kthvalue` on such short rows.
        for _ in range(self.hits):
            top = looks.pop()
            for index, other in enumerate(looks):
                top, looks[index] = top.maximum(other), top.minimum(other)
        return top

    def chance(self, value: Tensor) -> Tensor:
        return value.new_tensor(special.betainc(self.hits, self.dwell - self.hits + 1, (-value).exp().cpu().numpy()))

    def _crossings(self, value: Tensor, evidence: Tensor) -> Tensor:
        """The count falls short again when any one of its `hits` looks does."""
        return self.hits * (value / math.pi).sqrt()


class SummedStream(DwellStream):
    detector: SummedCfar

    def start(self, cells: int, pulses: int) -> int:
        self.front_end = FrontEnd(cells, pulses, self.device, self.tuning, search=False)
        self.source = RangeSource(self.detector.cfar, pulses)
        return self.detector.dwell - 1

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        detector, (_, cells, pulses), done = self.detector, block.shape, 0
        for frames in block.split(batch_size(self.device, 2**15 // (cells * pulses))) if len(block) else ():
            frames, done = self.front_end(frames), done + len(frames)
            live = live_cells(frames)
            looks, count = self.with_past(self._evidence(frames, live))
            if not count:
                continue
            value, index = self._best_line(looks, count).max(-1)
            found = detector.statistic(value, pulses).nan_to_num(LEAST_STATISTIC)
            statistic[done - count : done] = found.where(live[-count:], LEAST_STATISTIC)
            doppler[done - count : done] = detector.cfar.dopplers(pulses).float()[index]

    def _best_line(self, looks: Tensor, count: int) -> Tensor:
        """`[count, cells, dopplers]`: the most that any line through `looks` gives in each of their last dwells."""
        detector, cells, reach = self.detector, looks.shape[1], int(self.detector.walks.max())
        looks, best = pad(looks, (0, 0, reach, reach)), torch.zeros_like(looks[:count])
        for walk in (detector.walks + reach).long().tolist():
            along = [looks[age : age + count, first : first + cells] for age, first in enumerate(walk)]
            best = best.maximum(detector.combined(along))
        return best

    def _evidence(self, frames: Tensor, live: Tensor) -> Tensor:
        """`[frames, cells, dopplers]`; 0 in a cell that is silent, or has too few live references."""
        cfar, self.stride = self.detector.cfar, self.front_end.stride
        if not self.source.count(cells := frames.shape[1] // self.stride):
            raise InputError(f"this detector needs {2 * cfar.guard + 5} independent range cells, got {cells}")
        spectra = cfar.spectra(frames.transpose(0, 1)).transpose(0, 1)
        evidence = torch.zeros_like(spectra)
        for at, index in self.source.combs(live, self.stride):
            comb = spectra[at].transpose(0, 1).contiguous()
            total, count = cfar.indexed_levels(comb, index)
            evidence[at] = comb.div_(total).nan_to_num_(0, 0).log1p_().mul_(count).transpose(0, 1)
        return evidence
