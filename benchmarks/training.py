"""Times whole trainings, with their export, scoring and report, and shows what they score.

python benchmarks/training.py default|groups [CHECKOUT] [--cpu]

CHECKOUT is another version of this repository, whose training is timed too.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import Row, arguments, python_seconds, show, sized

from metaradar.evaluation.report.results import read_metrics

# Each training's overrides, and the metrics to show.
TRAININGS = {
    "default": ([], ["val/score", "detection/trained/mean_gap_db", "detection/trained/own_pfa"]),
    "groups": (["experiment=groups"], ["val/score"]),
}


def all_rows(name: str, *checkouts: str) -> Iterator[Row]:
    overrides, scores = TRAININGS[name]
    for checkout in (None, *checkouts):
        with tempfile.TemporaryDirectory() as scratch:
            words = *overrides, *sized([], ["debug=tiny", "callbacks=none"]), f"hydra.run.dir={scratch}"
            ours_s = python_seconds("-m", "metaradar", "train", *words, checkout=checkout)
            metrics = read_metrics(Path(scratch))
        yield {"training": name, "code": checkout or "this", "s": ours_s} | {key: metrics.get(key) for key in scores}


if __name__ == "__main__":
    show(all_rows(*arguments()))
