"""What the cells around a peak show at its Doppler, in its own frame and in the frames before."""

import math
from dataclasses import dataclass

import torch
from scipy import special
from torch import Tensor

from metaradar.detection.default.context import RangeContext, live_quantiles
from metaradar.detection.default.filters import Filters
from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import at_doppler

UPPER = 0.85


@dataclass
class Surroundings:
    """Output powers are zero in dead cells.

    Attributes:
        now: `[cells, frames, dopplers]`, in the judged frames.
        recent: `[cells, dopplers]`, the mean of the last `looks` frames that were learned from, without targets.
    """

    filters: Filters
    context: RangeContext
    now: Tensor
    recent: Tensor
    looks: int

    def __call__(self, cell: Tensor, frame: Tensor, doppler: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For cells and frames `[rows]`, at Dopplers `[rows, peaks]`.

        Returns:
            The marginal tail's inputs `[rows, peaks, inputs]`; and `[rows, peaks, 6]`, the mean output power that
            each window's median points to, now and recently, and the number of samples that it is worth.
        """
        filters, context, size = self.filters, self.context, self.now.shape[2]
        near, index = context.windows(cell)[:, None], ((doppler * size).round().long() % size)[..., None, None]
        now, recent = self.now[near, frame[:, None, None, None], index], self.recent[near, index]
        around = torch.stack([now, recent, filters.usual[near, index, 1] * (now > 0)])
        quantiles, count = live_quantiles(around.masked_fill_(around == 0, torch.nan), (0.5, UPPER))
        # In Gaussian clutter the powers are gamma-distributed.
        usual = [[special.gammaincinv(looks, part) / looks for part in (0.5, UPPER)] for looks in (1, self.looks)]
        (now, recent), swing = quantiles[:2] / quantiles.new_tensor(usual)[:, None, None, None], quantiles[2]
        # A median of exponential samples is worth a mean of about half as many.
        worth = torch.cat([count[0], self.looks * count[1]], -1) * (math.log(2) ** 2 * context.step / context.stride)

        model, own = filters.model, doppler - filters.model.centre[cell, None]
        level, spread, gain, carry = (
            at_doppler(each, own, cell) for each in (model.level, model.swing, model.gain, model.carry)
        )
        least, most = model.swing[cell].log().aminmax(dim=1, keepdim=True)
        deepest, clearest = model.gain[cell].aminmax(dim=1, keepdim=True)
        inputs = [level, spread, spread.log(), least, most, power(carry), (clearest / gain).log() / 5]
        inputs += [(clearest / deepest).log() / 5, *level.new_tensor([math.log(size / 64), context.exists])]
        # The judged frame's own surroundings are no input: a target's echoes by way of walls would hide it.
        ranged = [*recent.unbind(-1), (recent[..., 1] / recent[..., 0]).clamp(min=1), *swing.unbind(-1)]
        inputs += [values.log().nan_to_num(0).clamp(-4, 4).mean(-1) * context.exists for values in ranged]
        return torch.stack(torch.broadcast_tensors(*inputs), -1), torch.cat([now[..., 0], recent[..., 0]], -1), worth


def range_limit(output_power: Tensor, level: Tensor, worth: Tensor, significance: float) -> Tensor:
    """The most evidence that a peak may have, if the cells around it have risen at its Doppler too.

    This is greatest-of, ordered-statistic CFAR on the filter outputs. It acts only on a rise that is beyond chance,
    such as rain that the models do not know yet, so it costs steady clutter no sensitivity.
    """
    # The greatest of the windows errs low as rarely as one estimate from both sides would.
    limit = 2 * worth * (output_power[..., None] / (2 * level * worth)).log1p()
    risen = 2 * worth * (level - 1 - level.log()) * (level > 1) > significance**2
    return torch.where(risen, limit, torch.inf).amin(-1)
