"""Keeping targets out of the history, so that one that stays is not learned as clutter.

A change that is one Doppler line in at most three cells is a target. Its line is replaced by a draw from the
clutter model, which lets the model go on following the clutter at every other Doppler.
"""

import torch
from torch import Generator, Tensor
from torch.nn.functional import max_pool1d, pad

from metaradar.detection.default.filters import Filters
from metaradar.detection.default.peaks import peak_dopplers
from metaradar.dsp.doppler import power, steering
from metaradar.networks.cell_model import CellModel
from metaradar.simulation.draws import complex_normal

TARGET_CELLS = 3
# The statistic that counts as a hit, whatever Pfa was asked for.
HIT_LEVEL = 3.0
# A line seen in this part of the frames is taken to be in all of them.
LASTING_PART = 0.3
# In the opening frames: the output power that counts as a line, in what part of the frames, and how far around
# no other cell may come near it.
OPENING_POWER, OPENING_PART, OPENING_REACH = 4.0, 0.6, 12


def line_outputs(model: CellModel, frames: Tensor, doppler: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For `[cells, frames, pulses]` at one Doppler each: the filter's output, its gain, and the energy left over."""
    white, target = model.whiten(frames), model.whitened_target(doppler - model.centre[:, None])
    gain = power(target).sum(-1)
    output = (target.conj() * white).sum(-1) * gain.rsqrt()
    return output, gain, power(white).sum(-1) - power(output)


def without_line(model: CellModel, frames: Tensor, doppler: Tensor, chosen: Tensor, seed: int) -> Tensor:
    """Replace the line in the `chosen` `[cells, frames]`, in those cells where the line is all that has changed."""
    output, gain, rest = line_outputs(model, frames, doppler)
    pulses, count = frames.shape[-1], chosen.sum(1).clamp(min=1)
    line, excess = ((values * chosen).sum(1) / count for values in (power(output), rest - (pulses - 1)))
    narrow = excess < (0.6 * line).maximum(3 * (pulses / count).sqrt())
    draw = complex_normal(Generator().manual_seed(seed), frames.shape[1]).to(frames.device)
    amplitude = (output - draw * output.sgn()) * gain.rsqrt() * (chosen & narrow[:, None])
    echo = steering((doppler - model.centre[:, None]).double(), pulses).to(frames.dtype) / model.carrier[:, None]
    return frames - amplitude[..., None] * echo


def _around(cell: Tensor, reach: int, cells: int) -> tuple[Tensor, Tensor]:
    """Indices `[len(cell), 2 * reach + 1]` around each cell, and which of them exist."""
    near = cell[:, None] + torch.arange(-reach, reach + 1, device=cell.device)
    return near.clamp(0, cells - 1), (near >= 0) & (near < cells)


def _lasting_lines(statistic: Tensor, doppler: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The cells with a hit, and for those: the frames to clean, their Dopplers, and the strongest hit's Doppler."""
    hit = statistic > HIT_LEVEL
    (cell,) = hit.any(1).nonzero(as_tuple=True)
    hit, doppler = hit[cell], doppler[cell]
    strongest = doppler.gather(1, statistic[cell].nan_to_num(0).argmax(1, keepdim=True))
    lasting = hit.float().mean(1, keepdim=True) >= LASTING_PART
    return cell, hit | lasting, torch.where(hit, doppler, strongest), strongest


def clean_recent(
    model: CellModel, frames: Tensor, statistic: Tensor, doppler: Tensor, settled: Tensor, seed: int
) -> Tensor:
    """Take targets out of judged `frames` `[cells, frames, pulses]`, in place.

    Args:
        settled: `[cells]`, false where a wide change is still being learned; only strong lines are targets there.

    Returns:
        `[cells]`, true where a change is too wide in range to be a target.
    """
    wide = torch.zeros_like(settled)
    cell, chosen, doppler, strongest = _lasting_lines(statistic, doppler)
    if not len(cell):
        return wide
    near, exists = _around(cell, TARGET_CELLS, len(frames))
    along = strongest.repeat_interleave(near.shape[1], 0)
    raised = power(line_outputs(model[near.flatten()], frames[near.flatten()], along)[0]).mean(1).view_as(near) - 1
    own = raised[:, TARGET_CELLS]
    spread = ((raised > (0.25 * own[:, None]).clamp(min=1.5)) & exists).sum(1) > TARGET_CELLS
    wide[cell[spread]] = True
    target = ~spread & (settled[cell] | (own > 40))
    if target.any():
        cell = cell[target]
        frames[cell] = without_line(model[cell], frames[cell], doppler[target], chosen[target], seed)
    return max_pool1d(pad(wide.float(), (2, 2))[None], 5, 1)[0].bool()


def clean_opening(filters: Filters, frames: Tensor) -> Tensor:
    """Take out of `frames`, in place, lines that the cells to both sides lack. Returns the cells that had one."""
    cells = len(frames)
    cell = torch.arange(cells, device=frames.device)
    if cells <= 2 * TARGET_CELLS:
        return cell[:0]
    below, above = cell - TARGET_CELLS, cell + TARGET_CELLS
    donors = torch.stack([torch.where(below < 0, above, below), torch.where(above >= cells, below, above)])
    for side in range(2):
        parts = [
            (power(frames[some] @ filters.bank[donor]) * filters.boost[donor, None].clamp(max=1) > OPENING_POWER)
            .float()
            .mean(1)
            .amax(1)
            for some, donor in zip(cell.split(128), donors[side, cell].split(128), strict=True)
        ]
        cell = cell[torch.cat(parts) >= OPENING_PART]
        if not len(cell):
            return cell
    donor = filters[donors[0, cell]]
    outputs = power(donor.model.correlate(donor.model.whiten(frames[cell]))).mean(1) / donor.model.gain
    doppler = peak_dopplers(outputs, outputs.argmax(1, keepdim=True)) + donor.model.centre[:, None]

    # Uneven ground makes many cells stronger than two others; a target stands above all that are near.
    near, exists = _around(cell, OPENING_REACH, cells)
    seen = line_outputs(donor.model, frames[near].flatten(1, 2), doppler)[0]
    strength = power(seen).view(*near.shape, -1).median(-1).values * exists
    raised = strength > strength[:, OPENING_REACH, None] / 4
    beside = raised[:, OPENING_REACH - TARGET_CELLS + 1 : OPENING_REACH + TARGET_CELLS].sum(1)
    alone = (beside <= TARGET_CELLS) & (raised.sum(1) == beside)
    cell = cell[alone]
    if len(cell):
        everywhere = torch.ones(len(cell), frames.shape[1], dtype=torch.bool, device=cell.device)
        frames[cell] = without_line(donor.model[alone], frames[cell], doppler[alone], everywhere, 0)
    return cell
