import numpy as np
import pytest

from metaradar.readers.checks import likelier_pulse_axis
from metaradar.readers.health import Health


def test_faults_are_counted_across_blocks():
    parts = np.random.default_rng(0).normal(size=(20, 4, 16, 2)).clip(-2, 2)
    parts[:, 2] = 0
    parts[7] = 0
    iq = parts @ [1, 1j]
    health = Health(4)
    for block in np.array_split(iq, 3):
        health.add(block)
    assert health.dead_cells.tolist() == [2]
    assert health.dropouts == 3
    assert health.clipped_fraction == (abs(parts) == 2).sum() / np.count_nonzero(parts)


@pytest.mark.parametrize(("slow_axis", "expected"), [(0, "frames"), (1, "cells"), (2, None)])
def test_the_axis_along_which_clutter_changes_slowly_is_taken_for_the_pulses(slow_axis, expected):
    amplitudes = np.random.default_rng(0).normal(size=(16, 16, 1, 2)) @ [1, 1j]
    clutter = amplitudes * np.exp(0.5j * np.arange(16))
    assert likelier_pulse_axis(np.moveaxis(clutter, 2, slow_axis)) == expected


def test_noise_after_a_windowed_range_fft_or_silence_casts_no_doubt_on_the_axes():
    noise = np.random.default_rng(0).normal(size=(4, 64, 16, 2)) @ [1, 1j]
    assert likelier_pulse_axis(np.fft.fft(noise * np.blackman(64)[:, None], axis=1)) is None
    assert likelier_pulse_axis(np.zeros((1, 1, 8), complex)) is None
