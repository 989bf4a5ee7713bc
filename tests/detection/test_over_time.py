import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial import Delaunay

from metaradar import InputError, load_detector
from metaradar.detection.classical.tri_feature import features, shrunk_hull
from metaradar.detection.default.context import RangeContext
from metaradar.detection.default.slow_movers import SlowMovers
from metaradar.simulation.clutter import Clutter, Lobe, named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.radar import Radar


def noise(*shape, seed=0):
    return complex_normal(torch.Generator().manual_seed(seed), *shape)


@pytest.mark.parametrize("name", ["summed_cfar", "m_of_n"])
def test_a_summing_rival_holds_its_pfa_follows_a_walk_and_ignores_the_block_size(name):
    iq, detector = noise(200, 200, 16), load_detector(name, dwell=8)
    statistic = detector.detect(iq).statistic
    assert statistic[:7].isnan().all() and 0.5 < float((statistic[7:] > 2).float().mean()) * 100 < 2
    stream = detector.stream()
    parts = torch.cat([stream.push(each).statistic for each in iq[:20].split(3)])
    assert torch.allclose(parts, statistic[:20], atol=1e-3, equal_nan=True)
    iq[torch.arange(8), 50 + torch.arange(8) // 4] += 1.1 * (0.5j * np.pi * torch.arange(16)).exp()
    result = detector.detect(iq[:8])
    assert result.detected[7, 51] and result.doppler[7, 51] == pytest.approx(0.25, abs=0.04)
    with pytest.raises(InputError, match="dwell of 8 is longer"):
        detector.detect(iq[:7])


def test_m_of_n_is_the_order_statistic_with_the_binomial_chance():
    detector, looks = load_detector("m_of_n", dwell=7, hits=3), torch.rand(7, 50, dtype=torch.float64)
    value = detector.combined(list(looks))
    assert torch.equal(value, looks.sort(0).values[-3])
    np.testing.assert_allclose(detector.chance(value), stats.binom.sf(2, 7, np.exp(-value.numpy())))


def test_the_hull_sheds_the_outliers_and_holds_the_rest():
    points = np.random.default_rng(0).normal(size=(300, 3))
    points[:2] = [[30, 0, 0], [0, -30, 0]]
    faces, tried = shrunk_hull(points, 2), 2 * np.random.default_rng(1).normal(size=(200, 3))
    assert (
        ((tried @ faces[:, :3].T + faces[:, 3]).max(1) < 0) == (Delaunay(points[2:]).find_simplex(tried) >= 0)
    ).all()


def test_tri_feature_finds_a_line_and_needs_a_support():
    series = noise(512)
    spectrum = np.abs(np.fft.fft(series.numpy()))
    assert features(series)[0][2] == pytest.approx(stats.entropy(spectrum), 1e-4)
    detector, support, iq = (
        load_detector("tri_feature", pfa=1e-2, dwell=4),
        noise(600, 1, 32),
        noise(300, 1, 32, seed=1),
    )
    assert detector.detect(iq, support).detected.float().mean() < 0.15
    assert detector.detect(iq + 0.8, support).detected[3:].all()
    for bad in (None, support * 0):
        with pytest.raises(InputError, match="support"):
            detector.detect(iq, bad)


def slow_statistic(iq):
    return SlowMovers(16, RangeContext(len(iq), 1, 24), iq.device)(iq)[0]


def room(phase_of_10=0.0, phase_of_all=0.0):
    """Walls in three cells of 30, for 120 frames."""
    echo = torch.zeros(30, 120, dtype=torch.complex64)
    echo[[3, 10, 22]] = torch.tensor([[300.0], [10], [50]], dtype=torch.complex64)
    echo[10] *= (1j * torch.as_tensor(phase_of_10)).exp()
    return (echo * (1j * torch.as_tensor(phase_of_all)).exp())[..., None] + noise(30, 120, 16)


def test_a_breathing_person_is_a_slow_mover_in_their_own_cell():
    found = slow_statistic(room(2 * (torch.arange(120) / 10).sin())) > 6
    assert found[10, 20:].all() and found.sum() == found[10].sum()


def test_walls_drift_vibration_and_foliage_are_not_slow_movers():
    time, generator = torch.arange(120), torch.Generator().manual_seed(0)
    scenes = [room(), room(0.05 * (time / 10).sin()), room(0.5 * (2.8 * time).sin()), room(0.0, 2 * (time / 10).sin())]
    for clutter in (named_clutter("I", frame_correlation=0.9), Clutter((Lobe(10, 0, 0.03),), continuous=True)):
        scenes.append(clutter.draw(Radar(16), generator, 1, 120, 60)[0].transpose(0, 1))
    assert max(slow_statistic(each).max() for each in scenes) < 3


@pytest.mark.parametrize("name", ["summed_cfar", "m_of_n"])
def test_dead_cells_are_no_references_of_a_summing_rival_and_never_a_detection(name):
    iq = noise(100, 80, 16)
    iq[:, 20:60] = 0
    detected = load_detector(name, pfa=1e-2, dwell=8).detect(iq).detected[7:].float()
    assert not detected[:, 20:60].any() and 0.4 < 100 * detected.sum() / (40 * len(detected)) < 2


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        *(("ca_cfar", *each) for each in [("guard", 1.5), ("references", 10.5), ("oversampling", 2.5), ("window", 5)]),
        *(("glrt", "doppler", each) for each in ("a", float("nan"))),
        ("ca_cfar", "dwell", 4),
        ("ar_filter", "order", 2.5),
        ("clutter_map", "oversampling", 2),
        ("m_of_n", "hits", 17),
    ],
)
def test_a_bad_option_of_a_classical_detector_is_named(name, option, value):
    with pytest.raises(InputError, match=option):
        load_detector(name, **{option: value}).detect(noise(30, 40, 8))
