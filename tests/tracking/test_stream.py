from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from stonesoup.metricgenerator.ospametric import GOSPAMetric
from stonesoup.types.state import State

from metaradar import load_detector, open_recording
from metaradar.evaluation.tracking.crossing import crossing_scene, followed
from metaradar.evaluation.tracking.gospa import gospa
from metaradar.tracking.stream import TrackStream, track
from metaradar.tracking.tracker import Tracker

DATA = Path(__file__).parents[3] / "shared" / "data"


def test_with_no_setting_a_target_under_the_floor_gets_a_track_and_the_detections_stay_as_they_are():
    generator, detector = torch.Generator().manual_seed(5), load_detector(pfa=1e-4)
    scene = crossing_scene(generator, 100)
    iq, stream = scene.draw(generator), TrackStream(detector)
    results, tables = zip(*map(stream.push, iq.split(23)), strict=True)
    tracks = pd.concat(tables)
    assert tracks.track.nunique() == 3 and min(followed(scene, tracks)) > 0.8
    assert torch.allclose(torch.cat([each.statistic for each in results]), detector.detect(iq).statistic, 1e-3, 1e-2)


def rows(frames, position, **others):
    return pd.DataFrame({"frame": frames, "position": position, "doppler": 0.1, "snr_db": 25.0} | others)


def test_a_target_that_steps_from_cell_to_cell_keeps_its_track():
    frames = np.arange(150)
    assert Tracker(64, 32, 1e-4).push(rows(frames, 10.0 + frames // 12)).track.tolist() == [0] * 150


@pytest.mark.parametrize(("frames", "statistic", "expected"), [(40, 9, 40), (40, 6, 0), (16, 30, 0)])
def test_faint_detections_make_a_track_only_if_they_are_clear_and_outlast_the_dwell(frames, statistic, expected):
    faint = rows(np.arange(frames), 20.0, snr_db=6.0, statistic=statistic, faint=True)
    assert len(Tracker(64, 32, 1e-4, dwell=16).push(faint)) == expected


def test_a_track_outlives_being_merged_into_another_targets_detection():
    frames = np.arange(100)
    merged = (frames > 30) & (frames < 70)
    strong = rows(frames, 20.0, first_cell=20, last_cell=np.where(merged, 23, 20))
    weak = rows(frames[~merged], 23.0, doppler=-0.2, first_cell=23, last_cell=23)
    assert Tracker(64, 32, 1e-4).push(pd.concat([strong, weak])).groupby("track").size().tolist() == [100, 100]


@pytest.mark.parametrize(("position", "expected"), [(50.0, 1), (3.0, 2)])
def test_a_still_echo_that_changes_behind_a_walker_is_its_shadow(position, expected):
    frames = np.arange(50)
    still = rows(frames[15:], position, doppler=0.0, statistic=12.0, faint=True)
    targets = pd.concat([rows(frames, 40 - 0.5 * frames, faint=False), still])
    assert Tracker(64, 32, 1e-4, dwell=16).push(targets).track.nunique() == expected


@pytest.mark.parametrize("order", [1, 2])
def test_gospa_is_stone_soups(order):
    truth, found = np.array([1.0, 5, 9, 30]), np.array([1.4, 7.5, 60])
    states = ([State([each]) for each in values] for values in (found, truth))
    expected = GOSPAMetric(c=3, p=order).compute_gospa_metric(*states)[0].value["distance"]
    assert gospa(truth, found, 3, order) == pytest.approx(expected)


@pytest.mark.skipif(not DATA.is_dir(), reason="the measured recordings are not here")
def test_the_walker_has_one_main_track_and_the_seated_person_is_found():
    recording = open_recording(DATA / "uwb/node-101.npy", pulses=16, axes=("pulses", "cells"))
    tracks = track(recording.read(), load_detector(pfa=1e-4), contiguous=recording.contiguous)
    main = tracks[tracks.track == tracks.track.mode()[0]].position
    assert len(main) > 40 and main.min() < 10 and min(main.iloc[0], main.iloc[-1]) > 35
    assert len(tracks) - len(main) < 15
    iq = open_recording(DATA / "acconeer/presence-default.h5").read()
    assert load_detector(dwell=16).detect(iq).detected[3:, 2:5].any(1).mean() > 0.85


def test_a_faint_target_on_several_antennas_gets_a_track_with_its_angle():
    iq = torch.randn(65, 2, 24, 16, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    iq[28:, :, 12] += 0.4 * (1.3j * torch.arange(16) + 1j * torch.tensor([[0], [np.pi / 2]])).exp()
    tracks = track(iq, load_detector(pfa=1e-4))
    assert tracks.track.nunique() == 1 and tracks.angle_deg.median() == pytest.approx(30, abs=8)


@pytest.mark.skipif(not DATA.is_dir(), reason="the measured recordings are not here")
def test_in_a_room_the_near_walker_has_one_track_and_none_coasts_through_empty_range():
    tracks = track(open_recording(DATA / "infineon/walking").read(), load_detector(pfa=1e-4))
    main = tracks[tracks.track == tracks.track.mode()[0]]
    assert len(main) > 215 and main.position.max() < 22 and len(tracks) < 1.6 * len(main)
    assert tracks[tracks.detected].groupby("track").frame.diff().max() <= 12
