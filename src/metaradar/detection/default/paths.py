"""Evidence summed over every path that a target could take through range and Doppler."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from scipy import special
from torch import Generator, Tensor

from metaradar.detection.thresholds import Curve, statistic_at
from metaradar.dsp.doppler import power, steering
from metaradar.dsp.peaks import largest
from metaradar.simulation.draws import complex_normal

# A target may cross a cell every four frames, and turn by a quarter of a Doppler bin every six.
CROSSING, TURNING = 0.1, 0.08
# The false-alarm rate of one path at which the sum is to be most sensitive.
DESIGN_PFA = 1e-11
# A cell does not share the credit for a path that is this many times likelier to end within two cells and a bin.
AMBIGUITY = 100.0
# Further off, up to this many cells, the log of that factor rises by this much a cell.
FARTHEST_RIVAL, RIVAL_FALL = 5, 4.0
# The log of the greatest product that single precision holds, with room for a sum over Doppler.
SINGLE_RANGE = 80.0
# Of the hyperbola that stands for the log of Bessel's function, whose slope near the cap is 0.96.
_KNEE = 2 * 0.96**2
CALIBRATION_TRIALS, CALIBRATION_PULSES, CALIBRATION_CELLS = 2000, 8, 5


def crossed(total: Tensor, chance: float, hop: int) -> Tensor:
    """`[cells, ...]` after a step in which a path moves `hop` cells down, or up, with this chance each."""
    if len(total) < 2 * hop:
        return total.clone()
    moved = total * (1 - 2 * chance)
    for into, source in ((slice(hop, None), slice(-hop)), (slice(-hop), slice(hop, None))):
        moved[into].add_(total[source], alpha=chance)
    for end in (slice(hop), slice(-hop, None)):
        moved[end].add_(total[end], alpha=chance)
    return moved


def credited(
    summed: Tensor, hop: int, strong: tuple[tuple[Tensor, ...], Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """The log of the total `[cells, frames]` of the sums `[cells, frames, dopplers]`, and the largest one's index.

    Args:
        strong: Cells and frames, and `[len, dopplers]` where that frame alone shows a target and so settles its cell.
    """
    # Far smaller terms would lead to denormal numbers, which are slow.
    least = torch.finfo(summed.dtype).tiny * 1e7
    summed = summed.clamp(min=least)
    if len(summed) > hop:
        claim = summed if strong is None else summed.index_put(strong[0], summed[strong[0]] * (1 + 1e13 * strong[1]))
        near = claim.roll(1, -1).clamp_(min=claim.roll(-1, -1)).clamp_(min=claim)
        rivals = claim.clone()
        for away in range(1, min(FARTHEST_RIVAL * hop + 1, len(near))):
            if away > 2 * hop:
                near *= math.exp(-RIVAL_FALL / hop)
            rivals[away:].clamp_(min=near[:-away])
            rivals[:-away].clamp_(min=near[away:])
        summed *= torch.ge(claim, rivals.div_(AMBIGUITY), out=near)
    total = summed.sum(-1, keepdim=True).clamp_(min=least)
    return total[..., 0].log().float(), largest(summed.div_(total).float())[1]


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

    @cached_property
    def snr(self) -> float:
        return float(special.gammainccinv(self.steps, DESIGN_PFA)) / self.steps - 1

    @cached_property
    def cap(self) -> float:
        """Of one look's log ratio, so that no one look can decide and no product overflows."""
        return min(600 / self.steps, max(7, 48 / self.steps))

    @cached_property
    def shift(self) -> float:
        """Taken from every log ratio, if that keeps the products within single precision, which is twice as fast."""
        return max(0, self.cap - SINGLE_RANGE / self.steps) if self.dtype == torch.float32 else 0

    @cached_property
    def dtype(self) -> torch.dtype:
        return torch.float32 if self.steps * (self.cap + self.snr) < 2 * SINGLE_RANGE else torch.float64

    @cached_property
    def turn_steps(self) -> int:
        """A slow turn is taken only at every few steps, with their chances together."""
        return max(1, int(1 / (3 * self.turning)))

    def exact_log_ratio(self, output_power: Tensor) -> Tensor:
        """Of one look, for a target against none: `log I0(2 sqrt(snr * power)) - snr`."""
        argument = (4 * self.snr * output_power).sqrt_()
        return torch.special.i0e(argument).log_().add_(argument).sub_(self.snr)

    def log_ratio(self, output_power: Tensor) -> Tensor:
        """The same up to the `cap`, in place, by a hyperbola with the Bessel function's slope at 0 and near the cap."""
        root = output_power.mul_(2 * self.snr * _KNEE).add_(_KNEE**2).sqrt_()
        return root.sub_(_KNEE + self.snr).clamp_(max=self.cap)

    def snr_of(self, log_sum: Tensor) -> Tensor:
        """In one look, of a target that keeps its cell and Doppler and would give this sum."""
        staying = math.log((1 - 2 * self.crossing) * (1 - 2 * self.turning))
        root = (log_sum.clamp(min=0) - (self.steps - 1) * staying) / self.steps + _KNEE + self.snr
        # Noise adds half its power to the square of a target's mean amplitude.
        return (root.square() - _KNEE**2) / (2 * self.snr * _KNEE) - 0.5

    def summed(self, ratios: list[Tensor]) -> Tensor:
        """The forward algorithm: the mean ratio of the paths that end in each `[cells, ..., dopplers]`."""
        total, turning = ratios[0].to(torch.promote_types(ratios[0].dtype, self.dtype)), self.turning * self.turn_steps
        for step, ratio in enumerate(ratios[1:], 1):
            if step % self.turn_steps == 0:
                total = total.roll(1, -1).add_(total.roll(-1, -1)).mul_(turning).add_(total, alpha=1 - 2 * turning)
            total = crossed(total, self.crossing, self.hop).mul_(ratio)
        return total


@cache
def false_alarm_curve(steps: int, crossing: float, turning: float, fineness: int, one_cell: bool) -> Curve:
    """From the log of a cell's total to minus log10 of its false-alarm rate in each Doppler bin, in Gaussian noise.

    Importance sampling: the trials hold a target on a random path, and the sum itself is their weight.

    Args:
        fineness: Dopplers to a bin. The total counts each as that part of one.
    """
    paths, generator = Paths(steps, crossing, turning), Generator().manual_seed(0)
    cells, trials, pulses = 1 if one_cell else CALIBRATION_CELLS, CALIBRATION_TRIALS, CALIBRATION_PULSES
    trial, cell, size = torch.arange(trials), torch.full((trials,), cells // 2), fineness * pulses
    index, outputs = torch.randint(size, (trials,), generator=generator), list[Tensor]()
    moves = torch.tensor([[chance, 1 - 2 * chance, chance] for chance in (crossing, turning * paths.turn_steps)])
    bank = steering(-torch.arange(size) / size, pulses).T / pulses**0.5
    # A quarter hold none, and cover the low thresholds.
    amplitude = (trial % 4 > 0)[:, None] * (paths.snr / pulses) ** 0.5
    for step in reversed(range(steps)):
        frames = complex_normal(generator, cells, trials, pulses)
        frames[cell, trial] += steering(index / size, pulses) * amplitude
        outputs.insert(0, power(frames @ bank, overwrite=True))
        across, turn = moves.multinomial(trials, replacement=True, generator=generator) - 1
        cell, index = (cell + across).clamp(0, cells - 1), index + turn * (step % paths.turn_steps == 0)
    exact = [paths.exact_log_ratio(each).double().exp_() for each in outputs]
    exact_sum = paths.summed(exact)[cells // 2].mean(-1)
    summed = paths.summed([paths.log_ratio(each).sub_(paths.shift).exp_() for each in outputs])
    value, order = credited(summed / fineness, 1)[0][cells // 2].double().sort(descending=True)
    value += steps * paths.shift
    rate = (4 / (1 + 3 * exact_sum[order])).cumsum(0) / trials
    # The log of the rate bends so little that a cubic follows it, and averages the trials' scatter away.
    known = (rate < 0.3) & (torch.arange(trials) > trials // 8)
    x, y = value[known], statistic_at(rate[known]) + math.log10(pulses)
    knots = torch.linspace(float(x[-1]), float(x[0]), 16, dtype=torch.float64)
    fitted = torch.from_numpy(np.polynomial.Polynomial.fit(x.numpy(), y.numpy(), 3)(knots.numpy()))
    return Curve(torch.cat([knots, knots[-1:] + math.log(10)]), torch.cat([fitted, fitted[-1:] + 1]))
