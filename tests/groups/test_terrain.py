"""Buildings and patches of ground: their simulation, and the echo that no vehicle accounts for."""

import pytest
import torch

from metaradar.data.hrrp_terrain import uneven_terrain
from metaradar.groups.learned.stray_echo import stray_share
from metaradar.groups.moments import Moments
from metaradar.simulation.buildings import Buildings
from metaradar.simulation.monopulse_impairments import BeamGround
from metaradar.simulation.monopulse_scenes import ABSENT, draw_labels, loose
from metaradar.simulation.vehicles import bounds_m


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def test_a_building_has_its_place_its_level_and_more_than_a_vehicles_size(generator):
    buildings = Buildings.random(torch.full((100,), 20.0), 12, 0.15, generator)
    low_m, high_m = bounds_m(buildings.amplitude, buildings.position_m)
    torch.testing.assert_close(low_m[:, 0], torch.full((100,), 12.0))
    per_cell = buildings.amplitude.square().sum(1) / ((high_m - low_m)[:, 0] / 0.15)
    torch.testing.assert_close(per_cell, torch.full((100,), 100.0))
    assert (high_m - low_m).norm(dim=1).min() > 15


def test_ground_lies_only_in_its_span(generator):
    power = BeamGround(10, span=(0.25, 0.5)).draw(200, 1, 128, generator)[:, 0, 0].abs().square().mean(0)
    assert power.nonzero()[:, 0].tolist() == list(range(32, 64))
    assert power[32:64].mean() == pytest.approx(10, rel=0.1)


def test_no_vehicle_to_be_learned_is_hidden_in_a_brighter_building(generator):
    formation = loose(draw_labels(torch.ones(300, dtype=torch.long), torch.ones(2), generator), generator)
    left, snr_db, faults = uneven_terrain(formation, torch.full((300,), 8.0), 256, 0.15, generator)
    low_m, high_m = (each[:, 0] for each in bounds_m(*vars(faults.buildings).values()))
    building_db = 10 * (faults.buildings.amplitude.square().sum(1) * 0.15 / (high_m - low_m)).log10()
    within = (left.labels[:, 0] != ABSENT) & (low_m < left.position_m[:, 0, 0]) & (left.position_m[:, 0, 0] < high_m)
    assert (building_db[within] > 0).sum() > 10 and (snr_db - building_db)[within].min() > 9.99


@pytest.mark.parametrize(
    ("echoes_m", "vehicles", "expected"),
    [
        ([(-3, -5), (3, -5)], [True, False], 0),
        ([(-3, -5), (3, -5), (0, -5), (9, -5)], [True, False], 1 / 4),
        ([(-3, -5), (3, 5)], [True, False], 1 / 2),
        ([(-5, 0), (3, 5), (15, 0)], [True, True], 0),
        ([(-3, -5)], [False, False], 1),
    ],
    ids=["within reach", "beyond in range", "to one side", "between two, and far off", "no vehicle"],
)
def test_stray_echo_is_the_share_out_of_reach(echoes_m, vehicles, expected):
    channels = torch.zeros(2, 1, 1, 64, dtype=torch.complex64)
    for range_m, cross_range_m in echoes_m:
        channels[:, 0, 0, 32 + range_m] = torch.tensor([100, 100 * cross_range_m / 25])
    moments, places_m = Moments.of(*channels, torch.tensor(25.0)), torch.tensor([[[0.0, -5], [0, 5]]])
    assert stray_share(moments, places_m, torch.tensor([vehicles]), 1.0)[0, 0] == pytest.approx(expected)
