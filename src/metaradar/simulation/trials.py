"""Monte Carlo trials: one history and one reference set serve many tested frames."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from metaradar.simulation.clutter import ClutterModel
from metaradar.simulation.radar import Radar

SIDE_CELLS = 5
# Cells of each clutter at an edge: enough to fill any detector's range context.
EDGE_CELLS = 24


@dataclass(frozen=True)
class Trials:
    """Sets of target-free frames, each in one cell of a recording. Every detector gets the same ones.

    Attributes:
        history: `[sets, frames, cells, pulses]`, the past of the cell, in the middle, and of its neighbours.
        reference: `[sets, cells, pulses]`, other range cells, nearest first, from each side in turn.
        tests: `[sets, tests, 3 or 1, pulses]`, the frames that follow, in the cell and its neighbours. A target
            added to one of them is not there in the frames before it.
        recording: `[frames, cells, pulses]`, which `history` and `tests` are cut from.
        start, cell: `[sets]`, where in it each set's tests begin.
    """

    history: Tensor
    reference: Tensor
    tests: Tensor
    recording: Tensor
    start: Tensor
    cell: Tensor


def middle_cells(samples: Tensor, reach: int) -> Tensor:
    """Of `[sets, frames, cells, pulses]`, the cells within `reach` of the middle one; missing ones are zero."""
    extra = reach - samples.shape[2] // 2
    return pad(samples, (0, 0, extra, extra))


def draw_trials(
    clutter: ClutterModel,
    radar: Radar,
    generator: Generator,
    sets: int,
    tests: int,
    history: int = 25,
    beyond: ClutterModel | None = None,
    spacing: int = 1,
) -> Trials:
    """Draw trials in `clutter`, `spacing` cells apart. If `beyond` is given, it fills the cells above each set's."""
    frames, sides = history + tests, (clutter, beyond or clutter)
    if beyond is None:
        first = SIDE_CELLS
        recording = clutter.draw(radar, generator, 1, frames, (sets - 1) * spacing + 2 * first + 1)[0]
    else:
        first, spacing = EDGE_CELLS - 1, 2 * EDGE_CELLS
        stretches = [side.draw(radar, generator, sets, frames, EDGE_CELLS) for side in sides]
        recording = torch.cat(stretches, 2).transpose(0, 1).flatten(1, 2)
    around = recording[:, first - SIDE_CELLS :].unfold(1, 2 * SIDE_CELLS + 1, spacing)[:, :sets].permute(1, 0, 3, 2)
    reference = torch.stack([side.draw(radar, generator, sets, 1, max(32, radar.pulses))[:, 0] for side in sides], 2)
    cell = first + spacing * torch.arange(sets, device=generator.device)
    tested = around[:, history:, SIDE_CELLS - 1 : SIDE_CELLS + 2]
    return Trials(around[:, :history], reference.flatten(1, 2), tested, recording, torch.full_like(cell, history), cell)
