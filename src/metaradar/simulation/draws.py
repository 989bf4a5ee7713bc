"""Random draws on the generator's device."""

import numpy as np
import torch
from torch import Generator, Tensor


def derived_seed(seed: int, *key: int) -> int:
    """A seed of its own for each `key`, so that a piece of work does not depend on those before it."""
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1, np.uint64)[0])


def spawn(generator: Generator, count: int) -> list[Generator]:
    """Generators for pieces of work, so that the draws do not depend on which thread runs first."""
    seeds = torch.randint(2**62, (count,), generator=generator, device=generator.device)
    return [Generator(generator.device).manual_seed(seed) for seed in seeds.tolist()]


def uniform(generator: Generator, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
    return torch.empty(shape, device=generator.device).uniform_(low, high, generator=generator)


def normal(generator: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, device=generator.device)


def complex_normal(generator: Generator, *shape: int) -> Tensor:
    """Circular Gaussian samples of unit power."""
    return torch.randn(shape, generator=generator, device=generator.device, dtype=torch.complex64)


def phasors(generator: Generator, *shape: int) -> Tensor:
    """Unit amplitudes of random phase."""
    return complex_normal(generator, *shape).sgn()


def correlate(white: Tensor, correlation: Tensor | float, dim: int) -> Tensor:
    """Make independent unit-power samples a stationary AR(1) series along `dim`.

    A tensor `correlation` broadcasts against `white`, with size 1 along `dim`.
    """
    if not isinstance(correlation, Tensor) and correlation == 0:
        return white
    length = white.shape[dim]
    series = white * (1 - torch.as_tensor(correlation).abs().square()).sqrt()
    series.narrow(dim, 0, 1).copy_(white.narrow(dim, 0, 1))
    # Doubling the reach each pass takes log(length) passes where the recursion takes `length`.
    reach = 1
    while reach < length:
        series.narrow(dim, reach, length - reach).add_(correlation * series.narrow(dim, 0, length - reach))
        reach, correlation = 2 * reach, correlation * correlation
    return series
