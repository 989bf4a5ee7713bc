"""What a real monopulse radar adds to a scene: ground, buildings, unequal channels and its own range response."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.simulation.buildings import Buildings
from metaradar.simulation.draws import complex_normal, normal
from metaradar.simulation.texture import Texture
from metaradar.simulation.vehicles import uniform_between


@dataclass(frozen=True)
class BeamGround:
    """Ground that fills the beam.

    Attributes:
        cnr_db: Its mean sum-channel power over the noise.
        texture: Of its power, from cell to cell.
        edge_ratio: The monopulse ratio at the edge of the ground that is lit: half the slope, for one beamwidth.
        pointlike: The share of a cell's power that comes from one azimuth. The rest is spread over the beam.
        span: `[scenes, 2]` or one pair: where it begins and ends, as shares of the window.
    """

    cnr_db: Tensor | float
    texture: Texture = Texture(1.0)  # noqa: RUF009
    edge_ratio: Tensor | float = 0.8
    pointlike: Tensor | float = 0.0
    span: Tensor | tuple[float, float] = (0.0, 1.0)

    @classmethod
    def random(cls, scenes: int, generator: torch.Generator) -> "BeamGround":
        """For training. The scenes share a texture's shape and length."""
        shape, length = uniform_between(0, 1, (2,), generator).tolist()
        return cls(
            uniform_between(0, 1, (scenes,), generator).square() * 25 + 3,
            Texture(2 ** (round(7 * shape**2) / 2 - 1), cells=max(12 * length - 7, 0)),
            uniform_between(0.45, 1.3, (scenes,), generator),
            uniform_between(-1, 2, (scenes,), generator).clamp(0, 1),
        )

    def draw(self, scenes: int, looks: int, cells: int, generator: torch.Generator) -> Tensor:
        """Complex `[scenes, looks, (sum, difference), cells]`, white in range. Only the speckle changes with a look."""
        cnr_db, edge, pointlike = (
            _by_scene(each, generator.device) for each in (self.cnr_db, self.edge_ratio, self.pointlike)
        )
        amplitude = (10 ** (cnr_db / 10) * self.texture.draw(generator, scenes, 1, cells)).sqrt()
        begin, end = torch.as_tensor(self.span, device=generator.device).reshape(-1, 1, 2).split(1, -1)
        place = torch.arange(cells, device=generator.device) / cells
        total, diffuse = (
            amplitude * ((begin <= place) & (place < end)) * complex_normal(generator, 2, scenes, looks, cells)
        )
        ratio = uniform_between(-1, 1, (scenes, 1, cells), generator) * pointlike.sqrt()
        return torch.stack([total, edge * (ratio * total + ((1 - pointlike) / 3).sqrt() * diffuse)], 2)


@dataclass(frozen=True)
class Impairments:
    """Each is one value for all scenes, or `[scenes]`. The defaults are a perfect radar over no ground.

    Attributes:
        phase_deg: Of the difference channel against the sum channel.
        difference_noise_db: The difference channel's noise over the sum channel's.
        band: The share of the sampled band that echoes and noise fill: below 1 for oversampled range cells.
        taper: A range window on echoes and noise alike, from 0 (none) to 0.5 (Hann). None tapers only the echoes.
    """

    ground: BeamGround | None = None
    phase_deg: Tensor | float = 0.0
    difference_noise_db: Tensor | float = 0.0
    band: Tensor | float = 1.0
    taper: float | None = None
    buildings: Buildings | None = None

    @classmethod
    def random(cls, scenes: int, generator: torch.Generator) -> "Impairments":
        """A receiver's faults, for training. The phase is only what is left after the front end has measured it."""
        turned, noisy, oversampled = (
            uniform_between(0, 1, (scenes,), generator) < share for share in (0.2, 0.12, 0.07)
        )
        return cls(
            phase_deg=8 * normal(generator, scenes) * turned,
            difference_noise_db=uniform_between(-2, 9, (scenes,), generator) * noisy,
            band=1 - uniform_between(0, 0.55, (scenes,), generator) * oversampled,
        )

    def combine(self, echoes: Tensor, noise: Tensor) -> Tensor:
        """Add `[scenes, looks, (sum, difference), cells]` of echoes and of unit noise, as this receiver does."""
        phase_deg, noise_db = (_by_scene(each, noise.device) for each in (self.phase_deg, self.difference_noise_db))
        difference = echoes[:, :, 1] * (1j * math.pi / 180 * phase_deg).exp() + noise[:, :, 1] * 10 ** (noise_db / 20)
        return torch.stack([echoes[:, :, 0] + noise[:, :, 0], difference], 2)


def _by_scene(value: Tensor | float, device: torch.device) -> Tensor:
    return torch.as_tensor(value, dtype=torch.float32, device=device).reshape(-1, 1, 1)
