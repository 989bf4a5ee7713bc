"""The default detector's thresholds, counted in clutter that no benchmark uses."""

import torch
from tqdm import tqdm

from metaradar.detection.default.detector import DefaultDetector
from metaradar.detection.thresholds import Curve, counted_curve
from metaradar.networks.default import DefaultNetwork
from metaradar.simulation.clutter import Clutter, Lobe
from metaradar.simulation.draws import uniform
from metaradar.simulation.radar import Radar

SEED, CELLS, HISTORY, SCENES = 20_240_917, 32, 25, 100
# Each gets its own curve, from this part of the trials. Others take the nearest.
PULSES = {8: 0.25, 12: 0.25, 16: 0.25, 32: 1.0, 96: 0.1}
# With fewer trials than this, the nearest curve is a better guess than one's own.
LEAST_TRIALS = 1000


def calibrate_default(network: DefaultNetwork, trials: int) -> dict[str, Curve]:
    """Count the statistic's tail in random steady clutter. This corrects for pooling and for Rice's approximation."""
    unchanged = Curve(*torch.tensor([[0.0, 1.0]] * 2))
    detector = DefaultDetector(network, {"32": unchanged}, device=next(network.parameters()).device, correct=False)
    parts = {pulses: part for pulses, part in PULSES.items() if part == 1 or trials * part >= LEAST_TRIALS}
    return {str(pulses): _count(detector, Radar(pulses), int(trials * part)) for pulses, part in parts.items()}


@torch.no_grad()
def _count(detector: DefaultDetector, radar: Radar, trials: int) -> Curve:
    generator = torch.Generator(detector.device).manual_seed(SEED)
    scenes, statistics = max(1, min(SCENES, trials // (CELLS * 300))), []
    for cnr, velocity, spread in tqdm(uniform(generator, scenes, 3).tolist(), "Calibrating", leave=False, delay=1):
        clutter = Clutter([Lobe(20 + 45 * cnr, 50 * velocity, 0.02 * 150**spread)])
        iq = clutter.draw(radar, generator, 1, HISTORY + trials // (CELLS * scenes) + 1, CELLS)[0]
        stream = detector.open_stream(None)
        stream.push(iq[:HISTORY])
        statistics.append(stream.trial(iq[HISTORY:])(None).flatten())
    counted = torch.cat(statistics)
    return counted_curve(counted.sort(descending=True).values, len(counted))
