"""Running every method on the same test scenes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from metaradar.data.hrrp import HrrpDataModule
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.groups.cases import GroupCase, draw_case
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.section import Context
from metaradar.groups.channels import Channels
from metaradar.groups.loading import TITLES, load_recognizer
from metaradar.groups.recognizer import Findings
from metaradar.groups.scoring import Tally
from metaradar.simulation.draws import derived_seed
from metaradar.simulation.monopulse_scenes import Scenes

BLOCK = 100


class GroupBenchmark(Benchmark):
    """A benchmark on `scenes` scenes of each case."""

    def __init__(self, scenes: int, methods: Sequence[str] = ("default", "weighted_ms")) -> None:
        if not isinstance(scenes, int) or scenes < 1:
            raise InputError(f"scenes must be a whole number from 1 up, not {scenes!r}")
        if not methods or not set(methods) <= set(TITLES):
            raise InputError(f"methods must be some of {', '.join(TITLES)}")
        self.scenes = scenes
        self.methods = methods

    def trials(self, context: Context) -> "SceneTrials":
        return SceneTrials(context, self.methods, self.scenes)


class SceneTrials:
    """Runs a run's recognisers on scenes of test views. Cases that differ only in SNR share vehicles and noise."""

    def __init__(self, context: Context, methods: Sequence[str], scenes: int) -> None:
        if not isinstance(context.datamodule, HrrpDataModule):
            raise InputError("the group benchmarks need data=hrrp")
        self.context, self.scenes = context, scenes
        self.data = context.datamodule
        self.recognizers = {
            name: load_recognizer(context.model_dir, name, context.trust_code).to(context.device) for name in methods
        }
        trained = self.recognizers[methods[0]]
        if (trained.names, trained.radar.range_step_m) != (self.data.names, self.data.radar.range_step_m):
            raise InputError(
                f"the model knows {', '.join(trained.names)} at a range step of {trained.radar.range_step_m:g} m, "
                f"but the data has {', '.join(self.data.names)} at {self.data.radar.range_step_m:g} m"
            )

    def draw(self, case: GroupCase, scenes: int, block: int = 0) -> Scenes:
        generator = torch.Generator().manual_seed(derived_seed(self.context.seed, case.count, block))
        return draw_case(case, scenes, self.data.libraries.test, self.data.radar, generator)

    def collect(
        self, case: GroupCase, measure: Callable[[Scenes], pd.DataFrame], scenes: int | None = None
    ) -> pd.DataFrame:
        """The rows that `measure` makes of every block of scenes, from all ranks."""
        scenes = scenes or self.scenes
        starts = self.context.share(range(0, scenes, BLOCK))
        mine = {start: measure(self.draw(case, min(BLOCK, scenes - start), start)) for start in starts}
        blocks = dict(self.context.joined(mine.items()))
        return pd.concat([blocks[start] for start in sorted(blocks)], ignore_index=True)

    def findings(self, scenes: Scenes, case: GroupCase) -> Iterator[tuple[str, Findings, float]]:
        """Each method's name, findings and threshold."""
        channels = Channels.checked(scenes.sum, scenes.difference, scenes.range_m, None, None, self.data.radar)
        channels = replace(channels, radar=scenes.radar)
        step = 1 if case.alone else len(scenes.sum)
        for name, recognizer in self.recognizers.items():
            calls = []
            for start in range(0, len(scenes.sum), step):
                found = recognizer.with_count(case.count).findings(channels[start : start + step])
                calls.append(replace(found, scene=found.scene + start))
            yield name, Findings.joined(calls, len(scenes.range_m)), recognizer.threshold

    def rates(self, case: GroupCase) -> pd.DataFrame:
        """For each method: the rate and its interval, the share of scenes counted right, and of findings rejected."""

        def measure(drawn: Scenes) -> pd.DataFrame:
            tables = []
            for name, found, threshold in self.findings(drawn, case):
                tally = Tally.of(found, drawn.formation, threshold)
                columns = {"right": tally.right, "chances": tally.chances, "reported": tally.reported}
                findings = np.bincount(found.scene, minlength=len(tally.right))
                tables.append(pd.DataFrame({"method": name, **columns, "findings": findings}))
            return pd.concat(tables)

        summary = []
        for name, each in self.collect(case, measure).groupby("method", sort=False):
            rate, low, high = ratio_interval(each["right"].to_numpy(), each["chances"].to_numpy())
            counted = (each["reported"] == case.count).mean()
            rejected = 1 - each["reported"].sum() / each["findings"].sum() if each["findings"].any() else 0.0
            summary.append((name, rate, low, high, counted, rejected))
        return pd.DataFrame(summary, columns=["method", "rate", "low", "high", "count_right", "rejected"])
