"""From what a user types to what Hydra parses."""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

_OVERRIDE = re.compile(r"[+~]*[\w@/.]+=|~[\w@/.]+$")
_PATH_KEYS = {
    *("input", "output", "support", "model_dir", "checkpoint", "ipix_dir", "data_dir"),
    *("library", "waveform", "reader.config"),
    *("data.input", "data.support", "data.truth", "data.library", "model.start_from"),
    *("hydra.run.dir", "hydra.sweep.dir"),
}
_HYDRA_SYNTAX = re.compile(r"""null|'.*'|".*"|\[.*\]""")


def for_hydra(arguments: list[str]) -> list[str]:
    """Take a leading bare word as the input, quote paths, and put the overrides before the flags."""
    if arguments and not arguments[0].startswith("-"):
        first, *rest = arguments
        if os.path.isfile(first) or not _OVERRIDE.match(first):  # noqa: PTH113 (Path raises on very long names)
            arguments = [f"input={first}", *rest]
    sweeping = "-m" in arguments or "--multirun" in arguments
    overrides = [_quoted(argument, sweeping) for argument in arguments if _OVERRIDE.match(argument)]
    return overrides + [argument for argument in arguments if not _OVERRIDE.match(argument)]


def _quoted(override: str, sweeping: bool) -> str:
    key, _, value = override.partition("=")
    if key.lstrip("+") not in _PATH_KEYS or _HYDRA_SYNTAX.fullmatch(value):
        return override
    if key.startswith("hydra."):
        paths = [value]
    elif sweeping:
        paths = value.split(",")
    else:
        paths = [value.replace("${", r"\${")]
    # A shell leaves the tilde in `hydra.run.dir=~/run` alone.
    expanded = (os.path.expanduser(path) for path in paths)  # noqa: PTH111 (Path would rewrite the rest)
    return f"{key}=" + ",".join(QuotedString(path, Quote.single).with_quotes() for path in expanded)
