import pytest

from metaradar.cli.commands.outputs import new_files
from metaradar.errors import InputError


def write(directory, text, fail=False):
    with new_files(directory / "a.csv", directory / "a.png") as paths:
        for path in paths:
            path.write_text(text)
        if fail:
            raise KeyboardInterrupt


def contents(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_each_different_run_is_kept_and_a_repeat_adds_nothing(tmp_path):
    for text in ["one", "two", "two", "three"]:
        write(tmp_path, text)
    assert contents(tmp_path) == {
        f"a{tag}.{suffix}": text
        for tag, text in [("", "three"), (".earlier-1", "one"), (".earlier-2", "two")]
        for suffix in ("csv", "png")
    }


def test_an_interrupted_run_changes_nothing(tmp_path):
    write(tmp_path, "one")
    for directory in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises(KeyboardInterrupt):
            write(directory, "two", fail=True)
    assert contents(tmp_path) == {"a.csv": "one", "a.png": "one"}


def test_a_file_in_the_place_of_the_directory_is_explained(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match="a directory is needed"):
        write(tmp_path / "taken", "one")
