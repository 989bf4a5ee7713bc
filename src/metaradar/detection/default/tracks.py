"""Holding on to a target through its fades."""

import torch
from torch import Tensor

from metaradar.dsp.doppler import wrap

# A statistic that clutter reaches so rarely that the bonus which follows it adds nothing to the false-alarm rate.
CONFIRMED = 5.0
BONUS, FRAMES = 2.0, 3


class TrackBonus:
    """For a few frames after a confirmed hit, raises that cell's statistic within a bin of the hit's Doppler."""

    def __init__(self, cells: int, pulses: int, device: torch.device) -> None:
        self.pulses = pulses
        self.recent = torch.full((cells, FRAMES), torch.nan, device=device)

    def __call__(self, statistic: Tensor, doppler: Tensor) -> Tensor:
        """Take the next `[cells, frames]`. A bonus never confirms a hit, so it cannot keep itself alive."""
        hits = torch.cat([self.recent, torch.where(statistic > CONFIRMED, doppler, torch.nan)], 1)
        self.recent = hits[:, -FRAMES:]
        apart = wrap(hits[:, :-1].unfold(1, FRAMES, 1) - doppler[..., None]).abs()
        return statistic + BONUS * (apart < 1 / self.pulses).any(-1)
