"""A user's sum and difference channels, checked."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from metaradar.errors import InputError
from metaradar.groups.moments import Moments
from metaradar.simulation.monopulse import Radar

MIN_CELLS, MAX_CELLS = 64, 16_384
STEP_TOLERANCE = 0.03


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
    """Complex `[scenes, looks, cells]`. `radar.range_m` is the range of the middle cell."""

    sum: np.ndarray
    difference: np.ndarray
    range_m: np.ndarray
    radar: Radar

    @classmethod
    def checked(
        cls,
        sum: ArrayLike | torch.Tensor,
        difference: ArrayLike | torch.Tensor,
        range_m: ArrayLike | torch.Tensor,
        beamwidth_deg: float | None,
        slope: float | None,
        trained: Radar,
    ) -> "Channels":
        sum, difference = as_numbers("sum", sum), as_numbers("difference", difference)
        if sum.shape != difference.shape:
            raise InputError(f"sum has shape {sum.shape} and difference {difference.shape}: they must match")
        if sum.ndim not in (2, 3) or 0 in sum.shape[1:]:
            raise InputError(f"the channels must be [scenes, cells] or [scenes, looks, cells], not {sum.shape}")
        if sum.ndim == 2:
            sum, difference = sum[:, None], difference[:, None]
        live_sum, live_difference = (np.asarray(channel.any((1, 2))) for channel in (sum, difference))
        if (dead := live_sum != live_difference).any():
            name = "difference" if live_sum[dead.argmax()] else "sum"
            raise InputError(f"the {name} channel of scene {dead.argmax()} is all zeros, so no angle can be measured")
        if live_sum.any() and not (np.iscomplexobj(sum) and np.iscomplexobj(difference)):
            raise InputError("sum and difference must be complex: magnitudes do not tell left from right")
        axis_m, step_m = _range_axis(range_m, sum.shape[-1], trained.range_step_m)
        beamwidth_deg = trained.beamwidth_deg if beamwidth_deg is None else _scalar("beamwidth_deg", beamwidth_deg)
        slope = trained.slope if slope is None else _scalar("slope", slope)
        return cls(sum, difference, axis_m, Radar(step_m, float(axis_m[len(axis_m) // 2]), beamwidth_deg, slope))

    def moments(self, start: int, stop: int) -> tuple[Moments, np.ndarray]:
        """These scenes, each divided by its peak so that no unit can overflow, and those peaks."""
        sum, difference = self.sum[start:stop], self.difference[start:stop]
        gain = np.abs(sum).max((1, 2))
        scale = 1 / np.where(gain > 0, gain, 1)[:, None, None]
        sum, difference = ((channel * scale).astype(np.complex64, copy=False) for channel in (sum, difference))
        ratio_m = torch.from_numpy(self.range_m * self.radar.ratio_m / self.radar.range_m)
        return Moments.of(torch.from_numpy(sum), torch.from_numpy(difference), ratio_m), gain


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
    if abs(step_m / library_step_m - 1) > STEP_TOLERANCE:
        raise InputError(
            f"the range step is {step_m:.4g} m, but the library's is {library_step_m:.4g} m: "
            f"resample the scenes, or train with data.radar.range_step_m={step_m:.4g}"
        )
    if axis_m[0] <= 0:
        raise InputError(f"range_m starts at {axis_m[0]:g}: it must be the distance from the radar")
    return axis_m, step_m
