"""Monte Carlo trials: one history and one reference set serve many tested frames."""

from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn.functional import pad

from metaradar.simulation.clutter import ClutterModel
from metaradar.simulation.radar import Radar

SIDE_CELLS = 5


@dataclass(frozen=True)
class Trials:
    """Target-free samples around one range cell. Every detector gets the same ones.

    Attributes:
        history: `[sets, frames, cells, pulses]`, the past of the cell, in the middle, and of its neighbours.
        reference: `[sets, cells, pulses]`, other range cells, nearest first, from each side in turn.
        tests: `[sets, tests, 3 or 1, pulses]`, the frames that follow, in the cell and its neighbours. A target
            added to one of them is not there in the frames before it.
    """

    history: Tensor
    reference: Tensor
    tests: Tensor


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
) -> Trials:
    """Draw trials in `clutter`. If `beyond` is given, it fills all cells above the tested one."""
    if beyond is None:
        core = clutter.draw(radar, generator, sets, history + tests, 3)
    else:
        core = torch.cat(
            [each.draw(radar, generator, sets, history + tests, n) for each, n in ((clutter, 2), (beyond, 1))], 2
        )
    sides = (clutter, beyond or clutter)
    below, above = (side.draw(radar, generator, sets, history, SIDE_CELLS - 1) for side in sides)
    reference = torch.stack([side.draw(radar, generator, sets, 1, max(32, radar.pulses))[:, 0] for side in sides], 2)
    return Trials(torch.cat([below, core[:, :history], above], 2), reference.flatten(1, 2), core[:, history:])
