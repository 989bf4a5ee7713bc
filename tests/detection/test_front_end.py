import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import optimize
from scipy.signal import get_window

from metaradar.detection.front_end import FrontEnd
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import power, steering, toeplitz
from metaradar.dsp.stationary_gains import StationaryGains


def noise(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


def clutter(shape, db, spread, seed=1):
    lag = torch.arange(shape[-1], dtype=torch.float64)
    values, modes = torch.linalg.eigh(toeplitz(torch.exp(0.6j * lag - 2 * (torch.pi * spread * lag) ** 2)))
    return 10 ** (db / 20) * noise(*shape, seed=seed) @ (modes * values.clamp(min=0).sqrt()).T.to(torch.complex64)


def scene(kind, frames=12, cells=48, pulses=32):
    shape = frames, cells, pulses
    iq = noise(*shape)
    if kind == "clutter":
        iq += clutter(shape, 60, 0.02)
    if kind == "spiky":
        iq += clutter(shape, 30, 0.04) * power(noise(frames, cells, 1, seed=2))
    if kind in ("ground", "echoes"):
        iq += 30 * noise(1, cells, 1, seed=3)
    if kind == "echoes":
        iq[:, 1] += 1e3
        iq[:, 7] += (10**4.25 * steering(torch.tensor(0.213, dtype=torch.float64), pulses)).to(iq.dtype)
    return iq


def compressed(iq, window, oversampling):
    weights = torch.tensor(get_window(window, iq.shape[1]), dtype=torch.float32)
    beat = torch.fft.ifft(iq, dim=1, norm="ortho") * (weights / weights.norm())[:, None]
    return torch.fft.fft(beat, oversampling * iq.shape[1], dim=1)


def front_end(iq, **changes):
    return FrontEnd(*iq.shape[1:], iq.device, replace(Tuning(), **changes))


def mended(iq, **changes):
    return front_end(iq, **changes)(iq)


def jammed(iq, hit, db):
    return iq + hit[:, None] * 10 ** (db / 20) * noise(*iq.shape, seed=4)


def some_pulses(iq, *pulses):
    """These pulses of every other frame, the first frame included."""
    hit = torch.zeros(len(iq), iq.shape[2], dtype=torch.bool)
    hit[::2, list(pulses)] = True
    return hit


@pytest.mark.parametrize("kind", ["noise", "clutter", "spiky", "echoes"])
@pytest.mark.parametrize(("cells", "pulses"), [(11, 8), (96, 32), (20, 200)])
def test_clean_frames_pass_bit_for_bit(kind, cells, pulses):
    iq = scene(kind, 2400 // pulses, cells, pulses)
    each = front_end(iq)
    assert each(iq) is iq and each.stride == 1 and each.correlation.tolist() == [1]


@pytest.mark.parametrize(("db", "spread"), [(60, 0.06), (80, 0.03), (90, 0.05)])
@pytest.mark.parametrize(("cells", "pulses"), [(32, 8), (32, 10), (8, 12), (96, 16)])
def test_the_ends_of_clutter_too_smooth_for_the_model_are_no_fault(db, spread, cells, pulses):
    iq = noise(60, cells, pulses) + clutter((60, cells, pulses), db, spread)
    assert mended(iq) is iq


def test_independent_cells_have_a_stride_of_one_in_the_smallest_frames():
    for frame in scene("spiky", 150, 11, 8).split(1):
        each = FrontEnd(11, 8, frame.device, search=False)
        each(frame)
        assert each.stride == 1


@pytest.mark.parametrize("kind", ["noise", "clutter", "echoes"])
@pytest.mark.parametrize(("window", "oversampling", "stride"), [("hann", 1, 2), ("boxcar", 3, 3), ("hamming", 2, 4)])
def test_the_correlation_is_the_transform_of_the_squared_window(kind, window, oversampling, stride):
    iq = compressed(scene(kind, 2, 96), window, oversampling)
    iq[0], iq[:, 20:40], iq[1, :, 9] = 0, 0, 0
    each = front_end(iq)
    each(iq)
    expected = np.fft.fft(get_window(window, 96) ** 2, 96 * oversampling)
    assert each.stride == stride
    assert np.abs(each.correlation.numpy() - expected[: len(each.correlation)] / expected[0]).max() < 0.08


@pytest.mark.parametrize("kind", ["noise", "clutter", "echoes"])
@pytest.mark.parametrize(("pulses", "db"), [((0,), 15), ((4, 17, 25), 30), ((12, 13), 60)])
def test_jammed_pulses_and_no_others_are_refilled(kind, pulses, db):
    clean = scene(kind)
    hit = some_pulses(clean, *pulses)
    iq = jammed(clean, hit, db + 10 * (kind == "clutter"))
    untouched, found = iq.clone(), mended(iq)
    assert torch.equal(iq, untouched) and torch.equal((found != iq).any(1), hit)
    # Two independent draws of the noise differ by 2. Clutter is harder to predict, most of all at the frame's edge.
    assert power(found - clean).transpose(1, 2)[hit].mean(0).max() < (80 if kind == "clutter" else 8)


def test_a_long_burst_is_found_whole():
    clean = scene("ground")
    hit = some_pulses(clean, *range(12, 20))
    iq = jammed(clean, hit, 40)
    assert torch.equal((mended(iq) != iq).any(1), hit)


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("kind", ["clutter", "echoes"])
def test_lost_pulses_and_samples_are_refilled_and_silence_stays(kind, search):
    clean = scene(kind)
    iq = clean * ~some_pulses(clean, 9, 20)[:, None]
    iq[1, 7, 15], iq[4, 30, 14], iq[:, 40:], iq[5], iq[7, :, :20] = 0, 0, 0, 0, 0
    clean[:, 40:], clean[5], clean[7] = 0, 0, 0
    found = FrontEnd(48, 32, iq.device, search=search)(iq)
    assert torch.equal(found == 0, clean == 0) and power(found - clean).max() < 40


def test_refilled_noise_keeps_its_power():
    iq = scene("noise", 40)
    iq[..., 10] = 0
    assert power(mended(iq)[..., 10]).mean() == pytest.approx(1, rel=0.1)


def test_an_integer_zero_is_lost_only_where_it_cannot_be_true():
    iq = torch.view_as_complex(torch.view_as_real(2 * noise(40, 6, 32)).round())
    iq[:, 2] += 500
    assert (iq == 0).sum() > 100 and mended(iq) is iq
    iq[8, 2, 5] = 0
    found = mended(iq)
    assert (found != iq).sum() == 1 and abs(found[8, 2, 5] - 500) < 10


@pytest.mark.parametrize("kind", ["noise", "ground", "spiky"])
@pytest.mark.parametrize("window", ["hamming", "hann"])
def test_a_taper_is_undone(kind, window):
    clean = scene(kind, 24, 96)
    ratio = (mended(clean * torch.tensor(get_window(window, 32, False)).float()) / clean).abs().median(1).values
    ratio = ratio[:, 1:-1] / ratio[:, 1:-1].mean(1, keepdim=True)
    assert (ratio[0] - 1).abs().max() < 0.25 and (ratio[-1] - 1).abs().max() < 0.08


@pytest.mark.parametrize("window", ["hamming", "blackman", ("tukey", 0.5)])
@pytest.mark.parametrize("oversampling", [1, 3])
def test_a_taper_on_strong_clutter_is_undone_from_the_first_frame_to_below_the_noise(window, oversampling):
    clean = compressed(scene("clutter", 10, 36 // oversampling), "hann", oversampling)
    ratio = (mended(clean * torch.tensor(get_window(window, 32, False)).float()) / clean)[:, 0, 1:-1]
    # A smooth error leaves the clutter in its band. Any other spreads it, and it is 60 dB above the noise.
    rough = ratio.real.log().diff(4) / 70**0.5
    assert (ratio.real > 0).all() and (rough.std(1) < 1e-3).all()


def test_a_jammed_first_frame_does_not_spoil_the_taper_for_good():
    clean = scene("echoes", 12)
    hit = torch.zeros(12, 32, dtype=torch.bool)
    hit[0, [9, 20]] = True
    ratio = (mended(jammed(clean, hit, 50) * torch.hamming_window(32, False)) / clean)[-1, 1].abs()
    assert ratio.std() / ratio.mean() < 1e-3


@pytest.mark.parametrize("kind", ["ground", "clutter"])
def test_a_receiver_that_settles_in_the_first_frame_has_no_taper(kind):
    iq = scene(kind, 20)
    iq[0] *= 1 - torch.exp(-(torch.arange(32) + 0.5) / 4)
    assert torch.equal(mended(iq)[1:], iq[1:])


@pytest.mark.parametrize("fault", ["jammed", "lost"])
def test_a_fault_in_the_second_frame_does_not_hide_the_taper(fault):
    clean, hit = scene("ground", 12), torch.zeros(12, 32, dtype=torch.bool)
    hit[1, [9, 20]] = True
    iq = jammed(clean, hit, 50) if fault == "jammed" else clean * ~hit[:, None]
    ratio = (mended(iq * torch.hamming_window(32, False)) / clean)[-1, 1].abs()
    assert ratio.std() / ratio.mean() < 1e-2


def test_the_gains_are_those_of_the_greatest_likelihood():
    iq = (scene("ground", 4, 16, 12) * torch.hamming_window(12, False)).flatten(0, 1).cdouble().numpy()

    def cost(log_gains):
        runs = np.lib.stride_tricks.sliding_window_view(iq / np.exp(log_gains), 3, 1)
        runs, weights = np.concatenate([runs, runs[..., ::-1].conj()], 1), np.ones((len(iq), 1, 1))
        for _ in range(5):
            rows = (runs * weights).reshape(-1, 3)
            errors = abs(runs[..., 2] - runs[..., :2] @ np.linalg.lstsq(rows[:, :2], rows[:, 2])[0]) ** 2
            weights = errors.mean(1)[:, None, None] ** -0.5
        return 10 * np.log(errors.mean(1)).mean() + log_gains[2:].sum() + log_gains[:-2].sum()

    found = StationaryGains(2, slice(0, 12)).fit(torch.tensor(iq)[None], torch.hamming_window(12, False) ** 1.1)
    best = optimize.minimize(cost, np.log(np.hamming(12))).x
    assert np.std(found.log().numpy() - best) < 0.01


def test_only_a_cell_that_was_refilled_alone_is_patched():
    iq = scene("ground", 6)
    iq[2, :, 9], iq[4, 7, 3], iq[:, 40:] = 0, 0, 0
    each = front_end(iq)
    each(iq[:3])
    assert not each.patched.any()
    each(iq[3:])
    assert each.patched.nonzero().tolist() == [[1, 7]]


@pytest.mark.parametrize("jitter", [False, True])
def test_an_unsteady_first_chirp_that_only_a_building_shows_is_refilled(jitter):
    clean = scene("noise")
    clean[:, 17] += 1e3
    iq = clean.clone()
    iq[..., 0] *= 1 + 0.1 * (noise(len(iq), 1, seed=6) if jitter else 1j)
    found = mended(iq)
    assert torch.equal(found[..., 1:], iq[..., 1:]) and power(found - clean)[4:, 17, 0].max() < 15


def test_a_weak_first_chirp_is_raised():
    clean = scene("noise", 40)
    iq = clean.clone()
    iq[..., 0] *= 0.5
    gains = (mended(iq) / clean)[-1, 0].abs()
    assert gains[0] / gains[1:].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", ["noise", "clutter", "echoes"])
@pytest.mark.parametrize("db", [-20, 4])
def test_a_step_of_gain_is_undone_even_across_a_dropout(kind, db):
    clean = scene(kind, 50)
    clean[10:30] = 0
    iq = clean.clone()
    iq[30:40] *= 10 ** (db / 20)
    found = mended(iq)
    error_db = 20 * (found / clean)[30:40, 0, 0].abs().log10()
    assert error_db.abs().max() < 0.5 and error_db.std() < 1e-4
    assert torch.equal(found[:30], clean[:30]) and torch.equal(found[40:], clean[40:])


def test_a_change_of_the_clutter_or_of_the_noise_alone_is_no_step():
    later = (torch.arange(24) >= 12)[:, None, None]
    shape = 24, 48, 32
    for iq in (
        noise(*shape) + later * clutter(shape, 30, 0.03),
        scene("ground", 24) + 3 * later * noise(*shape, seed=5),
    ):
        assert mended(iq) is iq


def with_every_fault():
    clean = compressed(scene("echoes", 40, 24), "hann", 1)
    iq = jammed(clean, some_pulses(clean, 6), 30) * torch.hamming_window(32)
    iq[:2], iq[9, :, 20], iq[11, 3, 3], iq[15:, 10:13] = 0, 0, 0, 0
    iq[25:] *= 0.1
    return iq


def test_blocks_and_copies_give_the_whole_recordings_result():
    iq = with_every_fault()
    each, blocks = front_end(iq), []
    for block in iq.tensor_split([1, 1, 4, 5, 19, 26]):
        twin = copy.deepcopy(each)
        blocks.append(each(block))
        assert torch.equal(twin(block), blocks[-1])
    assert torch.allclose(torch.cat(blocks), mended(iq), rtol=1e-5, atol=0.02)


@pytest.mark.parametrize("factor", [1e-9j, -3e6 + 1e6j])
def test_overall_gain_and_phase_do_not_matter(factor):
    iq = with_every_fault()
    assert torch.allclose(mended(iq * factor) / factor, mended(iq), rtol=1e-4, atol=0.1)


def test_frames_without_noise_pass():
    for iq in (
        torch.ones(20, 8, 16, dtype=torch.complex64),
        noise(20, 40, 1).expand(-1, -1, 8),
        clutter((20, 30, 32), 0, 0.01),
    ):
        assert torch.allclose(mended(iq).sgn(), iq.sgn())


def test_without_its_significance_chance_is_taken_for_faults():
    iq = scene("noise", 40)
    assert mended(iq) is iq and mended(iq, significance=2.0) is not iq


def test_without_its_limit_correlated_cells_count_as_independent():
    iq = compressed(scene("noise", 1, 96), "hamming", 2)
    each = front_end(iq, independent_below=1.0)
    each(iq)
    assert each.stride == 1


def test_a_lower_order_refills_wide_clutter_worse():
    clean = noise(20, 96, 16) + clutter((20, 96, 16), 60, 0.05)
    iq = clean * ~some_pulses(clean, 0)[:, None]
    usual, lower = (power(mended(iq, order_share=share) - clean).mean() for share in (0.5, 0.25))
    assert lower > 2 * usual


def test_in_one_cell_a_spike_is_an_echo_and_only_zeros_are_mended():
    iq = scene("ground", 4, 1)
    iq[1, 0, 9] += 1000
    assert mended(iq) is iq and mended(iq, least_cells=1) is not iq
    iq[2, 0, 9] = 0
    assert abs(mended(iq)[2, 0, 9] - iq[2, 0, 8]) < 6


def test_clipped_samples_are_refilled_close_to_the_truth_in_any_blocks():
    iq = scene("clutter")
    clipped = torch.view_as_complex(torch.view_as_real(iq).clamp(-2000, 2100))
    whole = FrontEnd(48, 32, iq.device)(clipped)
    assert power(whole - iq).sum() < 1e-3 * power(clipped - iq).sum()
    assert torch.equal(whole[clipped == iq], iq[clipped == iq])
    front_end = FrontEnd(48, 32, iq.device)
    assert torch.allclose(torch.cat([front_end(frame[None]) for frame in clipped]), whole, atol=0.1)


def test_a_refilled_pulse_is_correlated_along_range_like_the_others():
    iq = compressed(noise(20, 256, 32), "hann", 1)
    iq[1:, :, 9] = 0
    mended = FrontEnd(256, 32, iq.device)(iq)[1:]
    adjacent = (mended[:, 1:] * mended[:, :-1].conj()).mean((0, 1)) / power(mended).mean((0, 1))
    assert abs(adjacent[9] - adjacent.mean()) < 0.08 and abs(adjacent.mean()) > 0.6
