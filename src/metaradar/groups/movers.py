"""From a frame's detections to range profiles: a Doppler filter for each speed, which also removes the ground."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import get_window

from metaradar.detection.base import Detector
from metaradar.detection.echoes import wrapped

# Detections this many Doppler bins apart share a filter: a turning vehicle spreads as wide.
SHARED_BINS = 1.5
# Each filter costs a whole scene, so a frame keeps its strongest.
MOST_FILTERS = 8
# How far in range a vehicle may reach from one of its detections.
REACH_M = 8.0
# A detection also steers a filter this many frames before and after it, in case the detector missed it there.
HELD_FRAMES = 2
# In cells this long, no vehicle is so wide that a detector takes it for clutter. It needs this many to compare.
COARSE_CELL_M, FEWEST_COARSE_CELLS = 1.2, 32


def moving_targets(detector: Detector, iq: np.ndarray, range_step_m: float) -> pd.DataFrame:
    """The target list of one channel `[frames, cells, pulses]`, from its own cells and from sums of several.

    A vehicle whose scatterers fill every cell is lost in the first, and a faint one with few scatterers in the second.
    """
    targets, summed = detector.detect(iq).targets, round(COARSE_CELL_M / range_step_m)
    if (coarse_cells := iq.shape[1] // summed) < FEWEST_COARSE_CELLS:
        return targets
    coarse = detector.detect(iq[:, : coarse_cells * summed].reshape(len(iq), coarse_cells, summed, -1).sum(2)).targets
    return pd.concat([targets, coarse.assign(position=(coarse["position"] + 0.5) * summed - 0.5)])


@dataclass(frozen=True)
class Movers:
    """One row for each Doppler filter of each frame.

    Attributes:
        channels: Its output, complex `[filters, (sum, difference), cells]`.
        detected: `[filters, cells]`, the cells within reach of its detections.
        detected_now: The same, without the detections that were held from other frames.
    """

    frame: np.ndarray
    doppler: np.ndarray
    channels: np.ndarray
    detected: np.ndarray
    detected_now: np.ndarray

    @classmethod
    def of(cls, iq: np.ndarray, targets: pd.DataFrame, range_step_m: float) -> "Movers":
        """From a recording `[frames, 2, cells, pulses]` and the target list of its sum channel."""
        frames, _, cells, pulses = iq.shape
        rows = []
        table = targets.sort_values("frame")[["frame", "position", "doppler", "snr_db"]].to_numpy(float)
        for frame in range(frames):
            first, last = np.searchsorted(table[:, 0], [frame - HELD_FRAMES, frame + HELD_FRAMES + 1])
            if first == last:
                continue
            when, position, doppler, snr_db = table[first:last].T
            power = 10 ** (snr_db / 10) / (1 + np.abs(when - frame)) ** 2
            near = np.abs(np.arange(cells) - position[:, None]) <= REACH_M / range_step_m
            speeds = _speeds(doppler, power, pulses)
            weights = mover_filters(iq[frame, 0], ~near.any(0), np.array([centre for centre, _ in speeds]))
            outputs = np.moveaxis(iq[frame] @ weights.conj(), -1, 0)
            rows += [
                (frame, centre, output, near[members].any(0), near[members & (when == frame)].any(0))
                for (centre, members), output in zip(speeds, outputs, strict=True)
            ]
        if not rows:
            return cls(np.zeros(0, int), np.zeros(0), np.zeros((0, 2, cells), complex), *np.zeros((2, 0, cells), bool))
        return cls(*map(np.array, zip(*rows, strict=True)))


def mover_filters(frame: np.ndarray, free: np.ndarray, doppler: np.ndarray) -> np.ndarray:
    """Weights `[pulses, dopplers]`: tapered steering vectors, whitened against the ground.

    Args:
        frame: `[cells, pulses]`.
        free: `[cells]`, those without a mover. With too few of them, only what is still is removed.
    """
    pulses = frame.shape[1]
    pulse = np.arange(pulses)[:, None]
    steering = get_window("hamming", pulses, fftbins=False)[:, None] * np.exp(2j * np.pi * pulse * doppler)
    ground = frame[free].astype(complex)
    if len(ground) < 2 * pulses or not ground.any():
        trend = np.linalg.qr(np.vander(np.linspace(-1, 1, pulses), max(pulses // 10, 1)))[0]
        return steering - trend @ (trend.T @ steering)
    ground /= np.abs(ground).max()
    power, modes = np.linalg.eigh(ground.T @ ground.conj())
    # Modes near the noise are left as they are, which keeps the taper's low sidelobes.
    floor = max(4 * np.median(power), 1e-12 * power[-1])
    return modes * (floor / power.clip(min=floor)) @ (modes.conj().T @ steering)


def _speeds(doppler: np.ndarray, power: np.ndarray, pulses: int) -> list[tuple[float, np.ndarray]]:
    """Each filter's Doppler and which detections it serves, the strongest first."""
    speeds: list[tuple[float, np.ndarray]] = []
    left = np.ones(len(doppler), bool)
    while left.any() and len(speeds) < MOST_FILTERS:
        centre = doppler[(power * left).argmax()]
        members = left & (np.abs(wrapped(doppler - centre)) * pulses <= SHARED_BINS)
        centre += np.average(wrapped(doppler - centre)[members], weights=np.sqrt(power[members]))
        members |= left & (np.abs(wrapped(doppler - centre)) * pulses <= SHARED_BINS)
        speeds.append((float(wrapped(np.asarray(centre))), members))
        left &= ~members
    return speeds
