"""Each range cell's 2 x 2 covariance of the sum and difference channels: all that the recognisers use."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from metaradar.simulation.monopulse_scenes import Scenes

NOISE_BLOCK_CELLS = 16
DYNAMIC_RANGE = 1e5


@dataclass(frozen=True)
class Moments:
    """Products of the channels, averaged over looks.

    Attributes:
        products: `[scenes, 4, cells]`: sum power, difference power, and the real and imaginary parts of
            `difference * conj(sum)`.
        ratio_m: `[scenes, cells]`, the cross-range at which the monopulse ratio would be 1.
        looks: `[scenes]`.
    """

    products: Tensor
    ratio_m: Tensor
    looks: Tensor

    @classmethod
    def of(cls, sum: Tensor, difference: Tensor, ratio_m: Tensor) -> "Moments":
        """From complex `[scenes, looks, cells]` channels."""
        cross = difference * sum.conj()
        powers = [channel.real.square() + channel.imag.square() for channel in (sum, difference)]
        products = torch.stack([*powers, cross.real, cross.imag], 1).mean(2).float()
        scenes, looks, cells = sum.shape
        return cls(products, ratio_m.to(products).expand(scenes, cells), products.new_full((scenes,), looks))

    @classmethod
    def of_scenes(cls, scenes: Scenes) -> "Moments":
        growth = (scenes.range_m / scenes.radar.range_m).to(scenes.ratio_m)
        return cls.of(scenes.sum, scenes.difference, scenes.ratio_m[:, None] * growth)

    def __len__(self) -> int:
        return len(self.products)

    def to(self, device: torch.device) -> "Moments":
        return Moments(self.products.to(device), self.ratio_m.to(device), self.looks.to(device))

    def mirrored(self) -> "Moments":
        """The same scenes with left and right exchanged."""
        return replace(self, products=self.products * self.products.new_tensor([1, 1, -1, -1])[:, None])

    def in_noise_units(self, noise: Tensor | None = None) -> "Moments":
        """Divided by each scene's `noise` power, which is estimated if it is not given."""
        return replace(self, products=self.products / (noise_power(self) if noise is None else noise)[:, None, None])


def eigenvalues(products: Tensor) -> tuple[Tensor, Tensor]:
    """Power in the best beam and in the best null that real steering can form, from `[scenes, 4, ...]`."""
    sum_power, difference_power, in_phase, _ = products.unbind(1)
    total, gap = sum_power + difference_power, torch.hypot(sum_power - difference_power, 2 * in_phase)
    return (total + gap) / 2, ((total - gap) / 2).clamp(min=0)


def noise_power(moments: Moments) -> Tensor:
    """`[scenes]`, each channel's noise power, from the quietest blocks of cells."""
    blocks = moments.products.unfold(2, NOISE_BLOCK_CELLS, NOISE_BLOCK_CELLS // 2).mean(-1)
    beam, null = eigenvalues(blocks)
    # Blocks of exact zeros are padding or blanking, and say nothing about the noise.
    both = torch.stack([(beam + null) / 2, null]).masked_fill(beam == 0, torch.nan)
    mean_level, null_level = both.nanquantile(0.2, dim=-1).nan_to_num(0)
    # Undo the quantile's bias: a block's mean power is near Gaussian, and 0.84 deviations lie below the median.
    level = mean_level / (1 - 0.84 * (2 * NOISE_BLOCK_CELLS * moments.looks).rsqrt())
    # Where vehicles fill the window there is no quiet block, but a null still removes most of them.
    level = level.minimum(4 * null_level)
    floor = moments.products[:, :2].amax((1, 2)) / DYNAMIC_RANGE
    return level.maximum(floor).clamp(min=torch.finfo(level.dtype).tiny)
