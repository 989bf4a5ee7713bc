"""A one-cell recording is judged many reviews at a time, which must give what one review after another gives."""

import numpy as np
import pytest
from scipy.signal import lfilter

from metaradar import load_detector
from metaradar.detection.default import stream

FRAMES = 400


def noise(frames, seed):
    return np.random.default_rng(seed).normal(size=(frames, 1, 32, 2)) @ [1, 1j]


def tones(doppler):
    return np.exp(2j * np.pi * np.multiply.outer(doppler, np.arange(32)))[..., None, :]


def clutter(frames=FRAMES, seed=0):
    """Weak enough that rounding hardly shows in the statistic."""
    return lfilter([2], [1, -0.9], noise(frames, seed)) + noise(frames, seed + 1)


def bursting():
    """Single frames with a line, which make the tail heavy."""
    iq, random = clutter(), np.random.default_rng(2)
    iq[::9] += tones(random.uniform(0.2, 0.8, len(iq[::9])))
    return iq


def visited():
    iq = bursting()
    for frames in (slice(153, 171), slice(290, 292), slice(330, 400)):
        iq[frames] += 8 * tones(0.3)
    return iq


def with_lost_frames():
    iq = bursting()
    iq[[0, 187, 188]] = 0
    return iq


def with_phase_steps():
    iq = clutter() + 30 * tones(0.0)
    iq[np.arange(FRAMES) // 37 % 2 == 1] *= -1
    return iq


@pytest.fixture
def judged_ahead(monkeypatch):
    frames, judge = [], stream.judge_ahead

    def counted(*arguments):
        frames.append((ahead := judge(*arguments)).statistic.numel())
        return ahead

    monkeypatch.setattr(stream, "judge_ahead", counted)
    return frames


@pytest.mark.parametrize(
    ("scene", "options", "support"),
    [
        (bursting, {}, None),
        (visited, {}, None),
        (with_lost_frames, {}, None),
        (with_phase_steps, {}, None),
        (visited, {"review": 7, "history": 20}, None),
        (visited, {"review": 10, "history": 10, "correct": False, "neighbours": False}, None),
        (visited, {"hold_targets": False}, 60),
    ],
)
def test_a_whole_recording_gives_what_short_blocks_give(judged_ahead, scene, options, support):
    iq, detector, support = scene(), load_detector(pfa=1e-2, **options), support and clutter(support, 5)
    running = detector.stream(support)
    blocks = [running.push(block) for block in np.array_split(iq, FRAMES // 10)]
    assert not judged_ahead
    whole = (at_once := detector.stream(support)).push(iq)
    assert sum(judged_ahead) > FRAMES / 5
    assert running.slope.value < 1 or scene is with_phase_steps or "correct" in options
    np.testing.assert_allclose(whole.statistic, np.concatenate([each.statistic for each in blocks]), 2e-3, 2e-3)
    np.testing.assert_allclose(at_once.background.view.lasting, running.background.view.lasting, 1e-3)
    for column in ("frame", "doppler", "snr_db"):
        expected = np.concatenate([each.targets[column] for each in blocks])
        np.testing.assert_allclose(whole.targets[column], expected, atol=0.01)
