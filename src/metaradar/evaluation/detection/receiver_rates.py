"""Measured against asked false-alarm rate in whole recordings, as real receivers deliver them."""

import zlib
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from metaradar.detection.base import Detector
from metaradar.dsp.silence import live_cells
from metaradar.errors import InputError, settings_of
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import rate_interval
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.draws import derived_seed
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import build_receiver
from metaradar.simulation.scene import Scene


class ReceiverRates(Benchmark):
    """Counts the false alarms that `detect` gives, among the live cells that it judges.

    Args:
        receivers: Fields of `Receiver` by name, with those of `Faults` under `faults`.
        most_trials: Each receiver makes as many recordings of `frames` by `cells` as fit in this, and at least one.
            Every detector sees the same ones.
        name: Starts the names of its table and metrics.
    """

    def __init__(
        self,
        detectors: Lineup,
        receivers: Mapping[str, Mapping[str, Any] | None],
        clutter: str = "III",
        pfa: float = 1e-3,
        most_trials: float = 1e6,
        frames: int = 200,
        cells: int = 256,
        pulses: int = 16,
        name: str = "receivers",
        title: str = "False-alarm rate behind real receivers",
    ) -> None:
        if not 0 < pfa < 1 or most_trials < 1:
            raise InputError(f"pfa must be between 0 and 1, and most_trials 1 or more; got {pfa}, {most_trials}")
        check_lineup(detectors)
        with settings_of("a benchmark's receiver"):
            self.scenes = {
                str(label): Scene([clutter], (), frames, cells, Radar(pulses), build_receiver(**own))
                for label, own in receivers.items()
                if own is not None
            }
        if not self.scenes:
            raise InputError("this benchmark needs at least one receiver")
        self.sets = max(1, int(most_trials // (frames * cells)))
        self.detectors, self.pfa, self.name, self.title = detectors, pfa, name, title

    def run(self, context: Context) -> Section:
        detectors = build_detectors(self.detectors, self.pfa, context, variants=False)
        recordings = context.share(list(product(self.scenes, range(self.sets))), self.name)
        own = (row for label, number in recordings for row in self._count(detectors, label, number, context))
        counts = pd.DataFrame(context.joined(own)).groupby(["receiver", "detector"])
        rows = []
        for label, name in product(self.scenes, detectors):
            group = counts.get_group((label, name))
            trials = int(group.trials.sum())
            rates = rate_interval(group.alarms.to_numpy(), trials / len(group)) if trials else (np.nan,) * 3
            ratios = dict(zip(("ratio", "ratio_low", "ratio_high"), np.divide(rates, self.pfa), strict=True))
            rows.append({"receiver": label, "detector": name, "asked_pfa": self.pfa, **ratios, "trials": trials})
        table = pd.DataFrame(rows)
        ends = table.groupby("detector", sort=False).ratio.agg(["min", "max"]).dropna()
        return Section(
            self.title,
            "False alarms per live range cell and frame, over the rate asked, in target-free recordings. "
            "Intervals are 95%, taken over the recordings.",
            metrics={f"{self.name}/{name}/{end}_ratio": row[end] for name, row in ends.iterrows() for end in ends},
            tables={self.name: table},
            headline=self.name,
        )

    def _count(self, detectors: Mapping[str, Detector], label: str, number: int, context: Context) -> list[dict]:
        seed = derived_seed(context.seed, zlib.crc32(label.encode()), number)
        iq = self.scenes[label].draw(torch.Generator(context.device).manual_seed(seed))
        live, rows = live_cells(iq), []
        for name, detector in detectors.items():
            result = detector.detect(iq)
            alarms, trials = int(result.detected.sum()), int((result.statistic.isfinite() & live).sum())
            rows.append({"receiver": label, "detector": name, "alarms": alarms, "trials": trials})
        return rows
