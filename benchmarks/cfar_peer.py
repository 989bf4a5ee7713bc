"""The fastest CFAR that we found outside: NumPy's FFT, then openradar's CA-CFAR."""

import numpy as np
from mmwave.dsp import ca_

from metaradar.dsp.windows import taper

WINDOW = taper("chebwin:70", 32).float().numpy()


def peer_cfar(iq: np.ndarray) -> np.ndarray:
    """The largest ratio in each cell. Frame by frame is the peer's fastest way."""
    ratios = []
    for frame in iq:
        spectra = np.ascontiguousarray(np.abs(np.fft.fft(frame * WINDOW)).T) ** 2
        ratios.append((spectra / ca_(spectra, guard_len=2, noise_len=16, l_bound=0)[1]).max(0))
    return np.array(ratios)
