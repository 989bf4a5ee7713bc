"""The direction of each target, from the channels around its hit."""

from itertools import product

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from metaradar.detection.antennas.beams import covering_beams
from metaradar.detection.echoes import Echoes, doppler_filters
from metaradar.detection.patches import Patches, gather_from
from metaradar.dsp.antennas import Antennas
from metaradar.dsp.autoregression import fit_whitening
from metaradar.dsp.doppler import steering
from metaradar.dsp.windows import hann

_PIECE_SAMPLES = 2**20
# Bounds on the cost: the order of the model of slow time, and the runs of pulses that it is fitted to.
_MOST_ORDER, _RUN_PULSES = 8, 32
# Of a target's power. Its own range sidelobes stay below this, and from 15 dB so does the noise of a few cells.
_LEAST_CLUTTER = 0.1
_PER_BEAM, _HALVINGS = 4, 14
# A Doppler beyond the band must halve the misfit. This part of the power counts as misfit anyway.
_LEAST_MISFIT = 0.1


class ChannelEchoes(Patches):
    """The cells around the hits of a block `[frames, channels, cells, pulses]`."""

    def __init__(self, block: Tensor, frame: np.ndarray, cell: np.ndarray, reach: int, antennas: Antennas) -> None:
        super().__init__(gather_from(block), block.shape[2], frame, cell, reach)
        self.antennas = antennas

    def in_beams(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray) -> tuple[Echoes, np.ndarray]:
        """Each line's amplitudes `[lines, beams]`, and the echoes in its strongest beam.

        Those echoes' frames are numbered `frame * beams + beam`.
        """
        weights, channels = covering_beams(self.antennas).conj(), self.antennas.channels
        series = self._samples.reshape(-1, self.pulses)
        amplitudes = abs(self._outputs(frame, cell, doppler) @ weights.T)

        def gather(view: np.ndarray, at: np.ndarray) -> np.ndarray:
            rows, chosen = self._rows(view // len(weights), at[:, None])[0][:, 0], weights[view % len(weights)]
            columns = (rows[:, None] * channels + np.arange(channels)).ravel()
            mixing = csr_array((chosen.ravel(), columns, channels * np.arange(len(rows) + 1)), (len(rows), len(series)))
            return mixing @ series  # type: ignore[no-any-return]

        return Echoes(gather, self.cells, frame * len(weights) + amplitudes.argmax(1), cell, self.reach), amplitudes

    def angles(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray, lobe: int) -> dict[str, np.ndarray]:
        """The columns of `Antennas.angles`, by maximum likelihood in the background that the cells around show.

        Args:
            lobe: Cells on either side that belong to the target.
        """
        antennas, flank = self.antennas, abs(self.offsets) > lobe
        width = max(len(self.offsets) * self.pulses, len(antennas.grid(_PER_BEAM)[0]))
        sines, step = np.zeros((len(frame), 2)), max(1, _PIECE_SAMPLES // (width * antennas.channels))
        for first in range(0, len(frame), step):
            at = slice(first, first + step)
            rows, kept = self._rows(frame[at], self.around(cell[at]))
            own, flanks = self._samples[rows[:, self.reach]], self._samples[rows[:, flank]]
            flanks[~kept[:, flank]] = 0
            weights = _matched_filters(own, flanks, self._outputs(frame[at], cell[at], doppler[at]), doppler[at])
            outputs = (own @ weights[..., None])[..., 0]
            clutter = flanks.reshape(len(own), -1, self.pulses) @ weights[..., None].astype(flanks.dtype)
            precision = _precision(outputs, clutter.reshape(flanks.shape[:3]).astype(complex))
            exact = doppler[at] + (_doppler_error(own * weights[:, None]) if antennas.delays.any() else 0)
            sines[at] = _unfolded_sines(antennas, outputs, precision, exact, self.pulses)
        return antennas.angles(sines)

    def _outputs(self, frame: np.ndarray, cell: np.ndarray, doppler: np.ndarray) -> np.ndarray:
        """`[lines, channels]`, of a windowed Doppler filter. A mover's is blind to the still echo."""
        weights = doppler_filters(doppler, self.pulses)
        weights -= (doppler[:, None] != 0) * weights.sum(1, keepdims=True) * hann(self.pulses)
        return (self._samples[self._rows(frame, cell[:, None])[0][:, 0]] @ weights[..., None])[..., 0]


def _matched_filters(own: np.ndarray, flanks: np.ndarray, outputs: np.ndarray, doppler: np.ndarray) -> np.ndarray:
    """Weights `[targets, pulses]` that pass each target's Doppler, behind a whitener of whatever else is there.

    Args:
        own: `[targets, channels, pulses]`, the target's cell. All that comes from other directions is background.
        flanks: `[targets, cells, channels, pulses]`.
        outputs: `[targets, channels]`, a first measure of its direction.
    """
    (_, cells, channels, pulses), outputs = flanks.shape, outputs.astype(complex)
    towards = outputs / np.linalg.norm(outputs, axis=1, keepdims=True).clip(min=1e-100)
    others = own - towards[..., None] * (towards.conj()[:, None] @ own)
    references = torch.from_numpy(np.hstack([others, flanks[:, np.arange(cells), np.arange(cells) % channels]]))
    run = min(pulses, _RUN_PULSES)
    whitening = fit_whitening(references.unfold(2, run, run).flatten(1, 2), min(_MOST_ORDER, run // 2))
    tone = steering(torch.tensor(doppler, dtype=torch.float64), pulses)
    # An autoregressive filter passes a tone as it is, so the weights' envelope is flat but for its two ends.
    envelope = ((whitening @ tone[:, :run, None]).mH @ whitening)[:, 0] * tone[:, :run]
    middle = envelope[:, run // 2, None].expand(-1, pulses - run)
    weights = torch.cat([envelope[:, : run // 2], middle, envelope[:, run // 2 :]], 1) * tone.conj()
    return (weights / weights.norm(dim=1, keepdim=True)).numpy()


def _doppler_error(terms: np.ndarray) -> np.ndarray:
    """From the phase between the two halves of a matched filter's terms `[targets, channels, pulses]`."""
    early, late = (half.sum(2) for half in np.array_split(terms, 2, 2))
    return np.angle((late * early.conj()).sum(1)) / (np.pi * terms.shape[2])  # type: ignore[no-any-return]


def _precision(outputs: np.ndarray, clutter: np.ndarray) -> np.ndarray:
    """The scaled inverse covariance `[targets, channels, channels]` of `clutter` `[targets, cells, channels]`."""
    powers, modes = np.linalg.eigh(clutter.swapaxes(1, 2) @ clutter.conj() / clutter.shape[1])
    least = _LEAST_CLUTTER * (abs(outputs) ** 2).sum(1, keepdims=True) + 1e-100
    return (modes * (least / np.maximum(powers, least))[:, None]) @ modes.conj().swapaxes(1, 2)


def _unfolded_sines(
    antennas: Antennas, outputs: np.ndarray, precision: np.ndarray, doppler: np.ndarray, pulses: int
) -> np.ndarray:
    """The likeliest sines `[targets, 2]`, also if a target is so fast that its Doppler has folded into the band.

    Each fold changes the phase between transmitters that take turns, so with the wrong one no direction fits well.
    """
    sines, likelihood = _likeliest_sines(antennas, outputs, precision, doppler)
    total = np.einsum("ti,tij,tj->t", outputs.conj(), precision, outputs).real
    least, at_edge = _LEAST_MISFIT * total, (0.5 - abs(doppler)) * pulses < 1
    misfit = total - likelihood + least
    to_beat = misfit / 2
    for turn in range(1, len(np.unique(antennas.delays))):
        # The nearest fold comes first, and at the edge of the band it is as likely as none.
        fold = (turn + 1) // 2 * (-1) ** turn * np.copysign(1, doppler)
        to_beat = np.where(at_edge & (turn == 1), misfit, to_beat)
        at = np.flatnonzero(to_beat > least)
        if len(at):
            other, likelihood = _likeliest_sines(antennas, outputs[at], precision[at], (doppler + fold)[at])
            found = total[at] - likelihood + least[at]
            sines[at] = np.where((found < to_beat[at])[:, None], other, sines[at])
            to_beat[at] = np.minimum(to_beat[at], found)
        to_beat = np.minimum(to_beat, misfit / 2)
    return sines


def _likeliest_sines(
    antennas: Antennas, outputs: np.ndarray, precision: np.ndarray, doppler: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where `|a^H P z|^2 / (a^H P a)` peaks and how high, for outputs `z` `[targets, channels]`, steering `a`."""
    # With the Doppler phase between transmitters taken out of the data, the targets share their steering vectors.
    undone = np.exp(-2j * np.pi * doppler[:, None] * antennas.delays)
    weighted = (precision @ outputs[..., None]) * undone[..., None]
    precision = precision * undone[..., None] * undone[:, None].conj()

    def likelihood(sines: np.ndarray) -> np.ndarray:
        vectors = antennas.response(sines).conj()
        power = abs(vectors @ weighted)[..., 0] ** 2
        return power / ((vectors @ precision) * vectors.conj()).real.sum(-1).clip(min=1e-100)

    rows, (grid, spacing) = np.arange(len(outputs))[:, None], antennas.grid(_PER_BEAM)
    # A grid point may lose more of the true peak than a high sidelobe does, so several peaks are climbed.
    stencil = np.unique(np.array(list(product((-1, 0, 1), repeat=2))) * spacing, axis=0)
    starts = 2 * len(stencil)
    sines = grid[np.argsort(-likelihood(grid))[:, :starts]]
    for halving in range(1, _HALVINGS + 1):
        tried = sines[:, :, None] + stencil / 2**halving
        tried /= np.maximum(1, np.linalg.norm(tried, axis=-1, keepdims=True) / antennas.field)
        found = likelihood(tried.reshape(len(rows), -1, 2)).reshape(tried.shape[:3])
        sines, found = tried[rows, np.arange(sines.shape[1]), found.argmax(2)], found.max(2)
        if halving == _HALVINGS // 2:
            # Of grating lobes, which are exactly alike, the one nearest broadside is taken.
            sines = sines[rows, (found * (1 - 1e-3 * (sines**2).sum(-1))).argmax(1)[:, None]]
    return sines[:, 0], found[:, 0]
