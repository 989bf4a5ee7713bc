import numpy as np
import pytest
import torch

from metaradar.data.random_scenes import RandomSceneData
from metaradar.dsp.doppler import power, steering, wrap
from metaradar.errors import InputError
from metaradar.simulation.random_scenes import draw_random_scene
from metaradar.simulation.random_targets import Echo
from metaradar.simulation.swell import random_swell


def draw(seed, frames=30, cells=40, pulses=16, **options):
    return draw_random_scene(torch.Generator().manual_seed(seed), frames, cells, pulses, **options)


@pytest.fixture(scope="module")
def scenes():
    return [draw(seed) for seed in range(200)]


@pytest.mark.parametrize("shape", [(1, 1, 8), (40, 1, 32), (2, 3, 9), (3, 512, 8), (3, 5, 256)])
def test_every_size_has_finite_samples_and_matching_truth(shape):
    for seed in range(12):
        scene = draw(seed, *shape)
        echoes, targets = len(scene.echo_spread), len(scene.target_kind)
        assert scene.iq.shape == shape and scene.iq.dtype == torch.complex64 and scene.iq.isfinite().all()
        assert scene.echo_power.shape == (echoes, *shape[:2]) and scene.echo_doppler.shape == (echoes, shape[0])
        assert scene.target_position.shape == scene.target_present.shape == (targets, shape[0])
        assert scene.echo_target[:targets].tolist() == list(range(targets))
        assert np.isfinite([list(row.values()) for row in scene.truth()]).all()


def test_a_seed_gives_the_same_scene_without_its_targets_or_faults(scenes):
    for seed, scene in enumerate(scenes[:20]):
        assert torch.equal(draw(seed, targets=False).iq, scene.damage(scene.background))
        assert torch.equal(draw(seed, faults=False).iq, scene.background + scene.echoes)


def test_noise_has_the_stated_power(scenes):
    ratio = torch.stack([power(s.background).mean((0, 2)) / s.noise_power for s in scenes if s.kind == "noise"])
    assert ratio.mean(0).tolist() == pytest.approx([1] * 40, abs=0.05)


def test_echoes_have_the_stated_power_and_doppler(scenes):
    ratios, errors = [], []
    for scene in scenes:
        if len(scene.echo_power):
            ratios.append(power(scene.echoes).mean(-1).sum() / scene.echo_power.sum())
        if len(scene.echo_power) == 1:
            doppler = (scene.echoes[..., 1:] * scene.echoes[..., :-1].conj()).sum((1, 2)).angle() / (2 * np.pi)
            error = wrap(doppler - scene.echo_doppler[0])[scene.target_present[0]]
            errors.append(error.abs().mean() - scene.echo_spread[0])
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)
    assert len(errors) > 10 and max(errors) < 1e-3


def test_a_spread_echo_has_a_gaussian_spectrum():
    ones = torch.ones(4000, 1)
    series = Echo(ones, ones, 0.2 * ones[:, 0], 0 * ones[:, 0], 0.03, 0, False).draw(torch.Generator(), 16)[:, 0]
    expected = (-2 * (np.pi * 0.03 * torch.arange(16)) ** 2).exp() * steering(torch.tensor(0.2), 16)
    assert ((series * series[:, :1].conj()).mean(0) - expected).abs().max() < 0.06


def test_a_line_in_noise_gains_its_pulses_and_one_in_clutter_less(scenes):
    gains_db = {"noise": [], "gaussian": []}
    for scene in (scene for scene in scenes if scene.kind in gains_db):
        lines = scene.echo_spread[: len(scene.target_kind)] == 0
        gains_db[scene.kind] += (scene.target_output_snr_db - scene.target_snr_db)[lines].tolist()
    assert gains_db["noise"] == pytest.approx([10 * np.log10(16)] * len(gains_db["noise"]), abs=1e-3)
    assert min(gains_db["gaussian"]) < -20 and max(gains_db["gaussian"]) <= 10 * np.log10(16)


def test_the_family_is_as_wide_as_it_says(scenes):
    assert {scene.kind for scene in scenes} == {"noise", "still", "gaussian", "spiky", "sea", "varied", "patch"}
    assert {kind for scene in scenes for kind in scene.target_kind} == {"point", "long", "walker"}
    assert np.mean([scene.receiver.independent_cells for scene in scenes]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([not scene.target_kind for scene in scenes]) == pytest.approx(0.2, abs=0.08)
    output_db, snr_db, present, doppler = (
        torch.cat([getattr(scene, f"target_{name}") for scene in scenes])
        for name in ("output_snr_db", "snr_db", "present", "doppler")
    )
    assert ((output_db > 10) & (output_db < 40)).float().mean() > 0.6 and 80 < snr_db.max() <= 90
    assert not (present[:, 0] & (doppler == 0).all(1)).any()


@pytest.mark.parametrize("seed", range(4))
def test_a_swell_has_the_covariance_that_it_states(seed):
    generator = torch.Generator().manual_seed(seed)
    swell = random_swell(generator, 3, 10, 8)
    draws = torch.stack([swell.draw(generator)[2, 7] for _ in range(1500)]).to(torch.complex128)
    white = torch.linalg.solve_triangular(torch.linalg.cholesky(swell.covariance(2, 7)), draws.T, upper=False)
    np.testing.assert_allclose(white @ white.mH / len(draws), np.eye(8), atol=0.1)


def test_a_swell_is_uneven_along_the_range_and_lasts_from_frame_to_frame():
    swells = [random_swell(torch.Generator().manual_seed(seed), 30, 64, 8) for seed in range(30)]
    level_db = torch.stack([10 * power(swell.envelope[0, ..., 0]).log10() for swell in swells])
    assert level_db.std(2).median() > 4 and level_db.diff(dim=1).abs().median() < 1


def test_a_room_holds_a_walker_with_echoes_behind_it():
    for scene in (draw(seed, room=True) for seed in range(10)):
        assert set(scene.target_kind) == {"walker"} and len(scene.echo_power) >= 2 * len(scene.target_kind)


def test_training_scenes_have_the_shares_asked():
    data, generator = RandomSceneData([12], [8], [5], swell_share=0.5, room_share=0.5), torch.Generator().manual_seed(0)
    scenes = [data.draw("train", generator).scene() for _ in range(60)]
    assert all(scene.kind in ("swell", "patch") or "walker" in scene.target_kind for scene in scenes)
    assert np.mean([scene.kind == "swell" for scene in scenes]) == pytest.approx(0.45, abs=0.2)
    with pytest.raises(InputError, match="more than 1"):
        RandomSceneData(swell_share=0.6, room_share=0.6)


def test_an_empty_scene_is_refused():
    with pytest.raises(InputError, match="needs a frame"):
        draw(0, cells=0)


def test_a_share_of_the_training_scenes_is_spiky():
    data, generator = (
        RandomSceneData([12], [8], [5], swell_share=0.5, spiky_share=0.5),
        torch.Generator().manual_seed(0),
    )
    kinds = [data.draw("train", generator).scene().kind for _ in range(60)]
    assert set(kinds) <= {"swell", "spiky", "patch"} and 20 < kinds.count("spiky") < 40


def test_two_kinds_of_clutter_are_refused():
    with pytest.raises(InputError, match="sea and loud"):
        draw(0, sea=True, loud=True)
