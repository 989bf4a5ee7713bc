"""Many reviews of a one-cell recording at once.

A review of one cell is hundreds of tiny operations. But until the censor takes out a line, the cell's history is the
recording itself, so the coming reviews can stand side by side as the cells of a wider recording do.
"""

import copy
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from metaradar.detection.default.background import Background
from metaradar.detection.default.censor import lasting_lines
from metaradar.detection.default.range_view import faded
from metaradar.detection.default.scoring import Judge, Judgement
from metaradar.detection.default.tail_slope import TailSlope
from metaradar.detection.targets import Lines
from metaradar.dsp.silence import live_cells
from metaradar.networks.siamese import ANCHOR_FRAMES

# Fewer reviews are faster one by one. The most is for frames of 32 pulses.
LEAST_REVIEWS, MOST_REVIEWS = 4, 256


class Ahead(NamedTuple):
    """The blocks that were judged rightly, which end with the first that shows a lasting line.

    Attributes:
        statistic, doppler: `[blocks, frames]`.
        lines: Their frames count from the first block.
        slope: As it stands for the last block.
    """

    statistic: Tensor
    doppler: Tensor
    lines: Lines
    slope: TailSlope


def whole_blocks(background: Background, frames: Tensor, period: int, reviews: int) -> Tensor:
    """`[blocks, period, pulses]`: the first of `frames` `[1, frames, pulses]` that `judge_ahead` can take.

    There are none unless the cell's history is full and has no gap. They end before a lost frame.
    """
    most = min(reviews, frames.shape[1] // period, MOST_REVIEWS * 32**2 // max(frames.shape[2], 32) ** 2)
    if background.support is not None or most < LEAST_REVIEWS or not background.is_full(period):
        most = 0
    blocks = frames[0, : most * period].unflatten(0, (most, period))
    count = int(live_cells(blocks).all(1).cumprod(0).sum()) if most else 0
    return blocks[: count * (count >= LEAST_REVIEWS)]


def judge_ahead(
    judge: Judge, anchor: Tensor, blocks: Tensor, patched: Tensor, slope: TailSlope, correct: bool, threshold: float
) -> Ahead:
    """Judge `whole_blocks` as one review after another would, and bring the background up to the last one's review.

    Args:
        judge: For the first block, after a review that found no target.
        anchor: `[1, ANCHOR_FRAMES, pulses]`, the frames before the first block.
        patched: `[blocks, period]`, the front end's.
        correct: Whether `slope` counts the crossings.
    """
    background, (_, period, pulses) = judge.background, blocks.shape
    judge = replace(judge, background=_side_by_side(background, blocks), neighbours=False)
    series = torch.cat([anchor[0], blocks.flatten(0, 1)]).unfold(0, ANCHOR_FRAMES + period, period).mT.contiguous()
    decided, values = judge.deciding(series, patched), blocks.real.new_full((len(blocks),), slope.value)
    # A block's slope depends on the blocks before it, so each pass settles at least one more. Two settle most.
    while True:
        scores = decided(values)
        slopes = _slopes(slope, scores, values) if correct else [slope] * len(blocks)
        guessed, values = values, values.new_tensor([each.value for each in slopes])
        if torch.equal(values, guessed):
            break
    lasting = lasting_lines(scores.statistic, scores.doppler, pulses).any(1)
    last = int((~lasting[:-1]).cumprod(0).sum())
    background.skip(blocks[:last], judge.background, last)
    lines = judge.lines(blocks, scores, threshold)
    lines = replace(lines, frame=lines.cell * period + lines.frame, cell=0 * lines.cell).where(lines.cell <= last)
    return Ahead(scores.statistic[: last + 1], scores.doppler[: last + 1], lines, slopes[last])


def _side_by_side(background: Background, blocks: Tensor) -> Background:
    """A background whose cells are the one cell as it will be before each of `blocks`."""
    period, past = blocks.shape[1], torch.cat(background.blocks, 1)[0]
    histories = torch.cat([past, blocks[:-1].flatten(0, 1)]).unfold(0, len(past), period).mT
    context = replace(background.context, cells=len(blocks), separate=True)
    reviews = Background(background.network, context, histories[:, -1], background.frames, False, background.tuning)
    if len(past) > period:
        reviews.remember(histories[:, :-period])
    reviews.learn(histories[:, -period:].contiguous(), None, 0)
    lasting = accumulate(reviews.view.recent[1:], faded, initial=background.view.lasting[0])
    reviews.view.lasting = torch.stack(list(lasting))
    return reviews


def _slopes(first: TailSlope, scores: Judgement, values: Tensor) -> list[TailSlope]:
    """The slope before each block, if those before it were judged with these `values`."""
    slopes = [first]
    for crossings in first.crossed(scores.statistic, values[:, None]).sum(1).tolist()[:-1]:
        slopes.append(copy.copy(slopes[-1]))
        slopes[-1].add(crossings, scores.statistic.shape[1])
    return slopes
