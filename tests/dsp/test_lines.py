import numpy as np
import pytest
import torch

from metaradar.dsp.lines import resolve_lines

ROWS, LEAST = 40, 25.0


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / 2**0.5


def tone(doppler, pulses, db=0):
    return 10 ** (db / 20) * np.exp(2j * np.pi * np.multiply.outer(doppler, np.arange(pulses)))


def gaussian_modes(pulses, spread):
    lag = np.subtract.outer(np.arange(pulses), np.arange(pulses))
    values, modes = np.linalg.eigh(np.exp(-2 * (np.pi * spread * lag) ** 2))
    return values.clip(0), modes


def whitener(pulses, notch_db):
    """For clutter at zero Doppler on unit noise."""
    values, modes = gaussian_modes(pulses, 0.01)
    return modes / np.sqrt(1 + (10 ** (notch_db / 10) - 1) * values) @ modes.T


def resolve(echo, first, notch_db=0, least=LEAST):
    whitening = whitener(echo.shape[1], notch_db)
    white = echo @ whitening.T + noise(np.random.default_rng(1), *echo.shape)
    white, whitening = (torch.tensor(each, dtype=torch.complex64) for each in (white, whitening))
    found = resolve_lines(white, whitening.expand(len(echo), -1, -1), torch.tensor(first).float(), least)
    return tuple(each.numpy() for each in found)


def apart(one, other):
    return abs((one - other + 0.5) % 1 - 0.5)


@pytest.mark.parametrize("notch_db", [0, 60])
@pytest.mark.parametrize("pulses", [8, 16, 64, 256])
@pytest.mark.parametrize("kind", ["off the grid", "accelerating", "fading", "wobbling"])
def test_a_very_strong_line_is_one_line(kind, pulses, notch_db):
    rng = np.random.default_rng(0)
    doppler, time = rng.uniform(-0.5, 0.5, ROWS), np.linspace(-0.5, 0.5, pulses)
    size = rng.uniform(-1, 1, (ROWS, 1))
    envelope = {
        "off the grid": 1,
        "accelerating": np.exp(2j * np.pi * size * time**2),
        "fading": np.exp(2 * size * time),
        "wobbling": 1 + 0.5 * np.cos(2 * np.pi * (size * time + rng.random((ROWS, 1)))),
    }[kind]
    given = np.round(doppler * 2 * pulses) / (2 * pulses)
    found, power = resolve(tone(doppler, pulses, 90) * envelope, given, notch_db)
    np.testing.assert_allclose(found[:, 0], given)
    assert not power[:, 1:].any()


@pytest.mark.parametrize("notch_db", [0, 60])
@pytest.mark.parametrize("db", [15, 50, 90])
@pytest.mark.parametrize(("pulses", "spread"), [(16, 0.05), (32, 0.02), (32, 0.05), (64, 0.01), (128, 0.05)])
def test_a_spread_target_has_lines_only_inside_its_spread(pulses, spread, db, notch_db):
    values, modes = gaussian_modes(pulses, spread)
    echo = noise(np.random.default_rng(0), ROWS, pulses) @ (modes * values**0.5).T * tone(0.3, pulses, db)
    found, power = resolve(echo, abs(np.fft.fft(echo)).argmax(1) / pulses, notch_db)
    assert apart(found[power > 0], 0.3).max() < 4 * spread + 1.5 / pulses


@pytest.mark.parametrize(
    ("pulses", "bins", "weaker_db", "notch_db"),
    [(8, 3, 0, 0), (8, 4, 40, 0), (32, 3, 0, 60), (32, 3, 20, 0), (32, 12, 40, 60), (256, 3, 0, 0), (256, 90, 40, 60)],
)
def test_two_lines_come_out_with_their_matched_filter_powers(pulses, bins, weaker_db, notch_db):
    rng = np.random.default_rng(0)
    dopplers = rng.uniform(0.2, 0.3, (ROWS, 1)) + np.array([0, bins / pulses])
    echoes = tone(dopplers, pulses) * np.exp(2j * np.pi * rng.random((ROWS, 2, 1)))
    echoes *= 10 ** (np.array([[20 + weaker_db], [20]]) / 20)
    found, power = resolve(echoes.sum(1), dopplers[:, 0], notch_db)
    assert apart(found[:, :2], dopplers).max() < 0.2 / pulses
    expected = (abs(echoes @ whitener(pulses, notch_db).T) ** 2).sum(-1)
    np.testing.assert_allclose(10 * np.log10(power[:, :2] / expected), 0, atol=1.5)
    assert not power[:, 2:].any()


def test_each_row_has_its_own_least_power():
    echo = np.tile(tone(0.1, 32, 30) + tone(-0.3, 32, 10), (2, 1))
    _, power = resolve(echo, [0.1, 0.1], least=torch.tensor([150.0, 600.0]))
    assert (power[:, 1] > 0).tolist() == [True, False]


@pytest.mark.parametrize("rows", [0, 2])
def test_silence_has_no_lines(rows):
    _, power = resolve_lines(torch.zeros(rows, 8, dtype=torch.complex64), torch.zeros(8, 8), torch.zeros(rows), LEAST)
    assert power.tolist() == [[0] * 4] * rows


def test_a_second_line_inside_moving_clutter_is_found():
    whitening = whitener(32, 40) * tone(-0.2, 32)
    weak = tone(0.2, 32) * 12 / np.linalg.norm(whitening @ tone(0.2, 32))
    white = (weak + tone(-0.35, 32, 20)) @ whitening.T + noise(np.random.default_rng(1), ROWS, 32)
    white, whitening = (torch.tensor(each, dtype=torch.complex64) for each in (white, whitening))
    doppler, power = resolve_lines(white, whitening, torch.full((ROWS,), -0.35), LEAST)
    assert apart(doppler[:, 1], 0.2).max() < 0.02 and not power[:, 2:].any()
