"""One line for each error that a user can put right."""

import errno
import re

from hydra.errors import HydraException, InstantiationException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from metaradar.errors import InputError

_NO_MEMORY = re.compile(r"can't allocate memory|out of memory|MemoryError|bad_alloc")


def explain(error: BaseException) -> str | None:
    """The line to show, or `None` for an error that points to a bug and deserves its traceback."""
    message = _message(error)
    return message and " ".join(message.split())


def _message(error: BaseException) -> str | None:
    text = str(error)
    match error:
        case InstantiationException() if error.__cause__ is not None:
            key = re.search(r"^full_key: (.+)", text, re.MULTILINE)
            cause = _message(error.__cause__) or str(error.__cause__)
            return f"{key[1]}: {cause}" if key and key[1] not in cause else cause
        case MissingConfigException() if error.options:
            return f"there is no {error.missing_cfg_file}; choose from {', '.join(error.options)}"
        case OverrideParseException():
            return f"cannot read {error.override!r}; write key=value, with quotes around a value that has spaces"
        case HydraException() if unknown := re.match(r"Could not override '(.+?)'", text):
            return f"{unknown[1]} is not a setting; --cfg job lists them, and +{unknown[1]}=... adds a new one"
        case HydraException() if text.startswith("Ambiguous value"):
            return f"{text.splitlines()[0]}; add --multirun to sweep, or write a list as [a,b]"
        case HydraException():
            return text.partition("Config search path")[0] or _message(error.__cause__ or InputError(repr(error)))
        case MissingMandatoryValue():
            return f"{error.full_key} is required; give it as {error.full_key}=..."
        case OmegaConfBaseException():
            return f"{error.full_key}: {text.splitlines()[0]}"
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return f"cannot write {error.filename or 'the results'}: the disk or the quota is full ({error.strerror})"
        case OSError(strerror=str(), filename=str()):
            return f"{error.filename}: {error.strerror}"
        case InputError() | OSError() | YAMLError():
            return text
    if isinstance(error, MemoryError) or _NO_MEMORY.search(text):
        return "out of memory; lower the size of a batch, the network or the recording"
    # A spawned rank's error reaches its parent only as the text of a traceback, or as the way that it ended.
    if ended := re.match(r"process (\d+) terminated with (signal \w+|exit code \d+)", text):
        return f"rank {ended[1]} ended with {ended[2]}" + (", perhaps for lack of memory" if "KILL" in text else "")
    from_rank = re.search(r"^(?:metaradar\.errors\.InputError|OSError): (.+)\s*\Z", text, re.MULTILINE)
    return from_rank[1] if from_rank else None
