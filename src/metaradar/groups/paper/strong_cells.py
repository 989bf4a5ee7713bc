"""The paper's first two steps: CA-CFAR on the sum channel, and each strong cell's place across the beam."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from metaradar.groups.moments import Moments


@dataclass(frozen=True)
class StrongCellTest:
    """Cell-averaging CFAR along range. Near the window's ends, the reference cells that exist are used.

    Attributes:
        guard_cells: On each side, as are `reference_cells`.
        on_power: Average and compare powers, not amplitudes.
    """

    guard_cells: int = 50
    reference_cells: int = 100
    factor: float = 3.0
    on_power: bool = False

    def strong(self, power: np.ndarray) -> np.ndarray:
        """Which of `[scenes, cells]` pass."""
        values, cells = power if self.on_power else np.sqrt(power), power.shape[1]
        guard = min(self.guard_cells, cells // 4)
        outer = guard + self.reference_cells
        cell = np.arange(cells)
        a, b, c, d = (np.clip(cell + shift, 0, cells) for shift in (-outer, -guard, guard + 1, outer + 1))
        total = np.pad(values.cumsum(1, dtype=float), ((0, 0), (1, 0)))
        reference = total.take(b, 1) - total.take(a, 1) + total.take(d, 1) - total.take(c, 1)
        return values > np.maximum(reference, 0) * (self.factor / (b - a + d - c))


# The paper gives 50 guard cells, 100 reference cells and a factor of 3, but not per side or in all, nor on what.
READINGS = tuple(
    StrongCellTest(50 // sides, 100 // sides, 3.0, on_power) for on_power in (False, True) for sides in (1, 2)
)


@dataclass(frozen=True)
class StrongCells:
    """One row for each strong cell, in order of scene and then of range.

    Attributes:
        position_m: `[strong cells, 2]`, range from the window's middle cell, and cross-range.
    """

    scene: np.ndarray
    cell: np.ndarray
    amplitude: np.ndarray
    position_m: np.ndarray

    @classmethod
    def of(cls, moments: Moments, cfar: StrongCellTest, range_step_m: float) -> "StrongCells":
        products, ratio_m = moments.products.numpy(force=True), moments.ratio_m.numpy(force=True)
        scene, cell = cfar.strong(products[:, 0]).nonzero()
        power = products[scene, 0, cell].astype(float)
        cross_range_m = products[scene, 2, cell] / power * ratio_m[scene, cell]
        range_m = (cell - products.shape[-1] // 2) * range_step_m
        return cls(scene, cell, np.sqrt(power), np.stack([range_m, cross_range_m], 1))

    def by_scene(self) -> list[slice]:
        """The rows of each scene that has any."""
        edges = np.flatnonzero(np.diff(self.scene, prepend=-1, append=-1)).tolist()
        return [slice(start, stop) for start, stop in pairwise(edges)]
