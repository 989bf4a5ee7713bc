"""From samples to tracks."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from metaradar.detection.antennas.angles import ChannelEchoes
from metaradar.detection.base import Detections, Detector, Samples, as_frames
from metaradar.detection.classical.over_time import DwellDetector
from metaradar.detection.default.detector import DefaultDetector
from metaradar.detection.default.dwell import SUSPECTED
from metaradar.detection.echoes import LINE_BINS, wrapped
from metaradar.detection.patches import patch_reach
from metaradar.detection.targets import Lines
from metaradar.tracking.faint import faint_targets
from metaradar.tracking.tracker import Tracker


class TrackStream:
    """A detector's stream with a tracker behind it. It is causal, and its results do not depend on the block sizes.

    Beside the default detector's one-frame test it runs a dwell, for the tracker alone. So the detections are those
    that the detector gives by itself, and the tracks also hold slow movers and targets too weak for any one frame.

    Args:
        support, antennas: As for `Detector.stream`.
        contiguous: The frames were cut from one series without gaps.
        options: Further arguments of `Tracker`.
    """

    def __init__(
        self,
        detector: Detector,
        support: Samples | None = None,
        antennas: Any = None,
        contiguous: bool = False,
        **options: Any,
    ) -> None:
        self.detector, self.options = detector, options
        self._suspects: list[Lines] = []
        if isinstance(detector, DwellDetector):
            self.options = {"dwell": detector.dwell} | options
        if isinstance(detector, DefaultDetector):
            self.options = {"dwell": detector.reported_dwell} | options
            detector = detector.reporting(self._suspects.append, contiguous)
        self.stream, self._started = detector.stream(support, antennas), False

    def push(self, block: Samples) -> tuple[Detections, pd.DataFrame]:
        """The next frames' detections, and the rows of tracks that they confirm or continue."""
        first, result = self.stream.frames, self.stream.push(block)
        targets, shape = result.targets, np.shape(block)
        if not self._started:  # the stream knows its stride only once it has had a live frame
            self.tracker = Tracker(shape[-2], shape[-1], self.detector.pfa, int(self.stream.stride), **self.options)
        if isinstance(self.detector, DwellDetector):
            targets = targets.assign(faint=self.detector.dwell > 1)
        if any(len(each.frame) for each in self._suspects):
            targets = self._with_faint(targets, block, first)
        self._suspects.clear()
        self._started |= len(targets) > 0
        return result, self.tracker.push(targets)

    def finish(self) -> None:
        """Raise an `InputError` if the recording ended before any frame could be judged."""
        self.stream.finish()

    def _with_faint(self, targets: pd.DataFrame, block: Samples, first: int) -> pd.DataFrame:
        *columns, snr = (each.cpu().numpy() for each in vars(Lines.joined(self._suspects)).values())
        suspects = pd.DataFrame(dict(zip(("frame", "cell", "doppler", "statistic"), columns, strict=True)))
        suspects["snr_db"] = 10 * np.log10(snr)
        pulses, stride, antennas = np.shape(block)[-1], int(self.stream.stride), self.stream.antennas
        assert isinstance(self.detector, DefaultDetector)
        if self.detector.settings.dwell > 1:
            # The list holds the dwell's own hits too.
            both = targets.reset_index().merge(suspects, on=["frame", "cell"])
            apart = abs(wrapped(both.doppler_x.to_numpy() - both.doppler_y.to_numpy())) * pulses
            targets = targets.drop(both["index"][apart <= LINE_BINS])
        if antennas is not None:  # each beam has its own false alarms
            suspects["statistic"] -= np.log10(2 * antennas.channels)
        faint = faint_targets(suspects[suspects.statistic > SUSPECTED], targets, pulses, stride)
        if antennas is not None and len(faint):
            at = faint.frame.to_numpy() - first, faint.cell.to_numpy()
            echoes = ChannelEchoes(as_frames(block, "iq", torch.device("cpu")), *at, patch_reach(stride), antennas)
            faint = faint.assign(**echoes.angles(*at, faint.doppler.to_numpy(), stride))
        return pd.concat([targets.assign(faint=False), faint], ignore_index=True) if len(faint) else targets


def track(iq: Samples, detector: Detector, **options: Any) -> pd.DataFrame:
    """The tracks of a whole recording. `options` are further arguments of `TrackStream`."""
    stream = TrackStream(detector, **options)
    tracks = stream.push(iq)[1]
    stream.finish()
    return tracks
