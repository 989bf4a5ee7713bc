"""The paper's pipeline, step by step."""

import numpy as np
import pytest
import torch
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.svm import SVC

from metaradar.groups.moments import Moments
from metaradar.groups.paper.clustering import CLUSTERERS
from metaradar.groups.paper.features import profile_features
from metaradar.groups.paper.recognizer import Segmenter
from metaradar.groups.paper.strong_cells import READINGS, StrongCellTest
from metaradar.groups.paper.svm import Svm


@pytest.mark.parametrize("cfar", READINGS)
def test_cfar_equals_a_loop_over_cells(cfar):
    power = np.random.default_rng(0).exponential(size=(1, 400)) ** 2
    values, apart = power[0] if cfar.on_power else power[0] ** 0.5, abs(np.arange(400) - np.arange(400)[:, None])
    reference = (apart > cfar.guard_cells) & (apart <= cfar.guard_cells + cfar.reference_cells)
    expected = [value > 3 * values[cells].mean() for value, cells in zip(values, reference, strict=True)]
    assert cfar.strong(power)[0].tolist() == expected


def test_cfar_on_power_has_the_closed_form_false_alarm_rate():
    strong = StrongCellTest(on_power=True).strong(np.random.default_rng(0).exponential(size=(500, 700)))
    assert strong[:, 150:-150].mean() == pytest.approx((1 + 3 / 200) ** -200, rel=0.03)


@pytest.mark.parametrize("method", CLUSTERERS)
def test_every_clusterer_splits_a_clear_pair_and_bears_one_point(method):
    points, truth = make_blobs(40, centers=[[0, 0], [2, 14]], random_state=0)
    clusterer = CLUSTERERS[method]
    options = {name: values[0] for name, values in clusterer.choices.items()}
    assert adjusted_rand_score(clusterer.cluster(points, np.ones(40), **options), truth) == 1
    assert clusterer.cluster(points[:1], np.ones(1), **options).tolist() in ([0], [-1])


def test_features_of_known_profiles():
    cell, amplitude = np.array([10, 11, 12, 20, 5]), np.array([1.0, 4, 3, 2, 9])
    features = profile_features(np.array([0, 0, 0, 0, 1]), cell, amplitude, 0.5)
    moment = np.cov(0.5 * cell[:4], aweights=amplitude[:4], bias=True)
    np.testing.assert_allclose(features, [[5.5, moment, 0.5, 4 / 2], [0.5, 0, 0, 1]])


def test_segmenting_places_each_cluster_and_cuts_out_its_profile():
    total = torch.full((2, 1, 400), 0.01 + 0j)
    total[1, 0, [190, 200, 195, 205]] = torch.tensor([1, 3, 2, 2 + 0j])
    ratio = torch.zeros(400).index_fill(0, torch.tensor([195, 205]), 0.4)
    segmenter = Segmenter("weighted_ms", 0.15, {"bandwidth_m": 5, "merge": 0.5})
    found, _ = segmenter.segment(Moments.of(total, total * ratio, torch.tensor(25.0)))
    assert found.scene.tolist() == [1, 1]
    np.testing.assert_allclose(found.position_m, [[-0.375, 0], [0, 10]], atol=1e-5)
    assert [np.flatnonzero(each).tolist() for each in found.profile] == [[190, 200], [195, 205]]


def test_dbscan_on_scenes_in_a_row_equals_dbscan_on_each(simulate):
    arrays = simulate([("truck", -2, -5), ("car", 2, 5)], 12, snr_db=14)
    moments = Moments.of(torch.tensor(arrays["sum"]), torch.tensor(arrays["difference"]), torch.tensor(25.0))
    strong, clusters = Segmenter("dbscan", 0.15, {"radius_m": 2.0, "min_samples": 3}).cluster(moments)
    for rows in strong.by_scene():
        expected = DBSCAN(2.0, min_samples=3).fit_predict(strong.position_m[rows])
        assert adjusted_rand_score(clusters[rows], expected) == 1
        assert ((clusters[rows] < 0) == (expected < 0)).all()


@pytest.mark.parametrize("seen", [(0, 1), (0, 2), (0, 1, 2, 3)])
def test_the_stored_svm_has_scikit_learns_margins(seen):
    points, labels = make_blobs(200, 4, centers=len(seen), cluster_std=6, random_state=0)
    mean, deviation = points.mean(0), points.std(0)
    svc = SVC(gamma=0.3, decision_function_shape="ovo").fit((points - mean) / deviation, np.array(seen)[labels])
    margins = Svm.of(svc, mean, deviation, 4).margins(points)[:, seen][:, :, seen]
    expected = svc.decision_function((points - mean) / deviation)
    expected = -expected[:, None] if len(seen) == 2 else expected
    np.testing.assert_allclose(margins[:, *np.triu_indices(len(seen), 1)], expected, atol=1e-4)
