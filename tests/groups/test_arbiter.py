"""Counting: which neighbouring findings are one vehicle."""

import pytest
import torch
from scipy.stats import norm
from torch.nn.functional import pad

from metaradar.groups.learned.arbiter import ONE, TWO, Arbiter, exceeded_by
from metaradar.groups.learned.density import Places
from metaradar.groups.learned.neighbours import Neighbours
from metaradar.groups.learned.sightings import ENERGIES, Sightings
from metaradar.simulation.vehicles import extent_m, long_axis_rad
from metaradar.simulation.vehicles_measured import laid_out, library_of_profiles, profiles_of
from metaradar.simulation.vehicles_simulated import simulate_library

MEANS = torch.tensor([[0.0, 0], [-2, 0], [0, -9]])
APART_M = torch.full((1500,), 10.0)


def features(means, seed):
    return pad(means + torch.randn(means.shape, generator=torch.Generator().manual_seed(seed)), (0, 1), value=1)


def in_a_row(ranges_m, masses):
    position_m = pad(torch.tensor([ranges_m])[..., None].float(), (0, 1))
    return Places(position_m, torch.ones(1, len(masses), dtype=torch.bool), torch.tensor([masses]).float())


def joined(arbiter, rows):
    chances = arbiter.chances(rows, torch.zeros(len(rows)), long_enrolled=False)
    return (chances[:, ONE] > chances[:, TWO]).float().mean()


@pytest.fixture(scope="module")
def arbiter():
    answers = torch.arange(3).repeat(1500)
    return Arbiter.fit(features(MEANS[answers], 0), answers)


def test_it_errs_as_the_bayes_rule_does(arbiter):
    assert joined(arbiter, features(MEANS[TWO].expand(4000, 2), 1)) == pytest.approx(norm.cdf(-1), abs=0.02)
    assert joined(arbiter, features(MEANS[ONE].expand(4000, 2), 1)) == pytest.approx(norm.cdf(1), abs=0.02)


def test_an_enrolled_vehicle_is_split_as_seldom_as_the_trained_ones(arbiter):
    halves = [features(torch.tensor([0.0, 4.3]).expand(2000, 2), seed) for seed in (2, 3)]
    enrolled = Arbiter(arbiter.weight, arbiter.pairs, torch.tensor(0.02), arbiter.enrolled)
    enrolled = enrolled.with_vehicle(0, halves[0], 2000, APART_M)
    assert joined(arbiter, halves[1]) < 0.3
    assert joined(enrolled, halves[1]) == pytest.approx(0.98, abs=0.01)
    assert joined(enrolled, features(MEANS[TWO].expand(4000, 2), 1)) < 2 * norm.cdf(-1)
    assert len(enrolled.with_vehicle(0, halves[1], 2000, APART_M).enrolled) == 1


def test_an_enrolled_vehicle_that_looks_like_a_pair_joins_no_more_pairs_for_that(arbiter):
    enrolled = Arbiter(arbiter.weight, arbiter.pairs, torch.tensor(0.05), arbiter.enrolled)
    enrolled = enrolled.with_vehicle(0, features(torch.tensor([0.0, 2]).expand(2000, 2), 2), 2000, APART_M)
    taken = features(MEANS[TWO].expand(4000, 2), 1) @ enrolled.enrolled[0] > 0
    assert taken.float().mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("most", "level"), [(-1, torch.inf), (0, 3), (4, 3), (5, 2), (7, -torch.inf)])
def test_the_level_that_a_weight_of_values_exceeds(most, level):
    assert exceeded_by(torch.tensor([1.0, 3, 2]), most, torch.tensor([1.0, 5, 1])) == level


@pytest.mark.parametrize(
    ("chances", "places"),
    [([0.8, 0.1, 0.1], [-3, 3, 20]), ([0.1, 0.8, 0.1], [0, 20]), ([0.1, 0.05, 0.85], [0, 20])],
    ids=["two", "one", "one too large"],
)
def test_neighbours_that_are_one_object_are_joined_and_marked_if_it_is_too_large(chances, places):
    peaks = in_a_row([-3, 3, 20], [1, 1, 1])
    left, parts = Neighbours.of(peaks).joined(peaks, torch.tensor([chances]))
    assert left.position_m[left.found][:, 0].tolist() == places
    assert (parts[0, [0, 2], 1] > 0.8).tolist() == [chances[2] > 0.8, False]


def test_the_features_give_back_the_first_findings_echo_and_the_distance():
    power, peaks = torch.tensor([[1500.0], [20.0]]), in_a_row([-3, 3], [1, 1])
    seen = Sightings.of(torch.ones(2, 8), power, torch.zeros(2, dtype=torch.long), torch.ones(1))
    rows = Neighbours.of(peaks).features(peaks, Sightings(seen.values[None]))
    assert rows @ Neighbours.brightness(rows.shape[1]) == pytest.approx(1500 / (1500 + ENERGIES[1]))
    assert Neighbours.distance_m(rows) == pytest.approx(6)


def test_a_pair_is_joined_at_its_centre_of_mass_in_a_copy_of_its_scene():
    peaks = in_a_row([0, 30, 6, 38], [1, 1, 0.5, 1])
    joined, which = Neighbours.of(peaks).as_one(peaks)
    assert joined.position_m[which][:, 0].tolist() == [2, 34]
    assert joined.found.tolist() == [[True, True, False, True], [True, True, True, False]]


def test_profiles_are_laid_out_at_the_size_and_slant_of_their_vehicle():
    generator = torch.Generator().manual_seed(0)
    true = simulate_library({"bus": (12, 2.5)}, 200, generator)
    made = laid_out(library_of_profiles(profiles_of(true, 0.15), true.labels.numpy(), 0.15), 1, generator)
    widths_m = [extent_m(each.amplitude, each.offset_m)[:, 1] for each in (true, made)]
    slants = [long_axis_rad(each.amplitude, each.offset_m).abs() for each in (true, made)]
    assert (widths_m[0] - widths_m[1]).abs().median() < 1
    assert (slants[0] - slants[1]).abs().median() < 0.15
