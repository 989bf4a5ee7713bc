"""The default recogniser: a learned locator, separation on both channels, and a SupCon encoder."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from metaradar.errors import InputError
from metaradar.groups.channels import as_numbers
from metaradar.groups.learned.gallery import Gallery
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.moments import Moments, noise_power
from metaradar.groups.recognizer import NOISE, Findings, Recognizer
from metaradar.networks.parts import Recipe, rebuild
from metaradar.networks.storage import StoredModel, require_fit
from metaradar.simulation.monopulse import Radar
from metaradar.simulation.monopulse_scenes import BEAM_LATITUDE, Formation, observe
from metaradar.simulation.vehicles import uniform_between
from metaradar.simulation.vehicles_measured import library_of_profiles

ENROLMENT_SCENES = 512


class LearnedRecognizer(Recognizer):
    KIND = "learned_recognizer"

    def __init__(self, names: tuple[str, ...], radar: Radar, threshold: float, model: GroupModel, gallery: Gallery):
        super().__init__(names, radar, threshold)
        self.model = model.eval()
        self.gallery = gallery

    @torch.no_grad()
    def find(self, moments: Moments) -> Findings:
        moments = moments.to(self.model.bins_m.device)
        level = noise_power(moments)
        moments = moments.in_noise_units(level)
        position_m, found = self.model.locate(moments).peaks()
        embeddings, power = self.model.embed(moments, position_m, found)
        scene = found.nonzero()[:, 0]
        label, score = self.gallery.classify(embeddings.cpu())
        parts = scene, label, score, position_m[found], (power * level[scene, None]).sqrt()
        return Findings(*(part.numpy(force=True) for part in parts))

    def to(self, device: torch.device | str) -> "LearnedRecognizer":
        try:
            self.model.to(device)
        except (AssertionError, RuntimeError) as error:  # A CPU build of torch asserts.
            raise InputError(f"device {device!r} is not available: {str(error).splitlines()[0]}") from error
        return self

    def enrol(self, label: str, profiles: ArrayLike | Tensor) -> None:
        """Add a vehicle, or replace an enrolled one of that name. No weight changes.

        Args:
            profiles: Amplitudes or complex values `[profiles, cells]` of this vehicle alone, at the library's range
                step and anywhere in the window; `Subtarget.profile` is one. Cover the aspects it will be seen at.
        """
        if not isinstance(label, str) or not label or label == NOISE:
            raise InputError(f"the label must be text other than {NOISE!r}, not {label!r}")
        if label in self.names[: self.gallery.trained_vehicles]:
            raise InputError(f"{label!r} is already in the trained library: enrol under another label")
        amplitude = _amplitudes(profiles)
        repeats = -(-ENROLMENT_SCENES // len(amplitude))
        embeddings = self._embed_profiles(amplitude, repeats, snr_db=(12, 32))
        self.names = self.names if label in self.names else (*self.names, label)
        self.gallery = self.gallery.with_vehicle(embeddings.flatten(0, 1), self.names.index(label))

    def classify(self, profiles: ArrayLike | Tensor) -> list[tuple[str, float]]:
        """The label and score of each single-target profile, given as for `enrol`."""
        labels, scores = self.gallery.classify(self._embed_profiles(_amplitudes(profiles), 8, snr_db=(28, 32)).mean(1))
        return [self.named(label, score) for label, score in zip(labels.tolist(), scores.tolist(), strict=True)]

    @torch.no_grad()
    def _embed_profiles(self, amplitude: np.ndarray, repeats: int, snr_db: tuple[float, float]) -> Tensor:
        """`[profiles, repeats, features]`: the encoder reads two channels, so each profile is staged as a scene."""
        library = library_of_profiles(amplitude, np.zeros(len(amplitude)), self.radar.range_step_m)
        generator, device, embeddings = torch.Generator().manual_seed(0), self.model.bins_m.device, []
        for views in torch.arange(len(library)).repeat_interleave(repeats)[:, None].split(256):
            alone = Formation(
                torch.zeros_like(views), uniform_between(-0.5, 0.5, (len(views), 1, 2), generator), 0.0 * views
            )
            level_db = uniform_between(*snr_db, (len(views),), generator)
            moments = Moments.of_scenes(
                observe(library, alone, level_db, self.radar, generator, cells=256, views=views)
            )
            centre_m, present = torch.zeros(len(views), 1, 2, device=device), (views >= 0).to(device)
            embeddings.append(self.model.embed(moments.to(device).in_noise_units(), centre_m, present)[0].cpu())
        return torch.cat(embeddings).unflatten(0, (len(library), repeats))

    def _check_geometry(self, radar: Radar) -> None:
        if not 1 / BEAM_LATITUDE <= radar.ratio_m / self.radar.ratio_m <= BEAM_LATITUDE:
            raise InputError(
                f"range x beamwidth / slope is {radar.ratio_m:.3g} m here and was {self.radar.ratio_m:.3g} m in "
                f"training, more than {BEAM_LATITUDE:g} times apart: train with data.radar.range_m={radar.range_m:.0f} "
                f"data.radar.beamwidth_deg={radar.beamwidth_deg:g} data.radar.slope={radar.slope:g}"
            )

    def _contents(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        gallery = {f"gallery.{name}": tensor for name, tensor in vars(self.gallery).items()}
        return self.model.sizes, {**self.model.state_dict(), **gallery}

    def _recipes(self) -> dict[str, Recipe]:
        return self.model.recipes()

    @classmethod
    def restore(
        cls, names: tuple[str, ...], radar: Radar, threshold: float, stored: StoredModel
    ) -> "LearnedRecognizer":
        tensors = dict(stored.tensors)
        gallery = Gallery(*(tensors.pop(f"gallery.{name}") for name in Gallery.__dataclass_fields__))
        model = rebuild(GroupModel, {"range_step_m": radar.range_step_m, **stored.settings["parts"]}, stored.recipes)
        require_fit("the stored recogniser", tensors, model)
        model.load_state_dict(tensors)
        return cls(names, radar, threshold, model, gallery)


def _amplitudes(profiles: ArrayLike | Tensor) -> np.ndarray:
    values = np.atleast_2d(as_numbers("profiles", profiles))
    if values.ndim != 2 or not values.size:
        raise InputError(f"profiles must be [profiles, cells], not {values.shape}")
    if not np.iscomplexobj(values) and values.min() < 0:
        raise InputError("profiles has negative values: give linear amplitudes, not decibels")
    return np.abs(values).astype(float)
