"""Everything in a random scene that is not a target: noise, distributed clutter and still echoes."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power
from metaradar.simulation.choices import Choices
from metaradar.simulation.clutter import Clutter, Lobe
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.radar import Radar
from metaradar.simulation.random_clutter import SEA, RandomClutter, draw_random_clutter
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.still import Building, Ground, StillEcho
from metaradar.simulation.swell import random_swell
from metaradar.simulation.texture import Texture

LOUDER_DB = 25
NARROWEST_PATCH = 20  # resolution cells
# `draw_random_clutter` keeps matrices of pulses x pulses and frames x pulses for each cell, which limits its size.
MOST_MATRIX_ENTRIES = 2**21

# The covariance `[pulses, pulses]` in a frame and cell, noise included.
Covariance = Callable[[int, int], Tensor]


@dataclass(frozen=True)
class DrawnBackground:
    """A scene without its targets and faults.

    Attributes:
        iq: Complex `[frames, cells, pulses]`.
        kind: `noise`, `still`, `gaussian`, `spiky`, `sea`, `swell`, `varied` or `patch`.
        noise_power: `[cells]`, at most 1.
        covariance: Of the resolution cell nearest to a cell, with the still echoes as one unknown amplitude.
    """

    iq: Tensor
    kind: str
    noise_power: Tensor
    covariance: Covariance


def draw_background(
    generator: Generator, receiver: Receiver, frames: int, cells: int, pulses: int, clutter: str | None = None
) -> DrawnBackground:
    """`clutter` is `sea`, `swell`, `loud` or `spiky`; None leaves it to chance."""
    choose, device = Choices(generator), generator.device
    position = receiver.resolution_cells(cells, device)
    size = frames, len(position), pulses
    bare = choose.chance(0.1)
    draw = _clutter if not bare and choose.chance(0.55) else _noise
    if clutter == "swell":
        waves = random_swell(generator, *size)
        layer = _Layer(waves.draw(generator), "swell", waves.covariance)
    elif clutter == "loud":
        layer = _uniform_clutter(choose.weighted(gaussian=2, spiky=1), choose, generator, *size, LOUDER_DB)
    elif clutter == "spiky":
        layer = _uniform_clutter(clutter, choose, generator, *size)
    elif clutter == "sea":
        layer = _varied_clutter(generator, *size, sea_share=1)
    else:
        layer = draw(choose, generator, *size)
    if not bare and choose.chance(0.22):
        inside = ((position >= 0) & (position <= cells - 1)).nonzero()[:, 0].tolist()
        layer = _with_patch(layer, choose, generator, inside)
    still = torch.zeros(1, cells, 1, dtype=torch.complex64, device=device)
    for echo in [] if bare else _still_echoes(choose, receiver, cells):
        still = still + echo.draw(receiver, generator, frames, cells, pulses)
    noise_power, still_power = _noise_floor(choose, cells, device), power(still[0, :, 0])
    iq = receiver.compress(layer.iq, cells).add_(still).mul_(noise_power.sqrt()[:, None])

    def covariance(frame: int, cell: int) -> Tensor:
        nearest = int((position - cell).abs().argmin())
        return (layer.covariance(frame, nearest) + still_power[cell]) * noise_power[cell]

    return DrawnBackground(
        iq, "still" if layer.kind == "noise" and still.any() else layer.kind, noise_power, covariance
    )


@dataclass(frozen=True)
class _Layer:
    """Clutter on unit noise, `[frames, resolution cells, pulses]`."""

    iq: Tensor
    kind: str
    covariance: Covariance


def _noise(choose: Choices, generator: Generator, frames: int, cells: int, pulses: int) -> _Layer:
    white = torch.eye(pulses, dtype=torch.complex128, device=generator.device)
    return _Layer(complex_normal(generator, frames, cells, pulses), "noise", lambda frame, cell: white)


def _clutter(choose: Choices, generator: Generator, frames: int, cells: int, pulses: int) -> _Layer:
    fits = cells * pulses * max(pulses, frames) <= MOST_MATRIX_ENTRIES
    kind = choose.weighted(gaussian=0.37, spiky=0.3, varied=0.33 * fits)
    if kind == "varied":
        return _varied_clutter(generator, frames, cells, pulses)
    return _uniform_clutter(kind, choose, generator, frames, cells, pulses)


def _uniform_clutter(
    kind: str, choose: Choices, generator: Generator, frames: int, cells: int, pulses: int, gain_db: float = 0.0
) -> _Layer:
    texture = None
    if kind == "spiky":
        lasts = choose.log_uniform(2, 20) * choose.chance(0.5)
        # Rounded, since each new shape costs a table of quantiles.
        texture = Texture(round(choose.log_uniform(0.3, 6), 1), frames=lasts)
    lobes = tuple(_lobe(choose, gain_db) for _ in range(1 + choose.chance(0.2)))
    clutter = Clutter(lobes, choose.uniform(0.3, 0.97) * choose.chance(0.25), texture)
    radar = Radar(pulses, prf_hz=2, wavelength_m=1)  # Velocities are then Dopplers.
    covariance = (clutter.covariance(radar) + torch.eye(pulses)).to(generator.device)
    return _Layer(clutter.draw(radar, generator, 1, frames, cells)[0], kind, lambda frame, cell: covariance)


def _lobe(choose: Choices, gain_db: float) -> Lobe:
    cnr_db, skirt = choose.uniform(5, 65) + gain_db, choose.random() ** 2 * choose.chance(0.25)
    if choose.chance(0.1):
        return Lobe(cnr_db, 0, choose.log_uniform(1e-5, 3e-3), skirt)
    centre = choose.choice((0, choose.uniform(-0.1, 0.1), choose.uniform(-0.5, 0.5), choose.uniform(-0.5, 0.5)))
    return Lobe(cnr_db, centre, choose.log_uniform(3e-3, 0.07), skirt)


def _varied_clutter(generator: Generator, frames: int, cells: int, pulses: int, sea_share: float = 0.45) -> _Layer:
    while True:
        drawn = draw_random_clutter(generator, 1, cells, frames, pulses, min(0.2, 1 - sea_share), sea_share)
        # Nothing tells clutter that is only a few cells wide from a target.
        edges = (drawn.factor[1:, :, 1] != drawn.factor[:-1, :, 1]).flatten(1).any(1).nonzero()[:, 0] + 1
        if all(NARROWEST_PATCH <= edge <= cells - NARROWEST_PATCH for edge in edges.tolist()):
            break

    def covariance(frame: int, cell: int) -> Tensor:
        one_cell = RandomClutter(*(getattr(drawn, each.name)[cell : cell + 1] for each in fields(drawn)))
        return one_cell.covariance(frame)[0]

    return _Layer(drawn.iq.transpose(0, 1).contiguous(), "sea" if (drawn.style == SEA).any() else "varied", covariance)


def _with_patch(base: _Layer, choose: Choices, generator: Generator, inside: list[int]) -> _Layer:
    """Add clutter over part of the range, or of the time. `inside` are the cells in view."""
    frames, cells, pulses = base.iq.shape
    # Drawn 20 dB too loud and mixed in at 1%, so that its own noise and its cost to `base` hardly count.
    patch = _uniform_clutter(choose.weighted(gaussian=2, spiky=1), choose, generator, frames, cells, pulses, 20)
    start, stop = choose.stretch(len(inside), NARROWEST_PATCH)
    where = slice(inside[start] if start else 0, inside[stop] if stop < len(inside) else cells)
    change = choose.weighted(none=0.3, begins=0.2, ends=0.15, rises=0.2, falls=0.15)
    weaker = 10 ** (-choose.uniform(3, 20) / 10) if change in ("rises", "falls") else 0.0
    share = torch.full((frames, cells, 1), weaker * choose.chance(0.5), device=base.iq.device)
    share[:, where] = 1
    if change != "none":
        frame = choose.randint(1, max(frames - 1, 1))
        share[slice(frame) if change in ("begins", "rises") else slice(frame, None), where] = weaker
    share /= 100

    def covariance(frame: int, cell: int) -> Tensor:
        own = float(share[frame, cell])
        return (1 - own) * base.covariance(frame, cell) + own * patch.covariance(frame, cell)

    return _Layer((1 - share).sqrt() * base.iq + share.sqrt() * patch.iq, "patch", covariance)


def _still_echoes(choose: Choices, receiver: Receiver, cells: int) -> list[StillEcho]:
    drifting, duty = choose.chance(0.3), choose.log_uniform(0.05, 1)

    def drift() -> dict[str, float]:
        degrees, db = choose.log_uniform(0.03, 3), choose.log_uniform(0.003, 0.3)
        return {"drift_deg": degrees * drifting, "drift_db": db * drifting * choose.chance(0.5), "duty": duty}

    echoes: list[StillEcho] = []
    if choose.chance(0.5):
        first, stop = choose.stretch(cells, 4) if choose.chance(0.35) else (0, cells)
        cnr_db, spread_db = choose.uniform(10, 50), choose.uniform(3, 10) * choose.chance(0.4)
        echoes.append(Ground(cnr_db=cnr_db, spread_db=spread_db, first_cell=first, last_cell=stop - 1, **drift()))
    positions = [choose.uniform(0, cells - 1) for _ in range(choose.randint(1, 6) * choose.chance(0.45))]
    levels_db = [choose.uniform(15, 70) for _ in positions]
    if choose.chance(0.3):
        positions.append(choose.uniform(0, 2) * receiver.oversampling)
        levels_db.append(choose.uniform(35, 70))
    whole = receiver.independent_cells and choose.chance(0.5)
    for cell, cnr_db in zip(positions, levels_db, strict=True):
        echoes.append(Building(cnr_db=cnr_db, cell=round(cell) if whole else cell, **drift()))
    return echoes


def _noise_floor(choose: Choices, cells: int, device: torch.device) -> Tensor:
    """Power gain `[cells]` of an FMCW receiver's IF filter: flat, sloping, or rolling off at one end."""
    shape = choose.weighted(flat=0.7, slope=0.12, roll_off=0.18)
    if shape == "flat":
        return torch.ones(cells, device=device)
    # A short scene is a part of a longer range, so that the floor stays smooth from cell to cell.
    along = torch.arange(cells, device=device) / max(cells, 32)
    along = along.flip(0) if choose.chance(0.3) else along
    if shape == "roll_off":
        along = ((along - choose.uniform(0.4, 0.9)) / choose.uniform(0.04, 0.15)).sigmoid()
    return 10 ** (-choose.uniform(2, 15) * along / 10)
