"""`metaradar simulate`: a seeded recording of clutter and targets, or scenes of vehicles, with its truth table."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import torch
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from scipy.io import savemat

from metaradar.cli.commands.outputs import new_files
from metaradar.cli.commands.sample_scenes import sample_vehicles
from metaradar.cli.run.checks import require_whole
from metaradar.detection.base import MAX_PULSES
from metaradar.dsp.antennas import Antennas, as_antennas
from metaradar.errors import InputError, positive_number, settings_of
from metaradar.simulation.array_scene import MOST_TURNS, ArrayScene
from metaradar.simulation.radar import Radar
from metaradar.simulation.random_scenes import RandomScene, draw_random_scene
from metaradar.simulation.receiver import Receiver, build_receiver
from metaradar.simulation.scene import TRUTH_COLUMNS, Scene
from metaradar.simulation.still import Building, Ground, StillEcho
from metaradar.simulation.targets import Target

_MOST_SAMPLES = 2**28 - 2**10  # Just under the 2 GiB that MATLAB reads from one variable.
_MOST_ARRAY_SAMPLES = 2**26
_MOST_RANDOM_SAMPLES, _MOST_RANDOM_PULSES = 2**26, 1024
_LEAKAGE_CELL = 0.5


def _save_hdf5(path: Path, arrays: dict[str, Any]) -> None:
    with h5py.File(path, "w") as file:
        file.update(arrays)


_SAVERS: dict[str, Callable[[Path, dict[str, Any]], None]] = {
    ".npy": lambda path, arrays: np.save(path, arrays["iq"]),
    ".npz": lambda path, arrays: np.savez(path, **arrays),
    ".mat": savemat,
    ".h5": _save_hdf5,
}


def run(config: DictConfig) -> None:
    path = Path(config.output)
    if path.suffix not in _SAVERS:
        raise InputError(f"output must end in {', '.join(_SAVERS)}, not {path.name!r}")
    require_whole(config, "seed", minimum=0)
    draw = _recording if config.scenes is None and config.driving is None else sample_vehicles
    truth_path = path.with_suffix(".truth.csv")
    with new_files(path, truth_path) as (scratch, truth_scratch):
        arrays, truth, contents = draw(config, torch.Generator().manual_seed(config.seed))
        _SAVERS[path.suffix](scratch, arrays)
        truth.to_csv(truth_scratch, index=False, float_format="%.9g")
    print(f"Wrote {contents} to {path}\nWrote where the targets are to {truth_path}")


def _recording(config: DictConfig, generator: torch.Generator) -> tuple[dict[str, Any], pd.DataFrame, str]:
    scene = _scene(config)
    if not isinstance(config.random, bool) and config.random not in ("swell", "room"):
        raise InputError(f"random must be true or false, or swell or room, not {config.random!r}")
    array = _array_scene(config, scene)
    if config.random:
        drawn = _random_scene(config, scene, generator)
        iq, rows, columns = drawn.iq, drawn.truth(), [*TRUTH_COLUMNS, "position"]
    else:
        scene = replace(scene, targets=_two_targets(scene)) if config.targets is None else scene
        seen = scene if array is None else replace(array, scene=scene)
        iq, rows, columns = seen.draw(generator), seen.truth(), seen.truth_columns
    arrays = {
        "iq": iq.numpy(),
        "prf_hz": config.prf_hz,
        "wavelength_m": config.wavelength_m,
        "range_m": config.cell_size_m * np.arange(config.cells),
    }
    truth = pd.DataFrame(rows, columns=columns).sort_values(["frame", "cell"])
    if array is not None and type(array.antennas) is Antennas:  # A monopulse pair has no positions.
        across, up = array.antennas.positions.T
        arrays |= {"antenna_positions": across, "antenna_heights": up, "channel_delays": array.antennas.delays}
    channels = "" if array is None else f"{array.antennas.channels} channels x "
    return arrays, truth, f"{scene.frames} frames x {channels}{scene.cells} cells x {config.pulses} pulses"


def _array_scene(config: DictConfig, scene: Scene) -> ArrayScene | None:
    require_whole(config, "transmitters")
    if config.antennas is None:
        if config.transmitters > 1 or config.clutter_spread_deg is not None:
            raise InputError("transmitters and clutter_spread_deg need several antennas, as in antennas=8")
        return None
    if config.random:
        raise InputError("random=true draws one antenna: leave antennas out")
    setting = OmegaConf.to_container(config, resolve=True)["antennas"]  # type: ignore[index, call-overload]
    channels, turns = as_antennas(setting).channels, config.transmitters
    if channels % turns or turns > MOST_TURNS:
        raise InputError(f"transmitters must divide the {channels} channels evenly, and be at most {MOST_TURNS}")
    antennas = as_antennas(setting, delays=np.arange(channels) // (channels // turns) / turns)
    with settings_of("clutter"):
        array = ArrayScene(scene, antennas, config.clutter_angle_deg, config.clutter_spread_deg)
    if scene.frames * channels * scene.cells * scene.radar.pulses * array.turns > _MOST_ARRAY_SAMPLES:
        raise InputError(f"frames x channels x cells x pulses x transmitters may be up to {_MOST_ARRAY_SAMPLES:,}")
    if scene.radar.pulses * array.turns > MAX_PULSES:
        raise InputError(f"pulses x transmitters may be up to {MAX_PULSES}")
    return array


def _scene(config: DictConfig) -> Scene:
    for key in ("frames", "cells", "pulses"):
        require_whole(config, key)
    for key in ("prf_hz", "wavelength_m", "cell_size_m"):
        positive_number(key, config[key])
    if config.pulses > MAX_PULSES:
        raise InputError(f"a frame may have up to {MAX_PULSES} pulses; for a long series, raise frames")
    if config.frames * config.cells * config.pulses > _MOST_SAMPLES:
        raise InputError(f"frames x cells x pulses may be up to {_MOST_SAMPLES:,}")
    keys = ("clutter", "targets", "receiver", "ground", "buildings")
    parts = instantiate({key: config[key] for key in keys}, _convert_="all")
    clutter = parts["clutter"] if isinstance(parts["clutter"], list) else [parts["clutter"]]
    with settings_of("receiver"):
        receiver = build_receiver(**parts["receiver"])
    with settings_of("ground"):
        still: list[StillEcho] = [] if parts["ground"] is None else [Ground(**parts["ground"])]
    with settings_of("buildings"):
        still += [Building(**fields) for fields in parts["buildings"] or []]
    with settings_of("leakage_db"):
        still += [] if config.leakage_db is None else [Building(cnr_db=config.leakage_db, cell=_LEAKAGE_CELL)]
    try:
        radar = Radar(config.pulses, config.prf_hz, config.wavelength_m)
        targets = [Target(**fields) for fields in parts["targets"] or []]
        # A random scene draws its own clutter, so it may have fewer cells than the default has models.
        clutter = ["noise"] if config.random and clutter == list(Scene.clutter) else clutter
        return Scene(clutter, targets, config.frames, config.cells, radar, receiver, still)
    except TypeError as error:
        raise InputError(f"cannot build the scene from these settings: {error}") from error


def _random_scene(config: DictConfig, scene: Scene, generator: torch.Generator) -> RandomScene:
    if scene.targets or scene.still or scene.receiver != Receiver() or config.clutter != list(Scene.clutter):
        raise InputError("random=true draws its own clutter, still echoes, targets and receiver: leave those settings")
    frames, cells, pulses = scene.frames, scene.cells, scene.radar.pulses
    # The targets grow in number with the cells, and each one's sidelobes reach every cell.
    if frames * cells * max(cells, pulses) > _MOST_RANDOM_SAMPLES or pulses > _MOST_RANDOM_PULSES:
        raise InputError(
            f"a random scene may have up to {_MOST_RANDOM_PULSES} pulses, and frames x cells x the larger of cells and "
            f"pulses up to {_MOST_RANDOM_SAMPLES:,}"
        )
    swell, room = config.random == "swell", config.random == "room"
    return draw_random_scene(generator, frames, cells, pulses, targets=config.targets is None, swell=swell, room=room)


def _two_targets(scene: Scene) -> list[Target]:
    """One in each half of the range, too weak to see in the power of a cell."""
    mps_per_doppler = 1 / scene.radar.doppler(1.0)
    return [
        Target(scene.cells // 4, -0.3 * mps_per_doppler, scnr_db=-35, start=scene.frames * 2 // 5, angle_deg=-20),
        Target(scene.cells * 3 // 4, 0.35 * mps_per_doppler, scnr_db=-40, start=scene.frames * 3 // 5, angle_deg=35),
    ]
