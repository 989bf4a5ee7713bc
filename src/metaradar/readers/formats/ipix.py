"""McMaster IPIX netCDF files, read in parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import netcdf_file

from metaradar.errors import InputError
from metaradar.readers.formats.variables import choose
from metaradar.readers.source import Source, Variable
from metaradar.readers.stored import OnDisk
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS


@dataclass(frozen=True)
class IpixReader:
    """Reads one polarisation, which `variable` names as `hh`, `hv`, `vv` or `vh`, transmit first.

    Attributes:
        channels: the ADC channels of like-polarised I and Q, then cross-polarised. The 1998 files do not name them.
    """

    channels: Sequence[int] | None = None

    def __call__(self, path: Path, variable: Variable) -> Source:
        with netcdf_file(path, mmap=True) as file:
            if "adc_data" not in file.variables:
                raise InputError(f"{path} is a netCDF file but not an IPIX recording: it has no adc_data")
            shape, dtype = file.variables["adc_data"].shape, file.variables["adc_data"].data.dtype
            fields = {name: file.variables[name].data.copy() for name in file.variables if name != "adc_data"}
            transmitted = getattr(file, "TX_polarization", b"").decode().lower()[:1]
        senders = "hv" if len(shape) == 4 and shape[1] == 2 else transmitted
        names = [sender + receiver for sender in senders for receiver in "hv"]
        name = choose(path, names, [(each,) for each in names], variable)[0]
        channels = self._channels(path, fields, "like" if name[0] == name[1] else "cross", shape[-1])
        sender = (senders.index(name[0]),) if len(shape) == 4 else ()
        # The 1993 files declare signed bytes but hold unsigned ones.
        true_dtype = np.dtype(np.uint8) if dtype.itemsize == 1 else dtype.newbyteorder("=")

        def fetch(index: tuple[slice, ...]) -> np.ndarray:
            with netcdf_file(path, mmap=True) as file:
                codes = file.variables["adc_data"].data[index[0], *sender, index[1]].astype(true_dtype)
            return codes[..., channels][..., index[2]]

        return Source(
            OnDisk((shape[0], shape[-2], 2), true_dtype, fetch),
            axes=("pulses", "cells", "iq"),
            name=name,
            prf_hz=fields["PRF"].item() if "PRF" in fields else None,
            wavelength_m=SPEED_OF_LIGHT_MPS / 1e9 / fields["RF_frequency"].item() if "RF_frequency" in fields else None,
            range_m=fields.get("range"),
        )

    def _channels(self, path: Path, fields: dict[str, np.ndarray], receiver: str, count: int) -> list[int]:
        if self.channels is not None:
            if len(self.channels) not in (2, 4) or len(set(self.channels) & set(range(count))) != len(self.channels):
                raise InputError(f"reader.channels must be two or four different ADC channels from 0 to {count - 1}")
            if receiver == "cross" and len(self.channels) == 2:
                raise InputError(
                    "two reader.channels are the like-polarised receiver: for hv or vh, add the cross-polarised I and "
                    "Q, as in reader.channels=[0,1,2,3] or [2,3,0,1]"
                )
            return list(self.channels)[:2] if receiver == "like" else list(self.channels)[2:]
        if f"adc_{receiver}_I" not in fields:
            raise InputError(
                f"{path} does not say which ADC channels are I and Q: "
                "pass reader=ipix with reader.channels=[0,1] or reader.channels=[2,3]"
            )
        return [int(fields[f"adc_{receiver}_{part}"].item()) for part in "IQ"]
