"""Whole random scenes as a receiver delivers them, with the truth behind them."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Generator, Tensor

from metaradar.dsp.doppler import power, wrap
from metaradar.errors import InputError
from metaradar.simulation.choices import Choices
from metaradar.simulation.faults import Damage, Faults
from metaradar.simulation.random_background import draw_background
from metaradar.simulation.random_targets import draw_echoes, draw_targets
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import TRUTH_COLUMNS
from metaradar.simulation.targets import occupied

RANGE_WINDOWS = {
    "hann": 6,
    "hamming": 3,
    "boxcar": 1.5,
    "blackman": 1.5,
    "blackmanharris": 1,
    "taylor": 1,
    "chebwin:60": 1,
    "chebwin:90": 0.5,
    "kaiser:4": 0.5,
    "kaiser:8": 0.5,
    "tukey:0.5": 0.5,
}
PULSE_WINDOWS = ("hann", "hamming", "blackman", "taylor", "tukey:0.25", "tukey:0.5", "kaiser:3")


@dataclass(frozen=True)
class RandomScene:
    """Powers are for one pulse, positions in cells, and Dopplers in cycles a pulse, from -0.5 to 0.5.

    Attributes:
        iq: Complex `[frames, cells, pulses]`: `damage(background + echoes)`.
        background: The same shape: noise, clutter and still echoes, without faults.
        echoes: The same shape: the targets and their multipath, without faults.
        damage: The faults as they were drawn. `damage(background)` is the scene without its targets.
        kind: Of the background: `noise`, `still`, `gaussian`, `spiky`, `sea`, `swell`, `varied` or `patch`.
        noise_power: `[cells]`, 1 unless the floor slopes or rolls off.
        echo_power: `[echoes, frames, cells]`, the mean over its fluctuation, sidelobes included. The first echoes are
            the targets themselves, in order, and the rest their multipath.
        echo_doppler: `[echoes, frames]`.
        echo_spread: `[echoes]`, standard deviation of the Doppler, with the acceleration within a frame.
        echo_target: `[echoes]`, the target that each comes from.
        target_position: `[targets, frames]`, of its centre.
        target_doppler: `[targets, frames]`.
        target_present: `[targets, frames]`: at full strength, with its centre inside the range.
        target_length: `[targets]`, in resolution cells.
        target_snr_db: `[targets]`, peak power of its strongest scatterer over the local noise.
        target_output_snr_db: `[targets]`, the same after the optimal filter for its Doppler and the local background.
        target_kind: `point`, `long` or `walker` for each.
    """

    iq: Tensor
    background: Tensor
    echoes: Tensor
    receiver: Receiver
    damage: Damage
    kind: str
    noise_power: Tensor
    echo_power: Tensor
    echo_doppler: Tensor
    echo_spread: Tensor
    echo_target: Tensor
    target_position: Tensor
    target_doppler: Tensor
    target_present: Tensor
    target_length: Tensor
    target_snr_db: Tensor
    target_output_snr_db: Tensor
    target_kind: tuple[str, ...]

    def truth(self) -> list[dict[str, float]]:
        """Rows like `Scene.truth`'s. Here `scnr_db` sets the target's power in that cell against the background's."""
        background, rows = power(self.background).mean((0, 2)), []
        for target, length in enumerate(self.target_length.tolist()):
            frame = self.target_present[target].nonzero()[:, 0]
            count = round((length - 1) * self.receiver.oversampling) + 1
            offsets = torch.arange(count, device=frame.device) - (count - 1) / 2
            frame, cell, position = occupied(
                frame, self.target_position[target, frame, None] + offsets, len(background)
            )
            scnr_db = 10 * (self.echo_power[target, frame, cell] / background[cell]).log10()
            columns = (each.tolist() for each in (frame, cell, self.target_doppler[target, frame], scnr_db, position))
            rows += [dict(zip((*TRUTH_COLUMNS, "position"), row, strict=True)) for row in zip(*columns, strict=True)]
        return rows


def draw_random_scene(
    generator: Generator,
    frames: int,
    cells: int,
    pulses: int,
    faults: bool = True,
    targets: bool = True,
    crowding: int = 1,
    sea: bool = False,
    swell: bool = False,
    room: bool = False,
    loud: bool = False,
    spiky: bool = False,
) -> RandomScene:
    """One scene, on the generator's device. A seed gives the same background whatever `faults` and `targets` are.

    Args:
        faults: Give about half of the scenes one fault or more.
        targets: Give four scenes in five some targets.
        crowding: Draw the targets this many times over, and every second time faint ones: more to train on.
        sea: Put it on a sea whose cells burst each on its own, which few scenes are otherwise.
        swell: Put it in clutter whose level and Doppler travel along the range, which none is otherwise.
        room: Make the first targets walkers in a room that reverberates, which none is otherwise.
        loud: Put it in even clutter of 30 to 90 dB. Other clutter has up to 65 dB.
        spiky: Put it in even clutter with a gamma texture.
    """
    if min(frames, cells) < 1 or pulses < 4:
        raise InputError(f"a random scene needs a frame, a cell and 4 pulses, got {frames}, {cells} and {pulses}")
    asked = [name for name, chosen in {"sea": sea, "swell": swell, "loud": loud, "spiky": spiky}.items() if chosen]
    if len(asked) > 1:
        raise InputError(f"a random scene has one kind of clutter, got {' and '.join(asked)}")
    choose, device = Choices(generator), generator.device
    receiver, fault_seed = _range_response(choose), choose.getrandbits(62)
    if faults:
        receiver = replace(receiver, faults=_faults(choose, frames, cells, pulses))
    damage = receiver.draw_damage(Generator(device).manual_seed(fault_seed), frames, cells, pulses)
    background = draw_background(generator, receiver, frames, cells, pulses, *asked)
    rounds = [
        draw_targets(generator, receiver, background, faint=turn % 2 == 1, room=room and not turn)
        for turn in range(crowding * targets)
    ]
    drawn = [target for found in rounds for target in found]
    echoes = [target.body for target in drawn] + [echo for target in drawn for echo in target.multipath]
    sources = [*range(len(drawn)), *(index for index, target in enumerate(drawn) for _ in target.multipath)]
    moving, echo_power = draw_echoes(generator, receiver, echoes, frames, cells, pulses)

    def by_frame(rows: list[Tensor]) -> Tensor:
        return torch.stack(rows) if rows else torch.empty(0, frames, device=device)

    doppler = wrap(by_frame([echo.doppler for echo in echoes]))
    return RandomScene(
        iq=damage(background.iq + moving),
        background=background.iq,
        echoes=moving,
        receiver=receiver,
        damage=damage,
        kind=background.kind,
        noise_power=background.noise_power,
        echo_power=echo_power,
        echo_doppler=doppler,
        echo_spread=torch.tensor([echo.total_spread for echo in echoes], device=device),
        echo_target=torch.tensor(sources, device=device).long(),
        target_position=by_frame([target.body.position.mean(1) for target in drawn]),
        target_doppler=doppler[: len(drawn)],
        target_present=by_frame([target.present for target in drawn]).bool(),
        target_length=torch.tensor([target.body.position.shape[1] for target in drawn], device=device).long(),
        target_snr_db=torch.tensor([target.snr_db for target in drawn], device=device),
        target_output_snr_db=torch.tensor([target.output_snr_db for target in drawn], device=device),
        target_kind=tuple(target.kind for target in drawn),
    )


def _range_response(choose: Choices) -> Receiver:
    if choose.chance(0.5):
        return Receiver()
    window = choose.weighted(**RANGE_WINDOWS)
    oversampling = choose.choices((1, 2, 3, choose.uniform(1, 3)), (45 * (window != "boxcar"), 20, 10, 25))[0]
    # A matched filter's response is real, where an FFT's turns by half a cycle in each resolution cell.
    phase_per_cell = choose.choices((0, 0.5 / oversampling, choose.random()), (6, 2, 2))[0]
    return Receiver(window, oversampling, phase_per_cell)


def _faults(choose: Choices, frames: int, cells: int, pulses: int) -> Faults:
    dead = choose.randint(1, max(cells // 2, 1)) if choose.chance(0.6) else 1
    first_dead = choose.choice((0, cells - dead, *[choose.randint(0, cells - dead)] * 3))
    step = {"step_frame": choose.randint(1, max(frames - 1, 1))}
    interference = {"interference": choose.log_uniform(0.002, 0.05), "interference_db": choose.uniform(10, 50)}
    first_chirp = choose.log_uniform(0.003, 0.7)
    options: list[dict[str, Any]] = [
        interference,
        interference | {"burst_pulses": choose.randint(2, max(pulses // 4, 2))},
        {"lost_samples": choose.log_uniform(1e-4, 1e-2)},
        {"lost_pulses": choose.log_uniform(1e-3, 0.03)},
        {"lost_frames": choose.uniform(0.02, 0.1)},
        {"pulse_window": choose.choice(PULSE_WINDOWS)},
        {"first_chirp_error": first_chirp * choose.chance(0.6), "first_chirp_jitter": first_chirp * choose.random()},
        step | {"gain_step_db": choose.sign() * choose.uniform(1, 25)},
        step | {"phase_step_deg": choose.uniform(-180, 180)},
        {"dead_cells": (first_dead, first_dead + dead - 1)} if cells > 1 else {},
    ]
    count = choose.choices((0, 1, 2, 3), (45, 35, 15, 5))[0]
    return Faults(**{name: value for option in choose.sample(options, count) for name, value in option.items()})
