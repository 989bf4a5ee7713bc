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
from omegaconf import DictConfig
from scipy.io import savemat

from metaradar.cli.commands.outputs import new_files
from metaradar.cli.commands.sample_scenes import sample_scenes
from metaradar.cli.run.checks import require_whole
from metaradar.errors import InputError
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target

_MOST_SAMPLES = 2**28 - 2**10  # Just under the 2 GiB that MATLAB reads from one variable.
_MOST_SCENES = 10_000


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
    draw = _recording if config.scenes is None else _groups
    truth_path = path.with_suffix(".truth.csv")
    with new_files(path, truth_path) as (scratch, truth_scratch):
        arrays, truth, contents = draw(config, torch.Generator().manual_seed(config.seed))
        _SAVERS[path.suffix](scratch, arrays)
        truth.to_csv(truth_scratch, index=False, float_format="%.9g")
    print(f"Wrote {contents} to {path}\nWrote where the targets are to {truth_path}")


def _groups(config: DictConfig, generator: torch.Generator) -> tuple[dict[str, Any], pd.DataFrame, str]:
    require_whole(config, "scenes")
    if config.scenes > _MOST_SCENES:
        raise InputError(f"scenes may be up to {_MOST_SCENES:,}")
    if config.output.endswith(".npy"):
        raise InputError("scenes are several arrays, and .npy holds one: end output in .npz, .mat or .h5")
    return *sample_scenes(config.scenes, generator), f"{2 * config.scenes} vehicles, two to a scene,"


def _recording(config: DictConfig, generator: torch.Generator) -> tuple[dict[str, Any], pd.DataFrame, str]:
    scene = _scene(config)
    arrays = {
        "iq": scene.draw(generator).numpy(),
        "prf_hz": config.prf_hz,
        "wavelength_m": config.wavelength_m,
        "range_m": config.cell_size_m * np.arange(config.cells),
    }
    truth = pd.DataFrame(scene.truth(), columns=["frame", "cell", "doppler", "scnr_db"]).sort_values(["frame", "cell"])
    return arrays, truth, f"{scene.frames} frames x {scene.cells} cells x {config.pulses} pulses"


def _scene(config: DictConfig) -> Scene:
    for key in ("frames", "cells", "pulses"):
        require_whole(config, key)
    if config.frames * config.cells * config.pulses > _MOST_SAMPLES:
        raise InputError(f"frames x cells x pulses may be up to {_MOST_SAMPLES:,}")
    parts = instantiate({"clutter": config.clutter, "targets": config.targets}, _convert_="all")
    clutter = parts["clutter"] if isinstance(parts["clutter"], list) else [parts["clutter"]]
    try:
        radar = Radar(config.pulses, config.prf_hz, config.wavelength_m)
        scene = Scene(
            clutter, [Target(**fields) for fields in parts["targets"] or []], config.frames, config.cells, radar
        )
    except TypeError as error:
        raise InputError(f"cannot build the scene from these settings: {error}") from error
    return replace(scene, targets=_two_targets(scene)) if config.targets is None else scene


def _two_targets(scene: Scene) -> list[Target]:
    """One in each half of the range, too weak to see in the power of a cell."""
    mps_per_doppler = 1 / scene.radar.doppler(1.0)
    return [
        Target(scene.cells // 4, -0.3 * mps_per_doppler, scnr_db=-35, start=scene.frames * 2 // 5),
        Target(scene.cells * 3 // 4, 0.35 * mps_per_doppler, scnr_db=-40, start=scene.frames * 3 // 5),
    ]
