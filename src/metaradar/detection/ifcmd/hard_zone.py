"""The IfCMD paper's hard-to-detect zone: the Doppler channels where clutter stands above the noise."""

import torch
from torch import Tensor

from metaradar.dsp.doppler import power
from metaradar.dsp.windows import taper

NOISE_ZONE_DB = 6.0


def hard_channels(frames: Tensor) -> Tensor:
    """Bool `[..., pulses]` in FFT order, from target-free `[..., frames, pulses]`.

    The noise zone is every channel within `NOISE_ZONE_DB` of the weakest; the hard ones exceed all of those.
    """
    window = taper("chebwin:90", frames.shape[-1]).to(frames.device, torch.float32)
    spectrum = power(torch.fft.fft(frames * window)).mean(-2)
    return spectrum > spectrum.amin(-1, keepdim=True) * 10 ** (NOISE_ZONE_DB / 10)
