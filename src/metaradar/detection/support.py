"""What a target-free recording teaches beyond one model per cell."""

import torch
from torch import Generator, Tensor, nn

from metaradar.detection.scoring import adapt_cells
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES, look
from metaradar.simulation.draws import uniform

# Fewer judged frames than the least would add more noise to the thresholds than they remove.
LEAST_FRAMES, MOST_FRAMES, MOST_CELLS = 1000, 4000, 256


def head_for_support(network: DefaultNetwork, support: Tensor, reach: int) -> nn.Module:
    """The encoder's last layer after MAML's steps on `support` `[cells, frames, pulses]`, if that is long enough.

    The first half of the support makes the models, and the second shows how they miss on frames they have not seen.
    """
    support, half = support[:MOST_CELLS], support.shape[1] // 2
    live = (support != 0).any(-1).all(-1)
    (cell,) = live.nonzero(as_tuple=True)
    if not network.settings["inner_steps"] or half < 25 or len(cell) * half < LEAST_FRAMES:
        return network.encoder.head
    model = adapt_cells(network.whitener, support[cell, :half], cell if reach else 16 * cell, reach).model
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
