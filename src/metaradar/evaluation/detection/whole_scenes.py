"""Random whole scenes through `detect`: the targets that a detector holds, its false alarms and its range error."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from torch import Generator

from metaradar.detection.base import Detector
from metaradar.errors import InputError, whole_number
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.bounds import clopper_pearson, ratio_interval
from metaradar.evaluation.detection.holding import HELD_SHARE, SETTLING_FRAMES, Holding, Truth
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.choices import Choices
from metaradar.simulation.faults import Faults
from metaradar.simulation.random_scenes import RandomScene, draw_random_scene

FEWEST_CELLS, FEWEST_PULSES, SCENES_PER_SEED, RESAMPLES = 12, 16, 10**6, 500
STRONG_DB = 20.0
# Settings that only qualify another fault.
_QUALIFIERS = ("interference_db", "burst_pulses", "step_frame")

Row = dict[str, Any]


def benchmark_scene(
    scene_seed: int,
    frames: int = 40,
    most_cells: int = 512,
    most_pulses: int = 256,
    sea: bool = False,
    swell: bool = False,
) -> RandomScene:
    """The scene that a row of the benchmark's tables names. Its cells and pulses are log-uniform."""
    generator = Generator().manual_seed(scene_seed)
    choose = Choices(generator)
    cells, pulses = choose.log_uniform(FEWEST_CELLS, most_cells), choose.log_uniform(FEWEST_PULSES, most_pulses)
    return draw_random_scene(generator, frames, round(cells), round(pulses), sea=sea, swell=swell)


class WholeScenes(Benchmark):
    """The first detector is the subject, and the others are the rivals whose targets it should hold.

    Args:
        scenes: How many. Runs with different seeds share none, so their counts can be added.
        pfa: Asked of every detector, and the measured rate at which they are compared.
        asked: Rates at which each detector's own threshold is checked.
        only_held: Leave out the scenes in which no rival holds a target. The share held at an equal Pfa stays the same,
            in a fifth of the time, but the other figures are then for those scenes alone.
        sea: Put every scene on a sea whose cells burst each on its own, which few are otherwise.
        swell: Put every scene on a swell, which none is otherwise.
    """

    def __init__(
        self,
        detectors: Lineup,
        scenes: int = 1000,
        frames: int = 40,
        most_cells: int = 512,
        most_pulses: int = 256,
        pfa: float = 1e-3,
        asked: Sequence[float] = (1e-3, 1e-4),
        only_held: bool = False,
        sea: bool = False,
        swell: bool = False,
    ) -> None:
        check_lineup(detectors)
        for name, size, least in (
            ("scenes", scenes, 1),
            ("frames", frames, 2 * SETTLING_FRAMES),
            ("most_cells", most_cells, FEWEST_CELLS),
            ("most_pulses", most_pulses, FEWEST_PULSES),
        ):
            whole_number(name, size, least, SCENES_PER_SEED)
        if not isinstance(asked, Sequence) or not all(isinstance(rate, float) and 0 < rate < 1 for rate in asked):
            raise InputError(f"asked must be a list of rates above 0 and below 1, got {asked!r}")
        if sea and swell:
            raise InputError("choose sea or swell, not both")
        self.detectors, self.scenes, self.pfa, self.asked = detectors, scenes, pfa, asked
        self.sizes, self.only_held, self.water = (frames, most_cells, most_pulses), only_held, (sea, swell)

    def run(self, context: Context) -> Section:
        detectors = build_detectors(self.detectors, self.pfa, context, variants=False)
        first = (context.seed + 1) * SCENES_PER_SEED
        seeds = context.share(range(first, first + self.scenes), "Scenes")
        scored = context.joined(self._score(seed, detectors) for seed in seeds)
        scored = sorted((each for each in scored if each[0]), key=lambda each: each[0][0]["scene_seed"])
        scenes, targets = (pd.DataFrame([row for rows in part for row in rows]) for part in zip(*scored, strict=True))
        subject, *rivals = detectors
        tables = {"pfa": self._false_alarms(scenes), "by_scene": scenes}
        if len(targets):
            tables |= {"range_error": _range_errors(targets, list(detectors)), "by_target": targets}
            if rivals:
                tables = _held(targets, subject, rivals) | tables
        return self._section(tables, subject)

    def _score(self, seed: int, detectors: dict[str, Detector]) -> tuple[list[Row], list[Row]]:
        """A row for each detector, and one for each target that can be scored."""
        scene = benchmark_scene(seed, *self.sizes, *self.water)
        truth, about = Truth(scene), {"scene_seed": seed} | _described(scene)
        subject, *rivals = detectors
        # The first scene always counts, so that a short run has a table.
        skippable = self.only_held and seed % SCENES_PER_SEED > 0
        if skippable and not truth.scorable.any():
            return [], []
        results = {name: Holding.measure(detectors[name], scene, truth) for name in rivals}
        if skippable and not any((each.found["equal"] >= HELD_SHARE).any() for each in results.values()):
            return [], []
        results = {subject: Holding.measure(detectors[subject], scene, truth)} | results
        scenes = [
            about
            | {"detector": name, "threshold": result.threshold, "trials": len(result.quiet)}
            | {f"alarms_at_{pfa:g}": int((result.quiet > Detector.threshold_for(pfa)).sum()) for pfa in self.asked}
            | {"other_rows": result.other_rows, "multipath": "walker" in scene.target_kind}
            for name, result in results.items()
        ]
        targets = []
        for index in truth.scorable.nonzero()[0].tolist():
            row = about | _described_target(scene, truth, index)
            for name, result in results.items():
                for basis, found in result.found.items():
                    row[f"{name}_found_{basis}"] = found[index]
                    row[f"{name}_by_chance_{basis}"] = result.by_chance[basis][index]
                errors = result.range_error[index][~np.isnan(result.range_error[index])]
                row[f"{name}_listed_frames"], row[f"{name}_squared_error"] = len(errors), np.square(errors).sum()
            targets.append(row)
        return scenes, targets

    def _false_alarms(self, scenes: pd.DataFrame) -> pd.DataFrame:
        faults = scenes.faults.str.split()
        groups = {"all": np.ones(len(scenes), bool)}
        for column, label in (("background", "background"), ("range_response", "range response")):
            groups |= {f"{label}: {value}": scenes[column] == value for value in sorted(set(scenes[column]))}
        for fault in sorted(set(faults.explode())):
            groups[f"fault: {fault}"] = faults.map(lambda names, fault=fault: fault in names)
        rows = []
        for group, inside in groups.items():
            for name, own in scenes[inside].groupby("detector", sort=False):
                for pfa in self.asked:
                    ratio = _ratio_over_scenes(own[f"alarms_at_{pfa:g}"].to_numpy(), own.trials.to_numpy() * pfa)
                    rows.append({"group": group, "detector": name, "asked_pfa": pfa, "scenes": len(own)} | ratio)
        return pd.DataFrame(rows, columns=["group", "detector", "asked_pfa", "scenes", "ratio", "low", "high"])

    def _section(self, tables: dict[str, pd.DataFrame], subject: str) -> Section:
        metrics = {}
        for row in tables["held"].itertuples() if "held" in tables else []:
            metrics[f"{subject}/held_of_{row.rival}_at_{row.pfa}_pfa"] = row.share
        for row in tables["pfa"].query("group == 'all'").itertuples():
            metrics[f"{row.detector}/pfa_ratio_at_{row.asked_pfa:g}"] = row.ratio
        for row in tables["range_error"].itertuples() if "range_error" in tables else []:
            if row.range_response == "all":
                metrics[f"{row.detector}/range_error_cells_{row.strong_in}"] = row.rms_cells
        frames, cells, pulses = self.sizes
        return Section(
            "Random whole scenes",
            f"{self.scenes} scenes of {frames} frames, {FEWEST_CELLS} to {cells} cells and {FEWEST_PULSES} to {pulses} "
            f"pulses, with faults. A moving target is held if it is found, near its cell and Doppler, in "
            f"{HELD_SHARE:.0%} of the frames from the tenth after it appears. For an equal Pfa, each detector's "
            f"threshold is raised in each scene until no more than {self.pfa:g} of that scene without its targets "
            "exceeds it; for the asked Pfa it is left alone. A rival does not hold a target that it also finds in "
            "half of the frames without it. The ratio is measured over asked Pfa without targets, with a 95% "
            f"bootstrap interval over scenes. Range errors are for points that cross cells, of {STRONG_DB:g} dB or "
            "more at the optimal filter's output or in one pulse.",
            metrics={f"scenes/{key}": value for key, value in metrics.items() if np.isfinite(value)},
            tables={f"scenes_{key}": table for key, table in tables.items()},
            headline=f"scenes_{next(iter(tables))}",
        )


def _described(scene: RandomScene) -> Row:
    receiver, none = scene.receiver, Faults()
    names = [each.name for each in fields(Faults) if each.name not in _QUALIFIERS]
    faults = [name for name in names if getattr(receiver.faults, name) != getattr(none, name)]
    response = "oversampled" if receiver.oversampling > 1 else "window"
    return {
        "cells": scene.iq.shape[1],
        "pulses": scene.iq.shape[2],
        "background": scene.kind,
        "range_response": "none" if receiver.independent_cells else response,
        "window": receiver.window,
        "oversampling": receiver.oversampling,
        "faults": " ".join(faults) or "none",
    }


def _described_target(scene: RandomScene, truth: Truth, index: int) -> Row:
    frames = truth.scored[index].nonzero()[0]
    position, middle = truth.position[index], frames[len(frames) // 2]
    return {
        "target": index,
        "kind": scene.target_kind[index],
        "length": int(scene.target_length[index]),
        "snr_db": float(scene.target_snr_db[index]),
        "output_snr_db": float(scene.target_output_snr_db[index]),
        "first_frame": int(scene.target_present[index].nonzero()[0]),
        "scored_frames": len(frames),
        "position": position[middle],
        "travel_cells": position[frames[-1]] - position[frames[0]],
        "doppler": truth.doppler[index, middle],
        "spread": float(scene.echo_spread[index]),
    }


def _held(targets: pd.DataFrame, subject: str, rivals: list[str]) -> dict[str, pd.DataFrame]:
    """The share of each rival's targets that the subject holds, and the targets that it loses."""
    rows, lost = [], []
    for rival in rivals:
        for basis in ("equal", "asked"):
            own, other = (targets[f"{name}_found_{basis}"] >= HELD_SHARE for name in (subject, rival))
            other &= targets[f"{rival}_by_chance_{basis}"] < 0.5
            count, both = int(other.sum()), int((own & other).sum())
            share = both / count if count else np.nan
            low, high = clopper_pearson(share, count) if count else (np.nan, np.nan)
            counts = {"targets": len(targets), "subject_holds": int(own.sum()), "rival_holds": count, "both": both}
            rows.append({"rival": rival, "pfa": basis} | counts | {"share": share, "low": low, "high": high})
            missed = targets[other & ~own]
            found = {"found": missed[f"{subject}_found_{basis}"], "rival_found": missed[f"{rival}_found_{basis}"]}
            lost.append(missed.loc[:, :"spread"].assign(rival=rival, pfa=basis, **found))
    return {"held": pd.DataFrame(rows), "lost": pd.concat(lost)}


def _range_errors(targets: pd.DataFrame, detectors: list[str]) -> pd.DataFrame:
    crossing, rows = targets[(targets.kind == "point") & (targets.travel_cells.abs() >= 1)], []
    for strong_in, column in (("output", "output_snr_db"), ("pulse", "snr_db")):
        # Per pulse is over the noise alone, so the target must stand as far above the clutter too.
        strong = crossing[(crossing[column] >= STRONG_DB) & (crossing.output_snr_db >= STRONG_DB)]
        for response, own in [("all", strong), *strong.groupby("range_response")]:
            for name in detectors:
                if listed := own[f"{name}_listed_frames"].sum():
                    rms_cells = (own[f"{name}_squared_error"].sum() / listed) ** 0.5
                    rows.append((name, strong_in, response, len(own), listed / own.scored_frames.sum(), rms_cells))
    return pd.DataFrame(rows, columns=["detector", "strong_in", "range_response", "targets", "listed", "rms_cells"])


def _ratio_over_scenes(alarms: np.ndarray, expected: np.ndarray) -> dict[str, float]:
    low, high = ratio_interval(alarms, expected, RESAMPLES)
    return {"ratio": alarms.sum() / expected.sum() if expected.any() else np.nan, "low": low, "high": high}
