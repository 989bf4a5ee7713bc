"""Resolving a frame into Doppler lines, behind a whitener."""

from functools import cache

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.dsp.doppler import power, steering, wrap

# Terms added to a line's envelope at a time. The first three are its amplitude, Doppler error and acceleration.
_TERMS = 3
MOST_LINES = 4
_PIECE_ENTRIES = 2**19


def resolve_lines(
    white: Tensor, whitening: Tensor, first_doppler: Tensor, least_power: float | Tensor, gain: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Find the lines beside a given one, by CLEAN with orthogonal projections.

    A line is a tone times a polynomial in slow time. While the residual has a peak above `least_power`, either that
    peak becomes a new line or a known line's polynomial grows, whichever explains more. So the sidelobes of a line
    that is off the grid, accelerates or fluctuates are removed with it, and are never taken for lines.

    Args:
        white: `[rows, pulses]`, `whitening @ frame`, whose background has unit power.
        whitening: `[rows, pulses, pulses]`, or `[pulses, pulses]` for all rows.
        first_doppler: `[rows]`, the line already known.
        least_power: Filter output power that a further line must exceed: one value, or `[rows]`.
        gain: `[rows, 2 * pulses]`, the whitened power of a unit target at each Doppler, if it is at hand.

    Returns:
        Doppler and power `[rows, MOST_LINES]`. Column 0 is the given line. Power is the matched filter's output with
        the other lines taken out, and 0 where there is no further line.
    """
    rows, pulses = white.shape
    doppler, found = torch.zeros(2, rows, MOST_LINES, device=white.device)
    doppler[:, 0] = first_doppler
    least = torch.as_tensor(least_power, device=white.device).expand(rows)
    whitening = whitening.to(white.dtype).expand(rows, pulses, pulses)
    step = batch_size(white.device, _PIECE_ENTRIES // pulses**2)
    for first in range(0, rows, step):
        at = slice(first, first + step)
        own = power(torch.fft.fft(whitening[at].conj(), 2 * pulses)).sum(1) if gain is None else gain[at]
        _clean(white[at], whitening[at], own.clamp(min=1e-30), least[at], doppler[at], found[at])
    return doppler, found


def window_leakage(window: Tensor, dopplers: int) -> Tensor:
    """The most amplitude `[dopplers]` that a peak of 1 leaks into the filter at each offset, in FFT order.

    The line may lie anywhere within half a step of its peak. Filters within a bin of it are the line itself, and get 0.
    """
    fine = torch.fft.fft(window, 8 * dopplers).abs()[: 4 * dopplers + 1]
    envelope = fine.flip(0).cummax(0).values.flip(0) / fine[4]
    offset = torch.fft.fftfreq(dopplers, 1 / dopplers).abs().round().long()
    return envelope[(8 * offset - 4).clamp(min=0)] * (offset * len(window) > dopplers)


def _clean(white: Tensor, whitening: Tensor, gain: Tensor, least: Tensor, doppler: Tensor, found: Tensor) -> None:
    """Fill in `doppler` and `found` `[rows, lines]`, given the first column of `doppler`."""
    rows, pulses = white.shape
    steps = min(4 * MOST_LINES, pulses // (2 * _TERMS) + 1)  # past half the dimensions, what is left has no Doppler
    envelopes = _envelopes(pulses, steps + 1).to(white.device, white.dtype)

    basis = _orthonormal(_echoes(whitening, doppler[:, :1], envelopes[0]))[:, 0]
    first_filter = basis[:, 0].conj()
    first_output = (first_filter * white).sum(-1)
    residual = _without(white[:, None], basis)
    row = torch.arange(rows, device=white.device)
    grown = torch.zeros_like(doppler, dtype=torch.long)  # times that each line's envelope has been given terms
    grown[:, 0] = 1
    for _ in range(steps):
        spectrum = power(torch.fft.fft((residual.conj() @ whitening)[:, 0].conj(), 2 * pulses)) / gain
        peak, peak_doppler = _peak(spectrum)
        slot = (grown > 0).sum(1)
        going = ((peak > least[row]) & (slot < MOST_LINES)).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(row):
            row, whitening, gain, basis, residual, grown, slot, peak_doppler = (
                each[going] for each in (row, whitening, gain, basis, residual, grown, slot, peak_doppler)
            )
        each, used = torch.arange(len(row), device=row.device), int(slot.max()) + 1
        tried = doppler[row, :used].index_put((each, slot), peak_doppler)
        echoes = _echoes(whitening, tried, envelopes[grown[:, :used]])
        beyond = _without(echoes.flatten(1, 2), basis).view_as(echoes)
        additions = _orthonormal(beyond, power(echoes).sum(-1))
        outputs = (additions.conj() * residual[:, None]).sum(-1)
        explained = power(outputs).sum(-1) * (grown[:, :used] > 0)
        explained[each, slot] = power(outputs[each, slot, 0])
        best, choice = explained.max(1)

        new = (choice == slot).nonzero()[:, 0]
        at, tone = (row[new], slot[new]), (new, slot[new], 0)
        doppler[at], found[at] = peak_doppler[new], best[new].float()
        amplitude = outputs[tone] / beyond[tone].norm(dim=-1).clamp(min=1e-30)
        first_output[row[new]] -= amplitude * (first_filter[row[new]] * echoes[tone]).sum(-1)
        grown[each, choice] += 1
        basis = torch.cat([basis, additions[each, choice]], 1)
        residual = _without(residual, basis)
    found[:, 0] = power(first_output)


@cache
def _envelopes(pulses: int, blocks: int) -> Tensor:
    """Orthonormal polynomials over the pulses, in rising degree: `[blocks, _TERMS, pulses]`, zero past the last."""
    time = torch.linspace(-1, 1, pulses, dtype=torch.float64)
    polynomials = torch.zeros(blocks * _TERMS, pulses, dtype=torch.float64)
    polynomials[0] = pulses**-0.5
    for degree in range(1, min(len(polynomials), pulses)):
        raised = _without(time * polynomials[degree - 1 : degree], polynomials[:degree])[0]
        polynomials[degree] = raised / raised.norm()
    return polynomials.view(blocks, _TERMS, pulses)


def _echoes(whitening: Tensor, doppler: Tensor, envelopes: Tensor) -> Tensor:
    """Whitened tones at `[rows, lines]` times their envelopes: `[rows, lines, _TERMS, pulses]`."""
    # In single precision the phase's rounding alone would leave a strong line's residue above the noise.
    echoes = steering(doppler.double(), whitening.shape[-1]).to(whitening.dtype)[:, :, None] * envelopes
    return (echoes.flatten(1, 2) @ whitening.mT).view_as(echoes)


def _without(vectors: Tensor, basis: Tensor) -> Tensor:
    """`[..., count, pulses]` less their parts along the orthonormal `basis`. Twice, since once leaves rounding."""
    for _ in range(2):
        vectors = vectors - (vectors @ basis.mH) @ basis
    return vectors


def _orthonormal(vectors: Tensor, energy: Tensor | None = None) -> Tensor:
    """Gram-Schmidt on `[..., _TERMS, pulses]`. One with only rounding left of its first `energy` becomes zero."""
    energy = power(vectors).sum(-1) if energy is None else energy
    done: list[Tensor] = []
    for vector, at_first in zip(vectors.unbind(-2), energy.unbind(-1), strict=True):
        for earlier in done:
            vector = vector - (earlier.conj() * vector).sum(-1, keepdim=True) * earlier
        left = power(vector).sum(-1)
        done.append(vector * torch.where(left > 1e-9 * at_first, left.rsqrt(), 0)[..., None])
    return torch.stack(done, -2)


def _peak(spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """Power and Doppler at the top of a parabola through the largest amplitude of each row and its neighbours."""
    size, index = spectrum.shape[1], spectrum.argmax(1)
    around = (index[:, None] + torch.arange(-1, 2, device=index.device)) % size
    below, top, above = spectrum.gather(1, around).sqrt().unbind(1)
    offset = (above - below) / (2 * (2 * top - below - above)).clamp(min=1e-30)
    return (top + offset * (above - below) / 4).square(), wrap((index + offset) / size).float()
