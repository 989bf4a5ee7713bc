"""MAML on a target-free recording: fit the encoder's last layer to clutter that training has not shown it."""

import torch
from torch import Generator, Tensor, nn

from metaradar.detection.scoring import adapt_cells
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES, look
from metaradar.simulation.draws import uniform

JUDGED = 5
# Fewer judged frames than the least would add more noise to the thresholds than they remove.
LEAST_FRAMES, MOST_FRAMES = 1000, 5000


def head_for_support(network: DefaultNetwork, support: Tensor, reach: int, history: int) -> nn.Module:
    """The last layer after MAML's steps on `support` `[cells, frames, pulses]`, or as it is if that is short."""
    length, pulses = history + JUDGED, support.shape[-1]
    if not network.settings["inner_steps"] or len(support) * (support.shape[1] - history) < LEAST_FRAMES:
        return network.encoder.head
    if support.shape[1] < length:
        return network.encoder.head
    # Each window is a task: a history, then frames that its model has not seen.
    support = support[: MOST_FRAMES // JUDGED]
    windows = support.unfold(1, length, JUDGED).permute(1, 0, 3, 2)
    windows = windows[
        torch.linspace(0, len(windows) - 1, min(len(windows), MOST_FRAMES // JUDGED // len(support))).long()
    ]
    position = (torch.arange(len(windows))[:, None] * (len(support) + 16) + torch.arange(len(support))).flatten()
    windows, position = windows.flatten(0, 1), position.to(support.device) * (1 if reach else 16)
    live = (windows != 0).any(-1).all(-1)
    if live.sum() * JUDGED < LEAST_FRAMES // 2:
        return network.encoder.head
    windows = windows[live]
    model = adapt_cells(network.whitener, windows[:, :history], position[live], reach).model
    generator = Generator().manual_seed(0)
    summaries, outputs = [], []
    for frame in range(history, length):
        white = model.whiten(windows[:, frame - ANCHOR_FRAMES : frame + 1])
        for _ in range(4):
            seen = look(model, white, uniform(generator, len(white), max(1, 256 // pulses)).to(white.device))
            summaries.append(network.encoder(seen)[0].flatten(0, 1))
            outputs.append(seen.output_power.flatten())
    return network.adapted_head(torch.cat(summaries), torch.cat(outputs), first_order=True)
