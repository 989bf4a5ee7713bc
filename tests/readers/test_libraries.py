"""Scatterer tables, labelled profiles and scene files."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from metaradar import InputError
from metaradar.readers.profiles import holds_profiles, read_profiles
from metaradar.readers.scatterers import read_scatterers
from metaradar.readers.scenes import read_scenes

HEADER = "view,label,amplitude,range_m,cross_range_m\n"
PROFILES = np.random.default_rng(0).uniform(0.1, 1, (3, 16))
LABELS = ["van", "T-72", "van"]


def test_a_european_scatterer_table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Survey\n\nView;Label;Amplitude;Range_m;Cross_range_m\n1;a;0,5;-1,25;2\n1;a;2;0;0\n2;b;1;0;0\n")
    assert not holds_profiles(path)
    assert read_scatterers(path).iloc[0, 2:].tolist() == [0.5, -1.25, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("view,label,amplitude,range_m\n0,a,1,0\n", "no column 'cross_range_m'"),
        (HEADER + "0,a,1,0,0\n0,a,1,x,0\n0,a,1,0,0\n", "row 2: range_m is 'x'"),
        (HEADER + "0,a,1,0,0\n0,,1,0,0\n", "row 2: label is empty"),
        (HEADER + "0,a,-3,0,0\n", "not decibels"),
    ],
)
def test_a_bad_scatterer_table_names_the_cause(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_scatterers(tmp_path / "table.csv")


@pytest.mark.parametrize("form", ["npz", "mat", "mat cells", "csv numbered", "csv named"])
def test_profiles_in_every_form(tmp_path, form):
    path, angles = tmp_path / f"profiles.{form[:3]}", np.array([5.0, 10, 15])
    if form == "npz":
        np.savez(path, profiles=PROFILES, labels=LABELS, azimuth_deg=angles)
    elif form.startswith("mat"):
        labels = np.array(LABELS, dtype=object if "cells" in form else str)
        savemat(path, {"profiles": PROFILES.T, "labels": labels, "azimuth_deg": angles})
    else:
        table = pd.DataFrame(PROFILES).add_prefix("cell" if "named" in form else "")
        table.iloc[:, ::-1].assign(label=LABELS, azimuth_deg=angles, run_2="dry").to_csv(path, index="named" in form)
    assert holds_profiles(path)
    profiles = read_profiles(path)
    np.testing.assert_allclose(profiles.amplitude, PROFILES)
    assert (profiles.labels.tolist(), profiles.azimuth_deg.tolist()) == (LABELS, [5, 10, 15])


@pytest.mark.parametrize(("scale", "values"), [("power", PROFILES**2), ("db", 20 * np.log10(PROFILES) + 40)])
def test_profile_scales(tmp_path, scale, values):
    np.savez(tmp_path / "profiles.npz", profiles=values, labels=[1.0, 2.0, 1.0])
    profiles = read_profiles(tmp_path / "profiles.npz", scale)
    np.testing.assert_allclose(profiles.amplitude / profiles.amplitude[:, :1], PROFILES / PROFILES[:, :1])
    assert profiles.labels.tolist() == ["1", "2", "1"]


def test_pickled_labels_are_never_loaded(tmp_path):
    np.savez(tmp_path / "profiles.npz", profiles=PROFILES, labels=np.array(LABELS, dtype=object))
    with pytest.raises(InputError, match="no plain array of numbers or text named 'labels'"):
        read_profiles(tmp_path / "profiles.npz")


def test_one_scene_as_columns_of_a_matlab_struct(tmp_path):
    scene = {"Sum": np.ones(9, complex), "difference": np.ones(9, complex), "range_m": np.arange(9.0), "slope": 2}
    savemat(tmp_path / "scene.mat", {"scene": scene}, oned_as="column")
    shapes = {name: array.shape for name, array in read_scenes(tmp_path / "scene.mat").items()}
    assert shapes == {"sum": (1, 9), "difference": (1, 9), "range_m": (9,), "slope": (1, 1)}
