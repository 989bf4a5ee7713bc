"""Files that release 0.1.0 stored, in `metaradar train experiment=groups debug=tiny`. Never write them again."""

from pathlib import Path

import numpy as np
import pytest

from metaradar import load_recognizer
from metaradar.evaluation.report.results import read_metrics

RUN = Path(__file__).parent / "format_1"
SCORES = {
    "weighted_ms": [0.7551, 0.7476],
    "mean_shift": [0.7292, 0.7361],
    "density_peaks": [0.7329, 0.7425],
    "dbscan": [0.7580, 0.7439],
    "kmeans": [0.7782, 0.7595],
}


@pytest.mark.parametrize("method", SCORES)
def test_a_clustering_recogniser_answers_as_it_did(simulate, method):
    (scene,) = load_recognizer(RUN, method).recognize(**simulate([("truck", -8, -5), ("car", 6, 5)], looks=8))
    assert [each.label for each in scene] == ["truck", "truck"]  # It was fitted on a few dozen scenes.
    places_m = [(each.range_m, each.cross_range_m) for each in scene]
    np.testing.assert_allclose(places_m, [(591.975, -5.063), (606.233, 5.188)], atol=2e-3)
    assert [each.score for each in scene] == pytest.approx(SCORES[method], abs=2e-4)


def test_the_default_recogniser_answers_as_it_did():
    recognizer = load_recognizer(RUN)
    assert (recognizer.names, recognizer.threshold) == (("truck", "car"), pytest.approx(0.572383))
    labels, scores = zip(*recognizer.classify([1.0 * (np.arange(200) < cells) for cells in (30, 55)]), strict=True)
    assert (labels, scores) == (("car", "car"), pytest.approx((0.573678, 0.574156), abs=2e-5))


def test_the_metrics_open():
    metrics = read_metrics(RUN)
    assert (metrics["groups/weighted_ms/rate_2_at_30db"], metrics["groups/control/power_only"]) == (0.5, 0.625)
