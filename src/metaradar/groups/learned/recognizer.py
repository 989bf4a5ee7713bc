"""The default recogniser: a learned locator, separation on both channels, and a SupCon encoder."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from metaradar.errors import InputError
from metaradar.groups.calibration import label_probability
from metaradar.groups.channels import as_numbers, checked_step_m
from metaradar.groups.learned.arbiter import NEAR_M, Arbiter
from metaradar.groups.learned.density import Places
from metaradar.groups.learned.gallery import Gallery
from metaradar.groups.learned.model import GroupModel
from metaradar.groups.learned.neighbours import Neighbours
from metaradar.groups.learned.sightings import Sightings
from metaradar.groups.learned.staging import stage, staged_scenes
from metaradar.groups.learned.stray_echo import stray_share
from metaradar.groups.moments import Moments, noise_power
from metaradar.groups.recognizer import NOISE, Findings, Recognizer
from metaradar.networks.parts import Recipe, rebuild
from metaradar.networks.storage import StoredModel, require_fit
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_scenes import BEAM_LATITUDE
from metaradar.simulation.vehicles import Library, extent_m
from metaradar.simulation.vehicles_measured import at_any_aspect, laid_out, library_of_profiles

ENROLMENT_SCENES, ENROLMENT_SNR_DB = 512, (12, 32)


class LearnedRecognizer(Recognizer):
    """These attributes are fitted after the networks. A model of release 0.2.0 or earlier has none of them.

    Attributes:
        arbiter: Says which `Neighbours` are one vehicle.
        platts: From `fit_platt`, for a `single` view, for several `views` and for a track's `frames`.
        correlations: Between the errors of two `views` of a vehicle, and of two `frames` that show one aspect.
        leniencies: The power to which a score from several `views` or `frames` is raised, so that the threshold
            loses no more known vehicles than from one view.
    """

    KIND = "learned_recognizer"

    def __init__(
        self, names: tuple[str, ...], radar: MonopulseRadar, threshold: float, model: GroupModel, gallery: Gallery
    ):
        super().__init__(names, radar, threshold)
        self.model = model.eval()
        self.gallery = gallery
        self.arbiter: Arbiter | None = None
        self.platts: dict[str, np.ndarray] = {}
        self.correlations = {"views": 0.0, "frames": 1.0}
        self.leniencies: dict[str, float] = {}

    @torch.no_grad()
    def find_conditioned(self, moments: Moments) -> Findings:
        moments = moments.to(self.model.bins_m.device)
        level = noise_power(moments)
        moments = moments.in_noise_units(level)
        peaks, seen, power = self._count(moments, self.model.locate(moments).peaks())
        seen = Sightings(seen.values[peaks.found].cpu())
        if self._judges_joined:
            seen.stray.copy_(self._stray(moments, peaks, seen))
        label, score, probability = self._judge(seen, "views")
        profile = (power * level.view(len(power), 1, -1, 1))[peaks.found].mean(1).sqrt()
        arrays = peaks.found.nonzero()[:, 0], peaks.position_m[peaks.found], profile
        scene, position_m, profiles = (each.numpy(force=True) for each in arrays)
        return Findings(scene, label, score, position_m, profiles, probability, seen.values.numpy())

    @property
    def _judges_joined(self) -> bool:
        """False in a model of format 3 or earlier, whose encoder was never shown two findings as one."""
        return self.arbiter is not None and self.arbiter.pairs is not None

    def _count(self, moments: Moments, peaks: Places) -> tuple[Places, Sightings, Tensor]:
        """Join the neighbours that are one object, and `look` at the findings that are left."""
        seen, power = self.look(moments, peaks)
        if self.arbiter is None:
            return peaks, seen, power
        pairs, before = Neighbours.of(peaks, self.arbiter.reach_m), peaks.found
        features = pairs.features(peaks, seen)
        if self._judges_joined:
            features = torch.cat([self._as_one(moments, peaks, pairs), features], 1)
        apart_m = peaks.apart_m()[pairs.scene, pairs.first, pairs.second]
        worth = self._worth(moments.views, "views")
        chances = self.arbiter.chances(features, apart_m, self.gallery.has_long_vehicle, worth)
        peaks, parts = pairs.joined(peaks, chances)
        if (changed := (peaks.found != before).any(1)).any():
            those = moments[changed.repeat_interleave(moments.views)], peaks.of_scenes(changed)
            again, power[changed] = self.look(*those)
            seen.values[changed] = again.values
        nearness = (-(peaks.apart_m().amin(2, keepdim=True) / NEAR_M).square()).exp()
        seen.parts.copy_(torch.cat([parts, nearness], 2)[:, :, None])
        return peaks, seen, power

    def _stray(self, moments: Moments, peaks: Places, seen: Sightings) -> Tensor:
        """`[objects, views]`, the share of the echo about each that no likely vehicle accounts for."""
        likely = peaks.found.masked_scatter(peaks.found, ~self.gallery.is_likely_false(seen).to(peaks.found))
        position_m, likely = (each.repeat_interleave(moments.views, 0) for each in (peaks.position_m, likely))
        share = stray_share(moments, position_m, likely, self.model.range_step_m)
        return share.unflatten(0, (-1, moments.views)).mT[peaks.found]

    def _as_one(self, moments: Moments, peaks: Places, pairs: Neighbours) -> Tensor:
        """`[pairs, features]`: what the encoder makes of each pair if it is taken for one vehicle."""
        (joined, which), views = pairs.as_one(peaks), moments.views
        rows = (pairs.scene[:, None] * views + torch.arange(views, device=which.device)).flatten()
        places = (each.repeat_interleave(views, 0) for each in (joined.position_m, joined.found, which))
        embeddings = self.model.embed(moments[rows], *places)[0].unflatten(0, (len(which), views))
        return self.gallery.as_one(embeddings)

    @torch.no_grad()
    def neighbours(self, moments: Moments) -> tuple[Tensor, Tensor, Tensor]:
        """What an arbiter learns from, in scenes of one view: all neighbours' features and scenes, and `[scenes]`
        the count of findings."""
        moments = moments.to(self.model.bins_m.device)
        peaks = self.model.locate(moments).peaks()
        pairs = Neighbours.of(peaks)
        paired = peaks._replace(found=peaks.found & pairs.scene.bincount(minlength=len(moments)).bool()[:, None])
        as_two = pairs.features(peaks, self.look(moments, paired)[0])
        features = torch.cat([self._as_one(moments, peaks, pairs), as_two], 1)
        return features.cpu(), pairs.scene.cpu(), peaks.found.sum(1).cpu()

    def halves(self, library: Library) -> Tensor:
        """The features of `neighbours` in one scene of each view, on its own."""
        return torch.cat([self.neighbours(each)[0] for each in staged_scenes(library, self.radar, 1, ENROLMENT_SNR_DB)])

    def look(self, moments: Moments, peaks: Places) -> tuple[Sightings, Tensor]:
        """Sightings and separated power with the axes `[scenes, places, views, ...]`, and zeros in empty places."""
        position_m, found = (each.repeat_interleave(moments.views, 0) for each in peaks[:2])
        embeddings, power = self.model.embed(moments, position_m, found)

        def spread(rows: Tensor) -> Tensor:
            places = power.new_zeros(*found.shape, rows.shape[1]).index_put_((found,), rows.to(power))
            return places.unflatten(0, (-1, moments.views)).transpose(1, 2)

        seen = Sightings.of(embeddings, power, found.nonzero()[:, 0], moments.looks)
        return Sightings(spread(seen.values[:, 0])), spread(power)

    def label_track(self, sightings: np.ndarray) -> tuple[str, float, float]:
        """The label, score and probability of one vehicle, from its rows of `Findings.sightings` in many frames."""
        seen = Sightings(torch.from_numpy(sightings).flatten(0, 1)[None])
        return self.named(*(each.item() for each in self._judge(seen, "frames")))

    def weigh(self, seen: Sightings, repeats: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each object's label and score, and the evidence for `fit_platt`. `repeats` is a key of `correlations`."""
        label, score, evidence = self.gallery.classify(seen, self._worth(seen.values.shape[1], repeats))
        conditions = seen.conditions.mean(1)
        crowding = torch.stack([self.gallery.merged(seen), *seen.parts.mean(1).unbind(1)], 1)
        # How far a margin can be trusted depends on how the object was seen.
        margin = (evidence[:, :1] / 4).tanh() * 4
        slopes = margin * torch.cat([torch.ones_like(margin), conditions, crowding], 1)
        score = score ** (self.leniencies.get(repeats, 1.0) if seen.values.shape[1] > 1 else 1.0)
        return label.numpy(), score.numpy(), torch.cat([evidence, conditions, crowding, slopes], 1).numpy()

    def _worth(self, count: int, repeats: str) -> float:
        """How many independent views these are worth."""
        return count / (1 + (count - 1) * self.correlations[repeats])

    def _judge(self, seen: Sightings, repeats: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each object's label, score and probability."""
        label, score, evidence = self.weigh(seen, repeats)
        platt = self.platts.get(repeats if seen.values.shape[1] > 1 else "single")
        return label, score, label_probability(evidence, platt)

    def to(self, device: torch.device | str) -> "LearnedRecognizer":
        try:
            self.model.to(device)
        except (AssertionError, RuntimeError) as error:  # A CPU build of torch asserts.
            raise InputError(f"device {device!r} is not available: {str(error).splitlines()[0]}") from error
        return self

    def enrol(self, label: str, profiles: ArrayLike | Tensor, range_step_m: float | None = None) -> None:
        """Add a vehicle, or replace an enrolled one of that name. No weight changes.

        Args:
            profiles: Amplitudes or complex values `[profiles, cells]` of this vehicle alone, anywhere in the window;
                `Subtarget.profile` is one. Cover the aspects it will be seen at.
            range_step_m: Of the profiles. The library's by default.
        """
        if not isinstance(label, str) or not label or label == NOISE:
            raise InputError(f"the label must be text other than {NOISE!r}, not {label!r}")
        if label in self.names[: self.gallery.trained_vehicles]:
            raise InputError(f"{label!r} is already in the trained library: enrol under another label")
        library = self._library(profiles, range_step_m)
        seen = stage(self.model, library, self.radar, -(-ENROLMENT_SCENES // len(library)), ENROLMENT_SNR_DB)
        self.names = self.names if label in self.names else (*self.names, label)
        length_m = float(extent_m(library.amplitude, library.offset_m)[:, 0].quantile(0.9))
        self.gallery = self.gallery.with_vehicle(seen, self.names.index(label), length_m)
        if self.arbiter is not None and self.arbiter.pairs is not None:
            generator = torch.Generator().manual_seed(0)
            views = laid_out(library, -(-2 * ENROLMENT_SCENES // len(library)), generator)
            # The profiles are true to their own aspects but miss most others, so they are also shown turned.
            halves = torch.cat([self.halves(views), self.halves(at_any_aspect(views, generator))])
            index = self.names.index(label) - self.gallery.trained_vehicles
            apart_m = Neighbours.distance_m(self.arbiter.pairs)
            self.arbiter = self.arbiter.with_vehicle(index, halves, 2 * len(views), apart_m)

    def classify(self, profiles: ArrayLike | Tensor, range_step_m: float | None = None) -> list[tuple[str, float]]:
        """The label and score of each single-target profile, given as for `enrol`."""
        seen = stage(self.model, self._library(profiles, range_step_m), self.radar, 8, snr_db=(28, 32))
        labels, scores, _ = self.gallery.classify(seen)
        return [self.named(label, score)[:2] for label, score in zip(labels.tolist(), scores.tolist(), strict=True)]

    def _library(self, profiles: ArrayLike | Tensor, range_step_m: float | None) -> Library:
        amplitude, step_m = _amplitudes(profiles), self.radar.range_step_m
        step_m = step_m if range_step_m is None else checked_step_m(range_step_m, step_m)
        return library_of_profiles(amplitude, np.zeros(len(amplitude)), step_m)

    def check_geometry(self, radar: MonopulseRadar) -> None:
        if not 1 / BEAM_LATITUDE <= radar.ratio_m / self.radar.ratio_m <= BEAM_LATITUDE:
            raise InputError(
                f"range x beamwidth / slope is {radar.ratio_m:.3g} m here and was {self.radar.ratio_m:.3g} m in "
                f"training, more than {BEAM_LATITUDE:g} times apart: train with data.radar.range_m={radar.range_m:.0f} "
                f"data.radar.beamwidth_deg={radar.beamwidth_deg:g} data.radar.slope={radar.slope:g}"
            )

    def _contents(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        groups: dict[str, dict[str, Any]] = {
            "gallery": vars(self.gallery),
            "arbiter": vars(self.arbiter) if self.arbiter else {},
            "platt": self.platts,
            "correlation": {name: np.array(each) for name, each in self.correlations.items()},
            "leniency": {name: np.array(each) for name, each in self.leniencies.items()},
        }
        tensors = {
            f"{group}.{name}": torch.as_tensor(each).clone()
            for group, parts in groups.items()
            for name, each in parts.items()
            if each is not None
        }
        return self.model.sizes, {**self.model.state_dict(), **tensors}

    def _recipes(self) -> dict[str, Recipe]:
        return self.model.recipes()

    @classmethod
    def restore(
        cls, names: tuple[str, ...], radar: MonopulseRadar, threshold: float, stored: StoredModel
    ) -> "LearnedRecognizer":
        tensors = {"knows_ground": torch.zeros(()), **stored.tensors}

        def popped(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}

        gallery, correlations = Gallery(**popped("gallery.")), popped("correlation.")
        if "arbiter" in tensors:  # Format 3 had only its weights.
            tensors["arbiter.weight"] = tensors.pop("arbiter")
        arbiter, platts, leniencies = popped("arbiter."), popped("platt."), popped("leniency.")
        model = rebuild(GroupModel, {"range_step_m": radar.range_step_m, **stored.settings["parts"]}, stored.recipes)
        require_fit("the stored recogniser", tensors, model)
        model.load_state_dict(tensors)
        recognizer = cls(names, radar, threshold, model, gallery)
        recognizer.arbiter = Arbiter(**arbiter) if arbiter else None
        recognizer.platts = {name: each.numpy() for name, each in platts.items()}
        recognizer.leniencies = {name: float(each) for name, each in leniencies.items()}
        recognizer.correlations |= {name: float(each) for name, each in correlations.items()}
        return recognizer


def _amplitudes(profiles: ArrayLike | Tensor) -> np.ndarray:
    values = np.atleast_2d(as_numbers("profiles", profiles))
    if values.ndim != 2 or not values.size:
        raise InputError(f"profiles must be [profiles, cells], not {values.shape}")
    if not np.iscomplexobj(values) and values.min() < 0:
        raise InputError("profiles has negative values: give linear amplitudes, not decibels")
    return np.abs(values).astype(float)
