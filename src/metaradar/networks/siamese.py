"""The Siamese encoder of the default detector: how surprising is this filter output, given the rest of the frame?

The encoder sees a frame with the suspected target taken out, and its twin sees the target-free anchor, the frames
just before. From the two embeddings and their similarity it predicts the tail that the output has without a target.
Since the output itself is never an input, evidence always grows with target strength.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize, softplus

from metaradar.dsp.doppler import power, wrap
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, at_doppler, clutter_share, innovation
from metaradar.networks.whitener import CONTEXT

ANCHOR_WEIGHTS = (0.1, 0.15, 0.25, 0.5)
ANCHOR_FRAMES = len(ANCHOR_WEIGHTS)
# Centre and half-width, in Doppler bins from the suspected target, of the bands whose energy the encoder sees.
BANDS = ((0.0, 2.0), (-2.0, 2.0), (2.0, 2.0), (0.0, 7.0))
# The evidence at which `Tail.level` alone sets the threshold.
PIVOT = 12.0


@dataclass
class Tail:
    """A Lomax tail: without a target, an output exceeds `threshold(evidence)` with chance `exp(-evidence)`.

    At `level` 0 and `weight` near 0 it is the exponential tail of known Gaussian clutter.
    """

    level: Tensor
    weight: Tensor

    @classmethod
    def from_head(cls, output: Tensor) -> "Tail":
        return cls(output[..., 0].float(), softplus(2 * output[..., 1].float() - 1).clamp(1e-3, 12) / PIVOT)

    def log_threshold(self, evidence: Tensor) -> Tensor:
        return self.level + (PIVOT * (self.weight * evidence).expm1() / (self.weight * PIVOT).expm1()).log()

    def evidence(self, output_power: Tensor) -> Tensor:
        return (output_power * (-self.level).exp() / PIVOT * (self.weight * PIVOT).expm1()).log1p() / self.weight

    def quantile_loss(self, output_power: Tensor, evidence: Tensor) -> Tensor:
        """Least where each threshold is crossed as often as its evidence says; no one sample pulls hard."""
        threshold = self.log_threshold(evidence)
        return threshold + evidence.exp() * softplus((output_power + 1e-12).log() - threshold, beta=30)


@dataclass
class Look:
    """A frame seen through the filters of a few Dopplers; each tensor starts `[cells, dopplers]`.

    Attributes:
        unit: The filters, for whitened frames: `[..., pulses]` of unit length.
        gain: Output power of a unit target.
        output_power: Of the filter, less its prediction; 1 on average if the model is right.
        persistence: The share of the previous output that was subtracted.
        mean: What `output_power` was divided by.
        bands: `[..., 2, bands]`: log energy around the target, in the frame and in its anchor.
        context: `[..., features]`, shared by the two.
    """

    unit: Tensor
    gain: Tensor
    output_power: Tensor
    persistence: Tensor
    mean: Tensor
    bands: Tensor
    context: Tensor


def look(model: CellModel, white: Tensor, doppler: Tensor) -> Look:
    """Test Dopplers `[cells, dopplers]` in the last of the whitened frames `[cells, ANCHOR_FRAMES + 1, pulses]`."""
    target = model.whitened_target(doppler)
    gain = power(target).sum(-1, keepdim=True)
    unit = target * gain.rsqrt()
    outputs = unit.conj() @ white.mT
    output_power, persistence, mean = innovation(
        outputs[..., -1], outputs[..., -2], at_doppler(model.persistence, doppler)
    )
    with torch.no_grad():
        grid = model.gain.shape[-1]
        leak = model.correlate(unit)
        rest = power(model.correlate(white)[:, None] - outputs[..., None] * leak[:, :, None])
        bins = wrap(torch.arange(grid, device=doppler.device) / grid - doppler[..., None]) * (grid / OVERSAMPLING)
        share = clutter_share(model.spectrum, model.gain)[:, None].expand_as(bins)
        local = [(1 - (bins - middle).abs() / half).clamp(min=0) for middle, half in BANDS]
        weights = torch.stack([share, 1 - share, *local], 2) * (model.spectrum / grid)[:, None, None]
        # A lost frame would make the anchor look calm, so the others take its weight: with none, the frame itself.
        mixing = torch.tensor([[0.0] * ANCHOR_FRAMES + [1.0], [*ANCHOR_WEIGHTS, 1e-9]], device=doppler.device)
        mixing = normalize(mixing * (white[:, None, None, :, 0] != 0), 1, -1)
        expected = (model.gain[:, None] - power(leak)).clamp(min=0)
        energy = torch.cat([mixing @ rest, expected[:, :, None]], 2) @ weights.mT
        freedom = energy[:, :, 2:] + 0.02
        bands = ((energy[:, :, :2] + 0.02) / freedom).log().clamp(-7, 7)
        depth = (model.gain.amax(-1)[:, None, None] / gain).log() / 5
    context = torch.cat([at_doppler(model.context, doppler), freedom[:, :, 0].log() / 2, depth], -1)
    return Look(unit, gain[..., 0], output_power, persistence, mean, bands, context)


class SiameseEncoder(nn.Module):
    """Embeds a frame and its anchor with shared weights, and compares them.

    Args:
        frame: Whether it sees the frame. Without it the tail depends on the history alone.
        anchor: Whether it sees the frames before.
    """

    def __init__(self, width: int = 64, frame: bool = True, anchor: bool = True) -> None:
        super().__init__()
        self.seen = (float(frame), float(frame and anchor))
        bands = len(BANDS) + 2
        self.stem = nn.Linear(2 * bands, width)
        self.condition = nn.Linear(CONTEXT + bands + 1, width)
        self.encode = nn.Sequential(nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width // 2))
        self.compare = nn.Sequential(
            nn.Linear(width + 2 + CONTEXT + bands, width), nn.GELU(), nn.Linear(width, width // 2), nn.GELU()
        )
        # The layer that MAML adapts.
        self.head = nn.Linear(width // 2 + 1, 2)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, 0.3)

    def forward(self, seen: Look) -> tuple[Tensor, Tensor]:
        """Inputs of `head`, and the frame's embedding, each `[cells, dopplers, features]`."""
        bands = seen.bands * torch.tensor(self.seen, device=seen.bands.device)[:, None]
        pair = self.encode(
            self.stem(torch.cat([bands / 2, bands.tanh()], -1)) + self.condition(seen.context)[:, :, None]
        )
        similarity = cosine_similarity(pair[:, :, 0], pair[:, :, 1], dim=-1)[..., None]
        summary = self.compare(torch.cat([pair.flatten(2), similarity, seen.context], -1))
        # Unit-sized inputs keep one inner step size right for every cell.
        return torch.cat([summary, similarity], -1) / 2, pair[:, :, 0]
