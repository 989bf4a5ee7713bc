import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaradar.errors import InputError
from metaradar.readers.layout import AXES, find_layout

CUBE = (np.arange(5 * 3 * 8) * (1 + 2j) + 1).reshape(5, 3, 8)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.permutations(range(4)), st.sampled_from([2, 4, 8]), st.integers(0, 4), st.integers(1, 9))
def test_any_axis_order_and_span_gives_the_same_frames(order, pulses, start, count):
    stored = np.stack([CUBE.real, CUBE.imag], axis=-1).transpose(order)
    layout = find_layout("a", stored, [AXES[axis] for axis in order], pulses)
    expected = np.array([frame[:, at : at + pulses] for frame in CUBE for at in range(0, 8, pulses)])
    assert layout.shape == expected.shape
    stop = min(start + count, len(expected))
    np.testing.assert_array_equal(layout.read(start, stop)[:, 0], expected[start:stop])


def test_a_series_is_cut_into_whole_frames():
    series = np.arange(200).reshape(100, 2) * 1j
    layout = find_layout("a", series, "pulses,cells", None)
    assert layout.shape == (3, 2, 32)
    np.testing.assert_array_equal(layout.read(1, 3)[1, 0, 1], series[64:96, 1])


def test_an_index_takes_one_channel():
    layout = find_layout("a", np.stack([0 * CUBE, CUBE], axis=1), ["frames", 1, "cells", "pulses"], None)
    np.testing.assert_array_equal(layout.read(0, 5)[:, 0], CUBE)


@pytest.mark.parametrize(
    ("shape", "dtype", "frames"),
    [
        ((64,), complex, (2, 1, 32)),
        ((1, 64), complex, (2, 1, 32)),
        ((2, 64), float, (2, 1, 32)),
        ((64, 1, 2), np.int16, (2, 1, 32)),
        ((1, 76, 16), complex, (1, 76, 16)),
        ((9, 2, 64, 2), float, (9, 2, 64)),
    ],
)
def test_a_shape_with_one_reading_needs_no_settings(shape, dtype, frames):
    assert find_layout("a", np.zeros(shape, dtype), None, None).shape == frames


@pytest.mark.parametrize(
    ("shape", "dtype", "axes", "pulses", "message"),
    [
        ((16, 76), complex, None, 16, r"axes=\[cells,pulses\].*axes=\[pulses,cells\]"),
        ((32, 9, 64), complex, None, 32, r"64 pulses, not 32.*axes=\[pulses,cells,frames\]"),
        ((3, 4, 5, 6), complex, None, None, "name each axis"),
        ((16, 76), float, None, None, "is real"),
        ((0, 3, 8), complex, None, None, "no samples"),
        ((16, 76), complex, "pulses,pulses", None, "does not fit"),
        ((16, 76), complex, "pulses,range", None, "does not fit"),
        ((16, 76), complex, "pulses,76", None, "index 76"),
        ((2, 76), float, "pulses,iq", None, "length 2"),
        ((16,), complex, None, 32, "16 pulses cannot be cut"),
        ((4, 3, 16), complex, "frames,cells,pulses", 5, "16 pulses cannot be cut"),
        ((64,), complex, None, 0, "at least 2"),
        ((64, 2**20), complex, "pulses,cells", None, "one frame may hold"),
    ],
)
def test_anything_else_says_what_to_pass(shape, dtype, axes, pulses, message):
    with pytest.raises(InputError, match=message):
        find_layout("a", np.broadcast_to(dtype(0), shape), axes, pulses)
