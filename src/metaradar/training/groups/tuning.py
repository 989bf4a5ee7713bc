"""Fitting the paper's method and its rivals, each with its settings tuned for the benchmark's rate."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from metaradar.data.hrrp import HrrpDataModule
from metaradar.errors import InputError
from metaradar.groups.calibration import fit_platt
from metaradar.groups.front_end import conditioned
from metaradar.groups.moments import Moments
from metaradar.groups.paper.clustering import CLUSTERERS
from metaradar.groups.paper.recognizer import ClusteredRecognizer, Segmenter
from metaradar.groups.paper.strong_cells import READINGS, StrongCellTest
from metaradar.groups.paper.svm import Svm
from metaradar.groups.recognizer import Findings
from metaradar.groups.scoring import Tally, match
from metaradar.simulation.monopulse_scenes import ABSENT, Formation, draw_labels, observe, rows
from metaradar.simulation.vehicles import uniform_between

COUNTS = (2, 4)
SNR_DB = (9, 32)
MIN_CELLS = (2, 1, 3, 4)
REJECTED = (0.01, 0.03, 0.06, 0.1, 0.2)


@dataclass(frozen=True)
class Sample:
    count: int
    moments: Moments
    formation: Formation


def fit_clustered(data: HrrpDataModule, scenes: int) -> Iterator[tuple[str, ClusteredRecognizer]]:
    """Each method's SVM learns from the clusters that this method itself cuts out of noisy groups.

    That is stronger than the paper's clean single-target templates: the SVM sees the method's own mistakes, and
    learns `noise` from clusters that match no vehicle, or a decoy. Settings are chosen one at a time on validation
    views. As in the paper, all methods share one CFAR: the reading that suits weighted mean shift best.
    """
    generator = torch.Generator().manual_seed(data.seed)
    train, quick = (_samples(data, "train", size, generator) for size in (scenes, scenes // 2))
    val = _samples(data, "val", scenes, generator)
    readings: tuple[StrongCellTest, ...] = READINGS
    for method, clusterer in CLUSTERERS.items():

        def segmenter(cfar: StrongCellTest, min_cells: int, method: str = method, **options: float) -> Segmenter:
            return Segmenter(method, data.radar.range_step_m, options, cfar, min_cells)

        choices = {"cfar": readings, **clusterer.choices, "min_cells": MIN_CELLS}
        best = segmenter(**_search(choices, lambda each: _fit(data, segmenter(**each), quick, val, tune=False)[0]))
        readings = (best.cfar,)
        yield method, _fit(data, best, train, val, tune=True)[1]


def _search(choices: Mapping[str, Sequence[Any]], rate: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
    """From the first value of each setting, change one at a time until no change raises the rate."""

    @cache
    def rate_of(values: tuple[Any, ...]) -> float:
        return rate(dict(zip(choices, values, strict=True)))

    best, previous = tuple(values[0] for values in choices.values()), None
    while best != previous:
        previous = best
        for index, values in enumerate(choices.values()):
            best = max([best, *((*best[:index], value, *best[index + 1 :]) for value in values)], key=rate_of)
    return dict(zip(choices, best, strict=True))


def _samples(data: HrrpDataModule, split: str, scenes: int, generator: torch.Generator) -> list[Sample]:
    """Groups as in the benchmark. Only those to train on have decoys."""
    library = data.with_decoys[split].to(torch.device("cpu"))
    shares = data.shares if split == "train" else torch.ones(len(data.names))
    samples = []
    for count in COUNTS:
        formation = rows(draw_labels(torch.full((max(scenes // 2, 16),), count), shares, generator), generator)
        snr_db = uniform_between(*SNR_DB, (len(formation.labels),), generator)
        moments = conditioned(Moments.of_scenes(observe(library, formation, snr_db, data.radar, generator)))
        samples.append(Sample(count, moments, formation))
    return samples


def _fit(
    data: HrrpDataModule, segmenter: Segmenter, train: list[Sample], val: list[Sample], tune: bool
) -> tuple[float, ClusteredRecognizer]:
    """The recogniser with its best threshold, and its rate on `val`."""
    noise = len(data.names)
    features, labels = [], []
    for sample in train:
        found, values = segmenter.with_count(sample.count).segment(sample.moments)
        truth = match(found, sample.formation)
        features.append(values)
        labels.append(np.where(truth == ABSENT, noise, truth.clip(max=noise)))
    # A setting that shatters the scenes would otherwise cost the SVM minutes.
    kept = np.random.default_rng(0).permutation(sum(map(len, labels)))[: 8 * len(train[0].moments)]
    if len(np.unique(np.concatenate(labels)[kept])) < 2:
        raise InputError(f"{segmenter.method} finds no vehicles in scenes made from this library")
    svm = Svm.fit(np.concatenate(features)[kept], np.concatenate(labels)[kept], noise + 1, tune)
    recognizer = ClusteredRecognizer(data.names, data.radar, 0.0, segmenter, svm)
    findings = [recognizer.with_count(sample.count).find_conditioned(sample.moments) for sample in val]
    scores = np.concatenate([found.score for found in findings])
    thresholds = np.quantile(scores, REJECTED).tolist() if len(scores) else [0.5]
    rate, recognizer.threshold = max((_rate(findings, val, threshold), threshold) for threshold in thresholds)
    if tune:
        recognizer.platt = _platt(recognizer, val)
    return rate, recognizer


def _platt(recognizer: ClusteredRecognizer, val: list[Sample]) -> np.ndarray:
    """A logistic fit of whether a reported label is right, to the SVM's margins."""
    margins, right = [], []
    for sample in val:
        found, values = recognizer.segmenter.with_count(sample.count).segment(sample.moments)
        label, own = recognizer.svm.vote(values)
        reported = expit(own[:, 1]) >= recognizer.threshold
        margins.append(own[reported])
        right.append((match(found, sample.formation, reported) == label)[reported])
    return fit_platt(np.concatenate(margins), np.concatenate(right))


def _rate(findings: list[Findings], samples: list[Sample], threshold: float) -> float:
    pairs = zip(findings, samples, strict=True)
    return float(np.mean([Tally.of(found, sample.formation, threshold).rate for found, sample in pairs]))
