import pytest
import torch

from metaradar.dsp.autoregression import Gaps, fit_whitening, refill, whitening_matrix
from metaradar.dsp.doppler import power, steering, toeplitz

POLE, PULSES = 0.9j, 12
COVARIANCE = toeplitz(torch.tensor(POLE, dtype=torch.complex128) ** torch.arange(PULSES))


def draw(cells):
    white = torch.randn(1, cells, PULSES, dtype=torch.complex128, generator=torch.Generator().manual_seed(0))
    return white @ torch.linalg.cholesky(COVARIANCE).mT


@pytest.mark.parametrize("order", [1, 3, PULSES - 2, PULSES - 1])
def test_the_whitening_of_a_first_order_process_is_exact(order):
    whitening = whitening_matrix(COVARIANCE[: order + 1, : order + 1], PULSES)
    assert torch.allclose(whitening.mH @ whitening, COVARIANCE.inverse())


def test_the_fit_finds_the_pole_and_the_power():
    whitening = fit_whitening(draw(4000), 3)[0]
    assert (whitening @ COVARIANCE @ whitening.mH - torch.eye(PULSES)).abs().max() < 0.03


def test_gaps_get_the_conditional_mean_and_variance():
    missing = torch.zeros(2, PULSES, dtype=torch.bool)
    missing[0, [0, 5, 6]], missing[1, 9] = True, True
    whitening, series = whitening_matrix(COVARIANCE[:2, :2], PULSES).expand(2, -1, -1), draw(3).expand(2, -1, -1)
    gaps = Gaps(missing, whitening)
    found = gaps.refilled(series, series @ whitening.mT)[0]
    for group, gone in enumerate(missing):
        weights = COVARIANCE[gone][:, ~gone] @ COVARIANCE[~gone][:, ~gone].inverse()
        variance = (COVARIANCE[gone][:, gone] - weights @ COVARIANCE[~gone][:, gone]).diagonal().real
        assert torch.allclose(found[group][:, gone], series[group][:, ~gone] @ weights.T)
        assert torch.equal(found[group][:, ~gone], series[group][:, ~gone])
        assert torch.allclose(gaps.variance()[group, gone], variance)


def test_two_tones_are_refilled_exactly_from_one_series():
    series = steering(torch.tensor([0.213, -0.08], dtype=torch.float64), 32).sum(0)[None, None]
    missing = torch.isin(torch.arange(32), torch.tensor([0, 11, 12, 20]))[None]
    assert power(refill(series * ~missing, missing, 8)[0] - series).max() < 1e-9
