"""Measured scenes through `detect`: walkers, a still room, and one frame with two movers in a cell."""

import logging
import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metaradar.detection.base import Detections, Detector
from metaradar.errors import InputError, whole_number
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.added_targets import AddedTargets, doppler_power
from metaradar.evaluation.detection.counting import rate_interval
from metaradar.evaluation.detection.holding import doppler_distance, equal_pfa_threshold
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup, label_of
from metaradar.evaluation.section import Context, Section
from metaradar.readers.formats.dca1000 import Dca1000Reader
from metaradar.readers.recording import open_recording

log = logging.getLogger(__name__)

WALKERS: dict[str, dict[str, Any]] = {
    "infineon/walking": {},
    "uwb/node-101.npy": {"pulses": 16, "axes": ("pulses", "cells")},
}
ROOM, ONE_FRAME = "infineon/reflectors", "openradar/frame.bin"
MOVER_DB, MOVER_BINS, MOVER_CELLS = 20.0, 3, 2
# The room is scored from this frame. Something small seems to move slowly in cell 9, and shows in its neighbours.
FIRST_FRAME, STIRRING_CELLS = 25, (8, 9, 10)
# +0.58 and -0.82 m/s, at a wavelength of 3.875 mm and a PRF of 5,435 Hz.
PAIR_CELL, PAIR_DOPPLERS = 60, (0.055, -0.078)
# The rates at which each detector's own threshold is checked in the room.
ASKED = (1e-2, 1e-3, 1e-4)
# Detectors are compared on added targets at this PD and this measured rate.
PD, ADDED_PFA, RESAMPLES = 0.8, 1e-2, 500

Row = dict[str, Any]


def strongest_movers(iq: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames whose peak, 3 or more Doppler bins from zero, is 20 dB above the median, and that peak's cells."""
    spectra, pulses = doppler_power(iq), iq.shape[-1]
    peaks = spectra[..., abs(np.fft.fftfreq(pulses, 1 / pulses)) >= MOVER_BINS].max(-1)
    frame = (peaks.max(1) > 10 ** (MOVER_DB / 10) * np.median(spectra)).nonzero()[0]
    return frame, peaks.argmax(1)[frame]


class _InRoom(NamedTuple):
    """A detector's statistic `[frames, antennas, cells]` in the still room, and the support that each antenna had."""

    detector: Detector
    statistic: np.ndarray
    supports: Sequence[np.ndarray | None]


class RealScenes(Benchmark):
    """The first detector is the subject. Added targets try every variant of the others; the rest takes their first.

    Args:
        data_dir: Holds `infineon/walking`, `infineon/reflectors`, `uwb/node-101.npy` and `openradar/frame.bin`.
        pfa: Asked when looking for the movers.
        targets: How many to add. 0 leaves that part out.
        frames: Most frames to read of each recording.
    """

    def __init__(
        self,
        detectors: Lineup,
        data_dir: str,
        pfa: float = 1e-4,
        targets: int = 240,
        frames: int = 1000,
    ) -> None:
        check_lineup(detectors)
        self.folder = Path(str(data_dir))
        if missing := [name for name in (*WALKERS, ROOM, ONE_FRAME) if not (self.folder / name).exists()]:
            raise InputError(f"data_dir {self.folder} lacks {', '.join(missing)}")
        self.detectors, self.pfa = detectors, pfa
        self.targets, self.frames = whole_number("targets", targets, 0), whole_number("frames", frames, FIRST_FRAME + 1)

    def run(self, context: Context) -> Section:
        detectors = build_detectors(self.detectors, self.pfa, context, variants=False)
        room = [np.ascontiguousarray(each) for each in self._read(ROOM, channel="all").swapaxes(0, 1)]
        if len(room[0]) <= FIRST_FRAME:
            raise InputError(f"{self.folder / ROOM} needs more than {FIRST_FRAME} frames, and has {len(room[0])}")
        variants = build_detectors(self.detectors, self.pfa, context)
        variants = {name: each for name, each in variants.items() if self.targets or name.endswith("/0")}
        judged = {name: _in_room(label_of(name), detector, room) for name, detector in variants.items()}
        quiet = {name: each for name, each in judged.items() if each}
        rates = [self._false_alarms(label_of(name), quiet[name].statistic) for name in quiet if name.endswith("/0")]
        tables = {
            "movers": [row for name in WALKERS for row in self._movers(name, detectors)],
            "pfa": [row for rows in rates for row in rows],
            "added": self._added(room, quiet, context) if self.targets and next(iter(variants)) in quiet else [],
            "pair": self._pair(detectors),
        }
        return self._section({key: pd.DataFrame(rows) for key, rows in tables.items() if rows})

    def _read(self, name: str, **settings: Any) -> np.ndarray:
        recording = open_recording(self.folder / name, **settings)
        return recording.read(0, min(self.frames, recording.shape[0]))

    def _movers(self, recording: str, detectors: dict[str, Detector]) -> list[Row]:
        iq, rows = self._read(recording, **WALKERS[recording]), []
        frame, cell = strongest_movers(iq)
        near = abs(np.arange(iq.shape[1]) - cell[:, None]) <= MOVER_CELLS
        for name, detector in detectors.items():
            if not len(frame) or not (result := _judged(name, detector, recording, iq)):
                continue
            found = (result.detected[frame] & near).any(1).mean()
            row = {"recording": recording.removesuffix(".npy"), "detector": name, "frames": len(frame), "found": found}
            rows.append(row | {"cells_hit": result.detected.mean(), "rows_per_frame": len(result.targets) / len(iq)})
        return rows

    def _false_alarms(self, name: str, statistic: np.ndarray) -> list[Row]:
        """From `[frames, antennas, cells]`. A frame's antennas and cells are not independent, so it is one set."""
        rows = []
        for cells, own in (("all", statistic), ("still", np.delete(statistic, STIRRING_CELLS, -1))):
            own = own[~np.isnan(own).all((1, 2))]
            for pfa in ASKED if len(own) else ():
                alarms = (own > Detector.threshold_for(pfa)).sum((1, 2))
                ratio, low, high = np.array(rate_interval(alarms, own[0].size)) / pfa
                counts = {"alarms": int(alarms.sum()), "expected": own.size * pfa}
                rows.append({"detector": name, "cells": cells, "asked_pfa": pfa} | counts)
                rows[-1] |= {"ratio": ratio, "low": low, "high": high}
        return rows

    def _added(self, room: list[np.ndarray], variants: dict[str, _InRoom], context: Context) -> list[Row]:
        random, sets = np.random.default_rng(context.seed), list[AddedTargets]()
        cells = np.setdiff1d(np.arange(1, room[0].shape[1] - 1), (STIRRING_CELLS[0] - 1, *STIRRING_CELLS))
        while left := self.targets - sum(len(each.frame) for each in sets):
            sets.append(AddedTargets.draw(room[len(sets) % len(room)], FIRST_FRAME, cells, left, random))
        own = {}
        for name in context.share(list(variants), "Added targets"):
            detector, statistic, supports = variants[name]
            still = np.delete(statistic, STIRRING_CELLS, -1)
            threshold = equal_pfa_threshold(still[~np.isnan(still)], ADDED_PFA)
            own[name] = np.concatenate(
                [each.needed_snr_db(detector, threshold, support) for each, support in zip(sets, cycle(supports))]
            )
        gathered = dict(context.joined(own.items()))

        # Row 0 is the targets as they are, and the rest resample them, alike for every detector.
        drawn = np.vstack([np.arange(self.targets), random.integers(self.targets, size=(RESAMPLES, self.targets))])
        needed = {name: np.nanquantile(gathered[name][drawn], PD, 1, method="inverted_cdf") for name in variants}
        best: dict[str, str] = {}
        for name in sorted(variants, key=lambda name: needed[name][0]):
            best.setdefault(label_of(name), name)
        subject, rows = needed[best[label_of(next(iter(variants)))]], []
        for label in dict.fromkeys(map(label_of, variants)):
            snr_db = needed[best[label]]
            with np.errstate(invalid="ignore"):
                gain_db = snr_db - subject
            row = {"detector": label, "variant": int(best[label].rpartition("/")[2])}
            rows.append(row | _with_interval("snr_db", snr_db) | _with_interval("subject_gain_db", gain_db))
        return rows

    def _pair(self, detectors: dict[str, Detector]) -> list[Row]:
        iq, rows = self._read(ONE_FRAME, reader=Dca1000Reader(samples=128, chirps=128, lanes=2, transmitters=2)), []
        for name, detector in detectors.items():
            if not (result := _judged(name, detector, ONE_FRAME, iq)):
                rows.append({"detector": name, "judged": False, "movers_found": 0, "rows": 0})
                continue
            listed = result.targets
            doppler = listed.doppler[(listed.cell - PAIR_CELL).abs() <= 1].to_numpy()
            found = sum(bool((doppler_distance(doppler, own) <= 2 / iq.shape[-1]).any()) for own in PAIR_DOPPLERS)
            rows.append({"detector": name, "judged": True, "movers_found": found, "rows": len(listed)})
        return rows

    def _section(self, tables: dict[str, pd.DataFrame]) -> Section:
        subject, metrics = tables["pair"].detector[0], {}
        for row in tables["movers"].itertuples() if "movers" in tables else []:
            metrics[f"{row.detector}/found_in_{row.recording.replace('/', '_')}"] = row.found
        for row in tables["pfa"].itertuples() if "pfa" in tables else []:
            metrics[f"{row.detector}/pfa_ratio_in_{row.cells}_cells_at_{row.asked_pfa:g}"] = row.ratio
        if "added" in tables:
            metrics[f"{subject}/added_snr_db"] = tables["added"].snr_db[0]
            metrics[f"{subject}/added_gain_db"] = tables["added"].subject_gain_db[1:].min()
        metrics[f"{subject}/pair_found"] = tables["pair"].movers_found[0]
        return Section(
            "Measured scenes",
            f"The strongest mover is the peak of a mean-subtracted, Hann-windowed Doppler spectrum, {MOVER_BINS} or "
            f"more bins from zero, in frames where it is {MOVER_DB:g} dB above the noise: a rule's label, not a "
            f"person's. Found means a hit within {MOVER_CELLS} cells at Pfa {self.pfa:g}. The ratio is measured over "
            f"asked Pfa in the still room, on all antennas, from frame {FIRST_FRAME}. Something small seems to move in "
            f"its cell 9, so the rows for still cells leave out cells {STIRRING_CELLS[0]} to {STIRRING_CELLS[-1]}. "
            f"{self.targets} steady targets are added to the still cells through the Hann range response, one frame "
            f"each. Their SNR is for PD {PD} at a measured Pfa of {ADDED_PFA:g}: the peak in one pulse over the "
            f"cell's noise. The pair are the two movers in cell {PAIR_CELL} of a single frame. Intervals are 95%. "
            "A detector that refuses the room as too short is given another antenna's recording as its support.",
            metrics={f"recordings/{key}": value for key, value in metrics.items() if math.isfinite(value)},
            tables={f"recordings_{key}": table for key, table in tables.items()},
            headline=f"recordings_{next(iter(tables))}",
        )


def _in_room(name: str, detector: Detector, room: list[np.ndarray]) -> _InRoom | None:
    """A detector that needs more references than one antenna's frames give takes them from the next antenna."""
    choices: list[Sequence[np.ndarray | None]] = [[None] * len(room), room[1:] + room[:1]]
    for supports in choices[: len(room)]:
        try:
            results = [detector.detect(iq, support) for iq, support in zip(room, supports, strict=True)]
        except InputError as error:
            given = "without" if supports[0] is None else "with"
            log.warning("%s does not judge %s %s a support: %s", name, ROOM, given, error)
        else:
            return _InRoom(detector, np.stack([result.statistic[FIRST_FRAME:] for result in results], 1), supports)
    return None


def _judged(name: str, detector: Detector, recording: str, iq: np.ndarray) -> Detections | None:
    """None if the recording is too short for this detector's references."""
    try:
        return detector.detect(iq)
    except InputError as error:
        log.warning("%s is left out on %s: %s", name, recording, error)
        return None


def _with_interval(name: str, values: np.ndarray) -> dict[str, float]:
    """From the value itself, followed by its resamples. They may be infinite."""
    low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}
