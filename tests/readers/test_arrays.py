import pickle

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from metaradar.errors import InputError
from metaradar.readers import stored
from metaradar.readers.arrays import load_arrays

VALUES = np.arange(24).reshape(2, 3, 4) * (1 - 2j)


def save_mat73(path, **arrays):
    """As MATLAB does: a 512-byte preface, axes reversed, and complex numbers as a compound type."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.rec.fromarrays([array.real.T, array.imag.T], names="real,imag")
            file[name].attrs["MATLAB_class"] = np.bytes_("double")


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


SAVERS = {
    "plain.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "version5.mat": lambda path, **arrays: savemat(path, arrays),
    "version73.mat": save_mat73,
    "plain.h5": save_hdf5,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_container_gives_back_what_was_saved(tmp_path, name):
    SAVERS[name](tmp_path / name, echo=VALUES)
    arrays = load_arrays(tmp_path / name)
    assert list(arrays) == ["echo"]
    np.testing.assert_array_equal(arrays["echo"], VALUES)


@pytest.mark.parametrize("name", SAVERS)
def test_a_truncated_container_is_one_line_that_names_it(tmp_path, name):
    path = tmp_path / name
    SAVERS[name](path, echo=VALUES)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"^cannot read .*{name}.*truncated.*$"):
        load_arrays(path)


def test_struct_fields_and_attributes_are_listed(tmp_path):
    savemat(tmp_path / "a.mat", {"radar": {"prf": 900.0}})
    assert load_arrays(tmp_path / "a.mat")["radar/prf"].item() == 900
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("radar").attrs["prf"] = 900.0
    assert load_arrays(tmp_path / "a.h5")["radar/prf"].item() == 900


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", notes=np.array({"site": "pier"}), echo=VALUES)
    np.save(tmp_path / "a.npy", np.array({"site": "pier"}))
    monkeypatch.setattr(pickle, "load", lambda *args, **kwargs: pytest.fail("unpickled"))
    assert list(load_arrays(tmp_path / "a.npz")) == ["echo"]
    with pytest.raises(InputError, match="Python objects"):
        load_arrays(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["compressed.npz", "version5.mat"])
def test_a_file_too_large_to_read_whole_is_refused(tmp_path, monkeypatch, name):
    SAVERS[name](tmp_path / name, echo=VALUES)
    monkeypatch.setattr(stored, "WHOLE_FILE_LIMIT_BYTES", 100)
    with pytest.raises(InputError, match="read whole"):
        load_arrays(tmp_path / name)
