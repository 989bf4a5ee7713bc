"""How a range window and oversampling correlate the background of nearby cells."""

import math

import torch
from torch import Tensor

from metaradar.dsp.autoregression import Gaps, fit_whitening
from metaradar.dsp.silence import live_cells

# Cells that are looked at, and the longest lag.
MOST_CELLS, MOST_LAGS = 256, 32
# Cells at each end that show whether the range is a circle, and the standard deviations by which they must.
END_CELLS, END_DEVIATIONS = 3, 3.0


def range_correlation(
    frame: Tensor, ignored: Tensor | None, order: int, significance: float, independent_below: float
) -> tuple[Tensor, int]:
    """Measure the correlation from the phases of the whitened Doppler spectra of `frame` `[cells, pulses]`.

    Every bin of every live cell has one vote, so neither a strong echo nor a texture sways the result.

    Args:
        ignored: Bool `[pulses]`, those to leave out.

    Returns:
        `E[x[cell + lag] * conj(x[cell])]` at unit power, from lag 0 to the last one that matters; and the least
        lag whose squared correlation is under `independent_below`.
    """
    live, freedom = live_cells(frame), frame.shape[1]
    if len(frame) > MOST_CELLS:
        first = int(live.unfold(0, MOST_CELLS, 1).sum(1).argmax())
        frame, live = frame[first : first + MOST_CELLS], live[first : first + MOST_CELLS]
    whitening = fit_whitening(frame[None], order)
    white = frame @ whitening[0].mT.to(frame.dtype)
    if ignored is not None and ignored.any():
        basis = Gaps(ignored[None], whitening).basis[0].to(frame.dtype)
        white, freedom = white - white @ basis.conj() @ basis.mT, max(1, freedom - int(ignored.sum()))
    phases, found, stride = torch.fft.fft(white).sgn(), [1 + 0j], 0
    for lag in range(1, min(MOST_LAGS, len(frame) - 1) + 1):
        pairs = torch.linalg.vecdot(phases[:-lag], phases[lag:])[live[:-lag] & live[lag:]] / frame.shape[1]
        if not len(pairs):
            found.append(0j)
            continue
        mean, scatter = complex(pairs.mean()), float(pairs.var()) if len(pairs) > 1 else 1.0
        # Of the real or of the imaginary part.
        variance = max(scatter, 1 / freedom) / (2 * len(pairs))
        if abs(mean) ** 2 < significance**2 * variance and (stride or not any(found[1:])):
            break
        size = _gaussian_correlation(math.sqrt(max(0, abs(mean) ** 2 - 2 * variance)))
        found.append(size * mean / abs(mean) if size else 0j)
        stride = stride or lag * (size**2 < independent_below)
    if not any(found[1:]):
        found = found[:1]
    return torch.tensor(found, dtype=torch.complex64, device=frame.device), stride or len(found)


def ends_adjoin(frames: Tensor) -> bool:
    """Whether the last cell of `[cells, frames, pulses]` correlates with the first as other neighbours do.

    It does after compression by FFT, unless the range was cropped. The votes are those of `range_correlation`.
    """
    ends = torch.cat([frames[-END_CELLS:], frames[:END_CELLS]])
    whitening = fit_whitening(ends.flatten(0, 1)[None], frames.shape[2] // 4)[0].to(ends.dtype)
    phases = torch.fft.fft(ends @ whitening.mT).sgn().flatten(1)
    pairs = torch.linalg.vecdot(phases[:-1], phases[1:])
    across, votes = pairs[END_CELLS - 1], (phases[END_CELLS - 1] * phases[END_CELLS]).abs().sum()
    return bool((across * (pairs.sum() - across).sgn().conj()).real > END_DEVIATIONS * (votes / 2).sqrt())


def _gaussian_correlation(phase_correlation: float) -> float:
    """Invert `r = (pi / 4) rho 2F1(1/2, 1/2; 2; rho^2)`, the correlation of the phases of two Gaussian samples."""
    from scipy import optimize, special  # slow to import, and independent cells do without it

    def excess(rho: float) -> float:
        return float(math.pi / 4 * rho * special.hyp2f1(0.5, 0.5, 2, rho**2)) - phase_correlation

    return 1.0 if excess(1) <= 0 else float(optimize.brentq(excess, 0, 1))


def redundancy(correlation: Tensor, cells: Tensor) -> float:
    """How many of these `cells` are worth one independent cell in a mean of their powers."""
    squared = torch.nn.functional.pad(correlation.abs().square(), (0, 1))
    return float(squared[(cells[:, None] - cells).abs().clamp(max=len(correlation))].sum()) / len(cells)
