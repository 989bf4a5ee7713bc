"""The default detector's thresholds, counted in clutter that no benchmark uses."""

import math
from collections.abc import Mapping

import torch

from metaradar.detection.default.filters import adapt_cells
from metaradar.detection.default.scoring import score
from metaradar.detection.thresholds import Curve, counted_curve
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES
from metaradar.simulation.clutter import Clutter, Lobe
from metaradar.simulation.draws import uniform
from metaradar.simulation.radar import Radar

SEED, CELLS, HISTORY, SCENES = 20_240_917, 16, 25, 100
# Each gets its own curve, from this part of the trials. Others take the nearest.
PULSES = {8: 0.25, 12: 0.25, 16: 0.25, 32: 1.0, 96: 0.1}


def calibrate_default(network: DefaultNetwork, trials: int) -> dict[str, Curve]:
    """Count the statistic's tail in random steady clutter. This corrects for pooling and for Rice's approximation."""
    return {str(pulses): _count(network, Radar(pulses), int(trials * part)) for pulses, part in PULSES.items()}


def nearest_curve(curves: Mapping[str, Curve], pulses: int) -> Curve:
    return curves[min(curves, key=lambda name: abs(math.log(int(name) / pulses)))]


@torch.no_grad()
def _count(network: DefaultNetwork, radar: Radar, trials: int) -> Curve:
    device = next(network.parameters()).device
    generator = torch.Generator(device).manual_seed(SEED)
    scenes = max(1, min(SCENES, trials // (CELLS * 100)))
    position = torch.arange(CELLS, device=device)
    adjacent = torch.full((CELLS - 1, 1), network.whitener.reach > 0, device=device)
    statistics = []
    for cnr, velocity, spread in uniform(generator, scenes, 3).tolist():
        clutter = Clutter([Lobe(20 + 45 * cnr, 50 * velocity, 0.02 * 150**spread)])
        iq = clutter.draw(radar, generator, 1, HISTORY + trials // (CELLS * scenes) + 1, CELLS)[0].transpose(0, 1)
        filters = adapt_cells(network.whitener, iq[:, :HISTORY], position, network.whitener.reach)
        series = iq[:, HISTORY - ANCHOR_FRAMES :]
        statistics.append(score(network.encoder, network.encoder.head, filters, series, adjacent, 0)[0].flatten())
    counted = torch.cat(statistics)
    return counted_curve(counted.sort(descending=True).values, len(counted))
