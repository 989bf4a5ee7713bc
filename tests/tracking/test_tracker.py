import numpy as np
import pandas as pd
import pytest
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.types.detection import Detection
from stonesoup.types.hypothesis import SingleHypothesis
from stonesoup.types.prediction import GaussianStatePrediction
from stonesoup.updater.kalman import KalmanUpdater

from metaradar import InputError
from metaradar.tracking.association import assign
from metaradar.tracking.motion import ERRATIC, EXTENDED, STEADY_POINT, MultipleModelFilter
from metaradar.tracking.motion import Detection as Seen
from metaradar.tracking.tracker import Tracker

CELLS, PULSES = 96, 32


def target(rng, position, doppler, snr_db=20.0, share=1.0, first=0):
    """Detections along a path, with the errors of a point at this SNR."""
    count, noise = len(position), 10 ** (-snr_db / 20)
    rows = {
        "frame": first + np.arange(count),
        "position": position + rng.normal(0, 0.7 * noise, count),
        "doppler": (doppler + rng.normal(0, 0.4 * noise / PULSES, count) + 0.5) % 1 - 0.5,
        "snr_db": snr_db + rng.normal(0, 1, count),
    }
    return pd.DataFrame(rows)[rng.random(count) < share]


def false_alarms(rng, frames, rate, cells=CELLS):
    count = rng.poisson(frames * cells * rate)
    rows = {
        "frame": rng.integers(frames, size=count),
        "position": rng.uniform(0, cells - 1, count),
        "doppler": rng.uniform(-0.5, 0.5, count),
        "snr_db": 10 * np.log10(np.log(PULSES / rate) + rng.exponential(size=count)),
    }
    return pd.DataFrame(rows)


def tracks_of(*parts, pfa=1e-4, cells=CELLS):
    return Tracker(cells, PULSES, pfa).push(pd.concat(parts))


@pytest.mark.parametrize("seed", range(4))
def test_two_targets_that_cross_and_a_weak_one_keep_their_identities(seed):
    rng, frames = np.random.default_rng(seed), np.arange(200)
    paths = {0.2: 20 + 0.2 * frames, -0.2: 60 - 0.2 * frames, 0.499: 80 + 0.05 * frames}
    seen = [target(rng, paths[0.2], 0.2), target(rng, paths[-0.2], -0.2), target(rng, paths[0.499], 0.499, 11, 0.5)]
    tracks = tracks_of(*seen, false_alarms(rng, 200, 1e-3), pfa=1e-3)
    assert tracks["track"].nunique() == 3
    for _, rows in tracks.groupby("track"):
        doppler = min(paths, key=lambda each: abs(paths[each][0] - rows["position"].iloc[0]))
        assert len(rows) > 180 and (np.diff(rows["frame"]) == 1).all()
        assert abs(rows["position"] - paths[doppler][rows["frame"]]).max() < 1.5
        assert abs((rows["doppler"] - doppler + 0.5) % 1 - 0.5).max() < 0.02


def test_estimates_beat_single_frames_and_their_errors_are_within_the_stated_ones():
    path = 10 + 0.15 * np.arange(300)
    seen = target(np.random.default_rng(0), path, 0.1, 15)
    rows = tracks_of(seen)[30:]
    assert (rows["position"] - path[30:]).std() < 0.6 * (seen["position"] - path).std()
    truths = {"position": path[30:], "cells_per_frame": 0.15, "doppler": 0.1}
    for name, truth in truths.items():
        assert 0.1 < np.sqrt((((rows[name] - truth) / rows[f"{name}_sd"]) ** 2).mean()) < 1.2
    assert 0.5 < ((rows["snr_db"] - 15) / rows["snr_sd_db"]).std() < 1.5


def test_a_track_runs_from_the_first_detection_to_the_last_and_bridges_a_short_gap():
    rng = np.random.default_rng(0)
    visits = [target(rng, np.full(20, 40.0), 0.1, first=first) for first in (5, 35, 100)]
    tracks = tracks_of(*visits)
    assert tracks.groupby("track")["frame"].agg(list).tolist() == [list(range(5, 55)), list(range(100, 120))]
    assert tracks.loc[~tracks["detected"], "frame"].tolist() == list(range(25, 35))


def test_a_convoy_has_a_track_for_each_vehicle():
    rng = np.random.default_rng(0)
    tracks = tracks_of(*(target(rng, start + 0.25 * np.arange(80), 0.2, share=0.9) for start in (20, 23, 26)))
    starts = (tracks["position"] - 0.25 * tracks["frame"]).groupby(tracks["track"])
    assert sorted(starts.median().round()) == [20, 23, 26] and starts.std().max() < 0.3


def test_a_fast_walker_who_turns_round_and_shows_a_second_echo_has_one_track():
    rng, frames = np.random.default_rng(0), np.arange(50)
    path, doppler = 5 + 1.7 * abs(frames - 25), np.where(frames < 25, 0.2, -0.25)
    body, limb = (
        target(rng, path + rng.normal(0, 0.6, 50), doppler + rng.normal(0, 0.04, 50), snr_db, share)
        for snr_db, share in [(30, 1), (20, 0.5)]
    )
    tracks = tracks_of(body, limb.query("frame > 5"))
    assert tracks["track"].tolist() == [0] * 50 and abs(tracks["position"] - path).max() < 3


@pytest.mark.parametrize(("asked", "rate"), [(1e-4, 1e-4), (1e-2, 1e-2), (1e-4, 3e-3)])
def test_false_alarms_make_no_track_even_when_there_are_more_than_were_asked(asked, rate):
    assert tracks_of(false_alarms(np.random.default_rng(0), 500, rate, 2000), pfa=asked, cells=2000).empty


def test_blocks_give_the_whole_recordings_tracks():
    rng = np.random.default_rng(0)
    seen = pd.concat([target(rng, 30 + 0.1 * np.arange(60), 0.3, 12, 0.6), false_alarms(rng, 60, 1e-2)])
    tracker, edges = Tracker(CELLS, PULSES, 1e-2), [0, 0, 1, 2, 17, 18, 40, 60]
    blocks = [tracker.push(seen[seen["frame"].between(edges[i], edges[i + 1] - 1)]) for i in range(len(edges) - 1)]
    whole = tracks_of(seen, pfa=1e-2)
    assert len(whole) > 50 and list(whole)[:4] == ["track", "frame", "cell", "doppler"]
    pd.testing.assert_frame_equal(pd.concat(blocks, ignore_index=True), whole)
    with pytest.raises(InputError, match="must start after frame 59"):
        tracker.push(seen)


@pytest.mark.parametrize("setting", [{"pfa": 0}, {"false_track_rate": 2}, {"longest_coast": 0}, {"motions": []}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))[:6]):
        Tracker(**{"cells": CELLS, "pulses": PULSES, "pfa": 1e-4, **setting})


def gaussian(component):
    _, position, rate, doppler, pp, pr, rr, dd = component
    return np.array([position, rate, doppler]), np.array([[pp, pr, 0], [pr, rr, 0], [0, 0, dd]])


def test_with_one_motion_the_update_is_stone_soups_kalman_update():
    variance, value, kalman = (0.04, 1e-4), (10.7, 0.13), MultipleModelFilter([EXTENDED], stride=2)
    predicted, _ = kalman.predict(kalman.start(Seen(10.0, 0.1, *variance)), 1)
    mean, covariance = gaussian(kalman.update(predicted, Seen(*value, *variance))[0][0])

    glint = np.array([2 * EXTENDED.range_glint, EXTENDED.doppler_glint]) ** 2
    model = LinearGaussian(ndim_state=3, mapping=(0, 2), noise_covar=np.diag(variance + glint))
    prior = GaussianStatePrediction(*gaussian(predicted[0]))
    expected = KalmanUpdater(model).update(SingleHypothesis(prior, Detection(value, measurement_model=model)))
    np.testing.assert_allclose(mean, expected.state_vector.ravel())
    np.testing.assert_allclose(covariance, expected.covar, atol=1e-12)


def test_the_prediction_mixes_every_pair_of_motions_as_the_textbook_does():
    motions, state = (STEADY_POINT, EXTENDED, ERRATIC), np.random.default_rng(0).uniform(0.1, 1, (3, 8))
    means, covariances = map(np.array, zip(*map(gaussian, state), strict=True))
    leaving, step = np.array([1 / each.lasts for each in motions]), np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]])
    joint = np.where(np.eye(3), 1 - leaving, leaving / 2) * state[:, 0] / state[:, 0].sum()
    predicted, _ = MultipleModelFilter(motions, 1).predict(state.tolist(), state[:, 0].sum())
    for motion, shares, found in zip(motions, joint, predicted, strict=True):
        mean = np.average(means, 0, shares)
        covariance = np.average(covariances, 0, shares) + np.cov(means.T, aweights=shares, bias=True)
        noise = np.array([[motion.acceleration / 2, motion.acceleration, 0], [0, 0, motion.doppler_step]])
        covariance = (step @ covariance @ step.T + noise.T @ noise)[[0, 0, 1, 2], [0, 1, 1, 2]]
        np.testing.assert_allclose(found, [shares.sum(), *step @ mean, *covariance])


def test_assignment_takes_the_best_total_and_not_the_best_pair():
    assert assign({(0, 0): 5, (0, 1): 4, (1, 0): 3, (2, 2): 1}) == [(0, 1), (1, 0), (2, 2)]


@pytest.mark.parametrize("seed", range(6))
def test_a_person_whose_echo_takes_turns_between_two_dopplers_has_one_track(seed):
    rng = np.random.default_rng(seed)
    path = 10 + np.clip(np.arange(200) - 120, 0, None) * 0.3
    turn = rng.random(200)
    sides = target(rng, path, 0.03, 30)[turn < 0.6], target(rng, path, -0.03, 30)[turn > 0.4]
    tracks = tracks_of(*sides, false_alarms(rng, 200, 1e-2))
    main = tracks[tracks.track == tracks.track.mode()[0]]
    assert len(main) > 190 and abs(main.position - path[main.frame]).max() < 2 and len(tracks) < 1.25 * len(main)


def test_a_track_does_not_coast_through_another_target_to_a_third():
    rng = np.random.default_rng(0)
    wide = target(rng, np.full(120, 20.0), 0.1, 35).assign(first_cell=15, last_cell=45)
    brief, later = target(rng, np.full(6, 30.0), -0.2), target(rng, np.full(60, 32.0), -0.2, first=50)
    others = pd.concat([brief, later]).eval("first_cell = position").eval("last_cell = position")
    tracks = tracks_of(wide, others)
    assert tracks.detected.all() and sorted(tracks.groupby("track").size()) == [6, 60, 120]


def test_missed_frames_lie_on_the_line_between_the_detections_around_them():
    seen = target(np.random.default_rng(0), 20 + np.clip(np.arange(60) - 30, 0, 6) * 0.2, 0.1, 40)
    position = tracks_of(seen.drop(range(31, 36))).position.to_numpy()[30:37]
    assert position[-1] > position[0] + 0.3 and np.allclose(np.diff(position, 2), 0)


def test_a_track_that_only_dwells_show_goes_on_when_they_weaken():
    rng, still = np.random.default_rng(0), np.full(40, 30.0)
    seen = pd.concat([target(rng, still, 0, 30), target(rng, still, 0, 8, first=40)]).assign(faint=True)
    seen["statistic"] = np.where(seen["frame"] < 40, 12.0, 5.0)
    tracks = Tracker(CELLS, PULSES, 1e-4, dwell=16).push(seen)
    assert tracks["track"].nunique() == 1 and tracks["frame"].max() == 79
