"""Every speed benchmark. RUN_DIR is a run of `experiment=groups`.

python benchmarks/run.py RUN_DIR [RECORDING] [--tiny]
"""

import capture
import default
import detection
import groups
import scaling
import tracking
from timing import arguments, show

if __name__ == "__main__":
    run, *recording = arguments()
    default.main(*recording)
    show([*detection.all_rows(), *capture.all_rows(), *tracking.all_rows(), *groups.all_rows(run)])
    show(scaling.all_rows(run))
