"""Raw FMCW captures from Texas Instruments' DCA1000: 16-bit words with no header, read in parts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from metaradar.errors import InputError
from metaradar.readers.formats.parts import capture_parts, read_bytes
from metaradar.readers.formats.ti_config import SensorConfig, find_config, read_config
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import OnDisk
from metaradar.readers.waveform import Waveform

_DEFAULTS: dict[str, Any] = {"receivers": 4, "transmitters": 1, "bits": 16, "q_first": False, "real": False}
_ORDER_ASSUMED = "the samples are complex, I first; if not, give reader.q_first=true or reader.real=true"
_BYTES_AT_ONCE = 2**23
# In wavelengths, across and up, by the mask that enables each: TI's evaluation boards with two and with three.
_TWO_TRANSMITTERS = {1: (0.0, 0.0), 2: (2.0, 0.0)}
_THREE_TRANSMITTERS = {1: (0.0, 0.0), 2: (1.0, 0.5), 4: (2.0, 0.0)}


@dataclass(frozen=True)
class Dca1000Reader:
    """A chirp is a pulse, and channel `transmitter * receivers + receiver` is one pair of antennas.

    Unless `samples` and `chirps` are both given, whatever is None comes from the sensor's `.cfg`.

    Attributes:
        samples: ADC samples in a chirp.
        chirps: chirps in a frame, for each transmitter.
        lanes: 2 (I0 I1 Q0 Q1, receiver after receiver) or 4 (four receivers' I, then their Q).
        receivers: how many are on; 4 by default.
        transmitters: how many take turns, chirp by chirp; 1 by default.
        receiver, transmitter: one pair to read, unless `channel` picks another.
        slope_hz_per_s: with `sample_rate_hz`, gives the range of each cell.
        bits: of the ADC: 12, 14 or, by default, 16.
        q_first: Q comes before I, as it does when the sensor's IQ swap is set.
        real: the sensor gives I alone.
        config: the `.cfg`, if it is not the one beside the capture.
        cut_short: the capture was stopped inside a frame, which is left out.
    """

    samples: int | None = None
    chirps: int | None = None
    lanes: int | None = None
    receivers: int | None = None
    receiver: int | None = None
    transmitters: int | None = None
    transmitter: int | None = None
    slope_hz_per_s: float | None = None
    sample_rate_hz: float | None = None
    bits: int | None = None
    q_first: bool | None = None
    real: bool | None = None
    config: str | Path | None = None
    cut_short: bool = False

    def __call__(self, path: Path, variable: Variable) -> Source:
        config_path = self.config or (None if self.samples and self.chirps else find_config(path))
        config = read_config(Path(config_path)) if config_path else None
        known = _DEFAULTS | (config.settings if config else {})
        reader = replace(self, **{key: value for key, value in known.items() if getattr(self, key) is None})
        source = replace(reader._read(path), antenna_positions=reader._positions(config))
        if config is None:
            return replace(source, notes=(_ORDER_ASSUMED,) if self.q_first is None and self.real is None else ())
        return replace(
            source,
            name=f"{source.name}, as {config_path} describes",
            prf_hz=config.prf_hz,
            wavelength_m=config.wavelength_m,
            frame_times_s=config.frame_period_s * np.arange(source.samples.shape[0]),
        )

    def _read(self, path: Path) -> Source:
        samples, chirps, receivers, transmitters = self._counts(path)
        # Four lanes are always all written, with zeros for receivers that are off.
        lanes_written = receivers if self.lanes == 2 else 4
        frame_bytes = 2 * chirps * transmitters * lanes_written * samples * (1 if self.real else 2)
        parts = capture_parts(path, frame_bytes)
        frames, spare = divmod(sum(part.stat().st_size for part in parts), frame_bytes)
        if spare and not (self.cut_short and frames):
            raise InputError(
                f"{parts[-1]} ends {spare} bytes into frame {frames}: it is truncated, or the settings are wrong; "
                "if it was stopped inside a frame, pass reader=dca1000 reader.cut_short=true"
            )
        channels = np.arange(transmitters * lanes_written)
        one_pair = (self.receiver, self.transmitter) != (None, None)
        dtype = np.dtype(np.float32 if self.real else np.complex64)

        def fetch(index: tuple[slice, ...]) -> np.ndarray:
            start, stop, _ = index[0].indices(frames)
            beat = np.empty((stop - start, chirps, len(channels[index[2]]), samples), dtype)
            step = max(1, _BYTES_AT_ONCE // frame_bytes)  # The bytes hold every channel, whichever are wanted.
            for at in range(start, stop, step):
                words = read_bytes(parts, at * frame_bytes, min(at + step, stop) * frame_bytes).view("<i2")
                self._unpack(words, index[2], beat[at - start : at - start + step], len(channels))
            return beat[:, index[1], :, index[3]]

        return Source(
            OnDisk((frames, chirps, len(channels), samples), dtype, fetch),
            axes=("frames", "pulses", "channels", "samples"),
            name=f"{transmitters} x {lanes_written} antennas" + (f" in {len(parts)} files" if parts[1:] else ""),
            waveform=Waveform("fmcw", self.sample_rate_hz, self.slope_hz_per_s),
            positive_doppler=None if self.slope_hz_per_s else "receding",  # TI's chirps sweep up unless told not to.
            channel=(self.transmitter or 0) * lanes_written + (self.receiver or 0) if one_pair else None,
            channel_delays=channels // lanes_written / transmitters,
            antennas_assumed="the antennas are a TI evaluation board's; if not, as on ODS and AOP, give antennas=",
        )

    def _positions(self, config: SensorConfig | None) -> np.ndarray | None:
        """Of each pair, unless transmitters send together, or there are three and nothing gives their order."""
        masks = config.transmitters if config else (1, 2)[: self.transmitters]
        receivers = [bit for bit in range(4) if not config or self.lanes == 4 or config.receivers >> bit & 1]
        board = _THREE_TRANSMITTERS if 4 in masks else _TWO_TRANSMITTERS
        if len(masks) != self.transmitters or (len(masks) > 1 and not set(masks) <= set(board)):
            return None
        if not config and self.lanes == 2:
            receivers = receivers[: self.receivers]
        return np.array([np.add(board.get(mask, (0, 0)), (bit / 2, 0)) for mask in masks for bit in receivers])

    def _counts(self, path: Path) -> list[int]:
        """Samples, chirps, receivers and transmitters, once every setting has been checked."""
        counts = [count or 0 for count in (self.samples, self.chirps, self.receivers, self.transmitters)]
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise InputError(
                f"{path} has no header: if it is a DCA1000 capture, put its .cfg beside it, or pass reader=dca1000 "
                "with reader.samples (in a chirp), reader.chirps (in a frame) and reader.lanes (2 or 4)"
            )
        if self.lanes not in (2, 4):
            raise InputError(f"{path} needs reader=dca1000 reader.lanes=2 or 4, or a .cfg with an adcbufCfg line")
        if (self.receiver or 0) not in range(min(counts[2], 4) if self.lanes == 4 else counts[2]):
            raise InputError(f"reader.receiver must be below the number of receivers, not {self.receiver!r}")
        if (self.transmitter or 0) not in range(counts[3]):
            raise InputError(f"reader.transmitter must be below the number of transmitters, not {self.transmitter!r}")
        if self.bits not in (12, 14, 16):
            raise InputError(f"reader.bits must be 12, 14 or 16, not {self.bits!r}")
        if self.lanes == 2 and counts[0] % 2:
            raise InputError(f"two lanes carry samples in pairs, so reader.samples cannot be {counts[0]}")
        return counts

    def _unpack(self, words: np.ndarray, wanted: slice, beat: np.ndarray, channels: int) -> None:
        """Fill `beat`, `[frames, chirps, wanted channels, samples]`, from those frames' words."""
        frames, chirps, _, samples = beat.shape
        parts = [beat] if self.real else [beat.imag, beat.real] if self.q_first else [beat.real, beat.imag]
        if self.lanes == 2:
            codes = words.reshape(frames, chirps, channels, samples // 2, len(parts), 2)
        else:
            codes = words.reshape(frames, chirps, channels // 4, samples, len(parts), 4)
            codes = np.moveaxis(codes, -1, 3).reshape(frames, chirps, channels, samples, len(parts), 1)
        codes = codes[:, :, wanted]
        if spare_bits := 16 - (self.bits or 16):
            codes = codes << spare_bits >> spare_bits  # A shorter code comes without its sign extended.
        run = codes.shape[-1]
        for which, part in enumerate(parts):
            for at in range(run):
                part[..., at::run] = codes[..., which, at]
