"""The default detector."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from metaradar.detection.base import Detector, Scorer
from metaradar.detection.default.stream import DefaultStream, StreamSettings
from metaradar.detection.thresholds import Curve
from metaradar.detection.tuning import Tuning
from metaradar.networks.default import DefaultNetwork
from metaradar.simulation.trials import Trials


class DefaultDetector(Detector):
    """A learned censor, whitener and Siamese encoder. Further options are the fields of `StreamSettings`.

    Args:
        tuning: Fields of `Tuning` to change, for the ablation.
    """

    def __init__(
        self,
        network: DefaultNetwork,
        curves: Mapping[str, Curve],
        pfa: float = 1e-6,
        device: str | torch.device = "cpu",
        tuning: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(pfa, device)
        self.network, self.curves = network.to(self.device), curves
        self.settings, self.tuning = StreamSettings(**options), Tuning(**(tuning or {}))

    def open_stream(self, support: Tensor | None) -> DefaultStream:
        return DefaultStream(self, support, self.network, self.curves, self.settings)

    def prepare(self, trials: Trials) -> Scorer:
        """Streams the trials' recording, and stops to try each set's frames where they begin."""
        stream, stops, (_, tests, width, pulses) = self.open_stream(None), [], trials.tests.shape
        for start in trials.start.unique().tolist():
            stream.push(trials.recording[stream.frames : start])
            stops.append(
                ((trials.start == start).nonzero()[:, 0], stream.trial(trials.recording[start : start + tests]))
            )

        def scorer(echo: Tensor | None) -> Tensor:
            statistic = torch.empty(len(trials.start), tests, device=self.device)
            for sets, trial in stops:
                cell, added = trials.cell[sets], None
                if echo is not None:
                    near = cell[:, None] + torch.arange(width, device=self.device) - width // 2
                    added = echo.new_zeros(tests, trials.recording.shape[1], pulses)
                    added.index_add_(1, near.flatten(), echo[sets].transpose(0, 1).flatten(1, 2))
                statistic[sets] = trial(added)[:, cell].T
            return statistic

        return scorer
