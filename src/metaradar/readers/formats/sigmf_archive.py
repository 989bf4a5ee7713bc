"""SigMF archives, which may be compressed and may hold several recordings."""

import json
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import ZipFile

from metaradar.errors import InputError
from metaradar.readers.formats.variables import choose
from metaradar.readers.source import Variable

ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
_META, _DATA = ".sigmf-meta", ".sigmf-data"
_MOST_META_BYTES = 2**28


def one_recording(path: Path, variable: Variable, scratch: Path) -> Path:
    """A file that `sigmf` can read in parts, with only the recording that `variable` names.

    That is the archive itself if it is plain and holds one. The library would unpack any other into memory, and pair
    the first recording's samples with the last one's metadata; so the recording is copied into `scratch`.
    """
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as zipped:
            sizes = {member.filename: member.file_size for member in zipped.infolist()}
            return _copy(path, sizes, zipped.open, _choose(path, sizes, variable), scratch)
    with tarfile.open(path) as archive:
        sizes = {member.name: member.size for member in archive if member.isfile()}
        meta = _choose(path, sizes, variable)
        if path.suffix.lower() == ".sigmf" and sizes.keys() == {meta, meta.removesuffix(_META) + _DATA}:
            return path
        return _copy(path, sizes, archive.extractfile, meta, scratch)


def _choose(path: Path, sizes: dict[str, int], variable: Variable) -> str:
    # macOS packs a ._NAME beside each file.
    metas = [name for name in sizes if name.endswith(_META) and not PurePosixPath(name).name.startswith("._")]
    by_name = {PurePosixPath(name).stem: name for name in metas}
    if len(by_name) < len(metas):
        by_name = {name.removesuffix(_META): name for name in metas}
    if len(metas) == 1:
        return metas[0]
    return by_name[choose(path, by_name, [(name,) for name in by_name], variable)[0]]


def _copy(path: Path, sizes: dict[str, int], open_member: Callable[[str], Any], meta: str, scratch: Path) -> Path:
    if sizes[meta] > _MOST_META_BYTES:
        raise InputError(f"{path}: {meta} is larger than {_MOST_META_BYTES // 2**20} MiB")
    metadata = json.load(open_member(meta))
    dataset = metadata["global"].pop("core:dataset", None)
    data = meta.removesuffix(PurePosixPath(meta).name) + dataset if dataset else meta.removesuffix(_META) + _DATA
    if data not in sizes:
        raise InputError(f"{path} has no {data} to go with {meta}")
    if sizes[data] > shutil.disk_usage(scratch).free:
        raise InputError(f"{path} unpacks to {sizes[data] / 2**30:.1f} GiB, more than is free in {scratch.parent}")
    if dataset:
        metadata["global"]["core:dataset"] = "recording.bin"
    stream: IO[bytes] = open_member(data)
    with (scratch / ("recording.bin" if dataset else f"recording{_DATA}")).open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    (scratch / f"recording{_META}").write_text(json.dumps(metadata), encoding="utf-8")
    return scratch / f"recording{_META}"
