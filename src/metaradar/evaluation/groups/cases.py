"""The kinds of scene that the group benchmarks draw."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from metaradar.simulation.buildings import Buildings
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_impairments import Impairments
from metaradar.simulation.monopulse_scenes import WEAKER_DB, Formation, Scenes, draw_labels, observe, rows
from metaradar.simulation.vehicles import Library, extent_m, uniform_between

# The distance in range between a pair's centres: a share of the distance at which they touch, plus metres.
SPACINGS = {"separate": (1.0, 3.0), "touching": (1.0, 0.0), "overlapping": (0.2, 0.0)}
APART_M, CLOSE_M = 10, 5
# From the middle of the window to a building, which leaves a pair just clear of it.
BUILDING_M = 12


@dataclass(frozen=True)
class GroupCase:
    """One kind of scene.

    Attributes:
        layout: `rows`, or `close` for half as far apart; for pairs also a key of `SPACINGS`, or `paper`: a
            weaker car that drives past a truck.
        library: The test views by default.
        views: Of each scene, at independent aspects. With several, the channels are `[scenes, views, looks, cells]`.
        building_db: The SNR of a building behind the vehicles, or in the middle of a scene that has none.
        step_factor: The range step over the library's.
        alone: Recognise each scene in a call of its own.
    """

    count: int
    snr_db: float
    looks: int = 1
    layout: str = "rows"
    library: Library | None = None
    views: int = 1
    impairments: Impairments | None = None
    building_db: float | None = None
    step_factor: float = 1
    alone: bool = False


def draw_case(case: GroupCase, scenes: int, test: Library, radar: MonopulseRadar, generator: torch.Generator) -> Scenes:
    library = case.library or test
    shares = library.labels.bincount(minlength=len(library.names)).sign().float()
    labels = draw_labels(torch.full((scenes,), case.count), shares, generator)
    standing = rows(labels, generator, apart_m=CLOSE_M if case.layout == "close" else APART_M)
    formation = standing.repeated(case.views)
    views = library.pick(formation.labels.where(formation.labels >= 0, shares.argmax()), generator)
    if case.layout == "paper":
        formation, views = _drive_past(library, formation, views, generator)
    elif case.layout in SPACINGS:
        formation = _spaced(library, formation, views, *SPACINGS[case.layout])
    radar, cells = replace(radar, range_step_m=radar.range_step_m * case.step_factor), round(512 / case.step_factor)
    impairments = case.impairments or Impairments()
    if case.building_db is not None:
        snr_db, near_m = torch.full((len(views),), float(case.building_db)), BUILDING_M if case.count else -BUILDING_M
        impairments = replace(impairments, buildings=Buildings.random(snr_db, near_m, radar.range_step_m, generator))
    seen = observe(library, formation, case.snr_db, radar, generator, case.looks, cells, False, views, impairments)
    if case.views == 1:
        return seen
    sum, difference = (each.unflatten(0, (scenes, case.views)) for each in (seen.sum, seen.difference))
    return replace(seen, sum=sum, difference=difference, formation=standing)


def has_paper_scene(library: Library) -> bool:
    return {"truck", "car"} <= set(library.names)


def end_on(library: Library, name: str) -> Tensor:
    """The tenth of this vehicle's views that are narrowest across the beam."""
    views = (library.labels == library.names.index(name)).nonzero()[:, 0]
    return views[extent_m(library.amplitude[views], library.offset_m[views])[:, 1].argsort()[: len(views) // 10 + 1]]


def _spaced(library: Library, formation: Formation, views: Tensor, share: float, gap_m: float) -> Formation:
    touching_m = extent_m(library.amplitude[views], library.offset_m[views])[:, :2, 0].mean(1)
    position_m = formation.position_m.clone()
    position_m[:, 1, 0] = position_m[:, 0, 0] + share * touching_m + gap_m
    return replace(formation, position_m=position_m)


def _drive_past(
    library: Library, formation: Formation, views: Tensor, generator: torch.Generator
) -> tuple[Formation, Tensor]:
    """The car drives along the line of sight, from 10 m short of the truck to 5 m behind it."""
    truck, car = (torch.full((len(views),), library.names.index(name)) for name in ("truck", "car"))
    cars = end_on(library, "car")
    views[:, 0] = library.pick(truck, generator)
    views[:, 1] = cars[torch.randint(len(cars), (len(views),), generator=generator)]
    formation.labels[:, 0], formation.labels[:, 1] = truck, car
    formation.level_db[:, 0], formation.level_db[:, 1] = 0, -WEAKER_DB
    formation.position_m[:, 1, 0] = formation.position_m[:, 0, 0] + uniform_between(-10, 5, (len(views),), generator)
    return formation, views
