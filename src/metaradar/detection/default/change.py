"""Noticing that a cell's whitened output is no longer what it was when the cell was modelled."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from metaradar.detection.default.filters import STRIDE, Filters
from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import CellModel, clutter_share

SIGMAS = 4.5
# Mean output power of one Doppler over one review that no steady clutter reaches.
LINE_POWER = 4.5
MEMORY_FRAMES = 60
ALONG_RANGE = 9
# Clutter is spiky where a zone's level jumps from frame to frame with this many times the Gaussian variance.
SPIKY = 2.5


def zone_weights(model: CellModel) -> tuple[Tensor, Tensor]:
    """Weights `[cells, dopplers, 2]` that average output power over the clutter zone and over the noise zone.

    Also each zone's degrees of freedom in one frame, `[cells, 2]`.
    """
    freedom, share = model.spectrum * model.gain / model.gain.shape[1], clutter_share(model.spectrum, model.gain)
    zones = (torch.stack([share, 1 - share], -1) * freedom[..., None]).unflatten(1, (-1, STRIDE)).sum(2) + 1e-6
    return zones / zones.sum(1, keepdim=True), zones.sum(1).clamp(min=1)


def zone_levels(filters: Filters, zones: Tensor, frames: Tensor) -> Tensor:
    """Mean output power `[cells, frames, 2]` in each zone."""
    return torch.cat([power(part @ filters.bank) @ zones for part in frames.split(10, 1)], 1)


class ChangeMonitor:
    """Follows each cell's mean output power in its clutter zone and in its noise zone."""

    def __init__(self, cells: int, dopplers: int, device: torch.device) -> None:
        self.zones = torch.zeros(cells, dopplers, 2, device=device)
        self.freedom, self.baseline, self.jumps, self.total = torch.zeros(4, cells, 2, device=device)
        self.history, self.frames = torch.zeros(2, cells, 1, device=device)
        self.spikiness = torch.ones_like(self.jumps)

    def restart(self, cells: Tensor, filters: Filters, history: Tensor) -> None:
        """Take these cells' new models, and the history that they came from, as the baseline."""
        self.zones[cells], self.freedom[cells] = zone_weights(filters.model)
        levels = zone_levels(filters, self.zones[cells], history)
        self.baseline[cells] = levels.mean(1)
        # Differences ignore steps, drift and swell, which a model has to follow.
        variance = (levels / self.baseline[cells, None]).diff(dim=1).square().mean(1) / 2
        self.jumps[cells] = (variance * self.freedom[cells]).nan_to_num(0)
        around = avg_pool1d(self.jumps.clamp(max=4 * SPIKY).T, ALONG_RANGE, 1, ALONG_RANGE // 2).T
        self.spikiness = torch.where(around > SPIKY, self.jumps.maximum(around), 1)
        self.total[cells], self.frames[cells], self.history[cells] = 0, 0, history.shape[1]

    def changed(self, outputs: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """Take output powers `[cells, dopplers]` summed over `frames` frames.

        Returns:
            The cells that have changed, and those among them whose neighbours have changed alike.
        """
        kept = max(0, 1 - frames / MEMORY_FRAMES)
        self.total = kept * self.total + (outputs[..., None] * self.zones).sum(1)
        self.frames = kept * self.frames + frames
        deviation = ((1 / self.frames + 1 / self.history) * self.spikiness / self.freedom).sqrt()
        score = ((self.total / self.frames / self.baseline).log() / deviation).nan_to_num(0).clamp(-10, 10)
        # A drift too slight to see in one cell shows in several together.
        shared = avg_pool1d(score.clamp(-3, 3).T, ALONG_RANGE, 1, ALONG_RANGE // 2).T * ALONG_RANGE**0.5
        together = (shared.abs() > SIGMAS).any(1)
        return together | (score.abs() > SIGMAS).any(1) | (outputs.amax(1) > LINE_POWER * frames), together
