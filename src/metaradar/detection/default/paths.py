"""Evidence summed over every path that a target could take through range and Doppler."""

import math
from dataclasses import dataclass
from functools import cache

import torch
from scipy import special
from torch import Generator, Tensor
from torch.nn.functional import max_pool2d, pad

from metaradar.detection.thresholds import Curve
from metaradar.dsp.doppler import power, steering
from metaradar.simulation.draws import complex_normal

# The false-alarm rate of one path at which the sum is to be most sensitive.
DESIGN_PFA = 1e-11
# A cell does not share the credit for a path that is this many times likelier to end within two cells and a bin.
AMBIGUITY = 30.0
CALIBRATION_TRIALS, CALIBRATION_PULSES, CALIBRATION_CELLS = 3000, 12, 9


@dataclass(frozen=True)
class Paths:
    """A hidden Markov chain of `steps` looks, each of which gives a steady target the same SNR.

    Attributes:
        crossing, turning: The chance, at each step, of moving to a given one of the two adjacent cells or Dopplers.
        hop: The distance between those cells.
    """

    steps: int
    crossing: float
    turning: float
    hop: int = 1

    @property
    def snr(self) -> float:
        return float(special.gammainccinv(self.steps, DESIGN_PFA)) / self.steps - 1

    def log_ratio(self, output_power: Tensor) -> Tensor:
        """Of one look, for a target against none: `log I0(2 sqrt(snr * power)) - snr`."""
        argument = (4 * self.snr * output_power).sqrt()
        return torch.special.i0e(argument).log_().add_(argument).sub_(self.snr)

    def ratio(self, output_power: Tensor) -> Tensor:
        """`log_ratio`'s exponential, capped so that no one look can decide and no product overflows."""
        return self.log_ratio(output_power).clamp_(max=min(600 / self.steps, max(9, 48 / self.steps))).double().exp_()

    def summed(self, ratios: list[Tensor]) -> Tensor:
        """The forward algorithm: the mean ratio of the paths that end in each `[cells, ..., dopplers]`."""
        total, cells = ratios[0], len(ratios[0])
        below, above = (
            (torch.arange(cells, device=total.device) + hop).clamp(0, cells - 1) for hop in (-self.hop, self.hop)
        )
        for ratio in ratios[1:]:
            total = (
                (total.roll(1, -1).add_(total.roll(-1, -1))).mul_(self.turning).add_(total, alpha=1 - 2 * self.turning)
            )
            if cells > 1:
                total = total[below].add_(total[above]).mul_(self.crossing).add_(total, alpha=1 - 2 * self.crossing)
            total = total.mul_(ratio)
        return total

    def best(self, summed: Tensor) -> tuple[Tensor, Tensor]:
        """The log of the largest sum `[cells, frames]`, and its Doppler's index."""
        log_sum = summed.log().float()
        reach = 2 * self.hop
        around = pad(log_sum.transpose(0, 1), (2, 2), "circular")
        rivals = max_pool2d(around, (2 * reach + 1, 5), 1, (reach, 0)).transpose(0, 1)
        return log_sum.masked_fill_(log_sum < rivals - math.log(AMBIGUITY), -torch.inf).max(-1)


@cache
def false_alarm_curve(steps: int, crossing: float, turning: float, one_cell: bool) -> Curve:
    """From `Paths.best` to minus log10 of its false-alarm rate in each Doppler bin, in Gaussian noise.

    Importance sampling: half of the trials hold a target on a random path, and the sum itself is their weight.
    """
    paths, generator = Paths(steps, crossing, turning), Generator().manual_seed(0)
    cells, trials, pulses = 1 if one_cell else CALIBRATION_CELLS, CALIBRATION_TRIALS, CALIBRATION_PULSES
    trial, cell = torch.arange(trials), torch.full((trials,), cells // 2)
    index, ratios = torch.randint(2 * pulses, (trials,), generator=generator), list[Tensor]()
    for _ in range(steps):
        frames = complex_normal(generator, cells, trials, pulses)
        frames[cell, trial] += (
            steering(index / (2 * pulses), pulses) * (trial % 2 * (paths.snr / pulses) ** 0.5)[:, None]
        )
        ratios.insert(0, power(torch.fft.fft(frames, 2 * pulses)) / pulses)
        moves = torch.tensor([[chance, 1 - 2 * chance, chance] for chance in (crossing, turning)])
        across, turn = moves.multinomial(trials, replacement=True, generator=generator) - 1
        cell, index = (cell + across).clamp(0, cells - 1), index + turn
    exact = paths.summed([paths.log_ratio(each).double().exp() for each in ratios])[cells // 2].mean(-1)
    value, order = paths.best(paths.summed([paths.ratio(each) for each in ratios]))[0][cells // 2].sort(descending=True)
    rate = (2 / (1 + exact[order])).cumsum(0) / trials
    # Knots two nats apart rest on enough trials each.
    x = torch.arange(float(value[trials * 3 // 4].clamp(min=-20)), float(value[trials // 10]), 2.0)
    passed = rate[(value > x[:, None]).sum(1) - 1].clamp(max=0.99)
    y = -(-(-passed).log1p() / pulses).log10()
    return Curve(torch.cat([x, x[-1:] + math.log(10)]).double(), torch.cat([y, y[-1:] + 1]))
