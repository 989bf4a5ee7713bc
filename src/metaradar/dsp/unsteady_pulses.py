"""Pulses that are bad in every frame, but show only in the strongest echoes: a first chirp that has not settled."""

import torch
from torch import Tensor

from metaradar.dsp.bad_pulses import find_bad_pulses
from metaradar.dsp.covariance import row_products
from metaradar.dsp.silence import live_cells

# Frames in each of the looks that open a recording, and the cells that a look follows.
LOOKS, STRONGEST = (4, 12), 8


class UnsteadyPulses:
    """Searches each strong cell for bad pulses, with its frames in the place of the range cells.

    Attributes:
        bad: Bool `[pulses]`, or None while there are none.
        due: Frames that may pass before `bad` can change.
    """

    def __init__(self, segments: list[slice], order: int, least_frames: int, significance: float) -> None:
        self.segments, self.order, self.least_frames, self.significance = segments, order, least_frames, significance
        self.due, *self.looks = LOOKS
        self.bad: Tensor | None = None
        self.seen: list[Tensor] = []

    def struck_out(self, frames: Tensor) -> Tensor:
        return frames if self.bad is None else frames.masked_fill(self.bad, 0)

    def learn(self, frames: Tensor) -> None:
        """Take in at most `due` frames `[frames, cells, pulses]`."""
        if self.due > max(LOOKS):
            return
        if not self.seen:
            self.cells = row_products(frames[0], frames[0]).topk(min(STRONGEST, frames.shape[1])).indices
        self.seen.append(frames[:, self.cells])
        self.due -= len(frames)
        if self.due:
            return
        series = torch.cat(self.seen).transpose(0, 1)
        self.seen, (self.due, *self.looks) = [], self.looks or [2**62]
        live = live_cells(series).sum(1)
        series, live = series[live >= self.least_frames], live[live >= self.least_frames]
        if not len(series):
            return
        none = torch.zeros_like(series[:, 0], dtype=torch.bool)
        found = [
            find_bad_pulses(series[..., each], none[:, each], self.order, live.float(), self.significance)
            for each in self.segments
        ]
        bad = torch.cat(found, 1).any(0)
        if bad.any():
            self.bad = bad if self.bad is None else bad | self.bad
