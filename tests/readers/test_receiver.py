import numpy as np
import pytest

from metaradar.readers.receiver import Correction, estimate_image, estimate_offset
from metaradar.readers.recording import open_recording, open_with_support


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]


def clutter(seed, frames, cells, doppler, width=0.005, correlation=0.0, cnr_db=60):
    lags = np.subtract.outer(np.arange(32), np.arange(32))
    powers, modes = np.linalg.eigh(np.exp(-2 * (np.pi * width * lags) ** 2 + 2j * np.pi * doppler * lags))
    weights = noise(seed, frames, cells, 32)
    for frame in range(1, frames):
        weights[frame] = correlation * weights[frame - 1] + (1 - correlation**2) ** 0.5 * weights[frame]
    return 10 ** (cnr_db / 20) * weights @ (modes * powers.clip(0) ** 0.5).T + noise(seed + 1000, frames, cells, 32)


def receive(iq, gain=1.1, skew=0.1, offset=0j):
    """A Q channel with the wrong gain, `skew` radians from quadrature."""
    return iq.real + 1j * gain * (iq.imag * np.cos(skew) + iq.real * np.sin(skew)) + offset


def saved(tmp_path, iq, name="a.npy"):
    np.save(tmp_path / name, iq)
    return tmp_path / name


def as_bytes(iq):
    return (np.stack([iq.real, iq.imag], axis=-1) + 128).round().astype(np.uint8)


@pytest.mark.parametrize("cells", [1, 7, 40])
@pytest.mark.parametrize(
    ("doppler", "width", "correlation"), [(0, 0, 0), (0, 0.005, 0.9), (0, 0.03, 0.9), (0.02, 0, 1), (0.2, 0.1, 0.99)]
)
def test_clean_clutter_is_left_alone(cells, doppler, width, correlation):
    for seed in range(5):
        iq = clutter(seed, 40, cells, doppler, width, correlation)
        assert (estimate_offset(iq), estimate_image(iq)) == (0, 0)


def test_a_vibrating_target_is_not_taken_for_imbalance():
    vibration = 30 * np.exp(0.5j * np.sin(2 * np.pi * 0.19 * np.arange(500 * 32))).reshape(500, 1, 32)
    assert estimate_image(vibration + noise(0, 500, 1, 32)) == 0


def test_the_image_matches_the_closed_form_and_sinks_below_the_noise():
    iq = clutter(0, 40, 32, doppler=0.25)
    image = estimate_image(receive(iq))
    ratio = (1 - 2 * 1.1 * np.cos(0.1) + 1.1**2) / (1 + 2 * 1.1 * np.cos(0.1) + 1.1**2)
    assert abs(image) ** 2 == pytest.approx(ratio, rel=0.01)

    def mirror_power(samples):
        return np.mean(abs(np.fft.fft(samples * np.blackman(32))[..., -8]) ** 2)

    assert mirror_power(receive(iq)) > 1e4 * mirror_power(iq)
    assert mirror_power(Correction(image=image).apply(receive(iq))) < 1.3 * mirror_power(iq)


def test_a_still_target_survives_the_removal_of_the_offset(tmp_path):
    iq = noise(0, 40, 12, 32)
    iq[:, 4:7] += 20j
    corrected = open_recording(saved(tmp_path, iq + 50 - 8j)).read()
    np.testing.assert_allclose(corrected, iq, atol=0.1)


def test_one_cell_keeps_a_constant_unless_a_support_shows_it_to_be_the_offset(tmp_path):
    path = saved(tmp_path, noise(0, 40, 1, 32) + 50 + 3j)
    assert open_recording(path).read().mean() == pytest.approx(50 + 3j, abs=0.1)
    assert open_recording(path, correction="always").read().mean() == pytest.approx(0, abs=0.1)
    recording, support = open_with_support(path, saved(tmp_path, noise(1, 40, 1, 32) + 50, "support.npy"))
    assert recording.correction == support.correction
    assert recording.read().mean() == pytest.approx(3j, abs=0.1)


def test_unsigned_codes_are_centred_without_erasing_a_later_still_target_or_filling_a_dropout(tmp_path):
    iq = 3 * noise(0, 200, 1, 32)
    iq[30:] += 10
    codes = as_bytes(iq)
    codes[5] = codes[100] = 0
    corrected = open_recording(saved(tmp_path, codes)).read()
    assert not corrected[[5, 100]].any()
    assert corrected[6:30].mean() == pytest.approx(0, abs=0.4)
    assert corrected[101:].mean() == pytest.approx(10, abs=0.4)


def test_dead_cells_do_not_hide_the_receiver():
    iq = receive(noise(0, 60, 40, 32), offset=9 + 4j)
    iq[:, 15:] = 0
    assert estimate_offset(iq) == pytest.approx(9 + 4j, abs=0.05)
    assert abs(estimate_image(Correction(9 + 4j).apply(iq))) == pytest.approx(0.069, abs=0.015)
    assert (estimate_offset(0 * iq, certain=True), estimate_image(0 * iq, certain=True)) == (0, 0)
