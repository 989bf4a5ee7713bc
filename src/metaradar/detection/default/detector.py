"""The default detector."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from metaradar.detection.base import Detector, Scorer, Stream
from metaradar.detection.default.calibration import nearest_curve
from metaradar.detection.default.filters import adapt_cells
from metaradar.detection.default.scoring import score
from metaradar.detection.default.screen import screen_level
from metaradar.detection.default.stream import DefaultStream, StreamSettings
from metaradar.detection.thresholds import Curve
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.siamese import ANCHOR_FRAMES
from metaradar.simulation.trials import Trials


class DefaultDetector(Detector):
    """The learned whitener and Siamese encoder. Further options are the fields of `StreamSettings`."""

    def __init__(
        self,
        network: DefaultNetwork,
        curves: Mapping[str, Curve],
        pfa: float = 1e-6,
        device: str | torch.device = "cpu",
        **options: Any,
    ) -> None:
        super().__init__(pfa, device)
        self.network, self.curves = network.to(self.device), curves
        self.settings = StreamSettings(**options)

    def screen(self, pulses: int) -> float:
        """The evidence below which a frame is not shown to the encoder."""
        return screen_level(self.threshold, pulses) if self.settings.screen and self.pfa < 1e-3 else 0.0

    def open_stream(self, support: Tensor | None) -> Stream:
        return DefaultStream(self, support)

    def prepare(self, trials: Trials) -> Scorer:
        sets, _, cells, pulses = trials.history.shape
        network, reach = self.network, self.network.whitener.reach * self.settings.neighbours
        index = torch.arange(sets * cells, device=self.device).view(sets, cells)
        position = (index + index // cells).flatten()
        rows = trials.history[:, -self.settings.history :].transpose(1, 2).flatten(0, 1)
        width = trials.tests.shape[2]
        middle = index[:, (cells - width) // 2 : (cells + width) // 2].flatten()
        filters = adapt_cells(network.whitener, rows, position, reach)[middle]
        adjacent = (position[middle].diff() == 1)[:, None] & (reach > 0)
        series = torch.cat([rows[middle, -ANCHOR_FRAMES:], trials.tests.transpose(1, 2).flatten(0, 1)], 1)

        def scorer(echo: Tensor | None) -> Tensor:
            echo = None if echo is None else echo.transpose(1, 2).flatten(0, 1)
            raw = score(network.encoder, network.encoder.head, filters, series, adjacent, self.screen(pulses), echo)[0]
            return nearest_curve(self.curves, pulses)(raw[width // 2 :: width])

        return scorer
