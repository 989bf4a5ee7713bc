"""Which Doppler lines of a frame belong to one target.

1. Each line climbs to a peak of the echo over range and Doppler.
2. A peak that the range sidelobes of stronger ones explain joins the one that explains most of it.
3. Peaks that touch in range join, unless both are points, or the spectrum between their Dopplers is empty.
"""

from dataclasses import dataclass

import numpy as np

from metaradar.detection.echoes import LINE_BINS, Echoes, median_where, wrapped
from metaradar.detection.indexing import connected, extents, greatest, index_pairs
from metaradar.detection.tuning import Tuning


@dataclass(frozen=True)
class Merged:
    """For each line `[lines]`.

    Attributes:
        target: A label that the lines of one target share.
        amplitude: Of its echo; 0 for a sidelobe.
        position: Its target's, in fractional cells.
    """

    target: np.ndarray
    amplitude: np.ndarray
    position: np.ndarray


class Merger:
    """Merges lines `[lines]`, which must be in order of frame and cell.

    Args:
        snr: Linear, at the output of the detector's filter.
        stride: The spacing at which range cells are independent.
    """

    def __init__(
        self,
        frame: np.ndarray,
        cell: np.ndarray,
        doppler: np.ndarray,
        snr: np.ndarray,
        echoes: Echoes,
        stride: int,
        tuning: Tuning,
    ) -> None:
        self.frame, self.cell, self.doppler = frame, cell, doppler
        self.echoes, self.stride, self.tuning = echoes, stride, tuning
        self.edge = 10 ** (-tuning.peak_edge_db / 20)
        self.amplitude = abs(echoes.filtered(frame, cell[:, None], doppler)[:, 0]).astype(float)
        self.noise = self.amplitude / np.sqrt(snr.clip(min=1))

    def merge(self) -> Merged:
        peaks, peak_of = np.unique(self._climb(), return_inverse=True)
        cells = self.cell[peaks, None] + self.echoes.offsets
        profiles = self.echoes.filtered(self.frame[peaks], cells, self.doppler[peaks])
        top = self.amplitude[peaks][peak_of]

        leakage, source = self._leakage(peaks, np.flatnonzero(self.amplitude >= self.edge * top))
        # The envelope is only a bound: under a window with low sidelobes a much weaker target still stands out.
        around = median_where(abs(profiles), (cells >= 0) & (cells < self.echoes.cells))
        margin = self.tuning.sidelobe_margin
        bound = np.minimum(leakage, margin * around) + margin * self.noise[peaks]
        sidelobe = (leakage > 0) & (self.amplitude[peaks] <= bound)

        own = self.amplitude - np.minimum(leakage, margin * around)[peak_of]
        body = (own >= self.edge * top) | (self.amplitude == top)
        first, last = extents(self.cell[body], peak_of[body])
        is_point = last - first <= self.stride
        position = self.cell[peaks] + _interpolated(profiles, self.stride)

        real = np.flatnonzero(~sidelobe)
        one, other = real[self._links(peaks[real], first[real], last[real], is_point[real], position[real])]
        target = connected(len(peaks), np.r_[one, np.flatnonzero(sidelobe)], np.r_[other, peak_of[source[sidelobe]]])

        amplitude = self.amplitude * ~sidelobe[peak_of]
        label, weight = target[peak_of], amplitude**2 + 1e-300
        centre = np.bincount(label, weight * self.cell) / np.bincount(label, weight)
        lone = ~sidelobe & is_point & (np.bincount(target, ~sidelobe)[target] == 1)
        centre[target[lone]] = position[lone]
        return Merged(label, amplitude, centre[label])

    def _climb(self) -> np.ndarray:
        """The peak that each line reaches by steps to its strongest neighbour."""
        line, other = self._near(self.frame, self.cell - 1, self.cell, self.cell + 1)
        close = abs(wrapped(self.doppler[line] - self.doppler[other])) * self.echoes.pulses <= LINE_BINS
        line, other = line[close], other[close]
        step = other[greatest(self.amplitude[other], line)]
        while (step[step] != step).any():
            step = step[step]
        return step

    def _leakage(self, peaks: np.ndarray, bodies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most that the much stronger lines among `bodies` can put in each peak, and the line that puts most.

        A sidelobe is a copy of its source, so the source's cell is measured at the peak's own Doppler. Unwindowed
        compression is the worst case: the copy then falls as 1 / (cells sin(pi distance / cells)), and wraps round.
        """
        level_db = 20 * np.log10(self.amplitude.clip(1e-20, 1e20))
        order = 1000 * self.frame - level_db
        bodies = bodies[np.argsort(order[bodies], kind="stable")]
        peak, index = index_pairs(
            np.searchsorted(order[bodies], 1000 * self.frame[peaks] - 500),
            np.searchsorted(order[bodies], order[peaks] - self.tuning.peak_edge_db),
        )
        line, source, cells = peaks[peak], bodies[index], self.echoes.cells
        distance = abs(self.cell[line] - self.cell[source])
        share = (distance > 0) / (cells * np.sin(np.pi * distance.clip(min=0.5) / cells))
        felt = share * self.amplitude[source] > self.edge**3 * self.amplitude[line]
        peak, line, source, share = peak[felt], line[felt], source[felt], share[felt]
        leak = share * abs(self.echoes.filtered(self.frame[line], self.cell[source, None], self.doppler[line])[:, 0])
        most, main_source = greatest(leak, peak), peaks.copy()
        main_source[peak[most]] = source[most]
        return np.bincount(peak, leak, len(peaks)), main_source

    def _links(
        self, peaks: np.ndarray, first: np.ndarray, last: np.ndarray, is_point: np.ndarray, position: np.ndarray
    ) -> np.ndarray:
        """Pairs `[2, links]` of the `peaks` that are parts of one target."""
        frame, order = self.frame[peaks], np.lexsort((first, self.frame[peaks]))
        gap = int(self.tuning.longest_gap * self.stride)
        pairs = order[np.stack(self._near(frame[order], first[order], first[order], last[order] + gap + 1))]
        apart = abs(wrapped(np.subtract(*self.doppler[peaks[pairs]])))
        keep = (pairs[0] != pairs[1]) & (apart <= self.tuning.widest_spread)
        pairs, apart = pairs[:, keep], apart[keep]
        # Two main lobes with a cell between them.
        convoy = is_point[pairs].all(0) & (abs(np.subtract(*position[pairs])) >= self.stride + 1.5)
        linked = ~convoy
        wide = linked & (apart * self.echoes.pulses > LINE_BINS)
        linked[wide] = self._filled(*peaks[pairs[:, wide]])
        return pairs[:, linked]

    def _filled(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Whether the spectrum between two lines stays near the weaker one's level, and above the noise."""
        pulses = self.echoes.pulses
        cells = np.linspace(self.cell[one], self.cell[other], 3, axis=1).round().astype(int)
        spectra = self.echoes.spectra(self.frame[one], cells)
        step = wrapped(self.doppler[other] - self.doppler[one])[:, None]
        off_centre = abs(wrapped(np.fft.fftfreq(2 * pulses) - self.doppler[one, None] - step / 2)) * pulses
        between = off_centre <= np.maximum(abs(step) * pulses / 2 - LINE_BINS, 0.26)
        level = np.sqrt(median_where(spectra, between))
        weaker = np.where(self.amplitude[one] < self.amplitude[other], one, other)
        return level > np.maximum(
            self.edge**1.5 * self.amplitude[weaker], self.tuning.sidelobe_margin * self.noise[weaker]
        )

    def _near(
        self, frame: np.ndarray, lowest: np.ndarray, cell: np.ndarray, highest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each item with those of its frame whose `cell`, in rising order, is from its `lowest` to its `highest`."""
        start, cells = frame * self.echoes.cells, self.echoes.cells
        return index_pairs(
            np.searchsorted(start + cell, start + lowest.clip(min=0)),
            np.searchsorted(start + cell, start + highest.clip(max=cells - 1), "right"),
        )


def _interpolated(profiles: np.ndarray, stride: int) -> np.ndarray:
    """A point's offset from the middle of its complex range profile `[peaks, cells]`."""
    middle = profiles.shape[1] // 2
    power = abs(profiles[:, middle - stride : middle + stride + 1].astype(complex)) ** 2 + 1e-300
    centroid = power @ np.arange(-stride, stride + 1) / power.sum(1)
    # An unwindowed response is too narrow for a centroid. It shows by a neighbour in a sidelobe, of opposite sign.
    below, top, above = profiles[:, middle - 1 : middle + 2].astype(complex).T
    is_sinc = (below * above * top.conj() ** 2).real < 0
    larger = np.maximum(abs(below), abs(above))
    from_ratio = np.sign(abs(above) - abs(below)) * larger / (larger + abs(top) + 1e-300)
    return np.where(is_sinc, from_ratio, centroid).clip(-stride / 2, stride / 2)
