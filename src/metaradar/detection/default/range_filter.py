"""A matched filter along range, which wins back most of what a range window and straddling cost a weak target."""

import math

import torch
from scipy import special
from torch import Tensor

from metaradar.detection.default.peaks import at_and_beside, peak_dopplers
from metaradar.dsp.doppler import power

# Where in its cell a target is looked for.
OFFSETS = (-0.25, 0.25)
# Diagonal loading: what a window has suppressed by more than this is not recovered.
LOADING = 3e-4
# Cells on each side that a filter takes, and places along the range that snapshots come from.
MOST_REACH, MOST_PLACES = 16, 64
# The weight that a review's check of the outputs keeps at the next.
FADING = 0.95
# Snapshots for each tap: from which the filter is used, that one review adds at most, and that are enough.
LEAST_SNAPSHOTS, ADDED_SNAPSHOTS, ENOUGH_SNAPSHOTS = 100, 500, 3000


class RangeFilter:
    """Learns the covariance C of the background in adjacent cells, by Tyler's estimator.

    Noise and targets pass the same window, so a point's response is `C^(1/2) s`, where s is its response without one.
    The taps are `C^-1 C^(1/2) s`.

    Attributes:
        near: `[cells, size]`, the cells that each one's filter takes. At the ends of the range they slide inward.
        taps: `[cells, offsets, size]`, whose outputs have the power of one cell; None until C is known.
        excess, counted: `[cells, offsets]`, the sum of the logs of output over cell power, and its number of terms.
        looks: How many independent tests the offsets are worth.
    """

    def __init__(self, stride: int, cells: int, device: torch.device) -> None:
        self.reach = min(3 * stride + 1, MOST_REACH, cells // 4) if stride > 1 else 0
        cell, size = torch.arange(cells, device=device), 2 * self.reach + 1
        self.near = (cell - self.reach).clamp(0, cells - size)[:, None] + cell[:size]
        self.covariance = torch.eye(size, dtype=torch.complex128, device=device)
        self.taps: Tensor | None = None
        self.snapshots, self.looks = 0, 1.0
        self.excess, self.counted = torch.zeros(2, cells, len(OFFSETS), device=device)

    def learn(self, block: Tensor, bank: Tensor, powers: Tensor) -> None:
        """Take in `[cells, frames, pulses]` through the cells' filters, which also pass what refilled pulses add.

        Args:
            powers: `[cells, frames, dopplers]`, of those filters' outputs.
        """
        if not self.reach:
            return
        if self.snapshots < ENOUGH_SNAPSHOTS * len(self.covariance):
            places = slice(self.reach, len(block) - self.reach, 1 + len(block) // MOST_PLACES)
            self._learn_covariance((block[self.near[places]] @ bank[places, None, :, ::2]).flatten(2).mT.flatten(0, 1))
        if self.taps is not None:
            # A strong reflector's phase noise is a point too, and the noise floor may slope: so each cell is checked.
            ratios = (self._outputs(self.taps, block, bank)[..., ::2] / powers[:, None, :, ::2]).log_().flatten(2)
            self.excess = FADING * self.excess + ratios.nan_to_num(0, 0, 0).sum(2)
            self.counted = FADING * self.counted + ratios.isfinite().sum(2)

    def _outputs(self, taps: Tensor, frames: Tensor, bank: Tensor) -> Tensor:
        """Powers `[cells, offsets, frames, dopplers]`."""
        # A view of every run of cells, of which the first and the last also serve the ends of the range.
        runs, reach = frames.flatten(1).unfold(0, len(self.covariance), 1).mT, self.reach
        joined = torch.cat([taps[:reach] @ runs[0], taps[reach:-reach] @ runs, taps[-reach:] @ runs[-1]])
        outputs = joined.view(len(frames), -1, frames.shape[2]) @ bank
        return power(outputs, overwrite=True).unflatten(1, (len(OFFSETS), -1))

    def _learn_covariance(self, rows: Tensor) -> None:
        size = len(self.covariance)
        rows = rows[(rows != 0).all(1)]
        rows = rows[:: len(rows) // (ADDED_SNAPSHOTS * size) + 1].to(torch.complex128)
        if len(rows) < 4 * size:
            return
        earlier, identity = self.covariance * self.snapshots, torch.eye(size, device=rows.device)
        for _ in range(2 if self.snapshots else 8):
            inverse = torch.linalg.inv(self.covariance + LOADING * identity)
            spread = torch.linalg.vecdot(rows, rows @ inverse.T).real
            total = earlier + (rows.T / spread) @ rows.conj() * (inverse @ self.covariance).trace().real
            self.covariance = total / total.diagonal().real.mean()
        self.snapshots += len(rows)
        if self.snapshots >= LEAST_SNAPSHOTS * size:
            self._design()

    def _design(self) -> None:
        values, vectors = torch.linalg.eigh(self.covariance)
        values = values.clamp(min=0)
        cell = torch.arange(len(self.near), device=values.device)[:, None, None]
        apart = self.near[:, None] - cell - values.new_tensor(OFFSETS)[:, None]
        plain = apart.sinc() * (1j * self.covariance.diagonal(-1).sum().angle() * apart).exp()
        white = plain @ vectors.conj() * values / (values + LOADING)
        white /= white.norm(dim=2, keepdim=True)
        self.taps = (white * values.clamp(min=1e-12).rsqrt() @ vectors.T).conj().to(torch.complex64)
        self.whitening = (vectors.conj() * (values + LOADING).rsqrt()).to(torch.complex64)
        # What is left beside a point in Gaussian background is gamma-distributed.
        self.most_rest = float(special.gammaincinv(float((values / (values + LOADING)).sum()), 0.99))
        overlap = float(torch.linalg.vecdot(*white[len(white) // 2]).abs())
        self.looks = 1 + math.erf(math.sqrt(10 * max(0, 1 - overlap) / (1 + overlap)))

    def peaks(
        self, now: Tensor, bank: Tensor, patched: Tensor, least_power: float
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Cell, frame, Doppler and output power `[peaks]` of `now` `[cells, frames, pulses]`.

        A cell's own `bank` filters the cells around it too. A peak counts only if those hold nothing else, and none
        is `patched` `[cells, frames]`: the taps amplify whatever has not passed the window.
        """
        assert self.taps is not None
        taps = self.taps * (-self.excess.clamp(min=0) / self.counted.clamp(min=1) / 2).exp()[..., None]
        outputs = self._outputs(taps, now, bank).amax(1)
        cell, frame = (outputs.amax(2) > least_power).nonzero(as_tuple=True)
        outputs = outputs[cell, frame]
        index = outputs.argmax(1, keepdim=True)
        below, top, above = at_and_beside(outputs, index)[..., 0].log()
        height = (top + ((above - below).square() / (8 * (2 * top - below - above))).nan_to_num(0).clamp(0, 0.25)).exp()
        profile = (now[self.near[cell], frame[:, None]] @ bank[cell, :, index[:, 0]][..., None])[..., 0]
        rest = power(profile @ self.whitening).sum(1) - top.exp()
        alone = (rest < self.most_rest) & (profile != 0).all(1) & ~patched[self.near[cell], frame[:, None]].any(1)
        return cell[alone], frame[alone], peak_dopplers(outputs, index)[alone, 0], height[alone]
