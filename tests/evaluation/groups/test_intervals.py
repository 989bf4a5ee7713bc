import numpy as np
import pytest
from scipy.stats import binomtest

from metaradar.evaluation.groups.intervals import ratio_interval


@pytest.mark.parametrize("hits", [0, 3, 50])
def test_one_chance_a_scene_gives_the_exact_binomial_interval(hits):
    exact = binomtest(hits, 50).proportion_ci()
    assert ratio_interval(np.arange(50) < hits) == pytest.approx((hits / 50, exact.low, exact.high))


def test_vehicles_that_fail_together_count_as_one_trial():
    hits = (np.arange(80) < 30).astype(int)
    assert ratio_interval(4 * hits, np.full(80, 4)) == pytest.approx(ratio_interval(hits))
