"""Which Doppler lines of a frame belong to one target.

1. Each line climbs to a peak of the echo over range and Doppler.
2. A peak that the range sidelobes of stronger ones explain joins the one that explains most of it.
3. Peaks near each other in range join if the spectrum between their Dopplers is filled, unless all are points.
   A chain of them is cut if it joins like peaks of very different Doppler.
4. A target lies at the centroid of the parts that share its Doppler, unless the peak that it names is a clean point.
"""

from typing import NamedTuple

import numpy as np

from metaradar.detection.echoes import LINE_BINS, Echoes, quantile_where, wrapped
from metaradar.detection.indexing import connected, extents, greatest, index_pairs
from metaradar.detection.placing import TINY, main_lobes
from metaradar.detection.tuning import Tuning

# Of a peak's amplitude. Measuring a sidelobe that can be no greater than this would only cost time.
_NEGLIGIBLE = 0.05
# About the least that a detection has. Beside another target a detector may report less.
_LEAST_SNR = 10.0


class Merged(NamedTuple):
    """Each `[targets]`.

    Attributes:
        line: The one that stands for it, in rising order.
        statistic: The greatest of its like peaks'.
        position: In fractional cells.
        first_cell, last_cell: Of its lines.
    """

    line: np.ndarray
    statistic: np.ndarray
    position: np.ndarray
    first_cell: np.ndarray
    last_cell: np.ndarray


def views(frame: np.ndarray, in_beams: np.ndarray | None) -> np.ndarray:
    """The frame of the `Echoes` in which each line is measured: with several antennas, its strongest beam's."""
    return frame if in_beams is None else frame * in_beams.shape[1] + in_beams.argmax(1)


def _summits(amplitude: np.ndarray, item: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """Where each item ends that steps to its strongest neighbour again and again. Each is its own neighbour too."""
    # Ranks have no ties, so no two items step to each other.
    rank = np.argsort(np.argsort(amplitude, kind="stable"))
    step = neighbour[greatest(rank[neighbour], item)]
    while (step[step] != step).any():
        step = step[step]
    return step


class Merger:
    """Merges lines `[lines]`, which must be in order of frame and cell.

    Echoes are compared in the samples, because a detector's statistic and SNR saturate beside a strong target.

    Args:
        snr: Linear, at the output of the detector's filter.
        stride: The spacing at which range cells are independent.
        in_beams: `[lines, beams]`, each line's amplitudes if there are several antennas.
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
        in_beams: np.ndarray | None = None,
    ) -> None:
        self.frame, self.cell, self.doppler = frame, cell, doppler
        self.echoes, self.stride, self.tuning = echoes, stride, tuning
        self.edge = 10 ** (-tuning.peak_edge_db / 20)
        self.in_beams, self.view = in_beams, views(frame, in_beams)
        self.amplitude = echoes.amplitude(self.view, cell, doppler)
        self.noise = self.amplitude / np.sqrt(np.fmax(snr, _LEAST_SNR))

    def merge(self, statistic: np.ndarray, clarity: np.ndarray) -> Merged:
        peaks, peak_of = np.unique(self._climb(), return_inverse=True)
        profiles = self.echoes.filtered(self.view[peaks], self.echoes.around(self.cell[peaks]), self.doppler[peaks])
        edge_level = self.edge * self.amplitude[peaks][peak_of]
        wrapped_round = self.echoes.wraps & (2 * abs(self.cell - self.cell[peaks][peak_of]) > self.echoes.cells)

        leakage, source = self._leakage(peaks, np.flatnonzero(self.amplitude >= edge_level))
        # That is only a bound: under a window with low sidelobes, a much weaker target stands out of its surroundings.
        leakage = np.minimum(leakage, self.tuning.sidelobe_margin * self._surroundings(peaks, profiles))
        own = self.amplitude - leakage[peak_of]
        sidelobe = (source != peaks) & (own[peaks] <= self.tuning.sidelobe_margin * self.noise[peaks])

        body = (own >= edge_level) & ~wrapped_round
        body[peaks] = True
        first, last = extents(self.cell[body], peak_of[body])
        is_point = last - first <= self.stride
        clean = self.echoes.profiles(self.view[peaks], self.cell[peaks], self.doppler[peaks], self.stride, self.edge**2)
        offset, isolated = main_lobes(clean, self.stride, self.edge)
        position = self.cell[peaks] + offset
        real = np.flatnonzero(~sidelobe)
        links = real[self._links(peaks[real], first[real], last[real], is_point[real], position[real])]
        links = self._within_widest_spread(peaks, self._without_valleys(peaks, links))
        target = connected(len(peaks), *np.hstack([links, (np.flatnonzero(sidelobe), peak_of[source[sidelobe]])]))

        label, amplitude = target[peak_of], self.amplitude * ~(sidelobe[peak_of] | wrapped_round)
        # Speckle decides which of several like peaks is the greatest, so the one that is clearest stands for them.
        leading = np.zeros(len(label), bool)
        leading[peaks] = amplitude[peaks] >= self.edge * amplitude[greatest(amplitude, label)][target]
        order = np.lexsort((-self.amplitude, -statistic))
        best, surest = (
            order[greatest(np.where(leading, each, -np.inf)[order], label[order])] for each in (clarity, statistic)
        )

        weight = (amplitude * self._shared(best[label])) ** 2 + TINY
        centre = np.bincount(label, weight * self.cell) / np.bincount(label, weight)
        # Between points that were too close to be told from one long target, there is nothing.
        point = is_point[peak_of[best]] & (np.bincount(target, ~sidelobe) == 1)
        doubtful = ~point & isolated[peak_of[best]]
        point[doubtful] = self._coherent(best[doubtful])
        centre = np.where(point, position[peak_of[best]], centre)
        order = np.argsort(best)
        return Merged(*(each[order] for each in (best, statistic[surest], centre, *extents(self.cell, label))))

    def _shared(self, best: np.ndarray) -> np.ndarray:
        """From 0 to 1, how far each line's Doppler is also in the cell of its target's `best` line `[lines]`."""
        amplitude = self.echoes.amplitude(self.view[best], self.cell[best], self.doppler)
        return (amplitude / (self.edge * self.amplitude[best] + 1e-100)).clip(max=1)

    def _climb(self) -> np.ndarray:
        """The peak that each line reaches by steps to its strongest neighbour."""
        line, other = self._near(self.frame, self.cell, self.cell - 1, self.cell + 1)
        if self.echoes.wraps:
            last = self.echoes.cells - 1
            far_end = np.where(self.cell % last == 0, last - self.cell, self.cell)
            line, other = np.hstack([(line, other), self._near(self.frame, self.cell, far_end, far_end)])
        close = abs(wrapped(self.doppler[line] - self.doppler[other])) * self.echoes.pulses <= LINE_BINS
        close &= self._one_direction(line, other)
        line, other = line[close], other[close]
        return _summits(self.amplitude, line, other)

    def _leakage(self, peaks: np.ndarray, bodies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The most that the much stronger lines among `bodies` can put in each peak, and the line that puts most.

        A sidelobe is a copy of its source, so the source's cell is measured at the peak's own Doppler. Unwindowed
        compression is the worst case: the copy then falls as 1 / (cells sin(pi distance / cells)), and wraps round.
        """
        # One sorted key, in which each frame has 1000 dB to itself.
        key = 1000 * self.frame - 20 * np.log10(self.amplitude.clip(1e-20, 1e20))
        bodies = bodies[np.argsort(key[bodies], kind="stable")]
        peak, index = index_pairs(
            np.searchsorted(key[bodies], 1000 * self.frame[peaks] - 500),
            np.searchsorted(key[bodies], key[peaks] - self.tuning.peak_edge_db),
        )
        line, source, cells = peaks[peak], bodies[index], self.echoes.cells
        distance = abs(self.cell[line] - self.cell[source])
        share = (distance > 0) / (cells * np.sin(np.pi * distance.clip(min=0.5) / cells))
        felt = share * self.amplitude[source] > _NEGLIGIBLE * self.amplitude[line]
        peak, line, source = peak[felt], line[felt], source[felt]
        leak = share[felt] * self.echoes.amplitude(self.view[source], self.cell[source], self.doppler[line])
        most, main_source = greatest(leak, peak), peaks.copy()
        main_source[peak[most]] = source[most]
        return np.bincount(peak, leak, len(peaks)), main_source

    def _surroundings(self, peaks: np.ndarray, profiles: np.ndarray) -> np.ndarray:
        """The amplitude around each peak. Sampled sidelobes may be at a null in every other cell: hence no median."""
        cells = self.echoes.around(self.cell[peaks])
        outside = (abs(self.echoes.offsets) >= self.stride) & (cells >= 0) & (cells < self.echoes.cells)
        return quantile_where(abs(profiles), outside, 2 / 3)

    def _links(
        self, peaks: np.ndarray, first: np.ndarray, last: np.ndarray, is_point: np.ndarray, position: np.ndarray
    ) -> np.ndarray:
        """Pairs `[2, links]` of the `peaks`, which reach from `first` to `last`, that are parts of one target."""
        order = np.lexsort((first, self.frame[peaks]))
        furthest = last + 1 + int(self.tuning.longest_gap * self.stride)
        pairs = order[np.stack(self._near(self.frame[peaks][order], first[order], first[order], furthest[order]))]
        apart = abs(wrapped(np.subtract(*self.doppler[peaks[pairs]])))
        linked = (pairs[0] != pairs[1]) & (apart <= self.tuning.widest_spread) & self._one_direction(*peaks[pairs])
        extended, paired = ~is_point, np.unique(pairs[:, linked])
        extended[paired] |= ~self._coherent(peaks[paired])
        # An extended target's speckle has nulls, so there only a gap that is wider than a line parts two Dopplers.
        # A much weaker peak only looks extended, because the stronger one leaks into it.
        weaker, stronger = np.sort(self.amplitude[peaks[pairs]], 0)
        speckled = extended[pairs].any(0) & (weaker >= self.edge**2 * stronger)
        wide = linked & (apart * self.echoes.pulses > LINE_BINS * (1 + speckled))
        linked[wide] = self._filled(peaks[pairs[:, wide]])
        pairs = pairs[:, linked]
        # Speckle makes some peaks of an extended target look like points with a cell between them, but seldom all.
        # A point that is spread in Doppler has several peaks too, but all in one place.
        distance = abs(np.subtract(*position[pairs]))
        together = distance <= self.stride / 2
        extended[pairs[:, ~together & (distance < self.stride + 1.5)]] = True
        cluster = connected(len(peaks), *pairs)
        return pairs[:, together | np.isin(cluster[pairs[0]], cluster[extended])]

    def _without_valleys(self, peaks: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Cut the `links` that would join two strong peaks only by way of far weaker ones."""
        amplitude, itself = self.amplitude[peaks], np.tile(np.arange(len(peaks)), (2, 1))
        summit = _summits(amplitude, *np.hstack([links, links[::-1], itself]))[links]
        return links[:, (summit[0] == summit[1]) | (amplitude[links].min(0) >= self.edge**2 * amplitude[summit].min(0))]

    def _within_widest_spread(self, peaks: np.ndarray, links: np.ndarray) -> np.ndarray:
        """Cut the `links` that would chain two like peaks into one target although their Dopplers are far apart."""
        cluster, amplitude, doppler = connected(len(peaks), *links), self.amplitude[peaks], self.doppler[peaks]
        main = greatest(amplitude, cluster)[cluster]
        from_main = abs(wrapped(doppler - doppler[main]))
        far = (from_main > self.tuning.widest_spread) & (amplitude >= self.edge * amplitude[main])
        rival = greatest(amplitude * far, cluster)[cluster]
        side = far[rival] & (abs(wrapped(doppler - doppler[rival])) < from_main)
        return links[:, side[links[0]] == side[links[1]]]

    def _coherent(self, peaks: np.ndarray) -> np.ndarray:
        """Whether each peak's main lobe is the same at the Dopplers beside it, as a point's is however it moves."""
        cells = self.echoes.around(self.cell[peaks])[:, abs(self.echoes.offsets) <= (self.stride + 1) // 2]
        dopplers = self.doppler[peaks] + np.array([[-1], [0], [1]]) / self.echoes.pulses
        profiles = np.stack([self.echoes.filtered(self.view[peaks], cells, each) for each in dopplers], 1)
        first, second, _ = np.linalg.svd(profiles.astype(complex), compute_uv=False).T
        return second <= self.edge**2 * first + self.tuning.sidelobe_margin * self.noise[peaks]

    def _filled(self, pairs: np.ndarray) -> np.ndarray:
        """Whether the spectrum between two lines `[2, pairs]` holds more than noise and their own sidelobes."""
        pulses, doppler, amplitude = self.echoes.pulses, self.doppler[pairs, None], self.amplitude[pairs]
        cells = np.linspace(self.cell[pairs[0]], self.cell[pairs[1]], 3, axis=1).round().astype(int)
        spectra = np.sqrt(self.echoes.spectra(self.view[pairs[0]], cells))
        half = wrapped(doppler[1] - doppler[0]) / 2
        grid = np.fft.fftfreq(2 * pulses)
        off_lines, off_centre = (abs(wrapped(grid - centre)) * pulses for centre in (doppler, doppler[0] + half))
        bins = off_lines.clip(min=LINE_BINS)
        hann_sidelobes = (amplitude[..., None] / (np.pi * bins * (bins**2 - 1))).sum(0)
        between = off_centre < abs(half) * pulses
        # Lines too close to have a gap between them are judged by the bins on either side.
        gap = (off_lines >= LINE_BINS).all(0) & (between | (off_centre <= 2 * LINE_BINS + 0.5))
        level = quantile_where(spectra - hann_sidelobes, gap, 3 / 4)
        weaker = np.where(amplitude[0] < amplitude[1], *pairs)
        least = np.maximum(self.edge**2 * self.amplitude[weaker], self.tuning.sidelobe_margin * self.noise[weaker])
        # An echo between them with twice their power would be a line, had the detector not taken it for clutter.
        is_clutter = (spectra * between).max(1) ** 2 > 2 * amplitude.max(0) ** 2
        # Two targets that are both spread fill most of the gap, but leave a hole as wide as a line.
        empty = between & gap & (spectra - hann_sidelobes <= least[:, None])
        has_hole = np.all([np.roll(empty, step, 1) for step in range(4 * LINE_BINS)], 0).any(1)
        return (level > least) & ~is_clutter & ~has_hole

    def _one_direction(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Whether either of two lines `[pairs]` is within the other's strongest beam."""
        if self.in_beams is None:
            return np.ones(len(one), bool)
        inside, beam = self.in_beams >= self.edge * self.in_beams.max(1, keepdims=True), self.in_beams.argmax(1)
        return inside[one, beam[other]] | inside[other, beam[one]]

    def _near(
        self, frame: np.ndarray, cell: np.ndarray, lowest: np.ndarray, highest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pair each item with those of its frame whose `cell`, in rising order, is from `lowest` to `highest`."""
        start, cells = frame * self.echoes.cells, self.echoes.cells
        return index_pairs(
            np.searchsorted(start + cell, start + lowest.clip(min=0)),
            np.searchsorted(start + cell, start + highest.clip(max=cells - 1), "right"),
        )
