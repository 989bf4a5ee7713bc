"""Following clutter that is unlike a cell's short support, with no more fine-tuning."""

import math

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from metaradar.detection.base import LEAST_STATISTIC

# Frames between two reviews, and those that the map and the count of crossings remember.
REVIEW, MAP_FRAMES, COUNT_FRAMES = 25, 300, 1000
# A cell holds a target if this part of a review's frames pass this statistic, in it or in a neighbour.
TARGET_SHARE, TARGET_LEVEL = 0.25, 3.0
# From this many cells on, whatever most of them hold at once is clutter.
WIDE_CELLS = 12
# One frame counts as at most this many times the map, and a lull lowers the map to no less than this.
MOST_RISE, LEAST_MAP = 30.0, 0.5
# The statistic whose crossings are counted, and the crossings that the promised rate is worth beforehand.
COUNTED_LEVEL, TRUSTED_CROSSINGS = 2.0, 3.0
# The most leaves a strong target its detection, however many targets were counted as clutter.
LEAST_SCALE, MOST_SCALE = 0.8, 3.0


class Following:
    """A clutter map behind the whitened filters, and a scale for the statistic. Both leave out cells with a target.

    The map keeps each filter at the mean power that its cell's threshold was drawn for. That leaves the shape of the
    tail, which only counting shows: the scale makes all cells together cross `COUNTED_LEVEL` as often as promised.

    Attributes:
        map: `[cells, 3, 2, grid]`, each filter's mean power over what the support showed. It divides the powers.
        scale: It divides the statistic.
    """

    def __init__(self, cells: int, grid: int, shots: int, device: torch.device) -> None:
        self.map, self.scale, self.promised = torch.ones(cells, 3, 2, grid, device=device), 1.0, 0.0
        self.map_frames = torch.full((cells, 3, 1, 1), float(shots), device=device)
        self.new_power, self.new_frames = torch.zeros_like(self.map), torch.zeros_like(self.map_frames)
        self.statistics: list[Tensor] = []

    def add_powers(self, cell: int, powers: Tensor, live: Tensor) -> None:
        """`[frames, 3, 2, grid]` over the support's, and which of the three cells are `live` `[3]`."""
        self.new_power[cell] += powers.minimum(MOST_RISE * self.map[cell]).sum(0)
        self.new_frames[cell, live] += len(powers)

    def add_statistics(self, statistic: Tensor, stride: int) -> None:
        """`[frames, cells]`, up to the next review at most."""
        self.statistics.append(statistic.nan_to_num(LEAST_STATISTIC))
        if sum(map(len, self.statistics)) == REVIEW:
            self._review(torch.cat(self.statistics), stride)
            self.statistics, self.new_power, self.new_frames = [], 0 * self.new_power, 0 * self.new_frames

    def _review(self, statistic: Tensor, stride: int) -> None:
        judged = self.new_frames[:, 1, 0, 0]
        clutter = ~_with_target(statistic, judged, stride)
        kept = clutter[:, None, None, None]
        self.map_frames = (self.map_frames + kept * self.new_frames).clamp(max=MAP_FRAMES)
        self.map = (self.map + kept * (self.new_power - self.new_frames * self.map) / self.map_frames).clamp(LEAST_MAP)

        crossings = int((statistic[:, clutter] > COUNTED_LEVEL).sum())
        promised = float(judged[clutter].sum()) * 10**-COUNTED_LEVEL
        self.promised = self.promised * (1 - REVIEW / COUNT_FRAMES) + promised
        # The rate falls tenfold with each unit of the statistic, so this is a Newton step for the scale.
        known = TRUSTED_CROSSINGS + self.promised
        excess = math.log10((known + crossings) / (known + promised))
        self.scale = min(MOST_SCALE, max(LEAST_SCALE, self.scale * (1 + excess / COUNTED_LEVEL)))


def _with_target(statistic: Tensor, judged: Tensor, stride: int) -> Tensor:
    """Bool `[cells]`, from `statistic` `[frames, cells]` and the frames `[cells]` that each was judged in."""
    hits, least, live = (statistic > TARGET_LEVEL).float(), TARGET_SHARE * judged, int((judged > 0).sum())
    wide = live >= WIDE_CELLS and 2 * int((hits.sum(0) > least).sum()) > live
    return (max_pool1d(hits, 2 * stride + 1, 1, stride).sum(0) > least) & (not wide)
