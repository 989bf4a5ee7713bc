"""The targets of a random scene: where they go, how strong they are, and the echoes that they give."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import doppler_grid, power, steering, toeplitz, wrap
from metaradar.simulation.choices import Choices
from metaradar.simulation.draws import complex_normal, correlate, normal, phasors, uniform
from metaradar.simulation.random_background import DrawnBackground
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.targets import fluctuation

CELLS_PER_TARGET = 25  # resolution cells
STRONGEST_DB, SLOWEST_BINS, WIDEST_SPREAD, MULTIPATH_ECHOES = 90.0, 0.3, 0.06, 7


@dataclass(frozen=True)
class Echo:
    """Independent scatterers that share a Doppler.

    Attributes:
        position: `[frames, scatterers]`, in cells.
        power: `[frames, scatterers]`, each one's mean peak power in one pulse.
        doppler: `[frames]`, in the middle of the frame, not wrapped.
        sweep: `[frames]`, the change of Doppler within the frame.
        spread: Standard deviation of its Gaussian Doppler spectrum; 0 for a line.
        coherent: A line's phase runs on from frame to frame, and is not redrawn.
    """

    position: Tensor
    power: Tensor
    doppler: Tensor
    sweep: Tensor
    spread: float
    swerling: int
    coherent: bool

    @property
    def total_spread(self) -> float:
        return math.hypot(self.spread, float(self.sweep.square().mean() / 12) ** 0.5)

    def draw(self, generator: Generator, pulses: int) -> Tensor:
        """Complex `[frames, scatterers, pulses]`."""
        (frames, count), device = self.position.shape, generator.device
        time = torch.arange(pulses, device=device, dtype=torch.float64) - (pulses - 1) / 2
        doppler = self.doppler.double()[:, None]
        cycles = doppler * time + self.sweep[:, None] * time.square() / (2 * pulses)
        cycles += pulses * (doppler.cumsum(0) - doppler / 2)
        carrier = torch.polar(torch.ones_like(cycles), 2 * math.pi * cycles).to(torch.complex64)
        if self.spread:
            # Twice the pulses, so that the series is not periodic within a frame.
            spectrum = (-0.5 * (doppler_grid(2 * pulses, device) / self.spread).square()).softmax(0).float()
            # A spectrum this narrow leaves most bins empty.
            lines = (spectrum > 1e-12).nonzero()[:, 0]
            modes = spectrum[lines, None].sqrt() * steering(lines.double() / (2 * pulses), pulses).to(carrier)
            amplitude = complex_normal(generator, frames, count, len(lines)) @ modes
        else:
            amplitude = fluctuation(self.swerling, generator, frames * count, pulses).view(frames, count, -1)
            amplitude = amplitude * phasors(generator, 1 if self.coherent else frames, count, 1)
        return amplitude * self.power.sqrt()[..., None] * carrier[:, None]


@dataclass(frozen=True)
class RandomTarget:
    """A target and its multipath.

    Attributes:
        kind: `point`, `long` or `walker`.
        present: `[frames]`: at full strength, with its centre inside the range.
        snr_db: Peak power of each scatterer in one pulse, over the local noise.
        output_snr_db: The same after the optimal filter for its Doppler and the background, half-way through its stay.
    """

    kind: str
    body: Echo
    multipath: list[Echo]
    present: Tensor
    snr_db: float
    output_snr_db: float


def draw_targets(
    generator: Generator, receiver: Receiver, background: DrawnBackground, faint: bool = False, room: bool = False
) -> list[RandomTarget]:
    """None in a fifth of the scenes.

    Args:
        faint: Points near the limit of detection, mostly inside the clutter.
        room: One or two walkers whose echoes reverberate.
    """
    choose, cells = Choices(generator), background.iq.shape[1]
    if room:
        drawer = _Drawer(choose, generator, receiver, background, faint)
        return [drawer.walker_in_room() for _ in range(1 + choose.chance(0.3))]
    if choose.chance(0.2):
        return []
    expected = cells / receiver.oversampling / CELLS_PER_TARGET
    count = max(round(expected * choose.uniform(0.4, 1.6)), choose.choices((1, 2, 3, 4), (60, 25, 10, 5))[0])
    drawer, targets = _Drawer(choose, generator, receiver, background, faint), list[RandomTarget]()
    while len(targets) < count:
        relation = choose.weighted(alone=0.72, same_cell=0.14, convoy=0.14) if targets else "alone"
        if relation == "convoy":
            targets += drawer.convoy(targets[-1], min(choose.randint(1, 4), count - len(targets)))
        else:
            targets.append(drawer.target(beside=choose.choice(targets) if relation == "same_cell" else None))
    return targets


class _Drawer:
    """Draws targets for one scene."""

    def __init__(
        self, choose: Choices, generator: Generator, receiver: Receiver, background: DrawnBackground, faint: bool
    ) -> None:
        self.choose, self.generator, self.receiver, self.background = choose, generator, receiver, background
        (self.frames, self.cells, self.pulses), self.faint = background.iq.shape, faint
        self.frame = torch.arange(self.frames, device=generator.device)
        # Without a range response, some receivers put each echo in exactly one cell.
        self.whole_cells = receiver.independent_cells and choose.chance(0.5)
        self.indoors, self.coherent = choose.chance(0.2), choose.chance(0.5)
        self.duty = 1.0 if self.coherent else choose.log_uniform(0.1, 1)

    def target(self, beside: RandomTarget | None, kind: str | None = None) -> RandomTarget:
        choose = self.choose
        kind = kind or choose.weighted(point=0.65, long=0.3, walker=1.0 if self.indoors else 0.0)
        kind = "point" if self.faint else kind
        start, stop, envelope = self._stay()
        middle = (start + stop - 1) // 2
        centre = self._path(kind, middle) if beside is None else beside.body.position.mean(1)
        covariance = self.background.covariance(middle, self._cell(centre[middle]))
        doppler = self._doppler(kind, covariance, start) + self._manoeuvre(kind, middle)
        length = {"point": 1, "long": choose.randint(2, 10), "walker": choose.randint(1, 6)}[kind]
        offsets = (torch.arange(length, device=centre.device) - (length - 1) / 2) * self.receiver.oversampling
        levels = torch.ones_like(offsets)
        if length > 1 and choose.chance(0.5):
            levels = 10 ** uniform(self.generator, length, low=-1, high=0)
        spread = 0.0
        if kind == "walker" or choose.chance(0.2 if kind == "point" else 0.5):
            spread = choose.choice((choose.log_uniform(0.003, WIDEST_SPREAD), choose.uniform(0.01, WIDEST_SPREAD)))
        sweep = torch.gradient(doppler)[0] * self.duty if self.frames > 1 else torch.zeros_like(doppler)
        position, strength = self._snapped(centre[:, None] + offsets), envelope[:, None] * levels / levels.max()
        body = Echo(position, strength, doppler, sweep, spread, choose.choice((0, 0, 0, 1, 3)), self.coherent)
        return self._finished(kind, body, self._output_snr_db(kind))

    def walker_in_room(self) -> RandomTarget:
        """Behind it, every cell has an echo by way of the floor and the walls, at about its own Doppler."""
        walker, choose = self.target(None, "walker"), self.choose
        body, count = walker.body, choose.randint(10, 50)
        along = torch.arange(count, device=self.frame.device) + uniform(self.generator, count)
        position = self._snapped(body.position[:, -1:] + self.receiver.oversampling * along)
        level_db = choose.uniform(0, 5) * normal(self.generator, count) - choose.uniform(4, 20)
        strength = body.power.amax(1, keepdim=True) * 10 ** ((level_db - choose.uniform(10, 30) * along / count) / 10)
        spread = min(max(body.spread, float(body.doppler.abs().mean()) * choose.uniform(0.2, 0.6)), 2 * WIDEST_SPREAD)
        tail = Echo(position, strength, body.doppler * choose.uniform(0.6, 1.1), body.sweep, spread, 1, False)
        return replace(walker, multipath=[*walker.multipath, tail])

    def convoy(self, leader: RandomTarget, count: int) -> list[RandomTarget]:
        """Followers at the leader's Doppler, evenly spaced towards the farther end of the range."""
        position = leader.body.position
        gap = (position.shape[1] + self.choose.uniform(1, 12)) * self.receiver.oversampling
        gap *= 1 if position.mean() < self.cells / 2 else -1
        unit = replace(leader.body, power=leader.body.power / leader.body.power.max())
        return [
            self._finished(
                leader.kind,
                replace(unit, position=self._snapped(position + gap * place)),
                max(leader.output_snr_db + self.choose.uniform(-4, 4), 8),
            )
            for place in range(1, count + 1)
        ]

    def _finished(self, kind: str, body: Echo, output_snr_db: float) -> RandomTarget:
        """Bring a `body` of unit power to its strength."""
        centre = body.position.mean(1)
        staying = body.power.amax(1) > 0.999
        present = staying & (centre >= -0.5) & (centre < self.cells - 0.5)
        frame = int(self.frame[present if present.any() else staying].median())
        cell = self._cell(centre[frame])
        noise = float(self.background.noise_power[cell])
        gain = _filter_gain(self.background.covariance(frame, cell), body.doppler[frame], body.total_spread)
        gain_db = 10 * math.log10(gain * noise)
        snr_db = min(output_snr_db - gain_db, STRONGEST_DB)
        body = replace(body, power=body.power * (noise * 10 ** (snr_db / 10)))
        multipath = self._multipath(body) if kind == "walker" else []
        return RandomTarget(kind, body, multipath, present, snr_db, snr_db + gain_db)

    def _output_snr_db(self, kind: str) -> float:
        if self.faint:
            return self.choose.uniform(10, 24)
        if kind == "walker":
            return self.choose.uniform(18, 55)
        low, high = self.choose.choices(((8, 14), (10, 40), (40, 65), (65, 110)), (15, 72, 8, 5))[0]
        return self.choose.uniform(low, high)

    def _stay(self) -> tuple[int, int, Tensor]:
        """Its first frame at full strength, the first without it, and its power `[frames]` from 0 to 1."""
        choose = self.choose
        first = choose.randrange(self.frames) * choose.chance(0.5)
        fade = min(choose.randint(2, 10), self.frames - first) if first and choose.chance(0.35) else 1
        start = first + fade - 1
        stop = choose.randint(start + 1, self.frames) if choose.chance(0.2) else self.frames
        return start, stop, ((self.frame - first + 1) / fade).clamp(0, 1).square() * (self.frame < stop)

    def _path(self, kind: str, middle: int) -> Tensor:
        choose = self.choose
        cell = choose.uniform(-0.4, self.cells - 0.6)
        if kind != "walker" and choose.chance(0.5):
            return torch.full_like(self.frame, round(cell) if choose.chance(0.3) else cell, dtype=torch.float32)
        # A target that crosses a short range in a frame or two would hardly be in the scene.
        fastest = min(0.7 if kind == "walker" else 2, max(self.cells / 8, 0.02))
        return cell + choose.sign() * choose.log_uniform(0.01, fastest) * (self.frame - middle)

    def _doppler(self, kind: str, covariance: Tensor, start: int) -> float:
        choose, slowest = self.choose, SLOWEST_BINS / self.pulses
        if kind == "walker":
            return choose.sign() * max(choose.log_uniform(0.015, 0.25), slowest)
        place = choose.weighted(anywhere=0.52, slow=0.2, clutter=2 if self.faint else 0.26, still=0.02 * (start > 0))
        if place == "still":
            return 0.0
        doppler = choose.uniform(-0.5, 0.5)
        if place == "slow":
            doppler = choose.sign() * choose.uniform(SLOWEST_BINS, min(4, self.pulses / 2)) / self.pulses
        elif place == "clutter":
            # Dopplers are drawn where the clutter costs 3 dB or more, which takes in its skirts.
            grid = doppler_grid(2 * self.pulses, covariance.device)
            lines = steering(grid, self.pulses).T
            gain = (lines.conj() * torch.linalg.solve(covariance, lines)).real.sum(0)
            if masked := grid[gain < gain.max() / 2].tolist():
                doppler = choose.choice(masked) + choose.uniform(-0.5, 0.5) / self.pulses
        return math.copysign(max(abs(doppler), slowest), doppler)

    def _manoeuvre(self, kind: str, middle: int) -> Tensor:
        """The change of Doppler `[frames]` from that in the `middle` frame."""
        choose = self.choose
        manner = choose.weighted(steady=0.0 if kind == "walker" else 0.7, accelerating=0.15, wandering=0.15)
        if manner == "wandering":
            # Filtered twice, so that the acceleration is smooth too.
            lasting = math.exp(-1 / choose.log_uniform(2, 15))
            series = correlate(correlate(normal(self.generator, self.frames + 30), lasting, 0), lasting, 0)
            series = series[30:] / series.std()
            return (series - series[middle]) * choose.log_uniform(0.003, 0.05)
        rate = choose.sign() * choose.log_uniform(2e-4, 8e-3) if manner == "accelerating" else 0.0
        return rate * (self.frame - middle)

    def _multipath(self, body: Echo) -> list[Echo]:
        """The limbs, and echoes by way of the walls: later, weaker, and at up to twice the Doppler either way."""
        choose = self.choose
        reach, weaker_db, decay_db = choose.uniform(10, 40), choose.uniform(10, 25), choose.uniform(8, 20)
        count = math.ceil(reach / self.receiver.oversampling / 3)
        spread = min(max(body.spread, float(body.doppler.abs().mean()) / 4), WIDEST_SPREAD)
        # Arms and legs swing about the body's Doppler.
        limbs = body.power * 10 ** (-choose.uniform(8, 25) / 10)
        limb_spread = min(spread * choose.uniform(1.5, 3), 2 * WIDEST_SPREAD)
        echoes = [replace(body, power=limbs, doppler=body.doppler * choose.uniform(0.5, 1.3), spread=limb_spread)]
        for index in range(MULTIPATH_ECHOES):
            factor = 4 * (index + choose.random()) / MULTIPATH_ECHOES - 2
            along = uniform(self.generator, count)
            position = self._snapped(body.position[:, -1:] + 1 + reach * along)
            strength = body.power.amax(1, keepdim=True) * 10 ** (-(weaker_db + decay_db * along) / 10)
            echoes.append(Echo(position, strength, factor * body.doppler, factor * body.sweep, spread, 1, False))
        return echoes

    def _snapped(self, position: Tensor) -> Tensor:
        return (position + 0.5).floor() if self.whole_cells else position

    def _cell(self, position: Tensor) -> int:
        return min(max(round(float(position)), 0), self.cells - 1)


def _filter_gain(covariance: Tensor, doppler: Tensor, spread: float) -> float:
    """Output SNR of the optimal filter for a line at `doppler`, given an echo of unit power spread about it."""
    line = steering(wrap(doppler.double()), len(covariance))
    weights = torch.linalg.solve(covariance, line)
    matched = weights.conj() * line
    if not spread:
        return float(matched.sum().real)
    lag = torch.arange(len(line), device=line.device, dtype=torch.float64)
    echo = toeplitz((-2 * (math.pi * spread * lag).square()).exp()).to(line)
    return float((matched @ echo @ matched.conj()).real / matched.sum().real)


def draw_echoes(
    generator: Generator, receiver: Receiver, echoes: list[Echo], frames: int, cells: int, pulses: int
) -> tuple[Tensor, Tensor]:
    """Their sum, complex `[frames, cells, pulses]`, and the mean power of each, `[echoes, frames, cells]`."""
    mean_power = torch.empty(len(echoes), frames, cells, device=generator.device)
    if not echoes:
        return torch.zeros(frames, cells, pulses, dtype=torch.complex64, device=generator.device), mean_power
    response = receiver.response(torch.cat([echo.position for echo in echoes], 1), cells)
    iq = response.mT @ torch.cat([echo.draw(generator, pulses) for echo in echoes], 1)
    shares = power(response, overwrite=True).split([echo.position.shape[1] for echo in echoes], 1)
    for index, (echo, share) in enumerate(zip(echoes, shares, strict=True)):
        mean_power[index] = (echo.power[:, None] @ share)[:, 0]
    return iq, mean_power
