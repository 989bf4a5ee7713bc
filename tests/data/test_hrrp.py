from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from metaradar import InputError
from metaradar.data.hrrp import HrrpDataModule
from metaradar.data.hrrp_libraries import load_libraries
from metaradar.data.hrrp_splits import GUARD_DEG, split_by_sector
from metaradar.simulation.vehicles import Library

MSTAR = Path(__file__).parents[3] / "shared" / "data" / "mstar"
needs_mstar = pytest.mark.skipif(not MSTAR.is_dir(), reason="the MSTAR files are not beside this checkout")


def tagged(tags):
    """One-scatterer views whose amplitude tells them apart."""
    tags = torch.tensor(tags)[:, None]
    return Library(("a",), torch.zeros(len(tags), dtype=torch.long), tags, torch.zeros(len(tags), 1, 2))


def table(path, labels=("a", "b", "c"), size_m=2.0):
    rng = np.random.default_rng(0)
    rows = [(view, label, *rng.uniform(0.1, size_m, 3)) for label in labels for view in range(24) for _ in range(5)]
    pd.DataFrame(rows, columns=["view", "label", "amplitude", "range_m", "cross_range_m"]).to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize("seed", range(5))
def test_no_two_splits_share_a_neighbourhood_of_aspects(seed):
    azimuth_deg = np.random.default_rng(seed).uniform(0, 360, 300)
    parts = split_by_sector(tagged(azimuth_deg), azimuth_deg)
    angles = {name: part.amplitude.numpy() for name, part in parts.items()}
    for first, second in [("train", "val"), ("train", "test"), ("val", "test")]:
        assert abs((angles[first] - angles[second].T + 180) % 360 - 180).min() >= GUARD_DEG
    assert len(parts["train"]) == pytest.approx(225, abs=6)


def test_exact_copies_stay_on_one_side():
    tags = np.arange(64.0)
    tags[17] = tags[0]
    parts = split_by_sector(tagged(tags), None)
    assert sorted(parts["test"].amplitude.flatten().tolist()) == [16, *range(18, 24)]


def test_too_few_views_are_refused():
    with pytest.raises(InputError, match="too few distinct aspects"):
        split_by_sector(tagged([1.0, 2, 3]), None)


def test_view_numbers_may_restart_for_each_label_and_a_label_may_be_left_out(tmp_path):
    data = HrrpDataModule({}, {}, table(tmp_path / "table.csv"), unknown_labels=["b"], scenes=16)
    assert (data.names, data.libraries.unknown.names) == (("a", "c"), ("b",))
    assert (len(data.libraries.train), len(data.libraries.test)) == (36, 6)
    first, again = data.batch_at("train", 3), data.batch_at("train", 3)
    assert torch.equal(first.moments.products, again.moments.products)
    assert first.moments.products.isfinite().all()
    assert first.moments.looks.max() > 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"labels": ["noise", "a"]}, "rename"),
        ({"labels": ["Van", "van"]}, "'Van' and 'van' differ only in case"),
        ({"size_m": 100}, "the limit is"),
    ],
)
def test_a_library_past_the_limits_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        HrrpDataModule({}, {}, table(tmp_path / "table.csv", **content))


def test_a_vehicle_added_to_the_library_is_no_longer_unknown():
    data = HrrpDataModule({"car": [4, 2], "bus": [11, 2.5]}, {"bus": [12, 2.5], "bike": [2, 1]}, simulated_views=20)
    assert data.names == ("car", "bus")
    assert data.libraries.unknown.names == data.libraries.enrolment.names == ("bike",)


@pytest.mark.parametrize(
    ("vehicles", "views", "message"),
    [({}, 20, "is empty"), ({"van": ["6m", "2m"]}, 20, "size of 'van'"), ({"van": [6, 2]}, 0, "simulated_views")],
)
def test_bad_simulated_vehicles_are_refused(vehicles, views, message):
    with pytest.raises(InputError, match=message):
        HrrpDataModule(vehicles, {}, simulated_views=views)


@needs_mstar
def test_mstar_scatterers_train_on_17_degrees_and_test_on_15():
    libraries = load_libraries(MSTAR / "scatterers.csv", 0.15, (17, 15))
    views = pd.read_csv(MSTAR / "scatterers.csv").groupby("depression_deg")["view"].nunique()
    assert len(libraries.test) == views[15]
    assert 0.9 * views[17] < len(libraries.train) + len(libraries.val) <= views[17]


@needs_mstar
def test_mstar_profiles_make_a_library():
    data = HrrpDataModule({}, {}, str(MSTAR / "profiles.npz"), radar={"range_step_m": 0.2}, scenes=16)
    assert len(data.names) == 10
    assert data.batch_at("val", 0).moments.products.isfinite().all()
