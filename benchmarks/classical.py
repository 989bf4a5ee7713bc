"""Times CA-CFAR, the GLRT and the ANMF beside their peers, in one process, and checks that they agree.

python benchmarks/classical.py [--cpu]
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from cfar_peer import peer_cfar
from pyriemann.geometry.covariance import covariance_mest
from scenes import clutter
from timing import Row, row, show, side_by_side, sized

from metaradar import load_detector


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


def cfar_rows() -> Iterator[Row]:
    same_filters = load_detector("ca_cfar", oversampling=1)
    detectors = {"ca_cfar, the peer's 32 filters": same_filters} | {"ca_cfar": load_detector("ca_cfar")}
    for frames, cells in sized([(100, 240), (1000, 2400)], [(28, 48)]):
        iq = clutter(frames, cells)
        assert rank_agreement(same_filters.detect(iq[:9]).statistic[:, 18:-18], peer_cfar(iq[:9])[:, 18:-18]) > 0.999
        works = [partial(peer_cfar, iq), *(partial(detector.detect, iq) for detector in detectors.values())]
        peer_s, *times = side_by_side(*works, repeats=2)
        for name, ours_s in zip(detectors, times, strict=True):
            yield row(f"{name}, {cells} cells x {frames}", ours_s, peer_s, f"{frames * cells / ours_s:,.0f} cells/s")


def adaptive_rows() -> Iterator[Row]:
    sizes = [
        ("glrt", 1, 100),
        ("glrt", 10, 100),
        ("glrt", 1, 2400),
        ("anmf", 1, 100),
        ("anmf", 10, 100),
        ("anmf", 1, 600),
    ]
    for name, frames, cells in sized(sizes, sizes[::3]):
        iq, detector = clutter(frames, cells), load_detector(name)

        def peer(iq: np.ndarray = iq, tyler: bool = name == "anmf") -> np.ndarray:
            return np.array([peer_adaptive(frame, tyler) for frame in iq])

        # The peer stops Tyler's iteration earlier than we do.
        agreement = rank_agreement(detector.detect(iq).statistic[:, 34:-34], peer())
        assert agreement > (0.98 if name == "anmf" else 0.9999)
        times = np.divide(side_by_side(partial(detector.detect, iq), peer), (frames * cells, frames * (cells - 68)))
        yield row(f"{name}, per cell of {cells} cells x {frames}", *times, f"rank correlation {agreement:.3f}")


def all_rows() -> list[Row]:
    return [*cfar_rows(), *adaptive_rows()]


if __name__ == "__main__":
    show(all_rows())
