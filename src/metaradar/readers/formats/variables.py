"""Finding the IQ samples, and the radar's parameters, among a file's named arrays."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.parameters import with_parameters
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import OnDisk, Stored

_PART_NAMES = [("i", "q"), ("real", "imag"), ("real", "imaginary"), ("re", "im")]
_PART_NAMES += [(name, "quadrature") for name in ("inphase", "in_phase")]
_TRANSMITTED = re.compile(r"(^|/)(tx|waveform|pulse|chirp|replica|ref)[^/]*$", re.IGNORECASE)
_FEWEST_SAMPLES = 8
_MOST_LISTED = 12


def array_source(path: Path, arrays: Mapping[str, Stored], variable: Variable) -> Source:
    """The samples that `variable` names, or the only ones there are."""
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "iufc"}
    sizes = {name: size for name, array in numeric.items() if (size := math.prod(array.shape)) >= _FEWEST_SAMPLES}
    pairs = iq_pairs([name for name in sizes if numeric[name].dtype.kind != "c"])
    singles = [name for name in sizes if numeric[name].dtype.kind == "c"]
    if not pairs and not singles:
        singles = [name for name in sizes if 2 in numeric[name].shape or len(sizes) == 1]
    signals = [(name,) for name in singles] + pairs
    # The transmitted pulse is often saved beside its echoes.
    largest = max(sizes.values(), default=0)
    signals = [each for each in signals if sizes[each[0]] == largest or not _TRANSMITTED.search(each[0])]
    if variable is None and "iq" in sizes:
        variable = "iq"
    names = choose(path, numeric, signals, variable)
    larger = [name for name, size in sizes.items() if size > 2 * sizes.get(names[0], size)]
    if variable is None and larger and sum(length > 2 for length in numeric[names[0]].shape) == 1:
        raise InputError(
            f"{path} holds the series {names[0]}, but also the larger {listing(larger)}: "
            f"say which are the echoes, with variable={names[0]}, variable=NAME or variable=[I,Q]"
        )
    samples = numeric[names[0]] if len(names) == 1 else _paired(path, *(numeric[name] for name in names))
    others = [name for each in signals for name in each if name not in names]
    return with_parameters(path, Source(samples, name=" and ".join(names)), numeric, names[0], others)


def iq_pairs(names: Collection[str]) -> list[tuple[str, ...]]:
    """Names that differ only as I does from Q, such as `echoI1` and `echoQ1`, or `echo_re` and `echo_im`."""
    by_lower = {name.lower(): name for name in names}
    pairs: dict[tuple[str, ...], None] = {}
    for lower, name in by_lower.items():
        group, slash, leaf = lower.rpartition("/")
        for first, second in _PART_NAMES:
            partners = [leaf[: at.start()] + second + leaf[at.end() :] for at in re.finditer(first, leaf)]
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
