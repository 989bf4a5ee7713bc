"""A user's sum and difference channels, checked."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from metaradar.errors import InputError
from metaradar.groups.moments import Moments
from metaradar.groups.resampling import resampled
from metaradar.simulation.monopulse import MonopulseRadar

MIN_CELLS, MAX_CELLS = 64, 16_384
# A range step this near the library's is taken as it is, and one within the factor is resampled.
STEP_TOLERANCE, STEP_FACTOR = 0.03, 2.0


def as_numbers(name: str, values: ArrayLike | torch.Tensor) -> np.ndarray:
    """A finite numeric array from NumPy, torch or nested lists."""
    try:
        array = values.numpy(force=True) if isinstance(values, torch.Tensor) else np.asarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "fciu":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} has a NaN or infinite value at index {np.argwhere(~np.isfinite(array))[0].tolist()}")
    return array


@dataclass(frozen=True)
class Channels:
    """Complex `[scenes, views, looks, cells]`. `radar.range_m` is the range of the middle cell."""

    sum: np.ndarray
    difference: np.ndarray
    range_m: np.ndarray
    radar: MonopulseRadar

    @classmethod
    def checked(
        cls,
        sum: ArrayLike | torch.Tensor,
        difference: ArrayLike | torch.Tensor,
        range_m: ArrayLike | torch.Tensor,
        beamwidth_deg: float | None,
        slope: float | None,
        trained: MonopulseRadar,
        invert_difference: bool = False,
    ) -> "Channels":
        sum, difference = as_numbers("sum", sum), as_numbers("difference", difference)
        if sum.shape != difference.shape:
            raise InputError(f"sum has shape {sum.shape} and difference {difference.shape}: they must match")
        if sum.ndim not in (2, 3, 4) or 0 in sum.shape[1:]:
            raise InputError(
                "the channels must be [scenes, cells], [scenes, looks, cells] or [scenes, views, looks, cells], "
                f"not {sum.shape}"
            )
        if not isinstance(invert_difference, bool):
            raise InputError(f"invert_difference must be true or false, not {invert_difference!r}")
        while sum.ndim < 4:
            sum, difference = sum[:, None], difference[:, None]
        live_sum, live_difference = (np.asarray(channel.any((1, 2, 3))) for channel in (sum, difference))
        if (dead := live_sum != live_difference).any():
            name = "difference" if live_sum[dead.argmax()] else "sum"
            raise InputError(f"the {name} channel of scene {dead.argmax()} is all zeros, so no angle can be measured")
        if live_sum.any() and not (np.iscomplexobj(sum) and np.iscomplexobj(difference)):
            raise InputError("sum and difference must be complex: magnitudes do not tell left from right")
        axis_m, step_m = _range_axis(range_m, sum.shape[-1], trained.range_step_m)
        beamwidth_deg = trained.beamwidth_deg if beamwidth_deg is None else _scalar("beamwidth_deg", beamwidth_deg)
        slope = trained.slope if slope is None else _scalar("slope", slope)
        radar = MonopulseRadar(step_m, float(axis_m[len(axis_m) // 2]), beamwidth_deg, slope)
        if live_sum.any() and np.array_equal(sum, difference):
            raise InputError("sum and difference are the same array, so no angle can be measured")
        return cls(sum, -difference if invert_difference else difference, axis_m, radar)

    def __getitem__(self, scenes: slice) -> "Channels":
        return replace(self, sum=self.sum[scenes], difference=self.difference[scenes])

    def at_step(self, step_m: float) -> "Channels":
        """Over the same span, with the whole number of cells that comes nearest to this range step."""
        if abs(self.radar.range_step_m / step_m - 1) <= STEP_TOLERANCE:
            return self
        span_m = len(self.range_m) * self.radar.range_step_m
        cells = round(span_m / step_m)
        range_m = self.range_m[0] + np.arange(cells) * span_m / cells
        sum, difference = resampled(np.stack([self.sum, self.difference]), cells)
        radar = replace(self.radar, range_step_m=span_m / cells, range_m=float(range_m[cells // 2]))
        return Channels(sum, difference, range_m, radar)

    def moments(self) -> tuple[Moments, np.ndarray]:
        """The scenes, each divided by its peak so that no unit can overflow, and those peaks."""
        gain = np.abs(self.sum).max((1, 2, 3))
        scale = 1 / np.where(gain > 0, gain, 1)[:, None, None, None]
        sum, difference = (
            torch.from_numpy((channel * scale).astype(np.complex64, copy=False)).flatten(0, 1)
            for channel in (self.sum, self.difference)
        )
        ratio_m = torch.from_numpy(self.range_m * self.radar.ratio_m / self.radar.range_m)
        return Moments.of(sum, difference, ratio_m, self.sum.shape[1]), gain


def checked_step_m(step_m: float, library_step_m: float) -> float:
    step_m, most = _scalar("range_step_m", step_m), STEP_FACTOR * (1 + STEP_TOLERANCE)
    if not library_step_m / most <= step_m <= library_step_m * most:
        raise InputError(
            f"the range step is {step_m:.4g} m, more than {STEP_FACTOR:g} times from the library's "
            f"{library_step_m:.4g} m: give ranges in metres, or train with data.radar.range_step_m={step_m:.4g}"
        )
    return step_m


def _scalar(name: str, value: float) -> float:
    array = as_numbers(name, value)
    if array.size != 1 or np.iscomplexobj(array):
        raise InputError(f"{name} must be one real number")
    return float(array.item())


def _range_axis(range_m: ArrayLike | torch.Tensor, cells: int, library_step_m: float) -> tuple[np.ndarray, float]:
    axis_m = as_numbers("range_m", range_m).real.astype(float)
    if axis_m.shape != (cells,):
        raise InputError(f"range_m has shape {axis_m.shape}, but the channels' last axis has {cells} cells")
    if not MIN_CELLS <= cells <= MAX_CELLS:
        raise InputError(f"a scene must have from {MIN_CELLS} to {MAX_CELLS} range cells, not {cells}")
    step_m = float(axis_m[-1] - axis_m[0]) / (cells - 1)
    if step_m <= 0 or np.abs(np.diff(axis_m) - step_m).max() > 0.1 * step_m:
        raise InputError("range_m must rise in equal steps")
    checked_step_m(step_m, library_step_m)
    if axis_m[0] <= 0:
        raise InputError(f"range_m starts at {axis_m[0]:g}: it must be the distance from the radar")
    return axis_m, step_m
