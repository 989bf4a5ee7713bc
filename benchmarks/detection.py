"""Times detection beside its peers, in one process with the same threads, and checks that they agree.

python benchmarks/detection.py
"""

import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from cfar_peer import peer_cfar
from pyriemann.geometry.covariance import covariance_mest
from pytorch_metric_learning.losses import SupConLoss
from scenes import RADAR, clutter
from timing import Row, python_seconds, row, show, side_by_side, sized
from torch import nn

from metaradar import load_detector
from metaradar.data.paper import PaperData
from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.maml import adapt
from metaradar.simulation.clutter import named_clutter
from metaradar.training.meta_step import meta_loss


def peer_adaptive(frame: np.ndarray, tyler: bool) -> np.ndarray:
    """GLRT or ANMF for the cells that have 32 references on each side."""
    targets = np.exp(2j * np.pi * np.outer(np.arange(32), np.arange(128) / 128))
    frame, statistics = frame.astype(complex), []
    for cell in range(34, len(frame) - 34):
        reference, tested = np.r_[frame[cell - 34 : cell - 2], frame[cell + 3 : cell + 35]].T, frame[cell]
        if tyler:
            inverse = np.linalg.inv(covariance_mest(reference, "tyl", assume_centered=True))
        else:
            inverse = np.linalg.inv(reference @ reference.conj().T / 64)
        filters, energy = inverse @ targets, (tested.conj() @ inverse @ tested).real
        output = np.abs(tested.conj() @ filters) ** 2 / (targets.conj() * filters).sum(0).real
        statistics.append(output.max() / (energy + (0 if tyler else 64)))
    return np.array(statistics)


def rank_agreement(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Our statistics are rising functions of the peers', so the two must put the cells in one order."""
    return np.corrcoef([each.ravel().argsort().argsort() for each in (ours, theirs)])[0, 1]


def detector_rows() -> Iterator[Row]:
    same_filters = load_detector("ca_cfar", oversampling=1)
    detectors = {"ca_cfar, the peer's 32 filters": same_filters} | {"ca_cfar": load_detector("ca_cfar")}
    for frames, cells in sized([(100, 240), (1000, 240), (100, 2400), (1000, 2400)], [(28, 48)]):
        iq = clutter(frames, cells)
        assert rank_agreement(same_filters.detect(iq[:9]).statistic[:, 18:-18], peer_cfar(iq[:9])[:, 18:-18]) > 0.999
        works = [partial(peer_cfar, iq), *(partial(detector.detect, iq) for detector in detectors.values())]
        peer_s, *times = side_by_side(*works, repeats=3)
        for name, ours_s in zip(detectors, times, strict=True):
            yield row(f"{name}, {cells} cells x {frames}", ours_s, peer_s, f"{frames * cells / ours_s:,.0f} cells/s")


def adaptive_rows() -> Iterator[Row]:
    sizes = [("glrt", 100), ("glrt", 2400), ("anmf", 100), ("anmf", 600)]
    for name, cells in sized(sizes, sizes[::2]):
        iq, detector = clutter(1, cells), load_detector(name)
        peer = partial(peer_adaptive, iq[0], name == "anmf")
        agreement = rank_agreement(detector.detect(iq).statistic[0, 34:-34], peer())
        assert agreement > 0.9
        times = np.divide(side_by_side(partial(detector.detect, iq), peer), (cells, cells - 68))
        yield row(f"{name}, per cell of {cells}", *times, f"rank correlation {agreement:.3f}")


def convolutional(extractor: nn.Sequential) -> nn.Module:
    """The same weights in the paper's own layers, for features `[samples, channels, 3, 2]`."""
    point, square, width = extractor[0].point, extractor[0].square, extractor[0].square.out_features
    first, second = nn.Conv2d(point.in_features, width, 1), nn.Conv2d(width, width, 2)
    first.load_state_dict({"weight": point.weight[..., None, None], "bias": point.bias})
    second.load_state_dict({"weight": square.weight.view(width, 2, 2, width).permute(0, 3, 1, 2), "bias": square.bias})
    pooling = nn.AvgPool2d(2, ceil_mode=True)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), pooling, nn.Flatten(), *extractor[1:])


def training_rows() -> Iterator[Row]:
    network, data, supcon = IfcmdNetwork(), PaperData(**sized({}, {"episodes": 1})), SupConLoss(0.1)

    def ours() -> float:
        loss = meta_loss(network, data.batch_at("train", 0))
        loss.backward()
        return loss.item()

    def peer(extractor: nn.Module, axes: tuple[int, ...]) -> float:
        """The plain loop. It is given our episodes."""
        episodes, total = data.batch_at("train", 0), 0

        def loss(episode: tuple[torch.Tensor, torch.Tensor], learner: nn.Module) -> torch.Tensor:
            return supcon(learner(episode[0].permute(axes)), episode[1])

        scale = network.scale(episodes.support)
        sets = (make_episode(network, each, scale, episodes.generator) for each in (episodes.support, episodes.query))
        for support, query in zip(*(zip(*each, strict=True) for each in sets), strict=True):
            total = total + loss(query, adapt(extractor, partial(loss, support), 0.01)) / len(episodes.support)
        total.backward()
        return total.item()

    peers = {
        "the paper's layers": partial(peer, convolutional(network.extractor), (0, 3, 1, 2)),
        "given our layers too": partial(peer, network.extractor, (0, 1, 2, 3)),
    }
    for name, each in peers.items():
        assert abs(ours() - each()) < 1e-3
        yield row("one meta-step of IfCMD", *side_by_side(ours, each), f"peer: {name}")


def simulation_rows() -> Iterator[Row]:
    model, random = named_clutter("IV"), np.random.default_rng(0)

    factor = np.linalg.cholesky(model.covariance(RADAR).numpy() + np.eye(32)).astype(np.complex64) / 2**0.5

    def peer(count: int) -> np.ndarray:
        return random.standard_normal((count, 64), np.float32).view(np.complex64) @ factor.T

    for count in sized([1000, 500_000], [1000]):
        assert abs(clutter(1, count).var() / peer(count).var() - 1) < 0.15
        yield row(f"clutter, {count} frames", *side_by_side(partial(clutter, 1, count), partial(peer, count)))


def command_rows() -> Iterator[Row]:
    torch_s = python_seconds("-c", "import torch", repeats=3)
    yield row("import metaradar", python_seconds("-c", "import metaradar", repeats=3), torch_s)
    yield row("metaradar --help", python_seconds("-m", "metaradar", "--help", repeats=3), torch_s)
    with tempfile.TemporaryDirectory() as scratch:
        for frames, cells in sized([(100, 24), (1000, 2400)], [(6, 24)]):
            np.save(f"{scratch}/iq.npy", clutter(frames, cells))
            files = f"input={scratch}/iq.npy", f"output={scratch}/found"
            for command in (["detect"], ["detect", "detector=ca_cfar"], ["inspect"]):
                ours_s = python_seconds("-m", "metaradar", *command, *files)
                yield row(f"metaradar {' '.join(command)}, {cells} cells x {frames}", ours_s)
        yield row("metaradar simulate", python_seconds("-m", "metaradar", "simulate", f"output={scratch}/scene.npz"))


def all_rows() -> Iterator[Row]:
    for part in (detector_rows, adaptive_rows, training_rows, simulation_rows, command_rows):
        yield from part()


if __name__ == "__main__":
    show(all_rows())
