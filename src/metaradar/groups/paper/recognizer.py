"""The paper's recogniser: strong cells, clustering, four features and an SVM."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from metaradar.errors import InputError
from metaradar.groups.calibration import label_probability
from metaradar.groups.moments import Moments
from metaradar.groups.paper.clustering import CLUSTERERS
from metaradar.groups.paper.features import profile_features
from metaradar.groups.paper.strong_cells import StrongCells, StrongCellTest
from metaradar.groups.paper.svm import Svm
from metaradar.groups.recognizer import Findings, Recognizer
from metaradar.networks.storage import StoredModel
from metaradar.simulation.monopulse import MonopulseRadar

ROW_GAP_M = 1000.0


@dataclass(frozen=True)
class Segmenter:
    """Everything before the SVM.

    Attributes:
        method: A key of `CLUSTERERS`, whose function is given `options`.
        min_cells: Smaller clusters are dropped.
    """

    method: str
    range_step_m: float
    options: dict[str, Any] = field(default_factory=dict)
    cfar: StrongCellTest = field(default_factory=StrongCellTest)
    min_cells: int = 1

    def with_count(self, count: int) -> "Segmenter":
        return replace(self, options={"count": max(count, 1)}) if self.method == "kmeans" else self

    def cluster(self, moments: Moments) -> tuple[StrongCells, np.ndarray]:
        """The strong cells, and each one's cluster, numbered through the whole batch, or -1."""
        strong = StrongCells.of(moments, self.cfar, self.range_step_m)
        clusterer, labels = CLUSTERERS[self.method], np.empty(len(strong.cell), int)
        points, parts = strong.position_m, strong.by_scene()
        if clusterer.local and parts:
            points, parts = points + np.outer(strong.scene, [np.ptp(points[:, 0]) + ROW_GAP_M, 0]), [slice(None)]
        for rows in parts:
            labels[rows] = clusterer.cluster(points[rows], strong.amplitude[rows], **self.options)
        key = strong.scene * (len(labels) + 1) + labels + 1
        _, first, cluster, size = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
        kept = (size >= self.min_cells) & (labels[first] >= 0)
        return strong, np.where(kept, kept.cumsum() - 1, -1)[cluster]

    def segment(self, moments: Moments) -> tuple[Findings, np.ndarray]:
        """Each cluster as a finding with no label yet, and its features on the scales that suit an RBF kernel."""
        strong, cluster = self.cluster(moments)
        rows = np.argsort(cluster, kind="stable")[(cluster < 0).sum() :]
        cluster, cell, amplitude = cluster[rows], strong.cell[rows], strong.amplitude[rows]
        total = np.bincount(cluster, amplitude)
        position_m = np.stack([np.bincount(cluster, amplitude * axis) / total for axis in strong.position_m[rows].T], 1)
        scene, profile = np.zeros(len(total), int), np.zeros((len(total), moments.products.shape[-1]), np.float32)
        scene[cluster], profile[cluster, cell] = strong.scene[rows], amplitude
        size_m, moment_m2, to_edge_m, ratio = profile_features(cluster, cell, amplitude, self.range_step_m).T
        features = np.stack([size_m, np.sqrt(moment_m2), to_edge_m, np.log(ratio)], 1)
        return Findings(scene, np.zeros_like(scene), np.ones(len(scene)), position_m, profile), features


class ClusteredRecognizer(Recognizer):
    """`platt` is from `fit_platt`, on the SVM's two margins."""

    KIND = "clustered_recognizer"

    def __init__(
        self,
        names: tuple[str, ...],
        radar: MonopulseRadar,
        threshold: float,
        segmenter: Segmenter,
        svm: Svm,
        platt: np.ndarray | None = None,
    ) -> None:
        super().__init__(names, radar, threshold)
        self.segmenter = segmenter
        self.svm = svm
        self.platt = platt

    def find_conditioned(self, moments: Moments) -> Findings:
        if moments.views > 1:
            raise InputError("only method='default' can join several views of a scene")
        found, features = self.segmenter.segment(moments)
        label, margins = self.svm.vote(features)
        probability = label_probability(margins, self.platt)
        return replace(found, label=label, score=expit(margins[:, 1]), probability=probability)

    def with_count(self, count: int) -> "ClusteredRecognizer":
        return ClusteredRecognizer(
            self.names, self.radar, self.threshold, self.segmenter.with_count(count), self.svm, self.platt
        )

    def _contents(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        arrays = vars(self.svm) | ({} if self.platt is None else {"platt": self.platt})
        return asdict(self.segmenter), {name: torch.tensor(array) for name, array in arrays.items()}

    @classmethod
    def restore(
        cls, names: tuple[str, ...], radar: MonopulseRadar, threshold: float, stored: StoredModel
    ) -> "ClusteredRecognizer":
        settings = stored.settings["parts"]
        segmenter = Segmenter(**{**settings, "cfar": StrongCellTest(**settings["cfar"])})
        arrays = {name: each.numpy() for name, each in stored.tensors.items()}
        platt = arrays.pop("platt", None)
        return cls(names, radar, threshold, segmenter, Svm(**arrays), platt)
