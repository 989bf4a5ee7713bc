"""What several antennas give: gain, the accuracy of the angle, and the false-alarm rate."""

import copy
import math
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression

from metaradar.detection.base import Detector
from metaradar.dsp.antennas import Antennas, as_antennas
from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import LEAST_ALARMS, rate_interval
from metaradar.evaluation.detection.holding import doppler_distance
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup
from metaradar.evaluation.section import Context, Section
from metaradar.simulation.array_scene import ArrayScene
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene

# Frames that a stream learns from, and then those of one trial, which end before the default learns again.
_HISTORY, _TRIAL_FRAMES = 26, 4
# Targets are this many cells apart, and step through so many Dopplers that none hides another among its references.
_SPACING, _DOPPLERS = 6, 7
_WIDEST_DEG, _PD = 60, 0.8
# An error of this many bounds is a choice of the wrong lobe, which the bound knows nothing of.
_OUTLIER_BOUNDS = 6
_GAIN_SNR_DB, _LOOSEST_PFA = (10, 20), 1e-3


def sine_bound(antennas: Antennas, sines: np.ndarray, snr: np.ndarray) -> np.ndarray:
    """The Cramer-Rao bound on the standard deviation of the first of `sines` `[targets, 2]`, at a known Doppler.

    For a unit steering vector `a` with derivatives `D`, Fisher's information is `2 snr Re(D^H (I - a a^H) D)`.
    """
    step, still = 1e-6, np.zeros(len(sines))
    vector = antennas.steering(sines, still)[..., None]
    slopes = (np.stack([antennas.steering(sines + each, still) for each in step * np.eye(2)], -1) - vector) / step
    slopes -= vector @ (vector.conj().swapaxes(1, 2) @ slopes)
    information = 2 * snr[:, None, None] * (slopes.conj().swapaxes(1, 2) @ slopes).real
    return np.sqrt(np.linalg.pinv(information)[:, 0, 0])  # type: ignore[no-any-return]


class AntennaBenchmark(Benchmark):
    """Scores `Stream.push` on steady targets of random direction and Doppler in noise, and on target-free clutter.

    Args:
        arrays: Settings of `antennas` by name.
        backgrounds: By name, a `clutter`, with `angle_deg` and `spread_deg` as in `ArrayScene`.
        pfas: Rates at which the gain is read, and false alarms are counted if there are trials enough.
        snrs_db: After integration over pulses and antennas, where the angle is scored.
        targets: For each gain; half as many for each angle.
        most_trials: Cells and frames of each background.
        name: Starts the names of its tables and metrics.
    """

    def __init__(
        self,
        detectors: Lineup,
        arrays: Mapping[str, Any],
        backgrounds: Mapping[str, Mapping[str, Any] | None],
        pfas: Sequence[float] = (1e-3, 1e-4, 1e-6),
        snrs_db: Sequence[float] = (15, 25, 40),
        targets: int = 4000,
        most_trials: float = 5e5,
        frames: int = 100,
        cells: int = 96,
        pulses: int = 32,
        name: str = "antennas",
    ) -> None:
        if not all(0 < pfa < 1 for pfa in pfas) or min(targets, most_trials) < 1 or cells < 2 * _SPACING:
            raise InputError(f"pfas must be between 0 and 1, counts 1 or more, and cells {2 * _SPACING} or more")
        check_lineup(detectors)
        self.arrays = {str(label): as_antennas(each) for label, each in arrays.items() if each is not None}
        self.backgrounds = {str(label): each for label, each in backgrounds.items() if each is not None}
        self.detectors, self.pfas, self.snrs_db, self.name = detectors, pfas, snrs_db, name
        self.targets, self.frames, self.cells, self.pulses = targets, frames, cells, pulses
        self.sets = max(1, int(most_trials // (frames * cells)))

    def run(self, context: Context) -> Section:
        detectors, own = build_detectors(self.detectors, _LOOSEST_PFA, context, variants=False), []
        for name, label in list(product(detectors, self.arrays))[context.rank :: context.world_size]:
            seed = np.random.SeedSequence(context.seed, spawn_key=(zlib.crc32(label.encode()),))
            arguments = detectors[name], self.arrays[label], np.random.default_rng(seed)
            parts = {"gain": self._gains, "angle": self._angle_errors, "pfa": self._rates}
            own += [
                (kind, {"detector": name, "antennas": label, **row})
                for kind, part in parts.items()
                for row in part(*arguments)
            ]
        rows = [each for share in context.gather(own) for each in share]
        tables = {
            f"{self.name}_{kind}": pd.DataFrame([row for its, row in rows if its == kind])
            for kind in dict.fromkeys(kind for kind, _ in rows)
        }
        return Section(
            "Several antennas",
            f"Gain is the fall in one antenna's SNR that gives a PD of {_PD}, at the same asked Pfa. The angle's rms "
            "error is over the Cramer-Rao bound, among the targets that were detected. Targets are within "
            f"{_WIDEST_DEG} degrees of broadside. False alarms are over the rate asked, with 95% intervals.",
            metrics={
                f"{key}/{end}_{column}": table[column].agg(end)
                for key, table in tables.items()
                for column in table.columns.intersection(["gain_db", "over_bound", "ratio"])
                for end in ("min", "max")
            },
            tables=tables,
            headline=f"{self.name}_gain",
        )

    def _gains(self, detector: Detector, antennas: Antennas, random: np.random.Generator) -> list[dict]:
        one, all_of_them = (
            self._trials(detector, each, self.targets, _GAIN_SNR_DB, random) for each in (Antennas.line(1), antennas)
        )
        limit_db = 10 * math.log10(np.mean(all_of_them.array_gain))
        return [
            {"pfa": pfa, "gain_db": limit_db + _needed_db(one, pfa) - _needed_db(all_of_them, pfa)} for pfa in self.pfas
        ]

    def _angle_errors(self, detector: Detector, antennas: Antennas, random: np.random.Generator) -> list[dict]:
        rows = []
        for snr_db in self.snrs_db:
            trials = self._trials(detector, antennas, self.targets // 2, (snr_db, snr_db), random)
            found = trials.dropna(subset="angle_deg")
            sines = np.stack([found.sine, np.zeros(len(found))], 1)
            across = np.sin(np.radians(found.angle_deg)) * np.cos(np.radians(found.get("elevation_deg", 0)))
            errors = (across - found.sine) / sine_bound(antennas, sines, 10 ** (found.snr_db.to_numpy() / 10))
            far = errors.abs() > _OUTLIER_BOUNDS
            rows.append({"snr_db": snr_db, "over_bound": (errors**2).mean() ** 0.5, "found": len(found) / len(trials)})
            rows[-1] |= {"outliers": far.mean(), "without_outliers": (errors[~far] ** 2).mean() ** 0.5}
        return rows

    def _trials(
        self,
        detector: Detector,
        antennas: Antennas,
        count: int,
        snr_db: tuple[float, float],
        random: np.random.Generator,
    ) -> pd.DataFrame:
        """One row for each target: its truth, its cell's statistic, and the angles of the row that lists it."""

        def noise(frames: int) -> np.ndarray:
            shape = frames, antennas.channels, self.cells, 2 * self.pulses
            return random.standard_normal(shape, np.float32).view(np.complex64) / 2**0.5

        warm, parts, each = detector.stream(antennas=antennas), [], self.cells // _SPACING
        warm.push(noise(_HISTORY))
        frame, slot = np.divmod(np.arange(_TRIAL_FRAMES * each), each)
        widest = math.radians(min(_WIDEST_DEG, antennas.field_deg / 1.5))
        for _ in range(math.ceil(max(count, 1) / len(frame))):
            cell = _SPACING * slot + random.permutation(_SPACING)[frame]
            doppler = (slot / _DOPPLERS + random.random(_TRIAL_FRAMES)[frame]) % 1 - 0.5
            sine, db = np.sin(random.uniform(-widest, widest, len(cell))), random.uniform(*snr_db, len(cell))
            sines = np.stack([sine, np.zeros_like(sine)], 1)
            phase = doppler[:, None] * np.arange(self.pulses) + random.random((len(cell), 1))
            tone = np.exp(2j * np.pi * phase) * (10 ** (db[:, None] / 10) / self.pulses) ** 0.5
            iq = noise(_TRIAL_FRAMES)
            iq[frame, :, cell] += antennas.steering(sines, doppler)[..., None] * tone[:, None]
            result = copy.deepcopy(warm).push(iq)
            truth = {"frame": frame + _HISTORY, "cell": cell, "sine": sine, "snr_db": db}
            truth |= {"statistic": result.statistic[frame, cell]}
            truth |= {"array_gain": (abs(antennas.response(sines)) ** 2).sum(1)}
            table = pd.DataFrame(truth)
            listed = table[["frame", "cell"]].assign(true=doppler).merge(result.targets)
            # A false alarm in the cell of a missed target is at another Doppler.
            listed = listed[doppler_distance(listed.doppler.to_numpy(), listed.true.to_numpy()) * self.pulses < 1]
            listed = listed.sort_values("statistic").drop_duplicates(["frame", "cell"], keep="last")
            parts.append(table.merge(listed.filter(regex="^(frame|cell|.*_deg)$"), how="left"))
        return pd.concat(parts)

    def _rates(self, detector: Detector, antennas: Antennas, random: np.random.Generator) -> list[dict]:
        rows, generator = [], torch.Generator(detector.device).manual_seed(int(random.integers(2**62)))
        for label, settings in self.backgrounds.items():
            scene = Scene([settings["clutter"]], (), self.frames, self.cells, Radar(self.pulses))
            array = ArrayScene(scene, antennas, settings.get("angle_deg", 0), settings.get("spread_deg"))
            detect = partial(detector.detect, antennas=antennas)
            statistic = torch.stack([detect(array.draw(generator)).statistic.flatten() for _ in range(self.sets)])
            trials = int(statistic.isfinite().sum())
            for pfa in (each for each in self.pfas if each * trials >= LEAST_ALARMS):
                alarms = (statistic > detector.threshold_for(pfa)).sum(1).cpu().numpy()
                ratios = np.divide(rate_interval(alarms, trials / self.sets), pfa)
                rows.append({"background": label, "pfa": pfa, "trials": trials})
                rows[-1] |= dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=True))
        return rows


def _needed_db(trials: pd.DataFrame, pfa: float) -> float:
    """The SNR after integration that gives the PD, from a logistic fit in amplitude."""
    detected = trials.statistic > Detector.threshold_for(pfa)
    if detected.nunique() < 2:
        return math.nan
    fit = LogisticRegression(C=1e4).fit(10 ** (trials[["snr_db"]].to_numpy() / 20), detected)
    amplitude = (math.log(_PD / (1 - _PD)) - fit.intercept_[0]) / fit.coef_[0, 0]
    return 20 * math.log10(amplitude) if amplitude > 0 else math.nan
