"""Scatterer tables, labelled profiles and scene files."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from metaradar import InputError
from metaradar.readers.libraries.profiles import holds_profiles, read_profiles
from metaradar.readers.libraries.scatterers import read_scatterers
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


@pytest.mark.parametrize("form", ["char", "cell"])
def test_labels_in_matlab_73(tmp_path, form):
    def store(name, values, matlab_class):
        file[name] = values.T
        file[name].attrs["MATLAB_class"] = np.bytes_(matlab_class)
        return file[name].ref

    def codes(*lines):
        return np.array([list(map(ord, line)) for line in lines], np.uint16)

    with h5py.File(tmp_path / "profiles.mat", "w", userblock_size=512) as file:
        store("profiles", PROFILES, "double")
        if form == "char":
            store("labels", codes("Зил", "T72", "Io "), form)
        else:
            cells = [[store(f"#refs#/{text}", codes(text), "char")] for text in ("Зил", "T72", "Io")]
            store("labels", np.array(cells, h5py.ref_dtype), form)
    assert read_profiles(tmp_path / "profiles.mat").labels.tolist() == ["Зил", "T72", "Io"]


def test_profiles_as_fields_of_a_struct_and_labels_as_bytes(tmp_path):
    savemat(tmp_path / "a.mat", {"library": {"Profiles": PROFILES, "Labels": np.array(LABELS, dtype=object)}})
    assert read_profiles(tmp_path / "a.mat").labels.tolist() == LABELS
    labels = np.char.encode(["Lkw", "Zugmaschine", "Anhänger"], "utf-8")
    np.savez(tmp_path / "a.npz", profiles=PROFILES, labels=labels)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(profiles=PROFILES, labels=labels)
    assert {read_profiles(tmp_path / name).labels[2] for name in ("a.npz", "a.h5")} == {"Anhänger"}


def profile_table(tmp_path, headings):
    table = pd.DataFrame(PROFILES, columns=headings).assign(Label=LABELS, **{"Azimuth (deg)": [5, 10, 15]})
    table.to_csv(tmp_path / "profiles.csv", index=False)
    return tmp_path / "profiles.csv"


@pytest.mark.parametrize("heading", ["{n}", "Cell-{n}", "{m:.2f}", "{m:.3e}", "{m:.2f} m", "r_{m:.2f}"])
def test_cells_headed_by_their_number_or_range(tmp_path, heading):
    profiles = read_profiles(profile_table(tmp_path, [heading.format(n=n, m=0.15 * (n - 4)) for n in range(16)]))
    np.testing.assert_allclose(profiles.amplitude, PROFILES)
    assert (profiles.labels.tolist(), profiles.azimuth_deg.tolist()) == (LABELS, [5, 10, 15])


@pytest.mark.parametrize(
    ("headings", "message"),
    [
        ([f"{part}{n}" for n in range(8) for part in ("re", "im")], "start at 're0' and 'im0'"),
        ([*range(7), *range(8, 17)], "'6' is followed by '8'"),
        ([*range(7), *range(6, 15)], "'6' is followed by '6'"),
        (list("abcdefghijklmnop"), "no numbered columns"),
    ],
)
def test_columns_that_are_not_one_run_of_cells_are_refused(tmp_path, headings, message):
    with pytest.raises(InputError, match=message):
        read_profiles(profile_table(tmp_path, headings))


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
