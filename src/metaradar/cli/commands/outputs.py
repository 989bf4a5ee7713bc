"""Writing a command's files together, without losing those of an earlier run."""

import filecmp
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from metaradar.errors import InputError
from metaradar.files import atomic


@contextmanager
def new_files(*paths: Path) -> Iterator[list[Path]]:
    """Yield a scratch path for each file. They take their places only if the block succeeds.

    Earlier files of these names are then renamed to `NAME.earlier-1.SUFFIX` and so on, unless nothing has changed.
    """
    if taken := next((path for path in paths if path.is_dir()), None):
        raise InputError(f"cannot write {taken}: it is a directory")
    if taken := next((parent for parent in paths[0].parents if parent.is_file()), None):
        raise InputError(f"cannot write into {taken}: it is a file, and a directory is needed")
    created = [parent for parent in paths[0].parents if not parent.exists()]
    try:
        with ExitStack() as stack:
            scratch = [stack.enter_context(atomic(path)) for path in paths]
            yield scratch
            earlier = {path: new for path, new in zip(paths, scratch, strict=True) if path.exists()}
            if not all(filecmp.cmp(path, new, shallow=False) for path, new in earlier.items()):
                _set_aside(list(earlier))
    except BaseException:
        with suppress(OSError):
            for directory in created:
                directory.rmdir()
        raise


def _set_aside(paths: list[Path]) -> None:
    for number in count(1):
        homes = {path: path.with_stem(f"{path.stem}.earlier-{number}") for path in paths}
        if not any(home.exists() for home in homes.values()):
            break
    for path, home in homes.items():
        path.rename(home)
    print(f"Kept the earlier output as {', '.join(map(str, homes.values()))}")
