"""Monopulse scenes to try `recognize` on, as `metaradar simulate scenes=N` writes them."""

from typing import Any

import pandas as pd
import torch
from omegaconf import OmegaConf

from metaradar.cli.commands.catalogue import CONF
from metaradar.simulation.monopulse import Radar
from metaradar.simulation.monopulse_scenes import ABSENT, draw_labels, observe, rows
from metaradar.simulation.vehicles_simulated import simulate_library

_SNR_DB = 25
_VIEWS = 200


def sample_scenes(count: int, generator: torch.Generator) -> tuple[dict[str, Any], pd.DataFrame]:
    """Pairs of the vehicles that `experiment=groups` trains on: the arrays that `recognize` reads, and the truth."""
    trained: Any = OmegaConf.to_container(OmegaConf.load(CONF / "data" / "hrrp.yaml"))
    sizes_m, radar = trained["vehicles"], Radar(**trained["radar"])
    formation = rows(draw_labels(torch.full((count,), 2), torch.ones(len(sizes_m)), generator), generator)
    scenes = observe(simulate_library(sizes_m, _VIEWS, generator), formation, _SNR_DB, radar, generator)
    arrays = {
        "sum": scenes.sum[:, 0].numpy(),
        "difference": scenes.difference[:, 0].numpy(),
        "range_m": scenes.range_m.numpy(),
        "beamwidth_deg": radar.beamwidth_deg,
        "slope": radar.slope,
    }
    present = formation.labels != ABSENT
    range_m, cross_range_m = formation.position_m[present].double().numpy().T
    truth = {
        "scene": present.nonzero()[:, 0].numpy(),
        "label": [list(sizes_m)[label] for label in formation.labels[present]],
        "range_m": radar.range_m + range_m,
        "cross_range_m": cross_range_m,
    }
    return arrays, pd.DataFrame(truth).round(3)
