"""Scoring a run under the experiment and data it was trained with."""

import re
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser

from metaradar.cli.run.record import read_record
from metaradar.errors import InputError


def with_trained_settings(arguments: list[str]) -> list[str]:
    """Put the `experiment` and `data` overrides of the run in `model_dir` before the user's own.

    A command that names its own experiment is left alone; one that names its own data keeps only the experiment.
    """
    given = {argument.partition("=")[0]: argument for argument in arguments}
    if "model_dir" not in given or "experiment" in given:
        return arguments
    model_dir = OverridesParser.create().parse_override(given["model_dir"]).value()
    record = read_record(Path(model_dir)) if isinstance(model_dir, str) else None
    kept = re.compile(r"experiment=" if "data" in given else r"experiment=|[+~]*data[.=]")
    earlier = record["overrides"] if record else []
    replayed = [each for each in earlier if kept.match(each) and each.partition("=")[0] not in given]
    # A run may come from someone else, and scoring it must not run code of their choosing.
    for each in replayed:
        if "_target_" in each or "$" in each:
            raise InputError(f"{model_dir} was trained with {each}; to score it, give its experiment and data yourself")
    return replayed + arguments
