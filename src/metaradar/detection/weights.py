"""Storing and finding the learned detectors' weights."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import torch
from torch import Tensor

from metaradar.detection.thresholds import Curve, curve_tensors, take_curves
from metaradar.errors import InputError
from metaradar.networks.default import DefaultNetwork
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.parts import rebuild
from metaradar.networks.scene import with_wider_arbiter
from metaradar.networks.storage import StoredModel, load_model, require_fit, save_model

MODEL_FILE = "detector.safetensors"
# Beside a fine-tuned model: the one it started from.
START_FILE = "start.safetensors"
NETWORKS: dict[str, type[DefaultNetwork | IfcmdNetwork]] = {"default": DefaultNetwork, "ifcmd": IfcmdNetwork}
Network = DefaultNetwork | IfcmdNetwork


def save_network(path: Path, network: Network, curves: Mapping[str, Curve]) -> None:
    """Store the weights with the curves that calibrate their thresholds."""
    network = getattr(network, "_orig_mod", network)  # inside torch.compile's wrapper
    kind = next(name for name, cls in NETWORKS.items() if isinstance(network, cls))
    tensors = network.state_dict() | curve_tensors(curves)
    save_model(path, StoredModel(kind, network.settings, tensors, recipes=network.recipes()))


def shipped_scene_weights() -> dict[str, Tensor]:
    """The `scene.` entries of the shipped default network. They suit any whitener.

    Format 1 has none of them, and format 2 no arbiter.
    """
    return {name: each for name, each in load_model(_shipped("default")).tensors.items() if name.startswith("scene.")}


def _shipped(name: str | Path) -> Path:
    return Path(str(files("metaradar") / "weights" / f"{name}.safetensors"))


@torch.inference_mode(False)  # MAML adapts these weights, even for a caller who wants no gradients
def load_network(source: str | Path, trust_code: bool = False) -> tuple[Network, dict[str, Curve]]:
    """Load shipped weights by name, or a run directory's, or a model file.

    Args:
        trust_code: Allow a model that names classes outside the package, which are then imported and run.
    """
    path = _shipped(source) if source in NETWORKS else Path(source)
    if path.is_dir():
        path = path / "model" / MODEL_FILE
        if not path.is_file():
            raise InputError(f"{source} holds no trained detector: model/{MODEL_FILE} is missing")
    stored = load_model(path, trust_code)
    if stored.kind not in NETWORKS:
        raise InputError(f"{path} holds a {stored.kind} model, not a detector")
    try:
        network: Network = rebuild(NETWORKS[stored.kind], stored.settings, stored.recipes)
        curves = take_curves(stored.tensors)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    migrated = stored.version < 3 and isinstance(network, DefaultNetwork)
    weights = (shipped_scene_weights() if migrated else {}) | stored.tensors
    weights = with_wider_arbiter(weights) if stored.version < 5 else weights
    require_fit(path, weights, network)
    network.load_state_dict(weights)
    return network.eval(), curves
