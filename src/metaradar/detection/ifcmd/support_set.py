"""IfCMD's episodes: target-free frames, and copies of them with a made-up target in each Doppler bin."""

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power, steering
from metaradar.networks.ifcmd import IfcmdNetwork, Scale
from metaradar.simulation.draws import phasors, uniform


def make_episode(network: IfcmdNetwork, frames: Tensor, scale: Scale, generator: Generator) -> tuple[Tensor, Tensor]:
    """Label target-free `frames` `[shots + 1, 3, pulses]` of a cell and its neighbours.

    Args:
        scale: `network.scale` of the cell's support.

    Returns:
        Features and labels of `network.samples` of the `(bins + 1) * shots` samples. Label `bins` has no target.
    """
    shots, bins = len(frames) - 1, network.bins
    total = (bins + 1) * shots
    chosen = uniform(generator, total).argsort()[: network.samples]
    label, shot, count = chosen // shots, chosen % shots, len(chosen)
    doppler = (label + uniform(generator, count, low=-0.25, high=0.25)) / bins
    low, high = network.scnr_db
    amplitude = (10 ** (uniform(generator, count, low=low, high=high) / 10) * power(frames[:, 1]).mean()).sqrt()
    echo = steering(doppler, frames.shape[-1]) * (amplitude * phasors(generator, count) * (label < bins))[:, None]
    # A third of the targets are split with a neighbour, if the recording has one.
    side = uniform(generator, count, 1)
    shares = torch.cat([side < 1 / 6, side >= 0, side > 5 / 6], 1) & (frames != 0).any(2).any(0)
    now = frames[shot + 1] + echo[:, None] * (shares / shares.sum(1, keepdim=True).clamp(min=1)).sqrt()[..., None]
    # Clutter has no preferred phase, so turning each sample makes the few support frames go further.
    turn = phasors(generator, count, 3, 1)
    return network.features(now * turn, frames[shot] * turn, scale), label
