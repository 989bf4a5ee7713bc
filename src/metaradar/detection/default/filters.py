"""Each cell's bank of whitened Doppler filters, and how its false alarms are shared among them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from metaradar.batches import batch_size, each_piece
from metaradar.dsp.doppler import power
from metaradar.networks.cell_model import OVERSAMPLING, CellModel

# The screen keeps every second Doppler of the model's grid.
STRIDE = 2
# Extra share of the false alarms spent on each Doppler in the hard zone, where a decibel costs the most target power.
HARD_ZONE_BONUS = 3.0
# A further share within 10 dB of the clutter's peak, where it repeats and the skirts would use up the false alarms.
CORE_BONUS = 9.0


@dataclass
class Filters:
    """A `CellModel` with what the screen derives from it.

    Attributes:
        bank: `[cells, pulses, dopplers]`, takes a frame to filter outputs of unit mean power.
        boost: `[cells, dopplers]`, turns output power into the most evidence that the encoder is likely to see in it.
        allowance: `[cells, grid]`, log of each Doppler's share of the false alarms.
    """

    model: CellModel
    bank: Tensor
    boost: Tensor
    allowance: Tensor

    @classmethod
    def of(cls, model: CellModel) -> "Filters":
        pulses = model.carrier.shape[1]
        whitening = model.whitening.to(torch.complex128)
        bank = torch.fft.fft(whitening.mT @ whitening.conj(), OVERSAMPLING // STRIDE * pulses)
        bank = bank.to(torch.complex64) * model.gain[:, None, ::STRIDE].rsqrt() * model.carrier[..., None]
        core = (2 * (10 * model.gain.amin(1, keepdim=True) / model.gain).log()).sigmoid()
        # With 8 pulses the zone is most of the band, and only the rest keeps the rate from falling short.
        bonus = HARD_ZONE_BONUS * min(1, pulses / 8 - 1)
        share = 1 + model.hard_zone() * (bonus + CORE_BONUS * core * power(model.carry))
        boost = (2 * model.swing - model.level)[:, ::STRIDE].exp()
        return cls(model, bank, boost, (share / share.mean(1, keepdim=True)).log())

    @classmethod
    def joined(cls, parts: list["Filters"]) -> "Filters":
        if len(parts) == 1:
            return parts[0]
        models = zip(*(vars(part.model).values() for part in parts), strict=True)
        derived = zip(*((part.bank, part.boost, part.allowance) for part in parts), strict=True)
        return cls(CellModel(*map(torch.cat, models)), *map(torch.cat, derived))

    def __getitem__(self, cells: Tensor | slice) -> "Filters":
        return Filters(self.model[cells], self.bank[cells], self.boost[cells], self.allowance[cells])

    def __setitem__(self, cells: Tensor | slice, other: "Filters") -> None:
        self.model[cells], self.bank[cells] = other.model, other.bank
        self.boost[cells], self.allowance[cells] = other.boost, other.allowance


def adapt_cells(whitener: nn.Module, history: Tensor, position: Tensor, reach: int) -> Filters:
    """Model every row of `history` `[cells, frames, pulses]`, a few at a time, each with the rows around it.

    Args:
        position: `[cells]`, rising range indices. Only rows whose indices follow on share their history.
        reach: The whitener's, or 0 to model each row alone.
    """
    position = position if reach else 2 * position
    step = max(8 * reach, batch_size(history.device, 2**17 // (history.shape[2] * max(history.shape[1:]))))

    def piece(first: int) -> Filters:
        rows = slice(max(0, first - 2 * reach), first + step + 2 * reach)
        return Filters.of(whitener(history[rows], position[rows])[0][first - rows.start :][:step])

    return Filters.joined(list(each_piece(piece, range(0, len(history), step), history.device)))
