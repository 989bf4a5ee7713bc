"""The `.cfg` file of commands that sets up a TI mmWave sensor (SDK 1 to 3)."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaradar.errors import InputError
from metaradar.readers.formats.variables import listing
from metaradar.readers.waveform import SPEED_OF_LIGHT_MPS

_MOST_BYTES = 2**20
_MOST_CHIRPS = 512  # The sensor's chirp memory.
# The fewest numbers that each command has.
_COMMANDS = {"channelCfg": 2, "adcCfg": 2, "adcbufCfg": 4, "profileCfg": 11, "chirpCfg": 8, "frameCfg": 5}
_COMMANDS |= {"lvdsStreamCfg": 4, "dfeDataOutputMode": 1}


@dataclass(frozen=True)
class SensorConfig:
    """What a `.cfg` says.

    Attributes:
        settings: of `Dca1000Reader`.
        prf_hz: for one transmitter.
        transmitters, receivers: the masks that enable them; for the transmitters, one for each turn.
    """

    settings: dict[str, Any]
    prf_hz: float
    wavelength_m: float
    frame_period_s: float
    transmitters: tuple[int, ...]
    receivers: int


def find_config(capture: Path) -> Path | None:
    """The `.cfg` beside a capture: the one whose name the capture's starts with, or the only one."""
    found = sorted(path for path in capture.parent.iterdir() if path.suffix.lower() == ".cfg")
    namesakes = [path for path in found if f"{capture.stem}_".startswith(f"{path.stem}_")]
    if namesakes:
        return max(namesakes, key=lambda path: len(path.stem))
    if len(found) > 1:
        names = listing([path.name for path in found])
        raise InputError(f"{capture} lies beside {names}: say which it was made with, by reader=dca1000 reader.config=")
    return found[0] if found else None


def read_config(path: Path) -> SensorConfig:
    """The sweep and the layout of the samples, for frames of like chirps from transmitters that take turns."""
    commands = _commands(path)
    if any(mode != 1 for mode, *_ in commands["dfeDataOutputMode"]):
        raise InputError(f"{path} sets advanced frames or a continuous wave: only dfeDataOutputMode 1 is read")
    if any(header or content > 1 or software for *_, header, content, software in commands["lvdsStreamCfg"]):
        raise InputError(f"{path} streams headers or other data with the samples: capture with lvdsStreamCfg -1 0 1 0")
    for name in ("channelCfg", "profileCfg", "chirpCfg", "frameCfg"):
        if not commands[name]:
            raise InputError(f"{path} has no {name} line, so it does not describe a TI capture")

    first, last, loops, _, period_ms = commands["frameCfg"][-1][:5]
    profile, masks = _loop(path, commands, int(first), int(last))
    _, start_ghz, idle_us, adc_start_us, ramp_us, _, _, slope_mhz_per_us, _, samples, rate_khz = profile[:11]
    if min(start_ghz, ramp_us, rate_khz, period_ms) <= 0 or idle_us < 0:
        raise InputError(f"{path}: the frequency, times and sample rate in profileCfg and frameCfg must be positive")
    # A loop may run through its transmitters more than once.
    turns = next(count for count in range(1, len(masks) + 1) if masks == masks[:count] * (len(masks) // count))
    receivers = int(commands["channelCfg"][-1][0])
    settings: dict[str, Any] = {
        "samples": int(samples),
        "chirps": int(loops) * len(masks) // turns,
        "receivers": receivers.bit_count(),
        "transmitters": turns,
        "slope_hz_per_s": 1e12 * slope_mhz_per_us,
        "sample_rate_hz": 1e3 * rate_khz,
    }
    for bits, output, *_ in commands["adcCfg"]:
        settings |= {"bits": 12 + 2 * int(bits), "real": output == 0}
    for *_, swap, in_turn, _ in commands["adcbufCfg"]:
        # Only the four-lane sensors interleave their receivers.
        settings |= {"q_first": bool(swap), "lanes": 2 if in_turn else 4}
    # The phase of a cell follows the frequency in the middle of the samples.
    centre_hz = 1e9 * start_ghz + 1e6 * slope_mhz_per_us * (adc_start_us + 500 * samples / rate_khz)
    prf_hz, transmitters = 1e6 / (turns * (idle_us + ramp_us)), tuple(map(int, masks[:turns]))
    return SensorConfig(settings, prf_hz, SPEED_OF_LIGHT_MPS / centre_hz, period_ms / 1e3, transmitters, receivers)


def _commands(path: Path) -> dict[str, list[list[float]]]:
    """The numbers on each line of the commands that matter here."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is not a TI .cfg file: it is missing, or larger than {_MOST_BYTES // 2**20} MiB")
    commands: dict[str, list[list[float]]] = {name: [] for name in _COMMANDS}
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        name, *words = line.partition("%")[0].split() or [""]
        if name not in commands:
            continue
        try:
            values = [float(word) for word in words]
        except ValueError:
            values = []
        if len(values) < _COMMANDS[name] or not all(map(math.isfinite, values)):
            raise InputError(f"{path}, line {number}: {name} needs {_COMMANDS[name]} or more plain numbers")
        commands[name].append(values)
    return commands


def _loop(path: Path, commands: dict[str, list[list[float]]], first: int, last: int) -> tuple[list[float], list[float]]:
    """The one profile of the chirps in a loop, and the transmitters that each of them enables."""
    if not 0 <= first <= last < _MOST_CHIRPS:
        raise InputError(f"{path}: frameCfg must run from one chirp to a later one, below {_MOST_CHIRPS}")
    chirps = []
    for index in range(first, last + 1):
        lines = [line for line in commands["chirpCfg"] if line[0] <= index <= line[1]]
        if not lines:
            raise InputError(f"{path} has no chirpCfg for chirp {index} of its frameCfg")
        chirps.append(lines[-1])
    profiles = [line for line in commands["profileCfg"] if line[0] == chirps[0][2]]
    if not profiles or any(chirp[2] != chirps[0][2] or any(chirp[3:7]) for chirp in chirps):
        raise InputError(f"{path}: the chirps of a frame must all follow one profileCfg, with no variation")
    return profiles[-1], [chirp[7] for chirp in chirps]
