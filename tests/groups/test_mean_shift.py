import numpy as np
import pytest
from sklearn.cluster import MeanShift
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaradar import InputError, WeightedMeanShift


@parametrize_with_checks([WeightedMeanShift()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_equal_weights_agree_with_scikit_learn(seed):
    points, _ = make_blobs(60, centers=[[0, 0], [3, 12], [16, 2]], cluster_std=1.3, random_state=seed)
    ours, theirs = WeightedMeanShift(5).fit(points), MeanShift(bandwidth=5).fit(points)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    np.testing.assert_allclose(ours.cluster_centers_[ours.labels_], theirs.cluster_centers_[theirs.labels_], atol=0.2)


def test_a_mode_is_the_weighted_mean_and_the_heaviest_comes_first():
    fitted = WeightedMeanShift(5).fit([[0, 0], [2, 0], [30, 0], [30, 4]], sample_weight=[1, 3, 1, 7])
    np.testing.assert_allclose(fitted.cluster_centers_, [[30, 3.5], [1.5, 0]])
    assert fitted.labels_.tolist() == [1, 1, 0, 0]
    assert fitted.predict([[29, 0], [-9, 0]]).tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_order_repetition_and_scale_of_weights_change_nothing(seed):
    rng = np.random.default_rng(seed)
    points, weight, order = rng.uniform(0, 25, (40, 2)), rng.integers(0, 4, 40), rng.permutation(40)
    centres = WeightedMeanShift(5).fit(points, sample_weight=weight).cluster_centers_
    shuffled = WeightedMeanShift(5).fit(points[order], sample_weight=weight[order] / 8)
    np.testing.assert_allclose(shuffled.cluster_centers_, centres)
    np.testing.assert_allclose(WeightedMeanShift(5).fit(points.repeat(weight, 0)).cluster_centers_, centres)


@pytest.mark.parametrize(
    ("settings", "weight"),
    [({"bandwidth": 0}, None), ({"max_iter": 1.5}, None), ({}, [1, -1]), ({}, [1]), ({}, [0, 0])],
)
def test_bad_settings_and_weights_are_refused(settings, weight):
    with pytest.raises(InputError):
        WeightedMeanShift(**settings).fit([[0.0, 0], [1, 1]], sample_weight=weight)
