"""The shipped recogniser, mostly on scenes from the tests' own simulator."""

import numpy as np
import pytest
import torch

from metaradar import InputError, load_recognizer
from metaradar.evaluation.groups.cases import GroupCase, draw_case
from metaradar.groups.channels import Channels
from metaradar.groups.learned.arbiter import ONE, ONE_LARGER
from metaradar.groups.loading import SHIPPED
from metaradar.groups.scoring import Tally
from metaradar.simulation.vehicles_measured import profiles_of
from metaradar.simulation.vehicles_simulated import simulate_library
from metaradar.training.groups.arbiter import resolving_shifts

PAIR = [("truck", -8, -5), ("car", 6, 5)]


@pytest.fixture
def recognizer():
    return load_recognizer()


def share_right(scenes, vehicles=PAIR):
    def right(scene):
        found = [each for each in scene if each.label != "noise"]
        return len(found) == len(vehicles) and all(
            any(each.label == name and np.hypot(each.range_m - 600 - x, each.cross_range_m - y) < 2.5 for each in found)
            for name, x, y in vehicles
        )

    return np.mean([right(scene) for scene in scenes])


def with_ground(arrays, seed=0):
    rng, shape = np.random.default_rng(seed), arrays["sum"].shape
    parts = rng.normal(size=(*shape, 3, 2)) @ [1, 1j] * (10 * rng.gamma(1, size=(*shape, 1)) / 6) ** 0.5
    ratio = rng.uniform(-0.8, 0.8, parts.shape)
    return {
        **arrays,
        "sum": arrays["sum"] + parts.sum(-1),
        "difference": arrays["difference"] + (parts * ratio).sum(-1),
    }


def test_it_is_small_and_the_only_method_shipped(recognizer):
    assert SHIPPED.stat().st_size < 2e6
    assert recognizer.names == ("truck", "car")
    with pytest.raises(InputError, match="not shipped"):
        load_recognizer(method="weighted_ms")


def test_ground_is_no_vehicle_and_hides_none(recognizer, simulate):
    assert share_right(recognizer.recognize(**with_ground(simulate([], 200))), []) >= 0.99
    assert share_right(recognizer.recognize(**with_ground(simulate(PAIR, 20, snr_db=25)))) >= 0.8


def with_building(arrays, near_m, snr_db=25, seed=0):
    """Two walls, of 24 and 12 m, that meet in a corner `near_m` beyond the middle of the window."""
    rng, scenes = np.random.default_rng(seed), len(arrays["sum"])
    along_m = rng.uniform(-12, 24, (scenes, 120))
    place_m = np.where(along_m > 0, along_m, 1j * along_m) * np.exp(1j * rng.uniform(0.2, 1.3, (scenes, 1)))
    returns = (
        10 ** (snr_db / 20) * rng.lognormal(0, 0.4, along_m.shape) * np.exp(2j * np.pi * rng.random(along_m.shape))
    )
    spread = np.sinc((arrays["range_m"] - 600 - near_m - place_m.real[..., None]) / 0.15)
    return {
        **arrays,
        "sum": arrays["sum"] + returns[:, None] @ spread,
        "difference": arrays["difference"] + (returns * place_m.imag / 25)[:, None] @ spread,
    }


def test_ground_that_begins_in_the_window_is_no_vehicle_and_hides_none(recognizer, simulate):
    def with_shore(arrays):
        land, ground = arrays["range_m"] > 611, with_ground(arrays)
        return {**arrays, **{name: np.where(land, ground[name], arrays[name]) for name in ("sum", "difference")}}

    assert share_right(recognizer.recognize(**with_shore(simulate([], 100))), []) >= 0.98
    assert share_right(recognizer.recognize(**with_shore(simulate(PAIR, 20, snr_db=25)))) >= 0.8


def test_a_building_is_seldom_named_and_a_truck_before_it_still_is(recognizer, simulate):
    assert share_right(recognizer.recognize(**with_building(simulate([], 60), -10)), []) >= 0.8
    truck = [("truck", -14, -5)]
    assert share_right(recognizer.recognize(**with_building(simulate(truck, 40, snr_db=22), -4)), truck) >= 0.75


@pytest.mark.parametrize(("phase_deg", "invert"), [(0, False), (30, False), (90, False), (180, True), (-90, True)])
def test_the_channels_phase_needs_no_setting_but_its_sign(recognizer, simulate, phase_deg, invert):
    arrays = simulate(PAIR, 20)
    arrays["difference"] *= np.exp(1j * np.radians(phase_deg))
    assert share_right(recognizer.recognize(**arrays, invert_difference=invert)) >= 0.9


@pytest.mark.parametrize("step_m", [0.075, 0.11, 0.3])
def test_another_range_step_is_resampled(recognizer, simulate, step_m):
    arrays = simulate(PAIR, 20, step_m=step_m, cells=round(50 / step_m))
    scenes = recognizer.recognize(**arrays)
    assert share_right(scenes) >= 0.8
    assert abs(arrays["range_m"][scenes[0][0].profile.argmax()] - 592) < 4.5


def test_views_at_different_aspects_name_faint_vehicles_better_than_one(recognizer):
    generator = torch.Generator().manual_seed(0)
    library = simulate_library({"truck": (8, 2.5), "car": (4.5, 1.8)}, 200, generator)
    scenes = draw_case(GroupCase(2, 9, views=8), 30, library, recognizer.radar, generator)

    def rate(views):
        arrays = scenes.sum[:, :views], scenes.difference[:, :views], scenes.range_m
        found = recognizer.findings(Channels.checked(*arrays, None, None, recognizer.radar))
        return Tally.of(found, scenes.formation, recognizer.threshold).rate

    assert rate(1) < 0.9 <= rate(8)


def test_vehicles_five_metres_apart_are_two(recognizer, simulate):
    scenes = recognizer.recognize(**simulate([("car", 0, -2.5), ("car", 1, 2.5)], 120, snr_db=20))
    assert np.mean([len(scene) == 2 for scene in scenes]) >= 0.8


def test_a_label_is_less_sure_where_it_is_more_often_wrong(recognizer, simulate):
    faint, bright = (
        np.mean([each.probability for scene in scenes for each in scene if each.label != "noise"])
        for scenes in (recognizer.recognize(**simulate(PAIR, 20, snr_db=snr_db)) for snr_db in (3, 28))
    )
    assert 0.5 < faint < bright <= 1


def rate_of(recognizer, count, library, scenes):
    drawn = draw_case(GroupCase(count, 20), scenes, library, recognizer.radar, torch.Generator().manual_seed(1))
    found = recognizer.findings(Channels.checked(drawn.sum, drawn.difference, drawn.range_m, None, None, drawn.radar))
    return Tally.of(found, drawn.formation, recognizer.threshold).rate


def reported_twice(recognizer, library):
    drawn = draw_case(GroupCase(1, 20), 300, library, recognizer.radar, torch.Generator().manual_seed(1))
    scenes = recognizer.recognize(drawn.sum, drawn.difference, drawn.range_m)
    return np.mean([sum(each.label != "noise" for each in scene) > 1 for scene in scenes])


def test_one_vehicle_is_seldom_taken_for_two_even_an_enrolled_bus(recognizer):
    generator = torch.Generator().manual_seed(0)
    known = simulate_library({"truck": (8, 2.5), "car": (4.5, 1.8)}, 300, generator)
    assert rate_of(recognizer, 1, known, 300) >= 0.96
    buses = simulate_library({"bus": (12, 2.5)}, 310, generator, strangers=1)
    assert reported_twice(recognizer, buses) < 0.45
    recognizer.enrol("bus", profiles_of(buses[torch.arange(10)], 0.15))
    buses = buses[torch.arange(10, 310)].only(recognizer.names)
    assert rate_of(recognizer, 1, buses, 500) >= 0.78 and reported_twice(recognizer, buses) < 0.09
    pairs = draw_case(GroupCase(2, 20), 300, known, recognizer.radar, generator)
    assert np.mean([len(each) == 2 for each in recognizer.recognize(pairs.sum, pairs.difference, pairs.range_m)]) > 0.92


def test_an_arbiter_that_takes_close_pairs_for_large_objects_is_corrected(recognizer):
    generator, arbiter = torch.Generator().manual_seed(0), recognizer.arbiter
    known = simulate_library({"truck": (8, 2.5), "car": (4.5, 1.8)}, 300, generator)
    pairs = draw_case(GroupCase(2, 20, layout="close"), 300, known, recognizer.radar, generator)

    def counted():
        return np.mean([len(each) == 2 for each in recognizer.recognize(pairs.sum, pairs.difference, pairs.range_m)])

    before = counted()
    arbiter.weight[ONE_LARGER, -1] += 4
    assert counted() < before - 0.1
    arbiter.weight[ONE:] -= resolving_shifts(recognizer, arbiter, known, 256, 300, generator)
    assert counted() > before - 0.05  # It may still take as many as `ONE` does.
