import numpy as np
import pytest
from scipy import ndimage

from metaradar.detection.hits import merge_hits


def test_neighbours_merge_only_if_their_dopplers_agree():
    doppler = np.array([[0.49, -0.49, 0.1, 0.1, 0.0, 0.1], [0.1, 0, 0, 0, 0, 0]])
    statistic = np.array([[5.0, 9.0, 7.0, 6.0, 0.0, 8.0], [4.0, 0, 0, 0, 0, 0]])
    iq = 10 * np.exp(2j * np.pi * doppler[..., None] * np.arange(32))
    table = merge_hits(iq, statistic > 0, statistic, doppler)
    assert table[["frame", "cell", "first_cell", "last_cell"]].to_numpy().tolist() == [
        [0, 1, 0, 1],
        [0, 2, 2, 3],
        [0, 5, 5, 5],
        [1, 0, 0, 0],
    ]
    assert table["doppler"].tolist() == [-0.49, 0.1, 0.1, 0.1]
    assert table["strength_db"].tolist() == pytest.approx([20] * 4)


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_at_one_doppler_detections_are_scipys_connected_runs(share):
    statistic = np.random.default_rng(0).random((20, 30))
    detected = statistic >= 1 - share
    labels, count = ndimage.label(detected, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    table = merge_hits(np.ones((20, 30, 8)), detected, statistic, np.zeros((20, 30)))
    peaks = [ndimage.maximum_position(statistic, labels, label + 1) for label in range(count)]
    assert list(zip(table["frame"], table["cell"], strict=True)) == peaks
