"""Test scenes, the same for every method, and the rates measured on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.stats import beta
from torch import Tensor

from metaradar.data.hrrp import HrrpDataModule
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.section import Context
from metaradar.groups.loading import TITLES, load_recognizer
from metaradar.groups.moments import Moments
from metaradar.groups.recognizer import Findings
from metaradar.groups.scoring import Tally
from metaradar.simulation.monopulse_scenes import WEAKER_DB, Formation, Scenes, draw_labels, observe, rows
from metaradar.simulation.vehicles import Library, extent_m, uniform

BLOCK = 100
# The distance in range between a pair's centres: a share of the distance at which they touch, plus metres.
SPACINGS = {"separate": (1.0, 3.0), "touching": (1.0, 0.0), "overlapping": (0.2, 0.0)}


@dataclass(frozen=True)
class Case:
    """One kind of scene.

    Attributes:
        layout: `rows`; for pairs also a key of `SPACINGS`, or `paper`: a weaker car that drives past a truck.
        library: The test views by default.
    """

    count: int
    snr_db: float
    looks: int = 1
    layout: str = "rows"
    library: Library | None = None


class GroupBenchmark(Benchmark):
    """A benchmark on `scenes` scenes of each case."""

    def __init__(self, scenes: int, methods: Sequence[str] = ("default", "weighted_ms")) -> None:
        if not isinstance(scenes, int) or scenes < 1:
            raise InputError(f"scenes must be a whole number from 1 up, not {scenes!r}")
        if not methods or not set(methods) <= set(TITLES):
            raise InputError(f"methods must be some of {', '.join(TITLES)}")
        self.scenes = scenes
        self.methods = methods

    def trials(self, context: Context) -> "Trials":
        return Trials(context, self.methods, self.scenes)


class Trials:
    """Runs a run's recognisers on scenes of test views. Cases that differ only in SNR share vehicles and noise."""

    def __init__(self, context: Context, methods: Sequence[str], scenes: int) -> None:
        if not isinstance(context.datamodule, HrrpDataModule):
            raise InputError("the group benchmarks need data=hrrp")
        self.context, self.scenes = context, scenes
        self.data = context.datamodule
        self.recognizers = {name: load_recognizer(context.model_dir, name).to(context.device) for name in methods}
        trained = self.recognizers[methods[0]]
        if (trained.names, trained.radar.range_step_m) != (self.data.names, self.data.radar.range_step_m):
            raise InputError(
                f"the model knows {', '.join(trained.names)} at a range step of {trained.radar.range_step_m:g} m, "
                f"but the data has {', '.join(self.data.names)} at {self.data.radar.range_step_m:g} m"
            )

    def draw(self, case: Case, scenes: int, block: int = 0) -> Scenes:
        seed = np.random.SeedSequence([self.context.seed, case.count, block]).generate_state(1)
        generator = torch.Generator().manual_seed(int(seed[0]))
        library = case.library or self.data.libraries.test
        shares = library.labels.bincount(minlength=len(library.names)).sign().float()
        formation = rows(draw_labels(torch.full((scenes,), case.count), shares, generator), generator)
        views = library.pick(formation.labels.where(formation.labels >= 0, shares.argmax()), generator)
        if case.layout == "paper":
            formation, views = _drive_past(library, formation, views, generator)
        elif case.layout != "rows":
            formation = _spaced(library, formation, views, *SPACINGS[case.layout])
        return observe(library, formation, case.snr_db, self.data.radar, generator, case.looks, views=views)

    def collect(self, case: Case, measure: Callable[[Scenes], pd.DataFrame], scenes: int | None = None) -> pd.DataFrame:
        """The rows that `measure` makes of every block of scenes, from all ranks."""
        scenes = scenes or self.scenes
        starts = range(0, scenes, BLOCK)[self.context.rank :: self.context.world_size]
        mine = {start: measure(self.draw(case, min(BLOCK, scenes - start), start)) for start in starts}
        blocks = {start: table for part in self.context.gather(mine) for start, table in part.items()}
        return pd.concat([blocks[start] for start in sorted(blocks)], ignore_index=True)

    def findings(self, scenes: Scenes) -> Iterator[tuple[str, Findings, float]]:
        """Each method's name, findings and threshold."""
        moments, count = Moments.of_scenes(scenes), int((scenes.formation.labels[0] >= 0).sum())
        for name, recognizer in self.recognizers.items():
            yield name, recognizer.told(count).find(moments), recognizer.threshold

    def rates(self, case: Case, scenes: int | None = None) -> pd.DataFrame:
        """For each method: the rate and its interval, the share of scenes counted right, and of findings rejected."""

        def measure(drawn: Scenes) -> pd.DataFrame:
            tables = []
            for name, found, threshold in self.findings(drawn):
                tally = Tally.of(found, drawn.formation, threshold)
                columns = {"right": tally.right, "chances": tally.chances, "reported": tally.reported}
                findings = np.bincount(found.scene, minlength=len(tally.right))
                tables.append(pd.DataFrame({"method": name, **columns, "findings": findings}))
            return pd.concat(tables)

        summary = []
        for name, each in self.collect(case, measure, scenes).groupby("method", sort=False):
            rate, low, high = ratio_interval(each["right"].to_numpy(), each["chances"].to_numpy())
            counted = (each["reported"] == case.count).mean()
            rejected = 1 - each["reported"].sum() / each["findings"].sum() if each["findings"].any() else 0.0
            summary.append((name, rate, low, high, counted, rejected))
        return pd.DataFrame(summary, columns=["method", "rate", "low", "high", "count_right", "rejected"])


def ratio_interval(hits: np.ndarray, chances: np.ndarray | None = None) -> tuple[float, float, float]:
    """Hits over chances, summed over scenes, with a 95% Clopper-Pearson interval.

    The vehicles of one scene succeed or fail together, so the number of trials is the effective one.
    """
    chances = np.ones(len(hits)) if chances is None else chances
    if not chances.any():
        return np.nan, np.nan, np.nan
    rate = hits.sum() / chances.sum()
    variance = np.square(hits - rate * chances).sum() / chances.sum() ** 2
    trials = min(rate * (1 - rate) / variance, chances.sum()) if variance > 0 else len(hits)
    low = beta.ppf(0.025, rate * trials, (1 - rate) * trials + 1) if rate > 0 else 0.0
    high = beta.ppf(0.975, rate * trials + 1, (1 - rate) * trials) if rate < 1 else 1.0
    return float(rate), float(low), float(high)


def has_paper_scene(library: Library) -> bool:
    return {"truck", "car"} <= set(library.names)


def end_on(library: Library, name: str) -> Tensor:
    """The tenth of this vehicle's views that are narrowest across the beam."""
    views = (library.labels == library.names.index(name)).nonzero()[:, 0]
    return views[extent_m(library.amplitude[views], library.offset_m[views])[:, 1].argsort()[: len(views) // 10 + 1]]


def _spaced(library: Library, formation: Formation, views: Tensor, share: float, gap_m: float) -> Formation:
    touching_m = extent_m(library.amplitude[views], library.offset_m[views])[:, :2, 0].mean(1)
    position_m = formation.position_m.clone()
    position_m[:, 1, 0] = position_m[:, 0, 0] + share * touching_m + gap_m
    return replace(formation, position_m=position_m)


def _drive_past(
    library: Library, formation: Formation, views: Tensor, generator: torch.Generator
) -> tuple[Formation, Tensor]:
    """The car drives along the line of sight, from 10 m short of the truck to 5 m behind it."""
    truck, car = (torch.full((len(views),), library.names.index(name)) for name in ("truck", "car"))
    cars = end_on(library, "car")
    views[:, 0] = library.pick(truck, generator)
    views[:, 1] = cars[torch.randint(len(cars), (len(views),), generator=generator)]
    formation.labels[:, 0], formation.labels[:, 1] = truck, car
    formation.level_db[:, 0], formation.level_db[:, 1] = 0, -WEAKER_DB
    formation.position_m[:, 1, 0] = formation.position_m[:, 0, 0] + uniform(-10, 5, (len(views),), generator)
    return formation, views
