"""Scores on measured recordings: false alarms, added targets, and targets from a truth table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Generator, Tensor
from torch.nn.functional import max_pool1d

from metaradar.data.measured import MeasuredData
from metaradar.detection.base import Detector
from metaradar.dsp.doppler import power, steering
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup, label_of
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.draws import phasors, uniform
from metaradar.simulation.trials import Trials

BLOCK_FRAMES, RESAMPLES = 50, 200
HISTORY, MOST_WINDOWS, MOST_CELLS = 100, 500, 32
# The subject's model serves this many frames, as in a stream. Its rivals adapt anew for every frame.
SUBJECT_FRAMES = 5


def _resampled_blocks(count: int, generator: Generator) -> Tensor:
    """Indices `[RESAMPLES, about count]` that draw runs of samples with replacement."""
    length = min(BLOCK_FRAMES, count)
    starts = torch.randint(count - length + 1, (RESAMPLES, count // length, 1), generator=generator)
    return (starts + torch.arange(length)).flatten(1)


def _with_interval(name: str, value: Tensor, resampled: Tensor) -> dict[str, float]:
    low, high = np.quantile(resampled.numpy(), [0.025, 0.975])
    return {name: float(value), f"{name}_low": low, f"{name}_high": high}


class MeasuredScores(Benchmark):
    """Scores the part of each recording that neither trains nor validates. The first detector is the subject.

    Args:
        recordings: By default the run's own data.
        pfa: The measured rate at which detectors are compared.
        asked: Rates at which each detector's own threshold is checked.
    """

    def __init__(
        self,
        detectors: Lineup,
        recordings: Sequence[MeasuredData] = (),
        pfa: float = 1e-2,
        asked: Sequence[float] = (1e-2, 1e-3),
        name: str = "measured",
    ) -> None:
        check_lineup(detectors)
        self.detectors, self.recordings, self.pfa, self.asked, self.name = detectors, recordings, pfa, asked, name

    @torch.no_grad()
    def run(self, context: Context) -> Section:
        detectors = build_detectors(self.detectors, self.pfa, context)
        rows: dict[str, list[dict[str, Any]]] = {"pfa": [], "added": [], "truth": []}
        for data in self.recordings or [context.datamodule]:
            if not isinstance(data, MeasuredData):
                raise InputError("this benchmark scores a recording: set data=measured and data.input")
            for index, (name, detector) in enumerate(detectors.items()):
                generator = Generator().manual_seed(context.seed)
                found = self._streamed(data, detector, generator)
                if not data.targets.any():
                    found["added"] = self._added(data, detector, 1 if index else SUBJECT_FRAMES, generator)
                for key, each in found.items():
                    rows[key] += [{"recording": data.name, "detector": label_of(name), **row} for row in each]
        return self._section({key: pd.DataFrame(found) for key, found in rows.items() if found})

    def _streamed(self, data: MeasuredData, detector: Detector, generator: Generator) -> dict[str, Any]:
        support = None if data.support is None else data.support[: data.first_scored(data.support)]
        scored = slice(data.first_scored(data.iq), None)
        statistic, targets = detector.detect(data.iq, support).statistic[scored], data.targets[scored]
        if data.support is not None and support is not None:
            quiet = detector.detect(data.support[len(support) :], support).statistic.T.flatten()
        else:
            quiet = statistic.T[max_pool1d(targets.float(), 3, 1, 1).T == 0]
        quiet = quiet[~quiet.isnan()]
        if len(quiet) * self.pfa < 1:
            raise InputError(f"{data.name} has {len(quiet)} scored clutter frames, too few for a Pfa of {self.pfa:g}")
        quiet = quiet[:: math.ceil(len(quiet) / 1e5)]
        resampled, found = quiet[_resampled_blocks(len(quiet), generator)], {"pfa": [], "truth": []}  # type: ignore[var-annotated]
        for asked in self.asked:
            ratios = ((each > Detector.threshold_for(asked)).float().mean(-1) / asked for each in (quiet, resampled))
            found["pfa"].append({"asked_pfa": asked, "trials": len(quiet), **_with_interval("ratio", *ratios)})
        if targets.any():
            hits = statistic.T[targets.T]
            again = hits[_resampled_blocks(len(hits), generator)] > resampled.quantile(1 - self.pfa, 1)[:, None]
            detected = (hits > quiet.quantile(1 - self.pfa)).float().mean()
            found["truth"].append(_with_interval("pd", detected, again.float().mean(1)))
        return found

    def _added(
        self, data: MeasuredData, detector: Detector, tests: int, generator: Generator
    ) -> list[dict[str, float]]:
        """The SCNR for PD 0.8, in the middle cells, with a target in the scored frame only."""
        iq = data.iq[:, max(0, data.iq.shape[1] - MOST_CELLS) // 2 :][:, :MOST_CELLS].to(detector.device)
        first, (frames, cells, pulses) = data.first_scored(iq), iq.shape
        history = min(first, max(HISTORY, 2 * pulses))
        first += -first % SUBJECT_FRAMES
        runs = (frames - first) // SUBJECT_FRAMES
        run = torch.randperm(cells * runs, generator=generator)[:MOST_WINDOWS].sort().values[:, None]
        start = first + run % runs * SUBJECT_FRAMES + torch.arange(0, SUBJECT_FRAMES, tests)
        start, cell = (each.flatten().to(iq.device) for each in torch.broadcast_tensors(start, run // runs))
        windows = iq[start[:, None] + torch.arange(-history, tests, device=iq.device), cell[:, None], None]
        past, tested = windows[:, :history], windows[:, history:]
        score = detector.prepare(Trials(past, past[:, :, 0].flip(1), tested, iq, start, cell))
        count = len(windows) * tests
        echo = steering(uniform(generator, count), pulses) * phasors(generator, count, 1)
        echo = (echo * power(iq[first:]).mean().sqrt().cpu()).view(-1, tests, 1, pulses).to(detector.device)
        levels_db = torch.arange(-60.0, 31.0, 2)
        quiet = score(None).flatten().cpu()
        loud = torch.stack([score(echo * 10 ** (level / 20)).flatten().cpu() for level in levels_db])

        def needed(rows: Tensor) -> float:
            pd_rising = (loud[:, rows] > quiet[rows].quantile(1 - self.pfa)).float().mean(1).cummax(0).values
            return float(np.interp(0.8, pd_rising + 1e-6 * torch.arange(len(loud)), levels_db, right=math.inf))

        again = torch.tensor([needed(rows) for rows in _resampled_blocks(count, generator)])
        return [_with_interval("scnr_db", torch.tensor(needed(torch.arange(count))), again.clamp(max=99))]

    def _section(self, tables: dict[str, pd.DataFrame]) -> Section:
        keys, metrics = ["recording", "detector"], {}
        rates = tables["pfa"] = tables["pfa"].drop_duplicates([*keys, "asked_pfa"])
        for (name, asked), own in rates.groupby(["detector", "asked_pfa"], sort=False):
            metrics[f"{name}/pooled_ratio_at_{asked:g}"] = np.average(own.ratio, weights=own.trials)
        if "truth" in tables:
            tables["truth"] = tables["truth"].loc[tables["truth"].groupby(keys, sort=False).pd.idxmax()]
            metrics |= {f"{name}/pd": value for name, value in tables["truth"].groupby("detector").pd.mean().items()}
        if "added" in tables:
            tables["added"] = tables["added"].loc[tables["added"].groupby(keys, sort=False).scnr_db.idxmin()]
            needed, subject = tables["added"].set_index(keys).scnr_db.unstack(), rates.detector.iloc[0]
            for rival in needed.drop(columns=subject):
                metrics[f"{subject}/mean_gain_over_{rival}_db"] = (needed[rival] - needed[subject]).mean()
            if needed.shape[1] > 1:
                metrics[f"{subject}/mean_gain_db"] = (needed.drop(columns=subject).min(axis=1) - needed[subject]).mean()
        return Section(
            "Measured recordings",
            f"Detectors are compared at a measured Pfa of {self.pfa:g}, set on the scored clutter itself. Added "
            "targets are Swerling 0, at uniform Doppler, in the scored frame only; their SCNR is for PD 0.8. The "
            "ratio is measured over asked Pfa when the whole recording is streamed. Intervals are 95%, by block "
            "bootstrap.",
            metrics={f"{self.name}/{key}": value for key, value in metrics.items()},
            tables={f"{self.name}_{key}": table for key, table in tables.items()},
            headline=f"{self.name}_{list(tables)[-1]}",
        )
