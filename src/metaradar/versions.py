"""The version of everything that is stored, and the one place where stored JSON is written and read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from metaradar.errors import InputError
from metaradar.files import atomic


@dataclass(frozen=True)
class Format:
    """A kind of stored dictionary. Its version is under the key `version`.

    Attributes:
        version: The one that is written. Every earlier one is read.
        fields: The keys that readers rely on, with their types.
        earlier_key: Where release 0.2 kept the version. It is still written, for programs that look there.
    """

    name: str
    version: int
    fields: dict[str, Any]
    earlier_key: str = "version"

    def stamped(self, contents: dict[str, Any]) -> dict[str, Any]:
        """`contents` under the present version."""
        stamp = dict.fromkeys(("version", self.earlier_key), self.version)
        return stamp | contents | stamp

    def checked(self, source: object, contents: Any) -> dict[str, Any]:
        """`contents` with the `version` that wrote them, unless that is a newer one or they are of another kind."""
        keys = {"version", self.earlier_key} & contents.keys() if isinstance(contents, dict) else ()
        stated = [contents[key] for key in keys]
        if not stated or any(type(each) is not int for each in stated):
            raise InputError(f"{source} is not a metaradar {self.name}: it has no version")
        if (version := max(stated)) > self.version:
            raise InputError(f"{source} has {self.name} format {version}; upgrade metaradar to open it")
        for key, kind in self.fields.items():
            if key not in contents or not isinstance(contents[key], kind):
                raise InputError(f"{source} is not a metaradar {self.name}: {key} is missing or damaged")
        return contents | {"version": version}

    def encode(self, contents: dict[str, Any]) -> str:
        return json.dumps(self.stamped(contents), indent=2) + "\n"

    def decode(self, source: object, text: str | bytes) -> dict[str, Any]:
        try:
            contents = json.loads(text)
        except ValueError as error:
            raise InputError(f"{source} is not a metaradar {self.name}: {error}") from error
        return self.checked(source, contents)

    def write(self, path: Path, contents: dict[str, Any]) -> None:
        with atomic(path) as scratch:
            scratch.write_text(self.encode(contents), encoding="utf-8")

    def read(self, path: Path) -> dict[str, Any]:
        return self.decode(path, path.read_bytes())


MODEL = Format("model file", 5, {"kind": str, "settings": dict})
# Lightning also passes bare weights between processes as a checkpoint, so no key is certain.
CHECKPOINT = Format("checkpoint", 4, {}, earlier_key="metaradar_version")
RUN_RECORD = Format("run record", 1, {"overrides": list, "resumed": list})
METRICS = Format("metrics file", 1, {"metrics": dict})
SWEEP_JOB = Format("job record", 1, {"number": int, "overrides": list, "error": str | None})
DETECTION_SUMMARY = Format("detection summary", 1, {"detections": int, "settings": dict}, earlier_key="format")
