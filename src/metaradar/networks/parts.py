"""Parts that a config may replace, and the recipes that rebuild them from a model file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import isclass, signature
from pkgutil import resolve_name
from typing import Any, Self

import torch
from torch import Tensor, nn

from metaradar.errors import InputError

TARGET = "_target_"
# A class under `_target_`, and its arguments as plain values or further recipes.
Recipe = Mapping[str, Any]


def build_part(recipe: Recipe, *arguments: Any, **offered: Any) -> Any:
    """Call the recipe's class. It also gets any `offered` argument that it names and the recipe leaves out."""
    maker = _find(recipe[TARGET])
    with blaming(recipe[TARGET]):
        named = signature(maker).parameters
        return maker(*arguments, **{key: value for key, value in offered.items() if key in named} | _own(recipe))


def build_module(recipe: Recipe, **offered: Any) -> nn.Module:
    module = build_part(recipe, **offered)
    if not isinstance(module, nn.Module):
        raise InputError(f"{recipe[TARGET]} must be a torch.nn.Module")
    return module


def _find(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cannot import {name}: {error}; is its folder on PYTHONPATH?") from error


def _own(recipe: Recipe) -> dict[str, Any]:
    return {key: _built(value) for key, value in recipe.items() if key not in (TARGET, "_partial_")}


def _built(value: Any) -> Any:
    if isinstance(value, Mapping) and TARGET in value:
        return partial(_find(value[TARGET]), **_own(value)) if value.get("_partial_") else build_part(value)
    if isinstance(value, Mapping):
        return _own(value)
    return [_built(each) for each in value] if isinstance(value, list) else value


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Report what goes wrong in a replaced part, on input that is known to be good, as that part's fault."""
    try:
        yield
    except InputError:
        raise
    except (AssertionError, AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{part}: {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}") from error


def require_shape(part: str, given: Tensor, output: Any, *wanted: int) -> None:
    shape = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if shape != list(wanted):
        raise InputError(f"{part} must turn {list(given.shape)} into {list(wanted)}, but gave {shape}")


def require_trust(source: object, recipes: Any, trust_code: bool, own: tuple[str, ...] = ("networks",)) -> None:
    """Refuse, without importing it, any `_target_` in `recipes` that is not a class of the packages in `own`."""
    if not isinstance(trust_code, bool):
        raise InputError(f"trust_code must be true or false, not {trust_code!r}")
    if trust_code:
        return
    prefixes = tuple(f"metaradar.{package}." for package in own)
    for name in _targets(recipes):
        # A module's imports are its attributes too, so the name must be the one that the class has itself.
        if not (str(name).startswith(prefixes) and isclass(found := _find(name)) and name_of(found) == name):
            raise InputError(
                f"{source} names {name}, and opening it would run that code; if you trust it, set trust_code to true"
            )


def _targets(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from [value[TARGET]] if TARGET in value else []
        value = list(value.values())
    for each in value if isinstance(value, list) else []:
        yield from _targets(each)


def name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


class Swappable(nn.Module, ABC):
    """A network that remembers how it was made.

    Attributes:
        settings: The arguments that rebuild the stock network.
        arguments: Those that its class was called with.
        parts: The recipe of each part that has been replaced.
    """

    settings: dict[str, Any]
    arguments: dict[str, Any]
    parts: dict[str, Recipe]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        network = super().__new__(cls)
        names = list(signature(cls.__init__).parameters)[1:]
        vars(network).update(arguments=dict(zip(names, arguments, strict=False)) | keywords, parts={})
        return network

    @abstractmethod
    def _replace(self, name: str, recipe: Recipe) -> None:
        """Build the part and put it in its place."""

    @abstractmethod
    def _probe(self, generator: torch.Generator) -> list[Tensor]:
        """What the network makes of some random input. Raises if a part does not keep to its shapes."""

    def swap(self, name: str, recipe: Recipe) -> None:
        """Replace a part with a new, untrained one, unless this recipe made the present one."""
        if self.parts.get(name) != recipe:
            self._replace(name, recipe)
            self.parts[name] = recipe
            self.train(self.training)

    def probe(self) -> list[Tensor]:
        """Outputs for a fixed input, on the CPU. Two networks that are the same model give the same ones."""
        training = self.training
        try:
            with blaming(" or ".join(each[TARGET] for each in self.recipes().values()) or "the network"):
                return [each.detach() for each in self.eval()._probe(torch.Generator().manual_seed(0))]
        finally:
            self.train(training)

    def recipes(self) -> dict[str, Recipe]:
        """All that differs from the stock network. `network` is there for a subclass."""
        if type(self).__module__.startswith("metaradar."):
            return dict(self.parts)
        for key, value in self.arguments.items():
            try:
                json.dumps(value)
            except TypeError as error:
                raise InputError(
                    f"a model file cannot hold the {type(value).__name__} given to {type(self).__name__} as {key}; "
                    "build it inside the class, or choose it with encoder= or loss="
                ) from error
        return {"network": {TARGET: name_of(type(self)), **self.arguments}, **self.parts}


def rebuild(stock: type[Swappable], settings: Mapping[str, Any], recipes: Mapping[str, Recipe]) -> Any:
    """The network whose `recipes()` these are, untrained."""
    network = build_part(recipes["network"]) if "network" in recipes else stock(**settings)
    if not isinstance(network, stock):
        raise InputError(f"{recipes['network'][TARGET]} is not a {stock.__name__}")
    for name, recipe in recipes.items():
        if name != "network":
            network.swap(name, recipe)
    return network
