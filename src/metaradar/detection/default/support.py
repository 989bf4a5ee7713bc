"""What a target-free recording teaches beyond one model per cell."""

import torch
from torch import Generator, Tensor, nn

from metaradar.detection.default.change import MEMORY_FRAMES, zone_levels, zone_weights
from metaradar.detection.default.filters import Filters, adapt_cells
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES, look
from metaradar.simulation.draws import uniform

# Fewer judged frames than the least would add more noise to the thresholds than they remove.
LEAST_FRAMES, MOST_FRAMES, MOST_CELLS = 1000, 4000, 256
# A support swells if the levels of its spells of frames scatter this many times more than a steady one's.
SPELL, LEAST_SPELLS, SWELL = 10, 10, 2.5
# How far, in log power, a recording may go beyond the support's quietest and loudest spell.
MARGIN = 0.7


class SupportModels:
    """The models of those cells whose support swells and fades.

    Such a model already allows for change. It serves whenever the recording is at levels that the support has shown,
    so that a target which comes and goes in the recording is never learned.
    """

    def __init__(self, filters: Filters, support: Tensor) -> None:
        zones, freedom = zone_weights(filters.model)
        spells = zone_levels(filters, zones, support).log().unfold(1, SPELL, SPELL).mean(-1)
        (self.cells,) = (spells.std(1) > SWELL * (SPELL * freedom).rsqrt()).any(1).nonzero(as_tuple=True)
        self.filters, self.zones, spells = filters[self.cells], zones[self.cells], spells[self.cells]
        self.level, self.low, self.high = spells.mean(1), spells.amin(1) - MARGIN, spells.amax(1) + MARGIN

    def serving(self, frames: Tensor) -> tuple[Tensor, Filters]:
        """Take all cells' latest `frames`, and give the cells that the support still fits, with their models."""
        recent = zone_levels(self.filters, self.zones, frames[self.cells]).log().mean(1)
        self.level = self.level.lerp(
            recent.where(recent.isfinite(), self.level), min(1, frames.shape[1] / MEMORY_FRAMES)
        )
        fits = ((self.level > self.low) & (self.level < self.high)).all(1)
        return self.cells[fits], self.filters[fits]


def head_for_support(network: DefaultNetwork, support: Tensor, reach: int) -> nn.Module:
    """The encoder's last layer after MAML's steps on `support` `[cells, frames, pulses]`, if that is long enough.

    The first half of the support makes the models, and the second shows how they miss on frames they have not seen.
    """
    support, half = support[:MOST_CELLS], support.shape[1] // 2
    live = (support != 0).any(-1).all(-1)
    (cell,) = live.nonzero(as_tuple=True)
    if not network.settings["inner_steps"] or half < 25 or len(cell) * half < LEAST_FRAMES:
        return network.encoder.head
    model = adapt_cells(network.whitener, support[cell, :half], cell, reach).model
    generator = Generator().manual_seed(0)
    rows = torch.randperm(len(cell) * half, generator=generator)[:MOST_FRAMES].to(support.device)
    summaries, outputs = [], []
    for some in rows.split(max(1, 2**12 // support.shape[-1])):
        frames = half + some[:, None] % half + torch.arange(-ANCHOR_FRAMES, 1, device=some.device)
        own = model[some // half]
        dopplers = uniform(generator, len(some), 32).to(some.device)
        seen = look(own, own.whiten(support[cell[some // half, None], frames]), dopplers)
        summaries.append(network.encoder(seen)[0].flatten(0, 1))
        outputs.append(seen.output_power.flatten())
    return network.adapted_head(torch.cat(summaries), torch.cat(outputs), first_order=True)
