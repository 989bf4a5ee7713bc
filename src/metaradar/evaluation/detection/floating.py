"""A floating target in one measured cell, against the dwell."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from metaradar.detection.base import Detector
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.counting import PD_COLUMNS, rate_interval
from metaradar.evaluation.detection.lineup import Lineup, build_detectors, check_lineup, with_dwell
from metaradar.evaluation.detection.plots import draw_pd, panel_grid
from metaradar.evaluation.section import Context, Section
from metaradar.readers.recording import open_with_support

# Frames that count as one independent set in an interval.
BLOCK_FRAMES = 64


class FloatingTarget(Benchmark):
    """The first half of `clutter` is the support, and the second halves of both cells are scored.

    Args:
        target, clutter: One-cell recordings of the same time.
        pfa: Asked of each detector. PD is also given at this measured rate, and at ten times it.
    """

    def __init__(
        self, target: str, clutter: str, detectors: Lineup, dwells: Sequence[int] = (16, 32), pfa: float = 1e-3
    ) -> None:
        check_lineup(detectors)
        self.recordings = open_with_support(target, clutter)
        self.detectors, self.dwells, self.pfa = detectors, dwells, pfa

    def run(self, context: Context) -> Section:
        target, clutter = (each.read() for each in self.recordings)
        support, rows = clutter[: len(clutter) // 2], []
        for dwell in self.dwells:
            lineup = with_dwell(self.detectors, dwell, contiguous=True)
            for name, detector in build_detectors(lineup, self.pfa, context, variants=False).items():
                found = (detector.detect(iq[len(iq) // 2 :], support).statistic for iq in (target, clutter))
                loud, quiet = (each[dwell - 1 :].ravel() for each in found)
                rows.append({"detector": name, "dwell": dwell, **self._scores(loud, quiet)})
        table, (figure, (axes,)) = pd.DataFrame(rows), panel_grid(1)
        draw_pd(axes, table, "dwell")
        axes.set(xlabel="Dwell (frames)", ylabel=f"PD at a measured Pfa of {self.pfa:g}")
        axes.legend(frameon=False)
        return Section(
            "Floating target",
            f"pd is at a measured Pfa of {self.pfa:g}, which rests on {int(self.pfa * len(quiet))} alarms, "
            "and pd_tenfold at ten times that. pd_own is at the detector's own threshold, set from the support, "
            "and ratio_own is its measured over asked Pfa. Intervals are 95%, and leave out the threshold's error.",
            metrics={f"floating/{r['detector']}/{k}_at_{r['dwell']}": r[k] for r in rows for k in ("pd", "pd_own")},
            tables={"floating": table},
            figures={"floating_pd": figure},
            headline="floating",
        )

    def _scores(self, loud: np.ndarray, quiet: np.ndarray) -> dict[str, Any]:
        own = Detector.threshold_for(self.pfa)
        strict, loose = np.quantile(quiet, [1 - self.pfa, 1 - 10 * self.pfa])
        blocks = np.array_split(loud > strict, max(1, len(loud) // BLOCK_FRAMES))
        found = rate_interval(np.array([each.sum() for each in blocks]), len(loud) / len(blocks))
        return dict(zip(PD_COLUMNS, found, strict=True)) | {
            "pd_tenfold": (loud > loose).mean(),
            "pd_own": (loud > own).mean(),
            "ratio_own": (quiet > own).mean() / self.pfa,
        }
