"""The trained sum over paths, for an unbroken series of unsteady clutter such as the sea."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.default.sea_looks import LOOK_FRAMES, sea_looks
from metaradar.detection.thresholds import Curve, curve_tensors, nearest_curve, take_curves
from metaradar.errors import InputError
from metaradar.networks.cell_model import CellModel
from metaradar.networks.dwell import DwellNetwork
from metaradar.networks.parts import rebuild
from metaradar.networks.storage import StoredModel, load_model, require_fit, save_model

DWELL_FILE, KIND = "dwell.safetensors", "dwell"


def has_trained_sum(source: str | Path) -> bool:
    return source != "default" and Path(str(source), "model", DWELL_FILE).is_file()


@dataclass(frozen=True)
class TrainedSum:
    """A network, and for some numbers of frames the curve from its sum, in decades, to the statistic."""

    network: DwellNetwork
    curves: Mapping[str, Curve]

    @classmethod
    def load(cls, source: str | Path = "default", device: torch.device | str = "cpu") -> "TrainedSum":
        """The shipped one, or that of a run directory."""
        if source != "default" and not has_trained_sum(source):
            raise InputError(f"{source} holds no trained sum: model/{DWELL_FILE} is missing")
        path = Path(str(files("metaradar") / "weights" if source == "default" else Path(source, "model")), DWELL_FILE)
        stored = load_model(path)
        if stored.kind != KIND:
            raise InputError(f"{path} holds a {stored.kind} model, not a dwell's")
        network, curves = rebuild(DwellNetwork, stored.settings, {}), take_curves(stored.tensors)
        require_fit(path, stored.tensors, network)
        network.load_state_dict(stored.tensors)
        return cls(network.eval().to(device), curves)

    def save(self, path: Path) -> None:
        tensors = self.network.state_dict() | curve_tensors(self.curves)
        save_model(path, StoredModel(KIND, self.network.settings, tensors))

    def statistic(self, log_sum: Tensor, frames: int, supported: bool) -> Tensor:
        """Past 1e-2 the curve is that of the worst seas in training. A support shows whether this is one of them.

        So beside a support it goes on as a true likelihood ratio's does, by a decade for each decade.
        """
        curve, decades = nearest_curve(self.curves, frames), log_sum / math.log(10)
        if not supported:
            return curve(decades)
        known = curve.inverse()(decades.new_tensor([2.0]))
        return curve(decades.minimum(known)) + (decades - known).clamp(min=0)

    def log_ratios(self, head: torch.nn.Module, series: Tensor, model: CellModel) -> Tensor:
        """`[cells, slopes, looks, dopplers]`, for a look at every `HOP_FRAMES` of `[cells, 1 + frames, pulses]`."""
        step = batch_size(series.device, 2**13 // (series.shape[2] * (series.shape[1] - LOOK_FRAMES)))
        pieces = (slice(first, first + step) for first in range(0, len(series), step))
        return torch.cat([self.network.log_ratios(head, *self._seen(series[at], model[at])) for at in pieces])

    def adapted_head(self, support: Tensor, model: CellModel) -> torch.nn.Module:
        """The network's last layer after MAML's steps, if it was trained to take any, on `[cells, frames, pulses]`."""
        if not self.network.settings["inner_steps"]:
            return self.network.head
        return self.network.adapted_head(*self._seen(support, model), first_order=True)

    def _seen(self, series: Tensor, model: CellModel) -> tuple[Tensor, Tensor]:
        looks, anchor, lines = sea_looks(series, model)
        return self.network(looks, anchor), lines
