"""What the whitener has learned about each range cell, and the Doppler filters that follow from it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.dsp.doppler import doppler_grid, nearest_index, power, steering
from metaradar.dsp.rows import Rows

OVERSAMPLING = 4
# A previous output above this many times its mean power holds a target. Like a silent one, it predicts nothing.
PLAUSIBLE = 10.0


@dataclass
class CellModel(Rows):
    """Per-cell tensors. Dopplers count from `centre`, on a grid of `OVERSAMPLING * pulses` in FFT order.

    Attributes:
        centre: `[cells]`, the clutter's mean Doppler. Counting from it puts the narrowest line on the grid.
        carrier: `[cells, pulses]`, multiplies a frame to remove `centre` and the receiver gain.
        whitening: `[cells, pulses, pulses]`, the inverse Cholesky factor of the covariance.
        spectrum: `[cells, grid]`, whose transform is that covariance.
        gain: `[cells, grid]`, whitened power of a unit target.
        persistence: `[cells, grid]`, complex: the share of one frame's filter output that returns in the next.
        level: `[cells, grid]`, log of the factor by which the encoder usually raises the Gaussian threshold.
        level_spread: `[cells, grid]`, standard deviation of that log from frame to frame.
        context: `[cells, grid, features]`, the whitener's message to the encoder.
    """

    centre: Tensor
    carrier: Tensor
    whitening: Tensor
    spectrum: Tensor
    gain: Tensor
    persistence: Tensor
    level: Tensor
    level_spread: Tensor
    context: Tensor

    def whiten(self, frames: Tensor) -> Tensor:
        """`[cells, frames, pulses]` to white samples of unit power."""
        return (frames * self.carrier[:, None]) @ self.whitening.mT

    def whitened_target(self, doppler: Tensor) -> Tensor:
        """`[cells, dopplers, pulses]`: whitened unit targets at Dopplers `[cells, dopplers]`."""
        return steering(doppler.double(), self.carrier.shape[-1], rounded=True) @ self.whitening.mT

    def nearest_filter(self) -> Tensor:
        """`[cells, grid]`: the nearest of `2 * pulses` Dopplers that count from zero, not from `centre`."""
        doppler = doppler_grid(self.gain.shape[1], self.gain.device) + self.centre[:, None]
        return nearest_index(doppler, 2 * self.carrier.shape[1])

    def correlate(self, white: Tensor) -> Tensor:
        """Inner products `[cells, frames, grid]` of whitened frames with the whitened target of each grid Doppler."""
        return torch.fft.fft(white @ self.whitening.conj(), self.gain.shape[-1])


def hard_zone(gain: Tensor) -> Tensor:
    """Near 1 at the Dopplers of `gain` `[..., dopplers]` where clutter costs a target more than 10 dB."""
    return (2 * (gain.amax(-1, keepdim=True) / (10 * gain)).log()).sigmoid()


def white_arc(pulses: int) -> float:
    """The angle that a unit steering vector turns through over all Dopplers: Rice's count of chances to alarm."""
    return 2 * math.pi * math.sqrt((pulses**2 - 1) / 12)


def clutter_share(spectrum: Tensor, gain: Tensor) -> Tensor:
    """`[cells, grid]`: the part of the spectrum that stands clear of the noise."""
    noise = gain.shape[-1] / OVERSAMPLING / gain.amax(-1, keepdim=True)
    return (1 - 2 * noise / spectrum).clamp(min=0)


def at_doppler(values: Tensor, doppler: Tensor, cell: Tensor | None = None) -> Tensor:
    """Interpolate `[cells, grid, ...]` at Dopplers `[rows, dopplers]`, in each row's `cell` or in each cell in turn."""
    grid = values.shape[1]
    place = doppler * grid
    below = place.floor()
    fraction = (place - below).float().view(*doppler.shape, *[1] * (values.dim() - 2))
    first = grid * (torch.arange(len(values), device=values.device) if cell is None else cell)[:, None]
    index = first + torch.stack([below, below + 1]).long() % grid
    low, high = values.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)
    return torch.addcmul(low, high - low, fraction)


def innovation(
    now: Tensor, before: Tensor, persistence: Tensor, previous: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Power of unit-power filter outputs less their prediction, over its mean. Also the `persistence` and mean used.

    Args:
        previous: The power of `before`, if it is at hand.
    """
    previous = power(before.detach()) if previous is None else previous
    # A mask of floats is many times faster than one of booleans.
    plausible = torch.lt(previous, PLAUSIBLE, out=torch.empty_like(previous)).mul_(previous.sign())
    # Clutter that repeats shows few independent frames, so its unpredicted power is known less well.
    share = power(persistence)
    mean = torch.addcmul(1 + share.square(), plausible, share * (1 + share), value=-1)
    persistence = persistence * plausible
    return power(torch.addcmul(now, persistence, before, value=-1)) / mean, persistence, mean
