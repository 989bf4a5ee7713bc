"""From a monopulse recording to labelled tracks."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from metaradar import InputError, load_detector, load_recognizer
from metaradar.evaluation.groups.tracks import judged
from metaradar.groups.movers import mover_filters, moving_targets
from metaradar.groups.tracks import COLUMNS, recognize_tracks
from metaradar.simulation.monopulse import MonopulseRadar
from metaradar.simulation.monopulse_impairments import BeamGround, Impairments
from metaradar.simulation.monopulse_recording import Bursts, Drives, frame_times_s, record
from metaradar.simulation.vehicles_simulated import simulate_library

ROOT = Path(__file__).parents[2]
RANGE_M = MonopulseRadar().axis_m(320).numpy()


def recording(places_m, speeds_mps, snr_db=15, phase_deg=0.0):
    """A truck and a car that drive away from the radar, and their paths."""
    generator = torch.Generator().manual_seed(0)
    library = simulate_library({"truck": (8, 2.5), "car": (4.5, 1.8)}, 100, generator)
    level_db, heading, turn = torch.tensor([[0, -6], [0.2, 0.2], [0.1, 0.1]])
    drives = Drives(torch.arange(2), torch.tensor(places_m), level_db, torch.tensor(speeds_mps), heading, turn)
    impairments = Impairments(BeamGround(35), phase_deg)
    iq = record(library, drives, 8, snr_db, impairments, MonopulseRadar(), Bursts(), generator, len(RANGE_M))
    return iq.numpy(), drives.at(frame_times_s(8, Bursts()))[0].numpy() + 600


@pytest.mark.parametrize(
    ("places_m", "speeds_mps", "phase_deg"),
    [([-5j, 5j], [8.0, 8.0], 0.0), ([0j, 1j], [4.0, -9.0], 0.0), ([-3 - 5j, 5j], [6.0, 8.0], 90.0)],
    ids=["abreast at one speed", "passing in one place", "near in speed, in quadrature"],
)
def test_each_vehicle_is_one_track_with_its_label(places_m, speeds_mps, phase_deg):
    iq, path_m = recording(places_m, speeds_mps, phase_deg=phase_deg)
    tracks = recognize_tracks(iq, RANGE_M)
    assert judged(tracks, path_m, ["truck", "car"])[:, 1].tolist() == [1, 1]
    assert tracks.groupby("track").size().min() >= 4


def test_a_vehicle_that_fills_every_one_of_its_cells_is_not_taken_for_clutter():
    rng = np.random.default_rng(0)
    iq = rng.normal(size=(8, 2, 320, 32, 2)) @ [1, 1j]
    echo = 10 * np.exp(2j * np.pi * (rng.random((8, 1, 54, 1)) + 0.1 * np.arange(32)))
    for frame in range(8):
        iq[frame, :, 150 - 2 * frame : 204 - 2 * frame] += echo[frame] * np.array([1, 0.1])[:, None, None]
    targets = moving_targets(load_detector(), iq[:, 0], 0.15)
    assert targets["frame"].nunique() == 8 and targets["position"].between(130, 210).all()
    assert recognize_tracks(iq, RANGE_M)["track"].nunique() == 1


def test_a_recorded_vehicle_has_the_doppler_of_its_speed():
    iq, _ = recording([-10 + 0j, 10 + 0j], [9.0, -4.5], snr_db=50)
    spectrum = (abs(np.fft.fft(iq[4, 0], 256)) ** 2)[RANGE_M < 598].sum(0)
    assert np.fft.fftfreq(256)[spectrum.argmax()] == pytest.approx(-2 * 9 * np.cos(0.2) / (0.018 * 4000), abs=0.01)


@pytest.mark.parametrize("free", [True, False])
def test_a_filter_passes_its_doppler_and_removes_the_ground(free):
    frame = recording([0j, 9j], [5.0, 5.0], snr_db=-50)[0][0, 0]
    (weights,) = mover_filters(frame, np.full(len(frame), free), np.array([0.125])).T
    gain = abs(np.exp(2j * np.pi * 0.125 * np.arange(32)) @ weights.conj()) ** 2
    assert gain / np.mean(abs(frame @ weights.conj()) ** 2) > 12  # of the 32 that noise alone would allow


def test_bare_ground_gives_no_tracks(cli):
    np.savez("ground.npz", iq=recording([0j, 9j], [5.0, 5.0], snr_db=-50)[0], range_m=RANGE_M)
    cli("recognize", "input=ground.npz", "output=out")
    assert Path("out/tracks.csv").read_text() == ",".join(COLUMNS) + "\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda iq: iq[:, 0], r"\[frames, 2, cells, pulses\]"),
        (lambda iq: iq[:, :, 1:], "319 cells"),
        (abs, "must be complex"),
        (lambda iq: iq * np.array([1, 0])[:, None, None], "difference channel"),
    ],
)
def test_a_bad_recording_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        recognize_tracks(change(np.ones((8, 2, 320, 32), np.complex64)), RANGE_M)


def test_the_papers_method_refuses_a_recording():
    paper = load_recognizer(Path(__file__).parent / "format_1", "weighted_ms")
    with pytest.raises(InputError, match="only method='default'"):
        recognize_tracks(np.ones((8, 2, 320, 32), np.complex64), RANGE_M, recognizer=paper)


def test_the_tutorial_runs(cli):
    page = (ROOT / "docs" / "tutorial-vehicles.md").read_text(encoding="utf-8")
    small = ["trainer.max_steps=40", "data.val_batches=1", "data.scenes=32", "model.fitting_scenes=24", "logger=none"]
    names = {}
    for language, block in re.findall(r"```(python|bash)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(block, names)
        for words in map(str.split, block.splitlines() if language == "bash" else []):
            cli(*words[1:], *small * (words[1] == "train"))
    truth, tracks = pd.read_csv("drive.truth.csv"), pd.read_csv("followed/tracks.csv")
    assert set(tracks["label"]) <= set(pd.read_csv("fleet.csv")["label"]) | {"noise"}
    assert tracks["track"].nunique() == 2
    pairs = tracks.merge(truth, on="frame")
    miss_m = np.hypot(pairs.range_m_x - pairs.range_m_y, pairs.cross_range_m_x - pairs.cross_range_m_y)
    assert miss_m.groupby([pairs.track, pairs.vehicle]).mean().groupby("vehicle").min().max() < 2
    assert Path("followed/tracks.png").stat().st_size > 10_000
