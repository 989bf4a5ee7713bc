"""Following the steps of a receiver's gain."""

import torch
from torch import Tensor

from metaradar.dsp.bad_pulses import MAD_SCALE


class GainSteps:
    """A step moves the noise floor of most cells beyond chance, and their whole power by as much.

    Args:
        memory: Frames that each new one is compared with.
    """

    def __init__(self, cells: int, memory: int, significance: float, device: torch.device) -> None:
        self.significance = significance
        self.past = torch.full((memory, 2, cells), torch.nan, dtype=torch.float64, device=device)
        self.log_gain = 0.0

    def __call__(self, levels: Tensor, independent: Tensor, freedom: Tensor) -> Tensor:
        """The log of each frame's power gain `[frames]`, which is 0 until the first step.

        Args:
            levels: `[frames, 2, cells]`, the log of the noise floor and of the whole power; NaN in silent cells.
            independent: `[frames]`, how many independent cells the live ones are worth.
            freedom: `[frames]`, independent samples in one cell's floor.
        """
        gains = torch.full((len(levels),), self.log_gain, dtype=torch.float64, device=levels.device)
        # Silent frames are passed over, so a step is seen across a dropout of any length.
        at = independent.nonzero()[:, 0]
        while len(at):
            series = torch.cat([self.past, levels[at].double() - self.log_gain])
            steps = self._steps(series, independent[at], freedom[at])
            done = int(steps.bool().cumsum(0).eq(0).sum())
            if done < len(at):
                self.log_gain += float(steps[done])
                gains[int(at[done]) :] = self.log_gain
                series[len(self.past) + done] -= steps[done]
                done += 1
            self.past, at = series[done : done + len(self.past)].clone(), at[done:]
        return gains

    def _steps(self, series: Tensor, independent: Tensor, freedom: Tensor) -> Tensor:
        """The step at each frame after the remembered ones, if there was none before it; otherwise 0."""
        memory = len(self.past)

        def window_sums(values: Tensor) -> Tensor:
            return values[:-1].unfold(0, memory, 1).sum(-1)

        seen = window_sums(series.isfinite().double())
        change = series[memory:] - window_sums(series.nan_to_num(0)) / seen
        middle = change.nanmedian(2, keepdim=True).values
        steps = torch.zeros_like(change[:, 0, 0])
        # No floor is known better than from all its samples, which rules most frames out at once.
        least = (independent * freedom).rsqrt()
        at = (middle[:, 0, 0].abs() > self.significance * least).nonzero()[:, 0]
        if not len(at):
            return steps
        change, middle, least = change[at], middle[at], least[at]
        spread = MAD_SCALE * (change - middle).abs().nanmedian(2, keepdim=True).values
        mean = change.where((change - middle).abs() <= self.significance * spread, torch.nan).nanmean(2)
        error = spread[..., 0] / independent[at, None].sqrt()
        error[:, 0] = error[:, 0].maximum(least * (1 + 1 / seen[at, 0].amax(1)).sqrt())
        # Swell and gusts move all cells together, and only the earlier frames show by how much.
        earlier = series[:-1].unfold(0, memory, 1)[at]
        common = (earlier - earlier.nanmean(3, keepdim=True)).nanmean(2)
        error = error.maximum((common.square().nansum(2) / (common.isfinite().sum(2) - 1).clamp(min=1)).sqrt())
        weights = error.clamp(min=1e-6) ** -2
        step = (mean * weights).sum(1) / weights.sum(1)
        moved = step.abs().minimum(mean[:, 0].abs()) > self.significance * error[:, 0]
        alike = (mean[:, 0] - mean[:, 1]).abs() < self.significance * error.norm(dim=1)
        # A step that leads back to the first gain, within its error, is taken to do so exactly.
        back = (step + self.log_gain).abs() < self.significance * weights.sum(1).rsqrt()
        steps[at] = step.where(~back, -self.log_gain).where(moved & alike & (mean.prod(1) > 0), 0)
        return steps
