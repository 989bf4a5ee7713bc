"""The public interface, on a briefly trained run."""

import shutil

import numpy as np
import pytest
import torch

from metaradar import InputError, load_recognizer
from metaradar.groups.loading import METHODS

PAIR = [("truck", -8, -5), ("car", 6, 5)]
both = pytest.mark.parametrize("method", ["default", "weighted_ms"])


def labels(scenes):
    return [[each.label for each in scene if each.label != "noise"] for scene in scenes]


def places_m(scenes):
    return np.array([(each.range_m, each.cross_range_m) for scene in scenes for each in scene])


@both
def test_a_pair_is_placed_and_labelled(run, simulate, method):
    scenes = load_recognizer(run, method).recognize(**simulate(PAIR, 20))
    right = [scene for scene in scenes if [each.label for each in scene] == ["truck", "car"]]
    assert len(right) >= (14 if method == "default" else 6)
    np.testing.assert_allclose(places_m(right).reshape(-1, 2, 2).mean(0), [[592, -5], [606, 5]], atol=1.5)


def test_vehicles_in_the_same_cells_get_their_own_profiles(run, simulate):
    mixed = simulate([("truck", 0, -5), ("car", 1, 5)], looks=8)
    found = sorted(load_recognizer(run).recognize(**mixed)[0], key=lambda each: each.cross_range_m)
    assert [each.label for each in found] == ["truck", "car"]
    power, outside_car = np.square([each.profile for each in found]), abs(mixed["range_m"] - 601) > 2.6
    assert power[1, outside_car].sum() < 0.1 * power[1].sum()
    assert power.sum() == pytest.approx(np.square(abs(mixed["sum"])).mean(1).sum(), rel=0.3)


@both
def test_cross_range_follows_the_range_and_beamwidth(run, simulate, method):
    scenes = load_recognizer(run, method).recognize(**simulate([("car", 0, 9)], 5, centre_m=1200, beamwidth_deg=3))
    np.testing.assert_allclose(np.median(places_m(scenes), 0), [1200, 9], atol=1.5)


@both
@pytest.mark.parametrize("gain", [1e-25, 1e25j])
def test_gain_phase_batching_and_array_type_change_nothing(run, simulate, method, gain):
    recognizer, arrays = load_recognizer(run, method), simulate(PAIR, 3)
    expected = recognizer.recognize(**arrays)[2:]
    scaled = {**arrays, **{name: torch.tensor(arrays[name][2:, 0] * gain) for name in ("sum", "difference")}}
    found = recognizer.recognize(**scaled)
    assert labels(found) == labels(expected)
    np.testing.assert_allclose(places_m(found), places_m(expected), atol=1e-2)
    np.testing.assert_allclose(found[0][0].profile / abs(gain), expected[0][0].profile, rtol=1e-2, atol=1e-2)


def test_a_mirrored_scene_gives_the_mirrored_answer(run, simulate):
    recognizer, arrays = load_recognizer(run), simulate(PAIR, 3)
    scenes, mirrored = (
        recognizer.recognize(**{**arrays, "difference": sign * arrays["difference"]}) for sign in (1, -1)
    )
    assert labels(mirrored) == labels(scenes)
    np.testing.assert_allclose(places_m(mirrored) * [1, -1], places_m(scenes), atol=1e-2)


def test_scenes_keep_their_order_across_blocks(run, simulate):
    arrays = simulate([], 30, cells=4096)
    for name, values in simulate([("truck", 0, 0)], cells=4096).items():
        if name in ("sum", "difference"):
            arrays[name][[3, 25]] = values
    assert [index for index, scene in enumerate(load_recognizer(run).recognize(**arrays)) if scene] == [3, 25]


@pytest.mark.parametrize("method", METHODS)
def test_blank_scenes_and_a_single_strong_cell(run, method):
    recognizer, range_m, blank = load_recognizer(run, method), 600 + 0.15 * np.arange(256), np.zeros((2, 256), complex)
    assert recognizer.recognize(blank, blank, range_m) == [[], []]
    assert recognizer.recognize(blank[:0], blank[:0], range_m) == []
    blank[1, 100] = 5
    nothing, point = recognizer.recognize(blank, 0.2 * blank, range_m)
    assert nothing == []
    assert len(point) <= 1
    assert all(np.hypot(each.range_m - 615, each.cross_range_m - 5.1) < 3 for each in point)


def test_noise_gives_empty_lists(run, simulate):
    assert sum(map(len, load_recognizer(run).recognize(**simulate([], 200)))) <= 2


@both
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("sum", np.zeros_like, "sum channel of scene 0 is all zeros"),
        ("difference", np.zeros_like, "difference channel of scene 0 is all zeros"),
        ("difference", lambda values: values[..., 1:], "must match"),
        ("sum", abs, "must be complex"),
        ("sum", lambda values: values * np.nan, "NaN"),
        ("range_m", lambda values: 3 * values, "range step is 0.45 m"),
        ("range_m", lambda values: values / 1000, "give ranges in metres"),
        ("range_m", lambda values: values[::-1], "must rise"),
        ("range_m", lambda values: values[1:], "333 cells"),
        ("range_m", lambda values: values - 600, "distance from the radar"),
        ("slope", lambda value: 0, "slope must be a positive number"),
    ],
)
def test_bad_scenes_are_refused(run, simulate, method, name, change, message):
    arrays = simulate(PAIR)
    with pytest.raises(InputError, match=message):
        load_recognizer(run, method).recognize(**{**arrays, name: change(arrays[name])})


def test_one_channel_given_twice_is_refused(simulate):
    arrays = simulate(PAIR)
    with pytest.raises(InputError, match="the same array"):
        load_recognizer().recognize(**{**arrays, "difference": arrays["sum"]})


def test_a_beam_unlike_trainings_is_refused(run, simulate):
    with pytest.raises(InputError, match=r"data\.radar\.range_m=5000"):
        load_recognizer(run).recognize(**simulate(PAIR, centre_m=5000))


def test_an_enrolled_vehicle_is_recognised_and_saved(run, simulate, tmp_path):
    recognizer = load_recognizer(run)
    weights = {name: value.clone() for name, value in recognizer.model.state_dict().items()}
    profiles = [abs(simulate([("bus", 3, 0)], seed=seed)["sum"][0, 0]) for seed in range(1, 6)]
    recognizer.enrol("bus", profiles)
    recognizer.enrol("bus", profiles)
    assert recognizer.names == ("truck", "car", "bus")
    assert all(torch.equal(value, weights[name]) for name, value in recognizer.model.state_dict().items())
    recognizer.save(tmp_path / "more.safetensors")
    again = load_recognizer(tmp_path / "more.safetensors")
    # So briefly trained an encoder hardly tells sizes apart: a full run is scored by the rejection benchmark.
    assert labels(again.recognize(**simulate([("bus", 0, 0)], 20, seed=3))).count(["bus"]) >= 6
    assert labels(again.recognize(**simulate([("truck", 0, 0)], 20))).count(["truck"]) >= 14
    assert [label for label, _ in again.classify(profiles)] == ["bus"] * 5


@pytest.mark.parametrize(
    ("method", "label", "profiles", "message"),
    [
        ("default", "noise", [[1, 2]], "other than"),
        ("default", "car", [[1, 2]], "already"),
        ("default", "van", [[-3, 0]], "decibels"),
        ("default", "van", np.zeros((0, 9)), "must be"),
        ("weighted_ms", "van", [[1, 2]], "trained again"),
    ],
)
def test_a_bad_enrolment_changes_nothing(run, method, label, profiles, message):
    recognizer = load_recognizer(run, method)
    with pytest.raises(InputError, match=message):
        recognizer.enrol(label, profiles)
    assert recognizer.names == ("truck", "car")


def test_models_are_safetensors_and_damage_is_reported(run, tmp_path):
    assert {path.suffix for path in (run / "model").iterdir()} == {".safetensors"}
    with pytest.raises(InputError, match="holds no default recogniser"):
        load_recognizer(tmp_path)
    with pytest.raises(InputError, match="choose from"):
        load_recognizer(run, "svm")
    path = shutil.copytree(run / "model", tmp_path / "model") / "recognizer_default.safetensors"
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="not a metaradar model file"):
        load_recognizer(tmp_path)
