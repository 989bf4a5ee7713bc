"""Detectors that compare a cell with reference samples: other range cells, or its own earlier frames."""

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.base import Scorer, Stream
from metaradar.detection.classical.ratios import RatioTest
from metaradar.detection.classical.stream import ReferenceStream
from metaradar.simulation.trials import Trials, middle_cells


class ReferenceDetector(RatioTest):
    """A `RatioTest` that runs on recordings and on Monte Carlo trials."""

    def open_stream(self, support: Tensor | None) -> Stream:
        return ReferenceStream(self, support)

    def prepare(self, trials: Trials) -> Scorer:
        frames, pulses = middle_cells(trials.tests, 0)[:, :, 0], trials.tests.shape[-1]
        count = self.wanted_references(pulses)
        if self.source == "time":
            reference = middle_cells(trials.history, 0)[:, -count:, 0]
        else:
            reference = torch.cat([trials.reference[:, :count:2], trials.reference[:, 1:count:2]], 1)
        fitted = self.fit(reference)

        def score(echo: Tensor | None) -> Tensor:
            tests = frames if echo is None else frames + middle_cells(echo, 0)[:, :, 0]
            pieces = tests.split(batch_size(self.device, max(64, 2**15 // (len(tests) * pulses))), 1)
            ratio = torch.cat([self.ratios(fitted, piece).amax(-1) for piece in pieces], 1)
            return self.statistic(ratio, reference.shape[1], pulses)

        return score
