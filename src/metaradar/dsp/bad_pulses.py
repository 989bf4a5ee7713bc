"""Finding the pulses that their neighbours fail to predict, in all range cells at once.

The log power of a leave-one-out prediction error is a term for the cell, plus a term for the pulse, plus the log of
an exponential variable. Its mean over the cells therefore shows the pulse's term, whatever the cells hold.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from metaradar.dsp.autoregression import LOADING, Gaps, refill
from metaradar.dsp.doppler import power
from metaradar.dsp.mending import fixed_noise

# Standard deviation of the log of an exponential variable, and of a normal one over its median absolute deviation.
LOG_SPREAD, MAD_SCALE = math.pi / 6**0.5, 1.4826
# Noise added for the search, as a part of each cell's power: without any, no model predicts all pulses equally well.
DITHER = 100 * LOADING


def prediction_errors(white: Tensor, whitening: Tensor) -> Tensor:
    """Power `[frames, cells, pulses]` of each sample's leave-one-out error, over its variance under the model."""
    return power(white @ whitening.conj(), overwrite=True).div_(_column_powers(whitening)[:, None])


def _column_powers(matrices: Tensor) -> Tensor:
    return torch.view_as_real(matrices).square().sum(1).sum(-1)


def noise_response(whitening: Tensor) -> tuple[Tensor, Tensor]:
    """The `prediction_errors` `[frames]` of unit white noise, and the part of the Doppler band that they come from."""
    response = power(torch.fft.fft(whitening[:, -1])).double()
    first, second, fourth = (response.pow(exponent).mean(1) for exponent in (1, 2, 4))
    return (second / first).float(), (second.square() / fourth).float()


def pulse_scores(errors: Tensor, live: Tensor) -> Tensor:
    """Mean log `[frames, pulses]` of `errors` `[frames, cells, pulses]` over the `live` cells `[frames, cells]`."""
    weights = live.to(errors.dtype) / live.sum(1, keepdim=True)
    return (weights[:, None] @ errors.clamp(min=LOADING).log_())[:, 0]


def rises(scores: Tensor, white: Tensor, live: Tensor, good: Tensor | None = None) -> Tensor:
    """`pulse_scores` above the usual one, which is the median of the `good` pulses `[frames, pulses]`.

    Clutter too smooth for the model's order is predicted from both sides better than the model expects, and the
    frame's ends would stand out. So the usual score is no lower than that of the one-sided errors, `white`.
    """
    both = torch.stack([scores, pulse_scores(power(white), live)])
    usual = (both if good is None else both.where(good, torch.nan)).nanmedian(2, keepdim=True).values
    return scores - usual.amax(0)


def score_limit(standard_error: Tensor, significance: float) -> Tensor:
    """The rise in a score that is as rare as `significance` normal deviations. Its cube root is nearly normal."""
    return 3 * (significance * standard_error / 3).log1p()


def find_bad_pulses(frames: Tensor, lost: Tensor, order: int, independent: Tensor, significance: float) -> Tensor:
    """Strike out the worst pulses, refill them, refit the model, and repeat until none stands out.

    Args:
        frames: `[frames, cells, pulses]`.
        lost: Bool `[frames, pulses]`, the pulses already known to be bad.
        independent: `[frames]`, how many independent cells the live ones are worth.

    Returns:
        Bool `[frames, pulses]`, which includes `lost`.
    """
    frames, pulses = frames.to(torch.complex128), frames.shape[2]
    live, chance = frames.bool().any(2), LOG_SPREAD / independent.sqrt()
    frames = frames * power(frames).mean((1, 2), keepdim=True).rsqrt()
    place = torch.arange(frames[0].numel(), device=frames.device).view(frames.shape[1:])
    frames += fixed_noise(place) * (DITHER * power(frames).mean(2, keepdim=True)).sqrt()
    bad, series, confirmed = lost.clone(), frames.clone(), torch.zeros_like(lost[:, 0])
    active, cleared = torch.arange(len(frames), device=frames.device), torch.zeros_like(lost)
    while len(active):
        known, limit = bad[active], score_limit(chance[active], significance)[:, None]
        rise, series[active] = _rises(frames[active], series[active], known, order, live[active])
        struck = known & ~lost[active]
        # An echo whose range sidelobes fill the cells scatters all scores, and then only a larger rise counts.
        scatter = MAD_SCALE * rise.abs().where(~known, torch.nan).nanmedian(1).values
        confirmed[active] = rise.where(struck, 0).amax(1) > score_limit(chance[active].maximum(scatter), significance)
        # A bad pulse spoils its neighbours' predictions, so milder ones wait. Its equals must not: the refill of half
        # a burst would hide the other half.
        others = rise.masked_fill(known | cleared[active], 0)
        found = (others > max_pool1d(others, 2 * order + 1, 1, order) - limit) & (others > limit)
        found &= others.argsort(descending=True).argsort() < pulses // 2 - known.sum(1, keepdim=True)
        # When no more are found, those that only seemed bad beside worse ones are cleared, the mildest first.
        suspects = -rise.where(struck, torch.inf)
        mild = struck & (suspects == max_pool1d(suspects, 2 * order + 1, 1, order)) & (rise < limit)
        mild &= ~found.any(1, keepdim=True)
        bad[active], cleared[active] = known ^ (found | mild), cleared[active] | mild
        series[active] = series[active].where(~mild[:, None], frames[active])
        active = active[(found | mild).any(1)]
    return bad.where(confirmed[:, None], lost)


def _rises(frames: Tensor, guess: Tensor, bad: Tensor, order: int, live: Tensor) -> tuple[Tensor, Tensor]:
    """Each pulse's rise when predicted from the other good ones, and the frames with the `bad` pulses refilled."""
    series, whitening = refill(guess, bad, order, robust=True)
    gaps = Gaps(bad, whitening)
    remaining = whitening - gaps.basis @ (gaps.basis.mH @ whitening)
    white, misfit = series @ whitening.mT, power(frames - series) / gaps.variance()[:, None]
    scores = pulse_scores(misfit.where(bad[:, None], prediction_errors(white, remaining)), live)
    return rises(scores, white, live, ~bad).nan_to_num(0), series
