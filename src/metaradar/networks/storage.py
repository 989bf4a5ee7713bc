"""Model files: safetensors, with the kind, format version and settings in the header."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from metaradar.errors import InputError
from metaradar.files import atomic

FORMAT_VERSION = 2


@dataclass(frozen=True)
class StoredModel:
    kind: str
    settings: dict[str, Any]
    tensors: dict[str, Tensor]
    version: int = FORMAT_VERSION


def save_model(path: str | Path, model: StoredModel) -> None:
    header = {"version": FORMAT_VERSION, "kind": model.kind, "settings": model.settings}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, {"metaradar": json.dumps(header)}))


def load_model(path: str | Path) -> StoredModel:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["metaradar"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a metaradar model file: {error}") from error
    if header["version"] > FORMAT_VERSION:
        raise InputError(f"{path} has model format {header['version']}; upgrade metaradar to open it")
    return StoredModel(header["kind"], header["settings"], tensors, header["version"])
