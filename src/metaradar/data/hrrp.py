"""Monopulse scenes of vehicles from a simulated library, a scatterer table or labelled profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from metaradar.data.hrrp_libraries import Libraries, load_libraries, simulate_libraries
from metaradar.data.hrrp_terrain import CLEARANCE_DB, uneven_terrain
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.groups.front_end import whitened
from metaradar.groups.learned.gallery import GHOST, LARGER
from metaradar.groups.moments import Moments
from metaradar.simulation.draws import normal
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_impairments import BeamGround, Impairments
from metaradar.simulation.monopulse_scenes import ABSENT, Formation, Scenes, draw_labels, loose, observe, rows
from metaradar.simulation.vehicles import Library, uniform_between
from metaradar.simulation.vehicles_made_up import MadeUpKinds

COUNT_SHARES = (0.03, 0.17, 0.48, 0.09, 0.23)
DECOY_SHARES = (0.03, 0.05)
# Each batch is also a task of enrolment: this many made-up kinds of about the library's size, each with this share.
SIMILAR_KINDS, SIMILAR_SHARE = 3, 0.035
# Fixed, so that trainings with other batch sizes are validated alike.
VAL_SCENES = 64
PLAIN_SNR_DB, DRILL_SNR_DB = (8, 32), (14, 28)
# How far a drill's vehicle stands from where the encoder is pointed, as with the locator's findings.
DRILL_ERROR_M = 0.3
WINDOW_M = 38.4
RANGE_STEPS_M = (0.1, 0.5)


@dataclass(frozen=True)
class SceneBatch:
    """Scenes in noise units, with `[scenes, 4, ...]` truth as in `Formation` and `Scenes`.

    The labels count through the library's vehicles, the decoys, and then the batch's own made-up kinds.

    Attributes:
        drills: The last scenes, which are for the encoder only. Each shows one vehicle of the library clearly, which
            teaches its looks several times faster than a faint group does.
    """

    moments: Moments
    labels: Tensor
    position_m: Tensor
    extent_m: Tensor
    drills: int = 0

    @property
    def present(self) -> Tensor:
        return self.labels != ABSENT

    def __getitem__(self, scenes: slice | Tensor) -> "SceneBatch":
        return SceneBatch(self.moments[scenes], self.labels[scenes], self.position_m[scenes], self.extent_m[scenes])

    def to(self, device: torch.device) -> "SceneBatch":
        labels, position_m, extent_m = (each.to(device) for each in (self.labels, self.position_m, self.extent_m))
        return SceneBatch(self.moments.to(device), labels, position_m, extent_m, self.drills)


class HrrpDataModule(SeededDataModule):
    """See `conf/data/hrrp.yaml` for the settings."""

    def __init__(
        self,
        vehicles: Mapping[str, Sequence[float]],
        unknown_vehicles: Mapping[str, Sequence[float]],
        library: str | None = None,
        unknown_labels: Sequence[str] = (),
        train_depression_deg: float = 17,
        test_depression_deg: float = 15,
        profile_scale: str = "auto",
        radar: Mapping[str, float] | None = None,
        simulated_views: int = 20_000,
        scenes: int = 64,
        seed: int = 0,
        val_batches: int = 8,
    ) -> None:
        super().__init__(seed, val_batches)
        self.radar = MonopulseRadar(**radar or {})
        if not RANGE_STEPS_M[0] <= self.radar.range_step_m <= RANGE_STEPS_M[1]:
            raise InputError("data.radar.range_step_m must be from {} to {} m".format(*RANGE_STEPS_M))
        if not isinstance(scenes, int) or scenes < 16:
            raise InputError(f"data.scenes must be a whole number from 16 up, not {scenes!r}")
        self.scenes = scenes
        self.cells = 8 * round(WINDOW_M / self.radar.range_step_m / 8)
        self.libraries: Libraries
        if library is None:
            self.libraries = simulate_libraries(vehicles, unknown_vehicles, simulated_views, seed)
        else:
            depressions_deg = (train_depression_deg, test_depression_deg)
            self.libraries = load_libraries(library, self.radar.range_step_m, depressions_deg, profile_scale)
        self.libraries = self.libraries.without(tuple(map(str, unknown_labels)))
        self.libraries.check_size(self.radar.range_step_m)
        self._on_device = {"train": self.libraries.train, "val": self.libraries.val}

    @property
    def names(self) -> tuple[str, ...]:
        return self.libraries.train.names

    @cached_property
    def with_decoys(self) -> dict[str, Library]:
        generator = torch.Generator().manual_seed(self.seed)
        return {split: getattr(self.libraries, split).with_decoys(generator) for split in ("train", "val")}

    @cached_property
    def sizes_m(self) -> Tensor:
        return self.libraries.train.sizes_m(torch.Generator().manual_seed(self.seed))

    @property
    def shares(self) -> Tensor:
        """How often each vehicle, and then each of the two decoy classes, is drawn."""
        return torch.tensor([(1 - sum(DECOY_SHARES)) / len(self.names)] * len(self.names) + [*DECOY_SHARES])

    def batch_size(self, split: Split) -> int:
        return self.scenes if split == "train" else VAL_SCENES

    def draw(self, split: Split, generator: torch.Generator) -> SceneBatch:
        library = self._on_device[split] = self._on_device[split].to(generator.device)
        kinds = MadeUpKinds.draw(self.sizes_m.to(generator.device), SIMILAR_KINDS, generator)
        scenes = self.batch_size(split)
        looks = int(2 ** float(uniform_between(1, 3.6, (), generator)))
        ground_looks = looks if uniform_between(0, 1, (), generator) < 0.2 else 1
        pooled, uneven, grounded = scenes // 5, scenes // 7, scenes // 6
        plain = scenes - pooled - uneven - grounded
        sizes = (
            (plain, 1, None),
            (pooled, looks, None),
            (uneven, ground_looks, "uneven"),
            (grounded, ground_looks, "even"),
        )
        formation, shown = self._vehicles(library, kinds, scenes, grounded, generator)
        # Mostly where recognition is hard, with a tail up to scenes that are as good as noise-free.
        draw = uniform_between(0, 1, (scenes,), generator)
        snr_db = 8 + 7 * draw + 19 * draw**3 + 26 * draw**32
        views, parts, first = torch.arange(len(shown), device=generator.device).view_as(formation.labels), [], 0
        for count, its_looks, ground in sizes:
            own, first = slice(first, first + count), first + count
            standing, its_db, faults = self._on_ground(ground, formation[own], snr_db[own], generator)
            options = its_looks, self.cells, True, views[own], faults
            parts.append(observe(shown, standing, its_db, self.radar, generator, *options))
        labels, position_m = torch.cat([part.formation.labels for part in parts]), formation.position_m
        # No scene is drawn with the last decoy, the locator's false findings.
        labels += labels >= len(self.names) + GHOST
        if drills := scenes * (split == "train"):
            parts.append(drill := self._drills(library, drills, generator))
            aimed_m = drill.formation.position_m + DRILL_ERROR_M * normal(generator, drills, 1, 2)
            labels, position_m = torch.cat([labels, drill.formation.labels]), torch.cat([position_m, aimed_m])
        moments = whitened(Moments.joined([Moments.of_scenes(part) for part in parts])).in_noise_units()
        return SceneBatch(moments, labels, position_m, torch.cat([part.extent_m for part in parts]), drills)

    def _on_ground(
        self, ground: str | None, formation: Formation, snr_db: Tensor, generator: torch.Generator
    ) -> tuple[Formation, Tensor, Impairments]:
        """The vehicles that show, their SNR, and what else the radar receives."""
        if ground == "uneven":
            return uneven_terrain(formation, snr_db, self.cells, self.radar.range_step_m, generator)
        faults = Impairments.random(len(snr_db), generator)
        if ground is None:
            return formation, snr_db, faults
        even = BeamGround.random(len(snr_db), generator)
        return formation, snr_db + even.cnr_db + CLEARANCE_DB, replace(faults, ground=even)

    def _drills(self, library: Library, scenes: int, generator: torch.Generator) -> Scenes:
        count = torch.ones(scenes, dtype=torch.long, device=generator.device)
        alone = rows(draw_labels(count, torch.ones(len(self.names)), generator), generator)
        snr_db = uniform_between(*DRILL_SNR_DB, (scenes,), generator)
        return observe(library, alone, snr_db, self.radar, generator, cells=self.cells, vary=True)

    def plain_batch(self, labels: Tensor, generator: torch.Generator, looks: int = 1) -> SceneBatch:
        """Training views as they are, through a perfect radar. `labels` `[scenes, 4]` may name decoys."""
        formation, snr_db = loose(labels, generator), uniform_between(*PLAIN_SNR_DB, (len(labels),), generator)
        # Two close vehicles of one strength look most like a single one, and `loose` has few.
        unequal = uniform_between(-1, 2, (len(labels), 1), generator).clamp(0, 1)
        formation = replace(formation, level_db=formation.level_db * unequal)
        seen = observe(self.with_decoys["train"], formation, snr_db, self.radar, generator, looks, self.cells)
        moments = Moments.of_scenes(seen).in_noise_units()
        return SceneBatch(moments, formation.labels, formation.position_m, seen.extent_m)

    def _vehicles(
        self, library: Library, kinds: MadeUpKinds, scenes: int, grounded: int, generator: torch.Generator
    ) -> tuple[Formation, Library]:
        """Where they stand, and a view for each place. The last `grounded` scenes are more often empty."""
        vehicles, device = len(self.names), generator.device
        count_shares = torch.tensor(COUNT_SHARES, device=device).repeat(scenes, 1)
        count_shares[-grounded:, 0] *= 4
        count = count_shares.multinomial(1, generator=generator)[:, 0]
        others = [*DECOY_SHARES, *[SIMILAR_SHARE] * SIMILAR_KINDS]
        shares = torch.tensor([(1 - sum(others)) / vehicles] * vehicles + others, device=device).repeat(scenes, 1)
        # Without many large objects on their own, the locator would take every one for a pair.
        shares[count == 1, vehicles + LARGER] *= 6
        formation = loose(draw_labels(count, shares, generator), generator)
        labels = formation.labels.flatten()
        shown, made_up = library[library.pick(labels.clamp(0, vehicles - 1), generator)], labels >= vehicles
        shown.amplitude[made_up], shown.offset_m[made_up] = kinds.views(library, labels[made_up] - vehicles, generator)
        return formation, shown
