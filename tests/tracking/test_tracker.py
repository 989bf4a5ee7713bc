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
from metaradar.tracking.motion import EXTENDED, Measurements, MultipleModelFilter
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


def test_with_one_motion_the_update_is_stone_soups_kalman_update():
    variance, value = np.array([[0.04, 1e-4]]), np.array([[10.7, 0.13]])
    kalman = MultipleModelFilter([EXTENDED], stride=2)
    predicted = kalman.predict(kalman.start(Measurements(np.array([[10.0, 0.1]]), variance)))
    updated = kalman.update(predicted, Measurements(value, variance))

    glint = np.array([2 * EXTENDED.range_glint, EXTENDED.doppler_glint]) ** 2
    model = LinearGaussian(ndim_state=3, mapping=(0, 2), noise_covar=np.diag(variance[0] + glint))
    prior = GaussianStatePrediction(predicted.mean[0, 0], predicted.covariance[0, 0])
    expected = KalmanUpdater(model).update(SingleHypothesis(prior, Detection(value[0], measurement_model=model)))
    np.testing.assert_allclose(updated.mean[0, 0], expected.state_vector.ravel())
    np.testing.assert_allclose(updated.covariance[0, 0], expected.covar, atol=1e-12)


def test_assignment_takes_the_best_total_and_not_the_best_pair():
    track, detection = np.array([[0, 0, 1, 2, 3], [0, 1, 0, 2, 3]])
    assert assign(track, detection, np.array([5.0, 4, 3, 1, -1])).tolist() == [False, True, True, True, False]
