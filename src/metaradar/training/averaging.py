"""One default detector from several that were fine-tuned from the same weights."""

from collections.abc import Sequence
from pathlib import Path

import torch

from metaradar.detection.default.calibration import calibrate_default
from metaradar.detection.weights import load_network, save_network
from metaradar.errors import InputError, whole_number
from metaradar.networks.default import DefaultNetwork


def average_runs(runs: Sequence[str | Path], output: str | Path, calibration_trials: int = 10_000_000) -> None:
    """Write a calibrated model with the mean of the runs' weights, which evens out what each has forgotten."""
    whole_number("calibration_trials", calibration_trials, 1)
    if Path(output).exists():
        raise InputError(f"{output} exists already")
    networks = [load_network(run)[0] for run in runs]
    first = networks[0] if networks else None
    if not isinstance(first, DefaultNetwork) or any(each.settings != first.settings for each in networks):
        raise InputError("runs must be default detectors with the same settings")
    states = [network.state_dict() for network in networks]
    first.load_state_dict({name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]})
    save_network(Path(output), first, calibrate_default(first, calibration_trials))
