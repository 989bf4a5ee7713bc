"""Recordings and libraries as users save them."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Configs and stored runs of release 0.2 name these readers without `formats`, and Hydra finds them here."""
    if name not in ("dca1000", "ipix", "sigmf"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.formats.{name}")
