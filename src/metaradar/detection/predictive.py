"""Frames drawn like a short target-free support, with a tail that allows for how little the support shows."""

import torch
from torch import Generator, Tensor

from metaradar.simulation.draws import complex_normal, uniform
from metaradar.simulation.radar import power

# Drawn frames are stronger by one of these factors, so that few of them reach far into the tail.
BOOSTS = (1.0, 2.0, 4.0, 8.0)
MODES = 8


def predictive_frames(support: Tensor, draws: int, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Pairs of consecutive frames `[draws, cells, pulses]` like `support` `[frames, cells, pulses]`.

    Returns:
        The later frames, the earlier ones, and each pair's log importance weight.
    """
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

    # Only the strong modes of the middle cell are boosted: weights over more dimensions would scatter too much.
    white = complex_normal(generator, 2, cells, draws, share.shape[1])
    strong = share[cells // 2] > 0.02 * share[cells // 2, 0]
    strong[MODES:] = False
    boosts = torch.tensor(BOOSTS, device=support.device)
    gain = boosts[torch.arange(draws, device=support.device) % len(BOOSTS)].sqrt()
    white[0, cells // 2] *= torch.where(strong, gain[:, None], 1)
    energy = power(white[0, cells // 2, :, strong]).sum(-1, keepdim=True)
    log_weight = -(energy * (1 - 1 / boosts) - strong.sum() * boosts.log()).logsumexp(1)

    # The predictive law of a Gaussian of unknown covariance is a Student t. The cube approximates its gamma draw.
    freedom = (independent - rank + 1).clamp(min=2)[:, None]
    score = torch.special.ndtri(uniform(generator, cells, draws, low=1e-4, high=1 - 1e-4))
    gamma = freedom * (1 - 1 / (9 * freedom) + score / (3 * freedom.sqrt())).clamp(min=0.1) ** 3
    fresh, before = (white * (independent.clamp(min=2) / gamma).sqrt()[..., None]) @ factor
    now = correlation * before + (1 - power(correlation)).sqrt() * fresh
    return now.transpose(0, 1), before.transpose(0, 1), log_weight
