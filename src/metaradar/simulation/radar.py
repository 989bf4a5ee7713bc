"""The radar's timing."""

from dataclasses import dataclass

from metaradar.errors import InputError


@dataclass(frozen=True)
class Radar:
    """A pulse-Doppler radar. The defaults are the IfCMD paper's Table 1."""

    pulses: int = 32
    prf_hz: float = 400.0
    wavelength_m: float = 0.25

    def __post_init__(self) -> None:
        if self.pulses < 2 or not self.prf_hz > 0 or not self.wavelength_m > 0:
            raise InputError(f"a radar needs at least 2 pulses and a positive PRF and wavelength, got {self}")

    def doppler(self, velocity_mps: float) -> float:
        """Normalised Doppler in cycles per pulse, not wrapped."""
        return 2 * velocity_mps / (self.wavelength_m * self.prf_hz)
