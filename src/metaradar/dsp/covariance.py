"""Covariance estimates from reference samples."""

import torch
from torch import Tensor

from metaradar.dsp.spectra import inverse_factor

TOLERANCE, MOST_ITERATIONS = 3e-2, 200


def scatter(samples: Tensor) -> Tensor:
    """The sum of outer products of `[..., count, pulses]` in double precision, loaded just enough to be invertible."""
    samples = samples.to(torch.complex128)
    total = (samples.mH @ samples).mT
    diagonal = total.diagonal(dim1=-2, dim2=-1)
    diagonal += 1e-13 * diagonal.real.mean(-1, keepdim=True)
    return total


def sample_covariance(samples: Tensor) -> Tensor:
    return scatter(samples) * (1 / samples.shape[-2])


def tyler_covariance(samples: Tensor, tolerance: float = TOLERANCE) -> Tensor:
    """Tyler's fixed-point estimate from `[..., count, pulses]`, scaled to a trace of `pulses`.

    It weighs the samples so that each has the same leverage, `pulses / count`. It does not exist, and is NaN,
    where the samples do not span all `pulses` dimensions.

    Args:
        tolerance: A matrix takes its last step once no sample's leverage is further from that than this part.
    """
    colouring = torch.linalg.inv_ex(tyler_whitening(samples, tolerance).to(torch.complex128)).inverse
    covariance = colouring @ colouring.mH
    return covariance / covariance.diagonal(dim1=-2, dim2=-1).real.mean(-1)[..., None, None]  # type: ignore[no-any-return]


def tyler_whitening(samples: Tensor, tolerance: float = TOLERANCE, iterations: int = MOST_ITERATIONS) -> Tensor:
    """Matrices `W` for which `W^H W` is the inverse of `tyler_covariance`, less a scale."""
    *batch, count, pulses = samples.shape
    precision = torch.complex64 if tolerance > 1e-4 else torch.complex128
    samples = unit_rows(samples.reshape(-1, count, pulses).to(torch.promote_types(samples.dtype, precision)))
    whitening = inverse_factor(scatter(samples)).to(precision)
    white = samples.to(precision) @ whitening.mT
    leverage = row_products(white, white)
    whitening[~(leverage.sum(1) > pulses - 0.5)] = torch.nan
    return balanced(white, whitening, leverage, tolerance, iterations).view(*batch, pulses, pulses)


def balanced(
    white: Tensor, whitening: Tensor, leverage: Tensor, tolerance: float = TOLERANCE, iterations: int = MOST_ITERATIONS
) -> Tensor:
    """Tyler's iteration. Single precision is enough for it, because each step whitens the samples again.

    Args:
        white: `[batch, count, pulses]`, samples of any weights behind `whitening`. They are overwritten.
        whitening: `[batch, pulses, pulses]`, the start. Where it is NaN, so is the result.
        leverage: `[batch, count]`, of those samples; a guess will do.
    """
    _, count, pulses = white.shape
    even, identity = pulses / count, torch.eye(pulses, dtype=white.dtype, device=white.device)
    loading = pulses * torch.finfo(white.dtype).eps * identity
    result, active = white.new_empty(whitening.shape), torch.arange(len(white), device=white.device)
    moving = whitening[:, 0, 0].isfinite()
    for iteration in range(iterations):
        live = leverage > 0
        # Alone, a sample's power would scale its leverage's odds exactly; a shorter stride allows for the others.
        error = leverage.logit(1e-3) * live
        error = ((error - error.sum(1, keepdim=True) / live.sum(1, keepdim=True)) * live).nan_to_num_(0)
        _scale_rows(white, (-0.45 * error).exp_())
        gram = white.mH @ white
        if iteration:
            # The loading holds back a direction that is far too weak, and the leverages then fall short.
            moving = (error.abs().amax(1) > tolerance / (1 - even)) | (leverage.sum(1) < pulses - 0.01)
        if not moving.all():
            # So small a step needs no factorisation: this is the inverse square root to first order.
            result[active] = whitening.baddbmm(gram.mT, whitening, beta=1.5, alpha=-0.5)
            at = moving.nonzero()[:, 0]
            if not len(at):
                return result
            active, white, whitening, gram = (each.index_select(0, at) for each in (active, white, whitening, gram))
        step = inverse_factor(gram.add_(loading).mT)
        white, whitening = white @ step.mT, step @ whitening
        leverage = row_products(white, white)
    result[active] = whitening
    return result


def unit_rows(samples: Tensor) -> Tensor:
    """Each row scaled to a length of 1, unless it is silent."""
    samples = samples.resolve_conj().clone(memory_format=torch.contiguous_format)
    length = torch.linalg.vector_norm(torch.view_as_real(samples).flatten(-2), dim=-1, dtype=torch.float64)
    return _scale_rows(samples, length.reciprocal_().nan_to_num_(posinf=0).to(samples.real.dtype))


def _scale_rows(samples: Tensor, factors: Tensor) -> Tensor:
    torch.view_as_real(samples).flatten(-2).mul_(factors[..., None])
    return samples


def row_products(left: Tensor, right: Tensor) -> Tensor:
    """The real part of each row's inner product."""
    return torch.linalg.vecdot(torch.view_as_real(left).flatten(-2), torch.view_as_real(right).flatten(-2))  # type: ignore[no-any-return]
