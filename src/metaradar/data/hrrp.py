"""Monopulse scenes of vehicles from a simulated library, a scatterer table or labelled profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from metaradar.data.hrrp_libraries import Libraries, load_libraries, simulate_libraries
from metaradar.data.seeded import SeededDataModule, Split
from metaradar.errors import InputError
from metaradar.groups.moments import Moments
from metaradar.simulation.monopulse import Radar
from metaradar.simulation.monopulse_scenes import ABSENT, draw_labels, loose, observe
from metaradar.simulation.vehicles import Library, uniform_between

COUNT_SHARES = (0.04, 0.14, 0.48, 0.10, 0.24)
DECOY_SHARES = (0.03, 0.05)
# Fixed, so that trainings with other batch sizes are validated alike.
VAL_SCENES = 64
WINDOW_M = 38.4
RANGE_STEPS_M = (0.1, 0.5)


@dataclass(frozen=True)
class SceneBatch:
    """Scenes in noise units, with `[scenes, 4, ...]` truth as in `Formation` and `Scenes`."""

    moments: Moments
    labels: Tensor
    position_m: Tensor
    extent_m: Tensor

    @property
    def present(self) -> Tensor:
        return self.labels != ABSENT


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
        self.radar = Radar(**radar or {})
        if not RANGE_STEPS_M[0] <= self.radar.range_step_m <= RANGE_STEPS_M[1]:
            raise InputError("data.radar.range_step_m must be from {} to {} m".format(*RANGE_STEPS_M))
        if not isinstance(scenes, int) or scenes < 16:
            raise InputError(f"data.scenes must be a whole number from 16 up, not {scenes!r}")
        self.scenes = scenes
        self.libraries: Libraries
        if library is None:
            self.libraries = simulate_libraries(vehicles, unknown_vehicles, simulated_views, seed)
        else:
            depressions_deg = (train_depression_deg, test_depression_deg)
            self.libraries = load_libraries(library, self.radar.range_step_m, depressions_deg, profile_scale)
        self.libraries = self.libraries.without(tuple(map(str, unknown_labels)))
        self.libraries.check_size(self.radar.range_step_m)

    @property
    def names(self) -> tuple[str, ...]:
        return self.libraries.train.names

    @cached_property
    def with_decoys(self) -> dict[str, Library]:
        generator = torch.Generator().manual_seed(self.seed)
        return {split: getattr(self.libraries, split).with_decoys(generator) for split in ("train", "val")}

    @property
    def shares(self) -> Tensor:
        """How often each vehicle, and then each of the two decoy classes, is drawn."""
        return torch.tensor([(1 - sum(DECOY_SHARES)) / len(self.names)] * len(self.names) + [*DECOY_SHARES])

    def batch_size(self, split: Split) -> int:
        return self.scenes if split == "train" else VAL_SCENES

    def draw(self, split: Split, generator: torch.Generator) -> SceneBatch:
        library = self.with_decoys[split] = self.with_decoys[split].to(generator.device)
        scenes = self.batch_size(split)
        pooled = scenes // 4
        looks = int(2 ** float(uniform_between(1, 3.6, (), generator)))
        parts = [self._part(library, *size, generator) for size in ((scenes - pooled, 1), (pooled, looks))]
        products, ratio_m, all_looks, *truth = (torch.cat(tensors) for tensors in zip(*parts, strict=True))
        return SceneBatch(Moments(products, ratio_m, all_looks).in_noise_units(), *truth)

    def _part(self, library: Library, scenes: int, looks: int, generator: torch.Generator) -> tuple[Tensor, ...]:
        count = torch.tensor(COUNT_SHARES, device=generator.device).multinomial(scenes, True, generator=generator)
        shares = self.shares.to(generator.device).repeat(scenes, 1)
        # Without many large objects on their own, the locator would take every one for a pair.
        shares[count == 1, -1] *= 6
        formation = loose(draw_labels(count, shares, generator), generator)
        # Mostly where recognition is hard, with a tail up to scenes that are as good as noise-free.
        draw = uniform_between(0, 1, (scenes,), generator)
        snr_db = 8 + 7 * draw + 19 * draw**3 + 26 * draw**32
        cells = 8 * round(WINDOW_M / self.radar.range_step_m / 8)
        seen = observe(library, formation, snr_db, self.radar, generator, looks, cells, vary=True)
        moments = Moments.of_scenes(seen)
        return moments.products, moments.ratio_m, moments.looks, formation.labels, formation.position_m, seen.extent_m
