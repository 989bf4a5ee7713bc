"""Every speed benchmark but the whole trainings. RUN_DIR is a run of `experiment=groups`.

python benchmarks/run.py RUN_DIR [FOLDER] [--cpu] [--tiny]

FOLDER holds the measured recordings.
"""

from itertools import chain

import capture
import classical
import commands
import default
import features
import groups
import meta_step
import recordings
import scaling
import tracking
from timing import arguments, show

if __name__ == "__main__":
    run, *folder = arguments()
    default.main()
    parts = classical, features, meta_step, commands, capture, tracking
    show(chain(*(part.all_rows() for part in parts), groups.all_rows(run)))
    show(scaling.all_rows(run))
    if folder:
        show(recordings.all_rows(*folder))
