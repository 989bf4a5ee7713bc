"""Several antennas under a bank of fixed Doppler filters, where the beams can be formed behind the filters."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from metaradar.batches import batch_size, each_piece
from metaradar.detection.antennas.bank import BeamBank, distinct_lines, merged_statistic
from metaradar.detection.antennas.beams import covering_beams
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.classical.reference import ReferenceDetector
from metaradar.detection.classical.sources import RangeSource, excess_correlation
from metaradar.detection.front_end import FrontEnd
from metaradar.detection.targets import Lines
from metaradar.dsp.antennas import Antennas
from metaradar.dsp.doppler import power
from metaradar.dsp.lines import window_leakage
from metaradar.dsp.peaks import largest
from metaradar.dsp.silence import live_cells

_PIECE_SAMPLES = 2**17


class FilterTest(ReferenceDetector):
    """A test of each windowed Doppler filter's power against its level in the references."""

    @abstractmethod
    def weights(self, pulses: int) -> Tensor:
        """The window."""

    @abstractmethod
    def outputs(self, frames: Tensor) -> Tensor:
        """Complex `[..., dopplers]`, in the order of `dopplers`."""

    @abstractmethod
    def indexed_levels(self, spectra: Tensor, index: Tensor) -> tuple[Tensor, int]:
        """For each row of `index`, a multiple of the level in those rows of `spectra`; and that factor."""

    def open_beams(self, antennas: Antennas, support: Tensor | None) -> BeamBank:
        if support is None and self.source == "range" and self.doppler is None:
            return FilterBeams(self, antennas)
        return super().open_beams(antennas, support)


class FilterBeams(BeamBank):
    """Filters each channel once, and takes out the Doppler phase between transmitters filter by filter.

    With too few cells for range references it is a plain `BeamBank`, whose streams take earlier frames.
    """

    def __init__(self, test: FilterTest, antennas: Antennas) -> None:
        super().__init__(test.open_stream, antennas, None, test.device, test.tuning)
        self.test, self._in_range = test, False
        self.steered = torch.from_numpy(covering_beams(antennas, in_turn=False).conj()).to(test.device)

    @property
    def stride(self) -> int:
        return 1 if self._front_end is None else self._front_end.stride

    def finish(self) -> None:
        if not self._in_range:
            super().finish()

    def _judge(self, refilled: Tensor, block: Tensor, front_end: FrontEnd) -> tuple[Tensor, Tensor, Lines]:
        (frames, _, cells, pulses), stride = block.shape, front_end.stride
        source = RangeSource(self.test, pulses)
        self._in_range = bool(source.count(cells // stride))
        if not (self._in_range and frames):
            return super()._judge(refilled, block, front_end)
        live, device = live_cells(refilled).any(1), block.device
        statistic = torch.where(live, torch.nan, LEAST_STATISTIC)
        doppler, place = statistic * 0, torch.arange(frames * cells, device=device).view(frames, cells)
        found, excess = [Lines.empty(device)], excess_correlation(front_end.correlation, stride)
        for at, index in source.combs(live, stride):
            comb = refilled.transpose(1, 2)[at]
            statistic[at], doppler[at], lines = self._comb(comb, index, excess)
            listed = place[at][lines.frame, lines.cell]
            found.append(replace(lines, frame=listed // cells, cell=listed % cells))
        return statistic, doppler, distinct_lines(Lines.joined(found), pulses)

    def _comb(self, comb: Tensor, index: Tensor, excess: float) -> tuple[Tensor, Tensor, Lines]:
        """Judge `[frames, cells, channels, pulses]`, whose cells are independent."""
        test, pulses = self.test, comb.shape[3]
        to_statistic = partial(test.statistic, count=index.shape[1], pulses=pulses, excess=excess)
        dopplers = test.dopplers(pulses)
        delays = torch.from_numpy(self.antennas.delays).to(dopplers)
        undone = torch.exp(-2j * torch.pi * delays[:, None] * dopplers).to(comb.dtype) if delays.any() else None
        least_ratio = float(test.curve(index.shape[1], pulses, excess).inverse()(torch.tensor(test.threshold)).exp())

        def piece(frames: Tensor) -> tuple[Tensor, ...]:
            outputs = test.outputs(frames.transpose(0, 1))
            outputs = outputs if undone is None else outputs.mul_(undone)
            spectra = power(self.steered @ outputs, overwrite=True)
            level, scale = test.indexed_levels(spectra, index)
            ratios = torch.div(spectra, level, out=level)
            top, doppler = largest(ratios)
            # No merged statistic is above that of the clearest beam.
            near = (top.amax(2).T * scale > least_ratio).nonzero().unbind(1)[::-1]
            top = top.transpose(0, 1) * scale
            return top, doppler.transpose(0, 1), ratios[near].amax(1) * scale, spectra[near].amax(1)

        pieces = comb.split(batch_size(comb.device, _PIECE_SAMPLES // comb.shape[1:].numel()))
        top, doppler, ratios, spectra = map(torch.cat, zip(*each_piece(piece, pieces, comb.device), strict=True))
        statistic, (clearest, beam) = merged_statistic(to_statistic(top).movedim(2, 0)), top.max(2, keepdim=True)
        doppler = doppler.gather(2, beam)[..., 0]

        frame, cell = (clearest[..., 0] > least_ratio).nonzero().unbind(1)
        row, column, snr = _peaks(ratios, spectra, doppler[frame, cell], dopplers, test.weights(pulses), least_ratio)
        frame, cell = frame[row], cell[row]
        shortfall = (to_statistic(clearest[frame, cell, 0]) - to_statistic(snr)).clamp_(min=0)
        found = statistic[frame, cell] - shortfall * (column != doppler[frame, cell])
        lines = Lines(frame, cell, dopplers[column].float(), found, snr)
        return statistic, dopplers[doppler].float(), lines.where(found > test.threshold)


def _peaks(
    ratios: Tensor, spectra: Tensor, first: Tensor, dopplers: Tensor, window: Tensor, least_ratio: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the column and the ratio of each line in `ratios` and `spectra` `[hits, dopplers]`.

    A line is the column `first` `[hits]`, or a peak of the ratio that passes without what the window leaks into it.
    """
    order, count = dopplers.argsort(), len(dopplers)
    ratios, amplitudes, first = ratios[:, order], spectra[:, order].sqrt_(), order.argsort()[first]
    is_line = _is_peak(ratios) & (ratios > least_ratio)
    is_line[torch.arange(len(first), device=first.device), first] = True
    row, column = is_line.nonzero().unbind(1)
    leakage = window_leakage(window, count).to(amplitudes)
    sources = (amplitudes * _is_peak(amplitudes))[row]
    leak = sources.mul_(leakage.repeat(2).unfold(0, count, 1)[count - column]).amax(1)
    ratio = ratios[row, column]
    kept = (ratio * (1 - 2 * leak / amplitudes[row, column]).clamp(min=0) ** 2 > least_ratio) | (column == first[row])
    return row[kept], order[column[kept]], ratio[kept]


def _is_peak(values: Tensor) -> Tensor:
    return (values >= values.roll(1, 1)) & (values > values.roll(-1, 1))
