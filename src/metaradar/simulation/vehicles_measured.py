"""Libraries made from a user's scatterers or range profiles."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import label as connected
from scipy.ndimage import maximum_filter1d

from metaradar.errors import InputError
from metaradar.simulation.vehicles import Library, bounds_m, rotate, uniform_between

MAX_SCATTERERS = 256
# The widest gaps inside one vehicle: beside a cell that may be noise, and beside one that cannot be.
GAP_M, CLEAR_GAP_M = 2.0, 5.0
# Of a road vehicle. A few profiles seldom include one from the side, which would show the width.
WIDEST_M = 3.0


def library_of_scatterers(table: pd.DataFrame, view: np.ndarray) -> Library:
    """From rows of `label`, `amplitude`, `range_m` and `cross_range_m`, whose views are numbered from 0."""
    table = table.assign(view=view, amplitude=table["amplitude"] / table["amplitude"].groupby(view).transform("max"))
    slot = table.groupby("view").cumcount().to_numpy()
    if slot.max() >= MAX_SCATTERERS:
        raise InputError(f"a view has {slot.max() + 1} scatterers: keep at most the {MAX_SCATTERERS} strongest")
    values = np.zeros((view.max() + 1, slot.max() + 1, 3))
    values[view, slot] = table[["amplitude", "range_m", "cross_range_m"]].to_numpy(float)
    amplitude, offset_m = torch.tensor(values[..., 0]), torch.tensor(values[..., 1:])
    low, high = bounds_m(amplitude, offset_m)
    offset_m = (offset_m - (low + high)[:, None] / 2) * (amplitude > 0)[..., None]
    names, labels = np.unique(table.groupby("view")["label"].first().to_numpy(str), return_inverse=True)
    _check_spelling(names.tolist())
    return Library(tuple(names.tolist()), torch.tensor(labels), amplitude.float(), offset_m.float())


def library_of_profiles(amplitude: np.ndarray, labels: np.ndarray, range_step_m: float) -> Library:
    """From `[profiles, cells]`: each cell that stands above the background becomes a scatterer.

    A profile has no cross-range. Its width is taken to be that of a box as long as the label's longer profiles,
    turned until it has this profile's extent in range.
    """
    power = _without_background(amplitude, range_step_m)
    view, cell = power.nonzero()
    table = pd.DataFrame({"label": labels[view], "amplitude": power[view, cell] ** 0.5, "range_m": cell * range_step_m})
    library = library_of_scatterers(table.assign(cross_range_m=0.0), view)
    depth_m = 2 * library.offset_m[..., 0].amax(1)
    length_m = torch.stack([depth_m[library.labels == label].quantile(0.9) for label in range(len(library.names))])
    length_m = length_m[library.labels]
    width_m = (1.15 * length_m.square() - depth_m.square()).clamp(min=(0.3 * length_m).square()).sqrt()
    library.offset_m[..., 1] = width_m[:, None] / 2
    return Library(library.names, library.labels, library.amplitude, library.offset_m, cross_range_known=False)


def laid_out(library: Library, copies: int, generator: torch.Generator) -> Library:
    """`copies` of one vehicle's profiles, each with its scatterers placed at random in a box at a likely aspect.

    The box is as long as the deeper profiles and as wide as the shallower, and is turned to the profile's depth. So
    the vehicle lies aslant, with its near end to one side, as it does when the locator takes it for two.
    """
    library = library[torch.arange(len(library)).repeat_interleave(copies)]
    along_m = library.offset_m[..., 0]
    depth_m = 2 * along_m.amax(1, keepdim=True).clamp(min=0.05)
    length_m = depth_m.quantile(0.9)
    width_m = depth_m.quantile(0.1).clamp(max=WIDEST_M).clamp(0.15 * length_m, 0.5 * length_m)
    diagonal_m = length_m.hypot(width_m)
    angle = (width_m / length_m).atan() + (depth_m / diagonal_m).clamp(max=1).acos()
    cosine, sine = angle.clamp(max=1.55).cos(), angle.clamp(max=1.55).sin()
    within_m = along_m * ((length_m * cosine + width_m * sine) / depth_m).clamp(max=1)
    # Where the line at each scatterer's range crosses the box's ends and sides.
    low_m = ((-length_m / 2 - within_m * cosine) / sine).maximum((within_m * sine - width_m / 2) / cosine)
    high_m = ((length_m / 2 - within_m * cosine) / sine).minimum((within_m * sine + width_m / 2) / cosine)
    across_m = low_m.lerp(high_m, uniform_between(0, 1, along_m.shape, generator))
    across_m = across_m * uniform_between(-1, 1, depth_m.shape, generator).sign()
    return replace(library, offset_m=torch.stack([along_m, across_m], -1), cross_range_known=True)


def at_any_aspect(library: Library, generator: torch.Generator) -> Library:
    """Each view turned by a random angle."""
    angle_rad = uniform_between(0, 2 * math.pi, (len(library),), generator)
    return replace(library, offset_m=rotate(library.offset_m, angle_rad))


def _check_spelling(names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise InputError(f"the labels {other!r} and {name!r} differ only in case: write them alike, or rename one")


def _without_background(amplitude: np.ndarray, range_step_m: float) -> np.ndarray:
    """Power above the background, in the run of strong cells that holds the peak."""
    peak = amplitude.max(1, keepdims=True)
    if not peak.all():
        raise InputError(f"profile {int(peak.argmin())} is all zeros")
    power = (amplitude / peak) ** 2
    # A tightly cut profile has no background: its median is the vehicle itself, and must not be taken away.
    background = np.median(power, axis=1, keepdims=True)
    background = background * (background < 0.04)
    strong = power > np.maximum(8 * background, 1e-3)
    clear = strong & (power > 25 * background)
    bridged = maximum_filter1d(strong, round(GAP_M / range_step_m) + 1, axis=1)
    bridged |= maximum_filter1d(clear, round(CLEAR_GAP_M / range_step_m) + 1, axis=1)
    runs, _ = connected(bridged, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    own = runs == np.take_along_axis(runs, power.argmax(1)[:, None], 1)
    return (power - background) * (own & strong)


def profiles_of(library: Library, range_step_m: float) -> np.ndarray:
    """`[views, cells]`: each view's scatterers summed in power into range cells, with as many empty cells again."""
    range_m = library.offset_m[..., 0]
    cell = ((range_m - range_m.amin(1, keepdim=True)) / range_step_m).round().long()
    power = torch.zeros(len(library), 2 * int(cell.max()) + 3).scatter_add(1, cell, library.amplitude.square())
    return power.sqrt().numpy()
