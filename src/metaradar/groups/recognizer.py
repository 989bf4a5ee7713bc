"""The interface that every recogniser shares."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from metaradar.errors import InputError
from metaradar.groups.channels import Channels
from metaradar.groups.moments import Moments
from metaradar.networks.parts import Recipe
from metaradar.networks.storage import StoredModel, save_model
from metaradar.simulation.monopulse import Radar

NOISE = "noise"
BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Subtarget:
    """One object in a scene.

    Attributes:
        label: A vehicle of the library, or `"noise"` if the score is below the recogniser's threshold.
        score: From 0 to 1; larger is surer that the object is one of the library's vehicles.
        profile: `[cells]`, this object's share of the sum channel's amplitude.
    """

    label: str
    range_m: float
    cross_range_m: float
    score: float
    profile: np.ndarray = field(repr=False, compare=False)


@dataclass(frozen=True)
class Findings:
    """The objects in a batch of scenes, one row each, in order of scene.

    Attributes:
        label: The index of the best-fitting vehicle, however low the score.
        position_m: `[objects, 2]`, range from the window's middle cell, and cross-range.
    """

    scene: np.ndarray
    label: np.ndarray
    score: np.ndarray
    position_m: np.ndarray
    profile: np.ndarray


class Recognizer(ABC):
    """Finds and labels the vehicles in monopulse range profiles.

    Attributes:
        names: The library's vehicles.
        radar: The radar it was trained for.
        threshold: Objects that score below it are labelled `"noise"`.
    """

    KIND: ClassVar[str]

    def __init__(self, names: tuple[str, ...], radar: Radar, threshold: float) -> None:
        self.names = names
        self.radar = radar
        self.threshold = threshold

    @abstractmethod
    def find(self, moments: Moments) -> Findings:
        """The objects in scenes that are already known to suit this recogniser."""

    @abstractmethod
    def _contents(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """The settings and tensors that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, names: tuple[str, ...], radar: Radar, threshold: float, stored: StoredModel) -> "Recognizer":
        """The inverse of `save`."""

    def save(self, path: str | Path) -> None:
        """Write one safetensors file, which `load_recognizer` opens. It includes any enrolled vehicles."""
        parts, tensors = self._contents()
        settings = {"names": self.names, "radar": asdict(self.radar), "threshold": self.threshold, "parts": parts}
        save_model(path, StoredModel(self.KIND, settings, tensors, recipes=self._recipes()))

    def _recipes(self) -> dict[str, Recipe]:
        """Of the parts that are not the stock ones."""
        return {}

    def told(self, count: int) -> "Recognizer":
        """This recogniser for scenes known to hold `count` vehicles. Only K-means makes use of that."""
        return self

    def recognize(
        self,
        sum: ArrayLike | torch.Tensor,
        difference: ArrayLike | torch.Tensor,
        range_m: ArrayLike | torch.Tensor,
        beamwidth_deg: float | None = None,
        slope: float | None = None,
    ) -> list[list[Subtarget]]:
        """The subtargets of each scene, nearest first.

        Args:
            sum: Complex `[scenes, cells]` or `[scenes, looks, cells]`, as is `difference`.
            range_m: `[cells]`, from the radar, at the library's range step.
            beamwidth_deg: With `slope`: `Re(difference / sum) = slope * azimuth / beamwidth`. As trained by default.
        """
        channels = Channels.checked(sum, difference, range_m, beamwidth_deg, slope, self.radar)
        self._check_geometry(channels.radar)
        scenes: list[list[Subtarget]] = [[] for _ in range(len(channels.sum))]
        step = max(BLOCK_CELLS // len(channels.range_m), 1)
        stretch = channels.radar.range_step_m / self.radar.range_step_m
        for start in range(0, len(scenes), step):
            moments, gain = channels.moments(start, start + step)
            found = self.find(moments)
            profiles = found.profile * gain[found.scene, None]
            for row in np.argsort(found.position_m[:, 0]).tolist():
                label, score = self.named(found.label[row], float(found.score[row]))
                offset_m, cross_range_m = found.position_m[row].tolist()
                subtarget = Subtarget(
                    label, channels.radar.range_m + stretch * offset_m, cross_range_m, score, profiles[row]
                )
                scenes[start + found.scene[row]].append(subtarget)
        return scenes

    def named(self, label: int, score: float) -> tuple[str, float]:
        return self.names[label] if score >= self.threshold else NOISE, score

    def classify(self, profiles: ArrayLike | torch.Tensor) -> list[tuple[str, float]]:
        """The label and score of each single-target range profile, `[profiles, cells]`."""
        raise InputError("only method='default' can classify profiles that have no difference channel")

    def to(self, device: torch.device | str) -> "Recognizer":
        """Move any network to `device`. Inputs and results stay where they are."""
        return self

    def enrol(self, label: str, profiles: ArrayLike | torch.Tensor) -> None:
        """Add a vehicle to the library from a few of its range profiles, `[profiles, cells]`."""
        raise InputError("only method='default' can enrol a vehicle: an SVM has to be trained again")

    def _check_geometry(self, radar: Radar) -> None:  # noqa: B027
        """Refuse a beam that this recogniser cannot judge."""
