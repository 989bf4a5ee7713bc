import math

import pytest
import torch

from metaradar.dsp.doppler import doppler_grid, steering
from metaradar.dsp.spectra import capon, doppler_response, smoothed
from metaradar.networks.neighbours import Neighbourhood
from metaradar.networks.siamese import Tail
from metaradar.simulation.scene import Scene
from metaradar.training.objective import log_threshold_loss


def test_doppler_response_is_the_quadratic_form():
    matrix, targets = torch.randn(3, 6, 6, dtype=torch.complex128), steering(doppler_grid(8), 6)
    assert torch.allclose(doppler_response(matrix, 8), ((targets.conj() @ matrix) * targets).sum(-1))


def test_capon_of_a_line_in_noise():
    line = steering(torch.tensor(0.25, dtype=torch.float64), 16)
    covariance = 100 * torch.outer(line, line.conj()) + 2 * torch.eye(16)
    assert torch.allclose(smoothed(covariance, 8), covariance[:8, :8])
    assert capon(covariance, 8, 64)[[16, 48]].tolist() == pytest.approx([802, 2])


def test_history_is_shared_within_a_clutter_and_not_across_an_edge_or_a_gap():
    iq = Scene(["II", "III"], frames=25, cells=20).draw(torch.Generator().manual_seed(0)).transpose(0, 1).cdouble()
    covariance = iq.mT @ iq.conj() / 25
    near = Neighbourhood(covariance, torch.arange(20), 25, 4)
    assert near.sizes()[0][5] > 8
    assert near.mean((torch.arange(20) >= 10).float()[:, None])[[9, 10], 0].tolist() == pytest.approx([0, 1], abs=1e-4)
    assert Neighbourhood(covariance, 9 * torch.arange(20), 25, 4).sizes()[0].tolist() == [1] * 20


def test_evidence_inverts_the_threshold():
    tail, evidence = (
        Tail.from_head(torch.randn(50, 2, generator=torch.Generator().manual_seed(0))),
        torch.linspace(1, 25, 50),
    )
    assert torch.allclose(tail.evidence(tail.log_threshold(evidence).exp()), evidence, rtol=1e-3)


@pytest.mark.parametrize("evidence", [6.0, 17.0])
def test_the_loss_is_least_at_the_true_threshold(evidence):
    level = torch.linspace(0, 2, 2001)
    tail = Tail(level, torch.tensor(1e-5))
    loss = log_threshold_loss(tail, torch.tensor(3.0), torch.tensor(evidence), ceiling=1e4)
    assert level[loss.argmin()] == pytest.approx(math.log(3), abs=5e-3)
