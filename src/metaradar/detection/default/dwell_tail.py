"""Setting a dwell's threshold from the recording itself, or from its support."""

import torch
from torch import Tensor

from metaradar.detection.thresholds import Curve, statistic_at

# Statistics are counted in bins of this width, from 0 up.
WIDTH, BINS = 0.1, 200
# A run of frames above this statistic is one event.
EVENT_LEVEL = 1.0
# Dwells that an event may last and still be clutter.
LONGEST_EVENT = 5
# Dwells that the promised rates count as: in steady clutter, in unsteady clutter, and beside a support.
STEADY_PRIOR, UNSTEADY_PRIOR, SUPPORT_PRIOR = 500.0, 40.0, 10.0
# Dwells over which counts fade, and from which they show the rate of 1e-3.
MEMORY, ENOUGH = 50_000.0, 5000.0
# The part of the counts that must be new before the map is worked out again.
NEW_PART = 0.05


class DwellTail:
    """Maps the statistic so that the clutter so far passes 1, 2 and, given enough of it, 3 as often as promised.

    A sum over frames magnifies whatever lasts in the clutter, so no one curve suits all clutter. Steady and unsteady
    cells are counted apart. An event is counted once it is over, so a target that stays never raises its own threshold.

    Attributes:
        counts: `[2, BINS]`, in dwells: of steady and of unsteady clutter.
        running: `[cells, BINS]`, in frames: of each cell's present event.
        left_out: `[cells]`, whether that event holds a target or has lasted too long.
    """

    def __init__(self, cells: int, frames: int, device: torch.device) -> None:
        self.frames, self.priors = frames, (STEADY_PRIOR, UNSTEADY_PRIOR)
        self.counts, self.running = torch.zeros(2, BINS, device=device), torch.zeros(cells, BINS, device=device)
        self.left_out, self.fixed = torch.zeros(cells, dtype=torch.bool, device=device), False
        self.curves, self.unused = [self._curve(group) for group in range(2)], torch.zeros(2, device=device)

    def __call__(self, statistic: Tensor, unsteady: Tensor) -> Tensor:
        """For `[cells, frames]`, given which `[cells]` are unsteady."""
        steady = self.curves[0](statistic).minimum(statistic)
        return torch.where(unsteady[:, None], self.curves[1](statistic), steady) if unsteady.any() else steady

    def count(self, statistic: Tensor, unsteady: Tensor, with_target: Tensor) -> None:
        """Add uncorrected statistics `[cells, frames]`, NaN where there are none, and the `[cells]` to leave out."""
        if self.fixed:
            return
        self._add(statistic)
        self.left_out |= with_target | (self.running.sum(1) > LONGEST_EVENT * self.frames)
        self._close(~(statistic[:, -1] > EVENT_LEVEL) & ~with_target, unsteady)

    def fix(self, statistic: Tensor, unsteady: Tensor) -> None:
        """Count a support's statistics `[cells, frames]`, and nothing after them: the rest may all be target."""
        self.priors, self.fixed = (STEADY_PRIOR, SUPPORT_PRIOR), True
        self._add(statistic)
        self._close(torch.ones_like(self.left_out), unsteady)

    def _add(self, statistic: Tensor) -> None:
        index = (statistic.nan_to_num(0) / WIDTH).clamp(0, BINS - 1).long()
        self.running.scatter_add_(1, index, (~statistic.isnan()).float())

    def _close(self, over: Tensor, unsteady: Tensor) -> None:
        new = (torch.stack([~unsteady, unsteady]) & over & ~self.left_out).float() @ self.running / self.frames
        self.counts = self.counts * (-new.sum(1, keepdim=True) / MEMORY).exp() + new
        self.running *= (~over).float()[:, None]
        self.left_out &= ~over
        self.unused += new.sum(1)
        for group, (unused, total) in enumerate(zip(self.unused.tolist(), self.counts.sum(1).tolist(), strict=True)):
            if self.fixed or unused > NEW_PART * (total + self.priors[group]):
                self.curves[group], self.unused[group] = self._curve(group), 0

    def _curve(self, group: int) -> Curve:
        counts, prior = self.counts[group].double(), self.priors[group]
        edges = torch.arange(BINS, device=counts.device, dtype=torch.float64) * WIDTH
        passed = (counts.flip(0).cumsum(0).flip(0) - prior * (-(10**-edges)).expm1()) / (counts.sum() + prior)
        levels = edges.new_tensor([1.0, 2.0, 3.0] if counts.sum() > ENOUGH else [1.0, 2.0])
        seen = statistic_at(passed[1:].clamp(max=0.999)) + 1e-9 * edges[1:]
        x = Curve(seen, edges[1:])(levels).clamp(max=BINS * WIDTH + levels)
        if not group:  # steady clutter can only be worse than the theory
            x = x.maximum(levels)
        # Beyond what was counted, the tail never falls faster than promised, and goes on flattening as it has so far.
        decades = x.diff().clamp(min=1)
        beyond = x[-1:] + decades[-1] * (decades[-1] / decades[0]).clamp(min=1)
        return Curve(torch.cat([x[:1] - 1, x, beyond]), torch.arange(len(x) + 2.0))
