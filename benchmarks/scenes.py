"""The made-up recordings that are timed: the IfCMD paper's Clutter IV, in frames of 32 pulses."""

import numpy as np
import torch
from timing import sized

from metaradar import load_detector
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture

RADAR, BLOCK_FRAMES, CELLS_TO_A_TARGET = Radar(), sized(20, 1), 24


def clutter(frames: int, cells: int, **changes: object) -> np.ndarray:
    return named_clutter("IV", **changes).draw(RADAR, torch.Generator().manual_seed(1), 1, frames, cells)[0].numpy()


def drifting(frames: int, cells: int) -> np.ndarray:
    return clutter(frames, cells, drift_db=0.03, drift_mps=0.005)


def spiky(frames: int, cells: int) -> np.ndarray:
    return clutter(frames, cells, texture=Texture(1, frames=5))


def busy(frames: int, cells: int) -> np.ndarray:
    """Fluctuating targets of any velocity, up to 45 dB under the clutter, that move through the range and cross."""
    random = np.random.default_rng(1)
    lows, highs = (0, -24, -45, -0.1), (cells - 1, 24, 0, 0.1)
    targets = [
        Target(int(cell), velocity_mps, scnr_db, swerling=1, cells_per_frame=rate)
        for cell, velocity_mps, scnr_db, rate in random.uniform(lows, highs, (cells // CELLS_TO_A_TARGET, 4)).tolist()
    ]
    return Scene(["IV"], targets, frames, cells).draw(torch.Generator().manual_seed(1)).numpy()


SCENES = {"steady": clutter, "drifting": drifting, "spiky": spiky, "busy": busy}


def stream(name: str, frames: int, cells: int) -> None:
    """Detect in blocks that are drawn as they are needed, so that only the detector holds memory."""
    detector, generator = load_detector(name).stream(), torch.Generator().manual_seed(0)
    for _ in range(frames // BLOCK_FRAMES):
        detector.push(named_clutter("IV").draw(RADAR, generator, 1, BLOCK_FRAMES, cells)[0])
