"""Frames drawn like a short target-free support, with a tail that allows for how little the support shows."""

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power
from metaradar.simulation.draws import complex_normal, uniform

# Modes count down to this part of the first one's power.
STRONG = 0.03


def predictive_frames(support: Tensor, draws: int, generator: Generator) -> tuple[Tensor, Tensor]:
    """Later and earlier frames of pairs `[draws, cells, pulses]` like `support` `[frames, cells, pulses]`."""
    frames, cells, _ = support.shape
    series = support.transpose(0, 1).to(torch.complex128)
    _, values, modes = torch.linalg.svd(series, full_matrices=False)
    share = (values.square() / values.square().sum(1, keepdim=True)).nan_to_num(0).float()
    factor = (values[..., None] * modes / frames**0.5).to(torch.complex64)
    rank = 1 / share.square().sum(1).clamp(min=1 / frames)

    lag = (series[:, 1:] * series[:, :-1].conj()).sum() / (power(series[:, 1:]) + power(series[:, :-1])).sum() * 2
    correlation = lag.nan_to_num(0).to(torch.complex64)
    correlation = correlation * (power(correlation) > 4 / (frames * rank.sum()))
    independent = frames * (1 - power(correlation)) / (1 + power(correlation))

    # The predictive law of a Gaussian of unknown covariance is a Student t. The cube approximates its gamma draw.
    freedom = (independent - (share > STRONG * share[:, :1]).sum(1) + 1).clamp(min=2)[:, None]
    score = torch.special.ndtri(uniform(generator, cells, draws, low=1e-4, high=1 - 1e-4))
    gamma = freedom * (1 - 1 / (9 * freedom) + score / (3 * freedom.sqrt())).clamp(min=0.1) ** 3
    white = complex_normal(generator, 2, cells, draws, share.shape[1])
    fresh, before = (white * (independent.clamp(min=2) / gamma).sqrt()[..., None]) @ factor
    now = correlation * before + (1 - power(correlation)).sqrt() * fresh
    return now.transpose(0, 1), before.transpose(0, 1)
