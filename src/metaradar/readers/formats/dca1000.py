"""Raw FMCW captures from Texas Instruments' DCA1000: complex samples in 16-bit words with no header, read in parts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.receiver import hann
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import OnDisk, mapped
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS


@dataclass(frozen=True)
class Dca1000Reader:
    """Reads one transmitter and receiver. A chirp is a pulse, and a bin of its range FFT is a cell.

    Attributes:
        samples: ADC samples in a chirp.
        chirps: chirps in a frame, for each transmitter.
        lanes: 2 (I0 I1 Q0 Q1, receiver after receiver) or 4 (four receivers' I, then their Q).
        transmitters: how many take turns, chirp by chirp.
        slope_hz_per_s: with `sample_rate_hz`, gives the range of each cell.
        bits: of the ADC: 12, 14 or 16.
        q_first: Q comes before I, as it does when the sensor's IQ swap is set.
    """

    samples: int | None = None
    chirps: int | None = None
    lanes: int | None = None
    receivers: int = 4
    receiver: int = 0
    transmitters: int = 1
    transmitter: int = 0
    slope_hz_per_s: float | None = None
    sample_rate_hz: float | None = None
    bits: int = 16
    q_first: bool = False

    def __call__(self, path: Path, variable: Variable) -> Source:
        samples, chirps = self.samples or 0, self.chirps or 0
        if not all(isinstance(count, int) and count > 0 for count in (samples, chirps)) or self.lanes not in (2, 4):
            raise InputError(
                f"{path} has no header: if it is a DCA1000 capture, pass reader=dca1000 with reader.samples "
                "(in a chirp), reader.chirps (in a frame) and reader.lanes (2 or 4)"
            )
        if self.receiver not in range(self.receivers) or self.transmitter not in range(self.transmitters):
            raise InputError("reader.receiver and reader.transmitter count from 0, up to receivers and transmitters")
        if self.bits not in (12, 14, 16):
            raise InputError(f"reader.bits must be 12, 14 or 16, not {self.bits!r}")
        if self.lanes == 2 and samples % 2:
            raise InputError(f"two lanes carry samples in pairs, so reader.samples cannot be {samples}")
        # Four lanes are always all written, with zeros for receivers that are off.
        chirp_shape = (self.receivers, samples // 2, 2, 2) if self.lanes == 2 else (samples, 2, 4)
        frame_shape = (chirps, self.transmitters, *chirp_shape)
        frames, spare = divmod(path.stat().st_size, 2 * int(np.prod(frame_shape)))
        if spare:
            raise InputError(
                f"{path} ends {spare} bytes into frame {frames}: it is truncated, or the reader's settings are wrong"
            )
        codes = mapped(lambda: self._one_antenna(np.memmap(path, "<i2", "r", shape=(frames, *frame_shape))))

        def fetch(index: tuple[slice, ...]) -> np.ndarray:
            # A shorter code comes without its sign extended.
            parts = codes[index[:2]] << (16 - self.bits) >> (16 - self.bits)
            first, second = np.moveaxis(parts, 3, 0).reshape(2, *parts.shape[:2], samples)
            beat = second + 1j * first if self.q_first else first + 1j * second
            return np.fft.fft(beat * hann(samples))[..., index[2]]

        range_m = None
        if self.slope_hz_per_s and self.sample_rate_hz:
            beat_hz = self.sample_rate_hz * np.arange(samples) / samples
            range_m = beat_hz * SPEED_OF_LIGHT_MPS / (2 * self.slope_hz_per_s)
        return Source(
            OnDisk((frames, chirps, samples), np.dtype(complex), fetch),
            axes=("frames", "pulses", "cells"),
            name=f"transmitter {self.transmitter}, receiver {self.receiver}",
            range_m=range_m,
            analogue_iq=False,
        )

    def _one_antenna(self, codes: np.ndarray) -> np.ndarray:
        """A view with I and Q along axis 3."""
        chirps = codes[:, :, self.transmitter]
        return chirps[:, :, self.receiver] if self.lanes == 2 else chirps[..., self.receiver]
