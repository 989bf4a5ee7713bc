"""ADC codes: telling how they were stored."""

import numpy as np

_WORD_BITS = (8, 10, 12, 14, 16, 24, 32)


def are_unsigned(values: np.ndarray) -> bool:
    """Whether no code is negative, so that zero volts is mid-scale. Text and MATLAB files hold such codes as floats."""
    if values.dtype.kind in "ui":
        return values.dtype.kind == "u"
    parts = _parts(values)
    return bool((parts >= 0).all() and (parts == parts.round()).all())


def wrapped_bits(values: np.ndarray) -> int | None:
    """The word length, if these are signed codes saved as unsigned: they crowd both ends of the range."""
    parts = _parts(values)
    parts = parts[parts != 0]  # Dropouts would crowd the lower end.
    if not parts.size or not np.isfinite(parts).all() or not are_unsigned(parts):
        return None
    bits = int(parts.max()).bit_length()
    if bits not in _WORD_BITS:
        return None
    as_signed = signed(parts, bits)
    # Unsigned codes that clip crowd both ends too, but they pass through the middle on the way.
    in_middle = np.mean(abs(as_signed) > 0.4 * 2**bits)
    return bits if as_signed.std() < parts.std() / 2 and in_middle < 0.01 else None


def signed(values: np.ndarray, bits: int) -> np.ndarray:
    """Two's complement codes of this many bits as their values, whether or not the sign was extended."""
    if np.iscomplexobj(values):
        return signed(values.real, bits) + 1j * signed(values.imag, bits)
    half = 2.0 ** (bits - 1)
    return (values + half) % (2 * half) - half


def _parts(values: np.ndarray) -> np.ndarray:
    return np.stack([values.real, values.imag]) if np.iscomplexobj(values) else values.astype(float)
