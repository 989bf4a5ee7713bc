"""Times every other detector, several antennas and the simulator, small and large.

python benchmarks/features.py [--cpu]
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from scenes import RADAR, busy, clutter
from timing import Row, row, seconds, show, side_by_side, sized

from metaradar import load_detector
from metaradar.detection.base import Detector
from metaradar.detection.catalogue import CLASSICAL
from metaradar.detection.classical.tri_feature import LEAST_VECTORS
from metaradar.dsp.antennas import Antennas
from metaradar.simulation.array_scene import ArrayScene
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target

# Frames and cells. What works on each cell by itself is slow, and gets fewer.
USUAL, FEW = sized([(100, 100), (300, 1000)], [(34, 12)]), sized([(100, 12), (100, 120)], [(34, 1)])
DETECTORS: dict[str, tuple[dict[str, object], list[tuple[int, int]]]] = {name: ({}, USUAL) for name in CLASSICAL}
DETECTORS |= dict.fromkeys(["summed_cfar", "m_of_n"], ({"dwell": 8}, USUAL))
DETECTORS |= dict.fromkeys(["ifcmd", "ar_filter", "clutter_map"], ({}, FEW))
# These are timed beside their peers.
del DETECTORS["glrt"], DETECTORS["anmf"]


def detection_row(name: str, detector: Detector, iq: np.ndarray, **options: object) -> Row:
    """It lists the targets too."""
    ours_s, (frames, cells) = seconds(lambda: detector.detect(iq, **options).targets, 2), (len(iq), iq.shape[-2])
    return row(f"{name}, {cells} cells x {frames}", ours_s, note=f"{1e6 * ours_s / (frames * cells):.3g} us a cell")


def detector_rows() -> Iterator[Row]:
    for name, (options, sizes) in DETECTORS.items():
        for frames, cells in sizes:
            yield detection_row(name, load_detector(name, **options), busy(frames, cells))
    for frames, cells in FEW:
        sea = clutter(2 * LEAST_VECTORS + frames, cells, continuous=True)
        detector = load_detector("tri_feature", 1e-2, dwell=8)
        yield detection_row("tri_feature", detector, sea[-frames:], support=sea[:-frames])


def antenna_rows() -> Iterator[Row]:
    for frames, cells in sized([(30, 48), (100, 240)], [(2, 40)]):
        scene = ArrayScene(Scene(["IV"], [Target(20, 5, -20, angle_deg=25)], frames, cells), Antennas.line(4))
        iq = scene.draw(torch.Generator().manual_seed(1)).numpy()
        for name in ("ca_cfar", "default"):
            yield detection_row(f"{name}, 4 antennas", load_detector(name), iq)


def simulation_rows() -> Iterator[Row]:
    model, random = named_clutter("IV"), np.random.default_rng(0)

    factor = np.linalg.cholesky(model.covariance(RADAR).numpy() + np.eye(32)).astype(np.complex64) / 2**0.5

    def peer(count: int) -> np.ndarray:
        return random.standard_normal((count, 64), np.float32).view(np.complex64) @ factor.T

    for count in sized([1000, 500_000], [1000]):
        assert abs(clutter(1, count).var() / peer(count).var() - 1) < 0.15
        yield row(f"clutter, {count} frames", *side_by_side(partial(clutter, 1, count), partial(peer, count)))


def all_rows() -> list[Row]:
    return [*detector_rows(), *antenna_rows(), *simulation_rows()]


if __name__ == "__main__":
    show(all_rows())
