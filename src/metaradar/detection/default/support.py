"""What a target-free recording teaches beyond one model per cell."""

import torch
from torch import Generator, Tensor, nn

from metaradar.detection.default.filters import Filters, adapt_cells
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import power
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES, look
from metaradar.simulation.draws import uniform

# Fewer judged frames than the least would add more noise to the thresholds than they remove.
LEAST_FRAMES, MOST_FRAMES, MOST_CELLS = 1000, 4000, 256


class SupportModels:
    """Models from a long support, which already allow for its swells and fades.

    A cell keeps its model for as long as the recording is at levels that the support has shown. So a weak target that
    comes and goes inside the clutter is never learned.

    Args:
        support: `[cells, frames, pulses]`, which made `filters`.
        frames: The length of a cell's history.
    """

    def __init__(self, filters: Filters, support: Tensor, frames: int) -> None:
        self.filters = filters
        self.low, self.high = self._levels(slice(None), support).unfold(1, frames, 1).mean(-1).aminmax(dim=1)

    def fit(self, cells: Tensor, history: Tensor) -> Tensor:
        """Whether the models of `cells` fit their `history`."""
        level = self._levels(cells, history).mean(1)
        return ((level >= self.low[cells]) & (level <= self.high[cells])).all(1)

    def _levels(self, cells: Tensor | slice, frames: Tensor) -> Tensor:
        """Log whitened energy `[cells, frames, 2]` in the clutter and in the noise."""
        bank, zones = self.filters.bank[cells], self.filters.zones[cells]
        return torch.cat([power(part @ bank) @ zones for part in frames.split(50, 1)], 1).log1p()


def head_for_support(network: DefaultNetwork, support: Tensor, position: Tensor, tuning: Tuning) -> nn.Module:
    """The encoder's last layer after MAML's steps on `support` `[cells, frames, pulses]`, if that is long enough.

    The first half of the support makes the models, and the second shows how they miss on frames they have not seen.
    """
    support, half = support[:MOST_CELLS], support.shape[1] // 2
    live = (support != 0).any(-1).all(-1)
    (cell,) = live.nonzero(as_tuple=True)
    if not network.settings["inner_steps"] or half < 25 or len(cell) * half < LEAST_FRAMES:
        return network.encoder.head
    model = adapt_cells(network, support[cell, :half], position[cell], tuning).model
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
