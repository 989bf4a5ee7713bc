import numpy as np
import pytest
import torch
from scipy import linalg, stats

from metaradar import InputError
from metaradar.dsp.doppler import power, steering, wrap
from metaradar.simulation.clutter import Clutter, Lobe, named_clutter
from metaradar.simulation.draws import correlate
from metaradar.simulation.radar import Radar
from metaradar.simulation.random_clutter import STEADY, draw_random_clutter
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target, fluctuation
from metaradar.simulation.texture import Texture

RADAR = Radar()


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize(
    ("name", "changes"),
    [(name, changes) for name in ("I", "II", "III", "IV", "noise") for changes in ({}, {"frame_correlation": 0.5})]
    + [(name, {"continuous": True}) for name in ("II", "III")],
)
def test_samples_have_the_stated_covariance_in_every_direction(name, changes):
    clutter = named_clutter(name, **changes)
    samples = clutter.draw(RADAR, seeded(), 1, 4, 10_000).reshape(-1, 32).numpy().astype(complex)
    sample = samples.T @ samples.conj() / len(samples)
    ratios = linalg.eigvalsh(sample, clutter.covariance(RADAR).numpy() + np.eye(32))
    assert 0.9 < ratios.min() < ratios.max() < 1.1


@pytest.mark.parametrize(("skirt", "density"), [(0, stats.norm(0.2, 0.02)), (1, stats.laplace(0.2, 0.02 / 2**0.5))])
def test_a_lobe_is_the_transform_of_its_spectrum(skirt, density):
    doppler = np.linspace(-0.3, 0.7, 20_001)
    expected = np.trapezoid(density.pdf(doppler) * np.exp(2j * np.pi * np.arange(32)[:, None] * doppler), doppler)
    assert np.allclose(Lobe(0, 10, 1, skirt).autocorrelation(RADAR, 32), expected, atol=1e-5)


def test_frames_correlate_as_asked():
    iq = named_clutter("III", frame_correlation=0.9).draw(RADAR, seeded(), 1, 4, 5000)[0]
    for lag in (1, 3):
        assert (iq[lag] * iq[0].conj()).mean().real / power(iq).mean() == pytest.approx(0.9**lag, abs=0.02)


def test_a_continuous_series_runs_on_across_frames():
    clutter = named_clutter("II", continuous=True)
    iq = clutter.draw(RADAR, seeded(), 1, 6, 2000)[0]
    across = (iq[1:, :, 0] * iq[:-1, :, -1].conj()).mean() / power(iq).mean()
    assert complex(across) == pytest.approx(complex(clutter.covariance(RADAR)[1, 0]) / 1e5, abs=0.02)


def test_correlate_is_the_ar1_recursion():
    white = torch.randn(37, dtype=torch.float64, generator=seeded())
    expected = [white[0]]
    for sample in white[1:]:
        expected.append(0.8 * expected[-1] + 0.6 * sample)
    assert torch.allclose(correlate(white, 0.8, 0), torch.stack(expected))


@pytest.mark.parametrize(
    ("texture", "law"),
    [(Texture(0.5), stats.gamma(0.5, scale=2)), (Texture(4, "inverse_gamma", 3, 2), stats.invgamma(4, scale=3))],
)
def test_texture_follows_its_law(texture, law):
    assert stats.kstest(texture.draw(seeded(), 4000, 5, 3)[:, -1, -1], law.cdf).pvalue > 0.01


def test_texture_leaves_the_noise_alone():
    iq = Clutter([Lobe(-60)], texture=Texture(0.5)).draw(RADAR, seeded(), 1, 100, 100)
    assert power(iq).mean(-1).var() == pytest.approx(1 / 32, rel=0.1)


def test_drift_moves_power_and_doppler():
    iq = named_clutter("II", drift_db=1, drift_mps=0.5).draw(RADAR, seeded(), 1, 11, 4000)[0, -1]
    assert 10 * power(iq).mean().log10() == pytest.approx(60, abs=0.3)
    assert (iq[:, 1:] * iq[:, :-1].conj()).mean().angle() / (2 * np.pi) == pytest.approx(0.3222, abs=1e-3)


@pytest.mark.parametrize(
    ("swerling", "variance", "per_pulse"), [(0, 0, 1), (1, 1, 1), (2, 1, 8), (3, 0.5, 1), (4, 0.5, 8)]
)
def test_swerling_cases(swerling, variance, per_pulse):
    powers = fluctuation(swerling, seeded(), 20_000, 8).square()
    assert powers.shape[1] == per_pulse
    assert (float(powers.mean()), float(powers.var())) == pytest.approx((1, variance), abs=0.05)


def test_a_target_has_its_scnr_cells_phase_and_truth():
    target = Target(5, velocity_mps=-3, scnr_db=10, cells=2, start=2, stop=8, fade_frames=2, cells_per_frame=0.5)
    scene = Scene(["II", "III"], [target], frames=10, cells=12)
    echo = scene.draw(seeded()) - Scene(["II", "III"], frames=10, cells=12).draw(seeded())
    assert power(echo[5]).mean(-1).sum() == pytest.approx(10 * (1e5 + 1), rel=1e-3)
    assert power(echo[2]).mean() < 0.1 * power(echo[5]).mean()
    assert [[row["frame"], row["cell"]] for row in scene.truth()] == (echo != 0).any(-1).nonzero().tolist()
    assert (echo[6, 7, 0] / echo[5, 7, -1]).angle() / (2 * np.pi) == pytest.approx(-0.06, abs=1e-3)


def test_a_scene_has_an_edge_and_follows_its_seed():
    scene = Scene(["II", "III"], frames=400, cells=4)
    assert 10 * power(scene.draw(seeded())).mean((0, 2)).log10() == pytest.approx([50, 50, 60, 60], abs=0.6)
    assert torch.equal(scene.draw(seeded(1)), scene.draw(seeded(1)))
    assert not torch.equal(scene.draw(seeded(1)), scene.draw(seeded(2)))


def test_doppler_wraps_into_the_half_open_band():
    assert wrap(torch.tensor([0.5, -0.5, 0.75, -1.25])).tolist() == [-0.5, -0.5, -0.25, -0.25]


def test_random_clutter_knows_its_own_output_power():
    truth = draw_random_clutter(seeded(), 1500, 2, 12, 16)
    filters = steering(torch.rand(3000, 1, generator=seeded(1)), 16) * torch.hann_window(16)
    carry = torch.full((3000, 1), 0.6 + 0.3j)
    outputs = (filters.conj() * truth.iq).sum(-1)
    ratio = power(outputs[:, 9] - carry[:, 0] * outputs[:, 8]) / truth.output_power(9, filters, carry)[:, 0]
    assert stats.kstest(ratio, "expon").pvalue > 0.01
    white = torch.linalg.solve(torch.linalg.cholesky(truth.covariance(9)), truth.iq[:, 9].to(torch.complex128))
    assert power(white).mean() == pytest.approx(1, abs=0.02)
    assert 0.4 < (truth.style == STEADY).float().mean() < 0.6


@pytest.mark.parametrize(
    "build",
    [
        lambda: named_clutter("V"),
        lambda: named_clutter("II", frame_correlation=1),
        lambda: Texture(1, "inverse_gamma"),
        lambda: Target(0, 1, 1, swerling=5),
        lambda: Scene(targets=[Target(500, 1, 1)]),
    ],
)
def test_impossible_settings_are_refused(build):
    with pytest.raises(InputError):
        build()
