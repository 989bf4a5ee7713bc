"""A ratio for each Doppler, between a cell and its references, whose distribution without a target is known."""

import math
from abc import abstractmethod
from collections.abc import Callable
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metaradar.batches import each_piece, piece_size
from metaradar.detection.base import Detector
from metaradar.detection.classical.searched import searched_statistic
from metaradar.detection.thresholds import Curve
from metaradar.dsp.doppler import doppler_grid
from metaradar.dsp.peaks import Peaks, largest
from metaradar.errors import InputError, whole_number

# From samples `[batch, rows, pulses]` and some of the tests to their ratios `[batch, tests, dopplers]`.
IndexedRatios = Callable[[Tensor, slice], Tensor]


class RatioTest(Detector):
    """The largest ratio over the Dopplers, and how rare it is. Which samples are the references is left open.

    Args:
        references: Number of reference cells or frames; by default the detector's usual number.
        guard: Independent cells left out on each side of the cell under test.
        source: `range` takes the references from other cells, or from earlier frames if too few are independent.
            `time` always takes earlier frames. A support, if given, replaces either.
        oversampling: Dopplers searched per Doppler bin.
        doppler: Test only this normalised Doppler.
    """

    # Samples judged at once on a CPU.
    PIECE_SAMPLES = 2**18

    def __init__(
        self,
        references: int | None = None,
        guard: int = 2,
        source: str = "range",
        oversampling: int = 4,
        doppler: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if source not in ("range", "time"):
            raise InputError(f"source must be range or time, got {source!r}")
        if doppler is not None and not (isinstance(doppler, Real) and math.isfinite(doppler)):
            raise InputError(f"doppler must be a number of cycles per pulse, not {doppler!r}")
        self.references = None if references is None else whole_number("references", references, 1)
        self.guard, self.source = whole_number("guard", guard, 0), source
        self.oversampling, self.doppler = whole_number("oversampling", oversampling, 1, 64), doppler
        self._curves: dict[tuple[int, int, float], Curve] = {}

    @abstractmethod
    def reference_counts(self, pulses: int) -> tuple[int, int]:
        """The least and the usual number of references."""

    @abstractmethod
    def fit(self, reference: Tensor) -> Any:
        """Whatever `ratios` needs of the references `[..., count, pulses]`."""

    @abstractmethod
    def ratios(self, fitted: Any, frames: Tensor) -> Tensor:
        """Float32 `[..., tests, dopplers]` for frames `[..., tests, pulses]`; NaN where the references are silent."""

    @abstractmethod
    def evidence(self, ratio: np.ndarray, count: int, pulses: int) -> np.ndarray:
        """Minus the log of the chance that the ratio of one Doppler exceeds these values without a target."""

    def overlap(self, pulses: int) -> float:
        """Correlation of adjacent Dopplers' filter outputs in white noise."""
        return float(np.sinc(1 / self.oversampling) / np.sinc(1 / (self.oversampling * pulses)))

    def dopplers(self, pulses: int) -> Tensor:
        if self.doppler is None:
            return doppler_grid(self.oversampling * pulses, self.device)
        return torch.tensor([self.doppler], dtype=torch.float64, device=self.device)

    def indexed_ratios(self, index: Tensor, rows: int, pulses: int) -> IndexedRatios:
        """Get ready to test the last of so many `rows` against those that `index` lists for each."""

        def ratios(samples: Tensor, some: slice) -> Tensor:
            return self.ratios(self.fit(samples[:, index[some]]), samples[:, -len(index) :][:, some, None])[:, :, 0]

        return ratios

    def piece_rows(self, count: int, pulses: int) -> tuple[int, int]:
        """The tests that `indexed_ratios` takes at once on a CPU, and how many adjacent ones must stay together."""
        return 2**18 // (count * pulses), 1

    def indexed_peaks(self, samples: Tensor, index: Tensor) -> Peaks:
        """Test the last `len(index)` rows of `[batch, rows, pulses]` against the rows that `index` lists for each."""
        (rows, count), ratios = index.shape, self.indexed_ratios(index, *samples.shape[1:])
        on_cpu, together = self.piece_rows(count, samples.shape[2])
        step = max(together, piece_size(self.device, on_cpu, len(samples) * rows))
        row_step = together * math.ceil(rows / math.ceil(rows / step) / together)
        batch_step = max(1, step // row_step)

        def piece(first: tuple[int, int]) -> Peaks:
            batch, some = slice(first[0], first[0] + batch_step), slice(first[1], min(rows, first[1] + row_step))
            return largest(ratios(samples[batch], some).flatten(0, 1))

        firsts = product(range(0, len(samples), batch_step), range(0, rows, row_step))
        ratio, doppler = (torch.cat(each) for each in zip(*each_piece(piece, firsts, self.device), strict=True))
        return ratio.view(-1, rows), doppler.view(-1, rows)

    def fitted_share(self, count: int, pulses: int) -> float:
        """The part of the references' degrees of freedom that goes into fitting the filter's weights."""
        return 0.0

    def ratio_rise(self, share: float) -> float:
        """The part by which the error of the fitted weights raises the ratio, for each unit of `excess`.

        The inverse covariance grows by `share`, and the filter's loss by `share * (1 - share)`.
        """
        return share * (2 - share)

    def statistic(self, ratio: Tensor, count: int, pulses: int, excess: float = 0.0) -> Tensor:
        """From the largest ratio over the Dopplers."""
        return self.curve(count, pulses, excess)(ratio.nan_to_num(0, posinf=0).clamp_(min=1e-30).log_())

    def curve(self, count: int, pulses: int, excess: float) -> Curve:
        """From the log of that ratio to the statistic.

        Args:
            excess: The sum of one reference's squared correlations with the others. To first order in it, the ratio
                has its `ratio_rise`; and a level from `n` references of uneven weights lowers the evidence
                `n log(1 + x)` by `n excess (1 - share) (x / (1 + x))^2 / 2`, where `share` is the `fitted_share`.
        """
        if (count, pulses, excess) not in self._curves:
            share = self.fitted_share(count, pulses)
            freedom = count * (1 - share)

            def evidence(ratio: np.ndarray) -> np.ndarray:
                plain = self.evidence(ratio / (1 + excess * self.ratio_rise(share)), count, pulses)
                return plain - freedom * excess * (1 - share) * np.expm1(-plain / freedom) ** 2 / 2  # type: ignore[no-any-return]

            self._curves[count, pulses, excess] = searched_statistic(
                evidence, len(self.dopplers(pulses)), self.overlap(pulses), freedom if share else math.inf
            )
        return self._curves[count, pulses, excess]

    def wanted_references(self, pulses: int) -> int:
        least, usual = self.reference_counts(pulses)
        if self.references is not None and self.references < least:
            raise InputError(f"references must be at least {least} for {pulses} pulses, got {self.references}")
        return self.references or usual
