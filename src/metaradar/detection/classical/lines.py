"""The further Doppler lines of a detected cell."""

import math

import torch
from torch import Tensor

from metaradar.detection.classical.ratios import RatioTest
from metaradar.dsp.autoregression import fit_whitening
from metaradar.dsp.doppler import power, steering, wrap
from metaradar.dsp.lines import resolve_lines


def cell_lines(test: RatioTest, frames: Tensor, references: Tensor, doppler: Tensor, order: int) -> tuple[Tensor, ...]:
    """Resolve each frame into lines behind its references' whitener, and give each further line the detector's test.

    A Doppler sidelobe passes that test but is no line; clutter that the whitener left is a line but fails the test.

    Args:
        frames: `[hits, pulses]`, with their `references` `[hits, count, pulses]`.
        doppler: `[hits]`, where the detector's ratio is largest.

    Returns:
        Doppler, output SNR and the detector's ratio, each `[hits, lines]`. Column 0 is the given line. The ratio is 0
        there, and wherever there is no line.
    """
    pulses = frames.shape[1]
    whitening, dopplers = fit_whitening(references, order), test.dopplers(pulses)
    white = (whitening @ frames[..., None].to(whitening.dtype))[..., 0]
    least_power = math.log(len(dopplers) / test.pfa)
    found, snr = resolve_lines(white.to(frames.dtype), whitening, doppler, least_power)
    ratio = torch.zeros_like(snr)
    several = (snr[:, 1:] > 0).any(1)
    if not several.any():
        return found, snr, ratio
    # Two targets hide each other from a test that divides by the frame's energy, so each is tested without the others.
    tones = steering(found[several].double(), pulses) * (snr[several] > 0)[..., None]
    filters = tones @ whitening[several].mT
    gram = filters.conj() @ filters.mT
    gram += torch.diag_embed(1e-9 * power(filters).sum(2) + ~(snr[several] > 0))
    echoes = tones * torch.linalg.solve(gram, filters.conj() @ white[several, :, None])
    alone = (frames[several, None] - echoes.sum(1, keepdim=True) + echoes).to(frames.dtype)
    nearest = wrap(found[several, 1:, None] - dopplers).abs().argmin(2, keepdim=True)
    ratio[several, 1:] = test.ratios(test.fit(references[several]), alone[:, 1:]).gather(2, nearest)[..., 0]
    return found, snr, ratio.where(snr > 0, 0)
