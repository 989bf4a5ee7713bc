"""Finding the IQ samples, and the radar's parameters, among a file's named arrays."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import OnDisk, Stored, whole
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS

_PART_NAMES = [("i", "q"), ("real", "imag"), ("real", "imaginary"), ("re", "im")]
_PART_NAMES += [(name, "quadrature") for name in ("inphase", "in_phase")]
_FEWEST_SAMPLES = 8
_MOST_LISTED = 12


def array_source(path: Path, arrays: Mapping[str, Stored], variable: Variable) -> Source:
    """The samples that `variable` names, or the only ones there are."""
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "iufc"}
    large = {name: array for name, array in numeric.items() if math.prod(array.shape) >= _FEWEST_SAMPLES}
    pairs = iq_pairs([name for name, array in large.items() if array.dtype.kind != "c"])
    singles = [name for name, array in large.items() if array.dtype.kind == "c"]
    if not pairs and not singles:
        singles = [name for name, array in large.items() if 2 in array.shape or len(large) == 1]
    if variable is None and "iq" in large:
        variable = "iq"
    names = choose(path, numeric, [(name,) for name in singles] + pairs, variable)
    samples = numeric[names[0]] if len(names) == 1 else _paired(path, *(numeric[name] for name in names))

    def parameter(*keys: str) -> np.ndarray | None:
        return _nearest(numeric, names[0], keys)

    wavelength_m = _single(parameter("wavelength_m", "wavelength", "lambda"))
    carrier_hz = _single(parameter("carrier_hz", "frequency_hz"))
    return Source(
        samples,
        name=" and ".join(names),
        prf_hz=_single(parameter("prf_hz", "prf")),
        wavelength_m=wavelength_m or (SPEED_OF_LIGHT_MPS / carrier_hz if carrier_hz else None),
        range_m=parameter("range_m", "range"),
        frame_times_s=parameter("frame_times_s"),
    )


def iq_pairs(names: Collection[str]) -> list[tuple[str, ...]]:
    """Names that differ only as I does from Q, such as `Ihh` and `Qhh`, or `echo_re` and `echo_im`."""
    by_lower = {name.lower(): name for name in names}
    pairs: dict[tuple[str, ...], None] = {}
    for lower, name in by_lower.items():
        group, slash, leaf = lower.rpartition("/")
        for first, second in _PART_NAMES:
            partners = [second + leaf.removeprefix(first)] if leaf.startswith(first) else []
            partners += [leaf.removesuffix(first) + second] if leaf.endswith(first) else []
            pairs |= {(name, by_lower[key]): None for each in partners if (key := group + slash + each) in by_lower}
    return list(pairs)


def choose(
    path: Path, names: Collection[str], candidates: list[tuple[str, ...]], variable: Variable
) -> tuple[str, ...]:
    """The one name, or the names of I and Q, that `variable` asks for. Without it, the only candidate."""
    if variable is None and len(candidates) == 1:
        return candidates[0]
    options = listing([f"variable={candidate[0]}" for candidate in candidates])
    hint = f"pass one of {options}" if candidates else f"name its I and Q with variable=[I,Q] from: {listing(names)}"
    if variable is None and candidates:
        raise InputError(f"{path} holds several signals: {hint}")
    if variable is None:
        raise InputError(f"{path} holds no IQ samples" + (f" under a usual name: {hint}" if len(names) > 1 else ""))

    asked = [str(name).lstrip("/") for name in ([variable] if isinstance(variable, str | int) else variable)]
    for pair in candidates:  # A pair answers to the name of its I, or to the rest of that name: `Ihh` or `hh`.
        if len(pair) == 2 and len(asked) == 1 and asked[0].lower() in (pair[0].lower(), pair[0][1:].lower()):
            return pair
    by_lower = {name.lower(): name for name in names}
    chosen = tuple(name if name in names else by_lower.get(name.lower(), "") for name in asked)
    if not all(chosen) or len(chosen) not in (1, 2):
        raise InputError(f"{path} has no variable {','.join(asked)}: {hint}")
    return chosen


def listing(items: Collection[str]) -> str:
    """The first few items, for a one-line message."""
    return ", ".join(list(items)[:_MOST_LISTED]) + (", ..." if len(items) > _MOST_LISTED else "")


def _paired(path: Path, in_phase: Stored, quadrature: Stored) -> Stored:
    if in_phase.shape != quadrature.shape or "c" in (in_phase.dtype.kind, quadrature.dtype.kind):
        raise InputError(f"{path}: I and Q must be real and of one shape, not {in_phase.shape} and {quadrature.shape}")
    return OnDisk(
        (*in_phase.shape, 2),
        np.result_type(in_phase.dtype, quadrature.dtype),
        lambda index: np.stack([in_phase[index[:-1]], quadrature[index[:-1]]], axis=-1)[..., index[-1]],
    )


def _nearest(arrays: Mapping[str, Stored], name: str, keys: tuple[str, ...]) -> np.ndarray | None:
    """The first of `keys` found as an attribute of `name`, beside it, or in a group above it."""
    by_lower = {each.lower(): array for each, array in arrays.items()}
    parts = name.lower().split("/")
    for depth in range(len(parts), -1, -1):
        for key in keys:
            if (array := by_lower.get("/".join([*parts[:depth], key]))) is not None and array.dtype.kind != "c":
                return whole(array).astype(float).ravel()
    return None


def _single(values: np.ndarray | None) -> float | None:
    return float(values[0]) if values is not None and len(np.unique(values)) == 1 else None
