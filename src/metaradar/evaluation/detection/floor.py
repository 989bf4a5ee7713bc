"""The floor: what a detector that knows the clutter's covariance needs. No detector can do better."""

import math

import numpy as np
import torch
from scipy import optimize, stats
from torch import Tensor

from metaradar.dsp.doppler import doppler_grid, power, steering
from metaradar.simulation.clutter import ClutterModel, background_power
from metaradar.simulation.radar import Radar


class Floor:
    """For a Swerling 0 target in Gaussian clutter, after `history` target-free frames.

    It takes the mean covariance, so it is a bound only for clutter without texture or drift.
    """

    def __init__(self, clutter: ClutterModel, radar: Radar, history: int = 25) -> None:
        powers, modes = torch.linalg.eigh(clutter.covariance(radar))
        powers, kept = powers.clamp(min=0), getattr(clutter, "frame_correlation", 0.0) ** 2
        # Each mode is an AR(1) series in unit noise, so a Kalman filter gives what its past leaves unpredicted.
        unknown = powers
        for _ in range(history):
            unknown = kept * unknown / (unknown + 1) + (1 - kept) * powers
        self.whitening = modes.conj() / (unknown + 1).sqrt()
        self.background = background_power(clutter, radar)

    def whitened(self, doppler: Tensor) -> Tensor:
        return steering(doppler.double(), len(self.whitening)) @ self.whitening

    def gain_db(self, doppler: float) -> float:
        """Output SNR of the optimal filter for an SCNR of 0 dB."""
        return 10 * math.log10(self.background * power(self.whitened(torch.tensor(doppler, dtype=torch.float64))).sum())

    def threshold(self, pfa: float, searched: bool) -> float:
        """On the filter's output power: at the target's own Doppler, or on the largest over all Dopplers."""
        if not searched:
            return -math.log(pfa)
        path = self.whitened(doppler_grid(128 * len(self.whitening)))
        path = path / path.norm(dim=1, keepdim=True)
        arc = float((path * path.roll(1, 0).conj()).sum(1).abs().clamp(max=1).acos().sum())
        return float(optimize.brentq(lambda level: math.log(arc * math.sqrt(level / math.pi) / pfa) - level, 0.5, 800))

    def pd(self, scnr_db: np.ndarray | float, doppler: float, pfa: float, searched: bool = True) -> np.ndarray:
        snr = 10 ** ((np.asarray(scnr_db) + self.gain_db(doppler)) / 10)
        return stats.ncx2.sf(2 * self.threshold(pfa, searched), 2, 2 * np.minimum(snr, 1e4))  # type: ignore[no-any-return]

    def scnr_db(self, doppler: float, pfa: float, searched: bool = True, pd: float = 0.8) -> float:
        """The SCNR at which PD reaches `pd`."""
        level = 2 * self.threshold(pfa, searched)
        snr = optimize.brentq(lambda snr: stats.ncx2.sf(level, 2, 2 * snr) - pd, 1e-9, 2000)
        return 10 * math.log10(snr) - self.gain_db(doppler)
