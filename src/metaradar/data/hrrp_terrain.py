"""Training scenes whose background changes along the window: a patch of ground, or a building."""

from dataclasses import replace

import torch
from torch import Tensor

from metaradar.simulation.buildings import Buildings
from metaradar.simulation.monopulse_impairments import BeamGround, Impairments
from metaradar.simulation.monopulse_scenes import ABSENT, Formation
from metaradar.simulation.vehicles import uniform_between

PATCH_M = (12, 40)
BUILDING_DB = (6, 32)  # over the noise, or the ground that it stands on
# Added to the SNR of vehicles that stand on ground or before a building, beyond its own level.
CLEARANCE_DB = 2
# A vehicle whose centre is this near a brighter background is hidden by it.
HIDDEN_M = 2
SILENT_DB = -60


def uneven_terrain(
    formation: Formation, snr_db: Tensor, cells: int, range_step_m: float, generator: torch.Generator
) -> tuple[Formation, Tensor, Impairments]:
    """Give each scene a patch of ground or a building. Its vehicles either outshine that, or keep clear of it.

    Returns:
        The formation without the vehicles that would be hidden, the new SNR, and what `observe` must add.
    """
    scenes, window_m = len(snr_db), cells * range_step_m

    def trait(low: float, high: float) -> Tensor:
        return uniform_between(low, high, (scenes,), generator)

    built, grounded, outshining = (trait(0, 1) < share for share in (0.5, 0.3, 0.35))
    ground, near_m = BeamGround.random(scenes, generator), trait(-0.55, 0.2) * window_m
    ground_db = torch.as_tensor(ground.cnr_db).masked_fill(built & ~grounded, SILENT_DB)
    floor_db = (ground_db + CLEARANCE_DB).clamp(min=0) * built
    building_db = (floor_db + trait(*BUILDING_DB)).masked_fill(~built, SILENT_DB)
    buildings = Buildings.random(building_db, near_m, range_step_m, generator)

    far_m = torch.where(built, buildings.position_m[..., 0].amax(1), near_m + trait(*PATCH_M))
    span = torch.stack([near_m, far_m], 1) / window_m + 0.5
    ground = replace(ground, cnr_db=ground_db, span=torch.where(built[:, None], span.new_tensor([0, 1]), span))
    range_m = formation.position_m[..., 0]
    hidden = (range_m > near_m[:, None] - HIDDEN_M) & (range_m < far_m[:, None] + HIDDEN_M) & ~outshining[:, None]
    snr_db = snr_db + torch.where(outshining, building_db.maximum(ground_db) + CLEARANCE_DB, floor_db)
    faults = replace(Impairments.random(scenes, generator), ground=ground, buildings=buildings)
    return replace(formation, labels=formation.labels.masked_fill(hidden, ABSENT)), snr_db, faults
