import pickle
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from scipy.io import savemat

from metaradar.errors import InputError
from metaradar.readers import stored
from metaradar.readers.formats.arrays import load_arrays, open_arrays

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
    assert list(open_arrays(tmp_path / name)) == ["echo"]
    np.testing.assert_array_equal(load_arrays(tmp_path / name, ["echo"])["echo"], VALUES)


@pytest.mark.parametrize("name", SAVERS)
def test_a_truncated_container_is_one_line_that_names_it(tmp_path, name):
    path = tmp_path / name
    SAVERS[name](path, echo=VALUES)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"^cannot read .*{name}.*truncated.*$"):
        load_arrays(path, ["echo"])


def test_struct_fields_and_attributes_are_listed(tmp_path):
    savemat(tmp_path / "a.mat", {"radar": {"prf": 900.0}})
    assert load_arrays(tmp_path / "a.mat", ["prf"])["prf"].item() == 900
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("radar").attrs["prf"] = 900.0
    assert load_arrays(tmp_path / "a.h5", ["prf"])["prf"].item() == 900


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", notes=np.array({"site": "pier"}), echo=VALUES)
    np.save(tmp_path / "a.npy", np.array({"site": "pier"}))
    monkeypatch.setattr(pickle, "load", lambda *args, **kwargs: pytest.fail("unpickled"))
    assert list(open_arrays(tmp_path / "a.npz")) == ["echo"]
    with pytest.raises(InputError, match="Python objects"):
        open_arrays(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["compressed.npz", "version5.mat"])
def test_a_file_too_large_to_read_whole_is_refused(tmp_path, monkeypatch, name):
    SAVERS[name](tmp_path / name, echo=VALUES)
    monkeypatch.setattr(stored, "WHOLE_FILE_LIMIT_BYTES", 100)
    with pytest.raises(InputError, match="read whole"):
        open_arrays(tmp_path / name)


@pytest.mark.filterwarnings("error")
def test_matlab_objects_beside_the_samples_are_left_out(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def matrix(array_class, *parts):
        return element(14, element(6, struct.pack("<II", array_class, 0)) + b"".join(parts))

    handle = np.array([0xDD000000, 2, 1, 1, 1, 1], "<u4")
    stored_handle = matrix(13, element(5, struct.pack("<ii", 6, 1)), element(1, b""), element(6, handle.tobytes()))
    savemat(tmp_path / "version5.mat", {"echo": VALUES})
    with (tmp_path / "version5.mat").open("ab") as file:
        for name in (b"site", b"operator"):
            file.write(matrix(17, element(1, name), element(1, b"MCOS"), element(1, b"string"), stored_handle))
    save_mat73(tmp_path / "version73.mat", echo=VALUES)
    with h5py.File(tmp_path / "version73.mat", "a") as file:
        file["site"] = handle[None]
        file["site"].attrs.update(MATLAB_class=np.bytes_("string"), MATLAB_object_decode=3)
    assert list(open_arrays(tmp_path / "version5.mat")) == list(open_arrays(tmp_path / "version73.mat")) == ["echo"]


def test_files_that_matlab_saved_as_versions_7_and_73_agree():
    folder = Path(scipy.io.__file__).parent / "matlab" / "tests" / "data"
    if not folder.is_dir():
        pytest.skip("SciPy was installed without its test files")
    old, new = (load_arrays(folder / f"test{kind}_7.4_GLNX86.mat", ["testdouble"]) for kind in ("double", "hdf5"))
    np.testing.assert_array_equal(new["testdouble"], old["testdouble"], strict=True)


def test_a_name_in_two_groups_is_ambiguous(tmp_path):
    save_hdf5(tmp_path / "a.h5", **{"first/echo": VALUES, "second/Echo": VALUES})
    with pytest.raises(InputError, match="more than one echo: first/echo, second/Echo"):
        load_arrays(tmp_path / "a.h5", ["echo"])
