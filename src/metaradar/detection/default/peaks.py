"""Where in Doppler a frame's target would be."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, pad

from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import OVERSAMPLING, CellModel, at_doppler, innovation

# Above this output power, what a slightly wrong Doppler leaves of a target would pass for a spike.
STRONG = 100.0
# Where the gain changes this many times over three grid points, the same holds from a much lower power.
STEEP, PROMISING = 30.0, 10.0
ZOOMS, ZOOM = 4, 4


def _outputs(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Output power of the last whitened frame at Dopplers `[cells, ...]`."""
    target = model.whitened_target(doppler.flatten(1))
    before, now = (target.conj() @ white[:, -2:].mT * power(target).sum(-1, keepdim=True).rsqrt()).unbind(-1)
    return innovation(now, before, at_doppler(model.carry, doppler.flatten(1)))[0].view_as(doppler)


def _zoom(model: CellModel, white: Tensor, doppler: Tensor) -> Tensor:
    """Search ever finer within a grid step of each Doppler."""
    steps = torch.arange(-ZOOM, ZOOM + 1, device=doppler.device) / model.gain.shape[-1]
    for _ in range(ZOOMS):
        steps = steps / ZOOM
        nearby = doppler[..., None] + steps
        doppler = nearby.gather(-1, _outputs(model, white, nearby).argmax(-1, keepdim=True))[..., 0]
    return doppler


def peak_dopplers(outputs: Tensor, index: Tensor) -> Tensor:
    """Where parabolas through the log of `outputs` `[cells, grid]` peak, near grid points `[cells, peaks]`."""
    grid = outputs.shape[1]
    left, middle, right = (outputs.gather(1, (index + step) % grid).log() for step in (-1, 0, 1))
    return (index + ((right - left) / (4 * middle - 2 * (left + right))).nan_to_num(0).clamp(-0.5, 0.5)) / grid


def candidates(model: CellModel, white: Tensor) -> Tensor:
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
    doppler = torch.where(_outputs(model, white, doppler) >= 0.99 * height, doppler, index / grid)
    steep = torch.stack([model.gain.gather(1, (index + step) % grid) for step in (-1, 0, 1)]).aminmax(dim=0)
    (strong,) = (height > torch.where(steep.max > STEEP * steep.min, PROMISING, STRONG)).any(1).nonzero(as_tuple=True)
    if len(strong):
        doppler[strong] = _zoom(model[strong], white[strong], index[strong] / grid)
    return doppler
