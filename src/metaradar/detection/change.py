"""Noticing that a cell's whitened output is no longer what it was when the cell was modelled."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from metaradar.detection.scoring import STRIDE, Filters, bank_outputs
from metaradar.networks.cell_model import clutter_share

SIGMAS = 4.5
# Mean output power of one Doppler over one review that no steady clutter reaches.
LINE_POWER = 4.5
MEMORY_FRAMES = 60
ALONG_RANGE = 9
# A history swells if the levels of its spells of frames scatter this many times more than a steady one's.
SPELL, LEAST_SPELLS, SWELL = 10, 10, 2.5
MARGIN = 0.7


class ChangeMonitor:
    """Follows each cell's mean output power in its clutter zone and in its noise zone."""

    def __init__(self, cells: int, dopplers: int, device: torch.device) -> None:
        self.zones = torch.zeros(cells, dopplers, 2, device=device)
        self.freedom, self.baseline, self.total = torch.zeros(3, cells, 2, device=device)
        self.span = torch.full((cells, 2, 2), torch.inf, device=device)
        self.history, self.frames = torch.zeros(2, cells, 1, device=device)

    def restart(self, cells: Tensor, filters: Filters, history: Tensor, lasting: bool = False) -> None:
        """Take these cells' new models, and the history that they came from, as the baseline.

        Args:
            lasting: If this history swells and fades, later levels within its span are no change.
        """
        model = filters.model
        freedom, share = model.spectrum * model.gain / model.gain.shape[1], clutter_share(model.spectrum, model.gain)
        zones = (torch.stack([share, 1 - share], -1) * freedom[..., None]).unflatten(1, (-1, STRIDE)).sum(2) + 1e-6
        self.freedom[cells] = zones.sum(1).clamp(min=1)
        self.zones[cells] = zones = zones / zones.sum(1, keepdim=True)
        levels = torch.cat([bank_outputs(filters.bank, part)[2] @ zones for part in history.split(SPELL, 1)], 1)
        self.baseline[cells] = levels.mean(1)
        self.total[cells], self.frames[cells], self.history[cells] = 0, 0, history.shape[1]
        self.span[cells] = torch.inf
        if lasting and history.shape[1] >= LEAST_SPELLS * SPELL:
            spells = levels.unfold(1, SPELL, SPELL).mean(-1).log()
            swells = (spells.std(1) > SWELL * (SPELL * self.freedom[cells]).rsqrt()).any(1)
            span = torch.stack([spells.amin(1) - MARGIN, spells.amax(1) + MARGIN], -1).exp()
            self.span[cells[swells]] = span[swells]

    def within_span(self) -> Tensor:
        """The cells whose recent levels are all ones that their lasting history has shown."""
        level = self.total / self.frames
        return ((level > self.span[..., 0]) & (level < self.span[..., 1])).all(1)

    def changed(self, outputs: Tensor, frames: int) -> tuple[Tensor, Tensor]:
        """Take output powers `[cells, dopplers]` summed over `frames` frames.

        Returns:
            The cells that have changed, and those among them whose neighbours have changed alike.
        """
        kept = max(0, 1 - frames / MEMORY_FRAMES)
        self.total = kept * self.total + (outputs[..., None] * self.zones).sum(1)
        self.frames = kept * self.frames + frames
        deviation = ((1 / self.frames + 1 / self.history) / self.freedom).sqrt()
        score = ((self.total / self.frames / self.baseline).log() / deviation).nan_to_num(0).clamp(-10, 10)
        # A drift too slight to see in one cell shows in several together.
        shared = avg_pool1d(score.clamp(-3, 3).T, ALONG_RANGE, 1, ALONG_RANGE // 2).T * ALONG_RANGE**0.5
        together = (shared.abs() > SIGMAS).any(1)
        return together | (score.abs() > SIGMAS).any(1) | (outputs.amax(1) > LINE_POWER * frames), together
