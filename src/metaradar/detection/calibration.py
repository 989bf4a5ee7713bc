"""The default detector's thresholds, counted in clutter that no benchmark uses."""

import torch

from metaradar.detection.scoring import adapt_cells, score
from metaradar.detection.thresholds import Curve, counted_curve
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES
from metaradar.simulation.clutter import Clutter, Lobe
from metaradar.simulation.draws import uniform
from metaradar.simulation.radar import Radar

SEED, CELLS, HISTORY, SCENES = 20_240_917, 16, 25, 100


@torch.no_grad()
def calibrate_default(network: DefaultNetwork, trials: int) -> Curve:
    """Count the statistic's tail in random steady clutter. This corrects for pooling and for Rice's approximation."""
    device = next(network.parameters()).device
    generator, radar = torch.Generator(device).manual_seed(SEED), Radar()
    scenes = max(1, min(SCENES, trials // (CELLS * 50)))
    position = torch.arange(CELLS, device=device)
    statistics = []
    for cnr, velocity, spread in uniform(generator, scenes, 3).tolist():
        clutter = Clutter([Lobe(10 + 55 * cnr, 50 * velocity, 0.003 * 1000**spread)])
        iq = clutter.draw(radar, generator, 1, HISTORY + trials // (CELLS * scenes) + 1, CELLS)[0].transpose(0, 1)
        filters = adapt_cells(network.whitener, iq[:, :HISTORY], position, network.whitener.reach)
        adjacent = torch.full((CELLS - 1, 1), network.whitener.reach > 0, device=device)
        series = iq[:, HISTORY - ANCHOR_FRAMES :]
        statistics.append(score(network.encoder, network.encoder.head, filters, series, adjacent, 0)[0].flatten())
    counted = torch.cat(statistics)
    return counted_curve(counted.sort(descending=True).values, len(counted))
