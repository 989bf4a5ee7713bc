import numpy as np
import pytest
import torch

from metaradar.groups.recognizer import Findings
from metaradar.groups.scoring import Tally
from metaradar.simulation.monopulse_scenes import Formation

PAIR = Formation(torch.tensor([[0, 1, -1]]), torch.tensor([[[0.0, 0], [0, 7], [20, 0]]]), torch.zeros(1, 3))


@pytest.mark.parametrize(
    ("reports", "rate"),
    [
        ([(0, 0, 1), (1, 7, 1)], 1),
        ([(1, 0, 1), (0, 7, 1)], 0),
        ([(0, 0, 1)], 1 / 2),
        ([(0, -5.1, 1), (1, 7, 1)], 1 / 2),
        ([(0, 0, 1), (0, 1, 1), (1, 7, 1)], 2 / 3),
        ([(0, 1, 1), (1, 0, 0), (1, 7, 1)], 1),  # A finding labelled noise neither counts nor takes a vehicle.
        ([(0, -4, 1), (1, 3, 1)], 1),  # Pairing the closest two first would leave the other finding out.
    ],
)
def test_the_rate_of_label_cross_range_and_score(reports, rate):
    label, cross_range_m, score = np.array(reports).T
    found = Findings(np.zeros(len(label), int), label, score, np.c_[0 * label, cross_range_m], None)
    assert Tally.of(found, PAIR, 0.5).rate == pytest.approx(rate)
