"""Where in Doppler a frame's target would be."""

from dataclasses import dataclass

import torch
from torch import Tensor

from metaradar.dsp.doppler import band_means, power, wrap
from metaradar.dsp.peaks import largest
from metaradar.dsp.rows import Rows
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, at_doppler, innovation

TESTS = 4
ENCODER, MARGINAL, MATCHED, RANGE = range(TESTS)


@dataclass
class Peaks(Rows):
    """`[peaks]` each: the `test` that proposed it, where it is, and its power over that test's background."""

    test: Tensor
    cell: Tensor
    frame: Tensor
    doppler: Tensor
    power: Tensor
    statistic: Tensor

    @classmethod
    def of(
        cls, test: int, cell: Tensor, frame: Tensor, doppler: Tensor, power: Tensor, statistic: Tensor | None = None
    ) -> "Peaks":
        return cls(
            torch.full_like(cell, test), cell, frame, doppler, power, 0 * power if statistic is None else statistic
        )

    def best_of_cells(self, frames: int) -> "Peaks":
        """The one with the greatest statistic in each cell and frame."""
        order = self.statistic.argsort(descending=True, stable=True)
        key, again = (self.cell * frames + self.frame)[order].sort(stable=True)
        return self[order[again][key.diff(prepend=key[:1] - 1) > 0]]

    def apart_from(self, others: "Peaks", frames: int, distance: float) -> "Peaks":
        """Those whose Doppler is farther than `distance` from all `others` of their cell and frame."""
        keys, order = (others.cell * frames + others.frame).sort()
        key = self.cell * frames + self.frame
        first, stop = torch.searchsorted(keys, key), torch.searchsorted(keys, key, right=True)
        rival = first[:, None] + torch.arange(int((stop - first).max()) if len(key) else 0, device=key.device)
        close = wrap(others.doppler[order[rival.clamp(max=len(keys) - 1)]] - self.doppler[:, None]).abs() <= distance
        return self[~(close & (rival < stop[:, None])).any(1)]


def _outputs(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Output power of the last whitened frame at Dopplers `[cells, ...]`."""
    target = model.whitened_target(doppler.flatten(1))
    before, now = (target.conj() @ white[:, -2:].mT * power(target).sum(-1, keepdim=True).rsqrt()).unbind(-1)
    return innovation(now, before, at_doppler(model.persistence, doppler.flatten(1)))[0].view_as(doppler)


def _zoom(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Search ever finer within a grid step of each Doppler."""
    steps = torch.linspace(-1, 1, 9, device=doppler.device) / model.gain.shape[-1]
    for _ in range(3):
        nearby, steps = doppler[..., None] + steps, steps / 4
        doppler = nearby.gather(-1, _outputs(model, white, nearby).argmax(-1, keepdim=True))[..., 0]
    return doppler


def at_and_beside(values: Tensor, index: Tensor) -> Tensor:
    """`[3, cells, peaks]` of `[cells, grid]`: below, at and above `index`."""
    steps = torch.arange(-1, 2, device=index.device)[:, None, None]
    return values.expand(3, -1, -1).gather(2, (index + steps) % values.shape[1])


def peak_dopplers(outputs: Tensor, index: Tensor) -> Tensor:
    """Where parabolas through the log of `outputs` `[cells, grid]` peak, near grid points `[cells, peaks]`."""
    grid = outputs.shape[1]
    left, middle, right = at_and_beside(outputs, index).log()
    return (index + ((right - left) / (4 * middle - 2 * (left + right))).nan_to_num(0).clamp(-0.5, 0.5)) / grid


def candidates(model: CellModel, white: Tensor, risen: Tensor, least_power: float) -> Tensor:
    """Dopplers `[cells, 2]`: the peak that stands highest over the history, and over the frame around it.

    Args:
        risen: `[cells, grid]`, how many times louder than the model the clutter has become.
    """
    grid = model.gain.shape[-1]
    before, now = model.correlate(white[:, -2:]).mul_(model.gain[:, None].rsqrt()).unbind(1)
    outputs = innovation(now, before, model.persistence)[0].clamp_(1e-20, 1e30)
    reach = min(4 * OVERSAMPLING, grid // 2 - 1)
    beside = outputs.roll(1, 1).maximum(outputs.roll(-1, 1))
    peaks = torch.ge(outputs, beside, out=beside).mul_(outputs)
    highest = largest(peaks / (model.level.exp() * risen))[1][:, None]
    second = largest((peaks / band_means(outputs, reach, reach)).scatter_(1, highest, 0))[1][:, None]
    index = torch.cat([highest, second], 1)
    doppler, height = peak_dopplers(outputs, index), outputs.gather(1, index)
    # Beside a narrow line the peak is sharper than the grid, and the parabola can lead away from it.
    doppler = torch.where(_outputs(model, white, doppler) >= height, doppler, index / grid)
    least, most = at_and_beside(model.gain, index).aminmax(dim=0)
    # There the filters of adjacent Dopplers differ too much for any parabola.
    steep = (most > OVERSAMPLING**2 * least) & (height > least_power * risen.gather(1, index))
    row, _ = at = steep.nonzero(as_tuple=True)
    if len(row):
        doppler[at] = _zoom(model[row], white[row], index[at] / grid)
    return doppler


def main_lobe(model: CellModel, doppler: Tensor, output_power: Tensor, chosen: Tensor) -> Tensor:
    """Of peaks `[cells, peaks]`, those that the `chosen` ones belong to: the strongest if it leaks into them.

    A strong target inside spiky clutter is plainest in its sidelobes outside it.
    """
    most_power, strongest = output_power.max(1, keepdim=True)
    targets = model.whitened_target(doppler.gather(1, torch.cat([chosen, strongest], 1)) - model.centre[:, None])
    energy = power(targets).sum(2)
    overlap = power((targets[:, :-1].conj() * targets[:, -1:]).sum(2)) / (energy[:, :-1] * energy[:, -1:])
    # The leak makes up half of the amplitude or more.
    return torch.where(4 * overlap * most_power > output_power.gather(1, chosen), strongest, chosen)
