"""The floor: what a detector that knows the clutter's covariance needs. No detector can do better."""

import math

import numpy as np
import torch
from scipy import optimize, stats
from torch import Tensor

from metaradar.detection.default.filters import false_alarm_shares
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import doppler_grid, power, steering
from metaradar.simulation.clutter import ClutterModel, background_power
from metaradar.simulation.radar import Radar


class Floor:
    """For a Swerling 0 target in Gaussian clutter, after `history` target-free frames.

    It takes the mean covariance, so it is a bound only for clutter without texture or drift.

    Args:
        uneven: Share the false alarms out over Doppler as the default detector does, not evenly.
    """

    def __init__(self, clutter: ClutterModel, radar: Radar, history: int = 25, uneven: bool = False) -> None:
        powers, modes = torch.linalg.eigh(clutter.covariance(radar))
        powers, kept = powers.clamp(min=0), getattr(clutter, "frame_correlation", 0.0) ** 2
        # Each mode is an AR(1) series in unit noise, so a Kalman filter gives what its past leaves unpredicted.
        unknown = powers
        for _ in range(history):
            unknown = kept * unknown / (unknown + 1) + (1 - kept) * powers
        self.whitening = modes.conj() / (unknown + 1).sqrt()
        self.background = background_power(clutter, radar)
        self.path = self.whitened(doppler_grid(128 * radar.pulses))
        gain = power(self.path).sum(1)
        self.log_share = false_alarm_shares(gain, radar.pulses, Tuning()).log() * uneven

    def whitened(self, doppler: Tensor) -> Tensor:
        return steering(doppler.double(), len(self.whitening)) @ self.whitening

    def gain_db(self, doppler: float) -> float:
        """Output SNR of the optimal filter for an SCNR of 0 dB."""
        return 10 * math.log10(self.background * power(self.whitened(torch.tensor(doppler, dtype=torch.float64))).sum())

    def threshold(self, doppler: float, pfa: float, searched: bool) -> float:
        """On the filter's output power at this Doppler, whether it alone is tested or all are."""
        if not searched:
            return -math.log(pfa)
        path = self.path / self.path.norm(dim=1, keepdim=True)
        arcs = (path * path.roll(1, 0).conj()).sum(1).abs().clamp(max=1).acos()

        def excess(level: float) -> float:
            crossings = arcs * ((level - self.log_share).clamp(min=0.5) / math.pi).sqrt() * self.log_share.exp()
            return math.log(crossings.sum() / pfa) - level

        return float(optimize.brentq(excess, 0.5, 800) - self.log_share[round(doppler * len(path)) % len(path)])

    def pd(self, scnr_db: np.ndarray | float, doppler: float, pfa: float, searched: bool = True) -> np.ndarray:
        snr = 10 ** ((np.asarray(scnr_db) + self.gain_db(doppler)) / 10)
        return stats.ncx2.sf(2 * self.threshold(doppler, pfa, searched), 2, 2 * np.minimum(snr, 1e4))  # type: ignore[no-any-return]

    def scnr_db(self, doppler: float, pfa: float, searched: bool = True, pd: float = 0.8) -> float:
        """The SCNR at which PD reaches `pd`."""
        level = 2 * self.threshold(doppler, pfa, searched)
        snr = optimize.brentq(lambda snr: stats.ncx2.sf(level, 2, 2 * snr) - pd, 1e-9, 2000)
        return 10 * math.log10(snr) - self.gain_db(doppler)
