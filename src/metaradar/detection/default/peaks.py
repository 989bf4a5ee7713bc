"""Where in Doppler a frame's target would be."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, at_doppler, innovation


def _outputs(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Output power of the last whitened frame at Dopplers `[cells, ...]`."""
    target = model.whitened_target(doppler.flatten(1))
    before, now = (target.conj() @ white[:, -2:].mT * power(target).sum(-1, keepdim=True).rsqrt()).unbind(-1)
    return innovation(now, before, at_doppler(model.carry, doppler.flatten(1)))[0].view_as(doppler)


def _zoom(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Search ever finer within a grid step of each Doppler."""
    steps = torch.linspace(-1, 1, 9, device=doppler.device) / model.gain.shape[-1]
    for _ in range(3):
        nearby, steps = doppler[..., None] + steps, steps / 4
        doppler = nearby.gather(-1, _outputs(model, white, nearby).argmax(-1, keepdim=True))[..., 0]
    return doppler


def peak_dopplers(outputs: Tensor, index: Tensor) -> Tensor:
    """Where parabolas through the log of `outputs` `[cells, grid]` peak, near grid points `[cells, peaks]`."""
    grid = outputs.shape[1]
    left, middle, right = (outputs.gather(1, (index + step) % grid).log() for step in (-1, 0, 1))
    return (index + ((right - left) / (4 * middle - 2 * (left + right))).nan_to_num(0).clamp(-0.5, 0.5)) / grid


def candidates(model: CellModel, white: Tensor, least_power: float) -> Tensor:
    """Dopplers `[cells, 2]`: the peak that stands highest over the history, and over the frame around it."""
    grid = model.gain.shape[-1]
    before, now = (model.correlate(white[:, -2:]) * model.gain[:, None].rsqrt()).unbind(1)
    outputs = innovation(now, before, model.carry)[0] + 1e-20
    reach = min(4 * OVERSAMPLING, grid // 2 - 1)
    around = avg_pool1d(pad(outputs[:, None], (reach, reach), "circular"), 2 * reach + 1, 1)[:, 0]
    peaks = outputs * ((outputs >= outputs.roll(1, 1)) & (outputs >= outputs.roll(-1, 1)))
    highest = (peaks * (-model.level).exp()).argmax(1, keepdim=True)
    index = torch.cat([highest, (peaks / around).scatter(1, highest, 0).argmax(1, keepdim=True)], 1)
    doppler, height = peak_dopplers(outputs, index), outputs.gather(1, index)
    # Beside a narrow line the peak is sharper than the grid, and the parabola can lead away from it.
    doppler = torch.where(_outputs(model, white, doppler) >= height, doppler, index / grid)
    least, most = torch.stack([model.gain.gather(1, (index + step) % grid) for step in (-1, 0, 1)]).aminmax(dim=0)
    # There the filters of adjacent Dopplers differ too much for any parabola.
    (steep,) = ((most > OVERSAMPLING**2 * least) & (height > least_power)).any(1).nonzero(as_tuple=True)
    if len(steep):
        doppler[steep] = _zoom(model[steep], white[steep], index[steep] / grid)
    return doppler


def main_lobe(model: CellModel, doppler: Tensor, output_power: Tensor, peak: Tensor) -> Tensor:
    """Of peaks `[cells, peaks]`, the one `[cells, 1]` that `peak` belongs to: the strongest if it leaks into it.

    A strong target inside spiky clutter is plainest in its sidelobes outside it.
    """
    pair = torch.cat([peak, output_power.argmax(1, keepdim=True)], 1)
    own, strongest = model.whitened_target(doppler.gather(1, pair) - model.centre[:, None]).unbind(1)
    overlap = power((own.conj() * strongest).sum(1)) / (power(own).sum(1) * power(strongest).sum(1))
    own_power, most_power = output_power.gather(1, pair).unbind(1)
    # The leak makes up half of the amplitude or more.
    return pair.gather(1, (4 * overlap * most_power > own_power).long()[:, None])
