"""Tracks and slow movers in measured recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from metaradar.errors import InputError
from metaradar.evaluation.benchmark import Benchmark
from metaradar.evaluation.detection.lineup import TRAINED, build_detectors
from metaradar.evaluation.detection.plots import panel_grid
from metaradar.evaluation.detection.recordings import ROOM, WALKERS
from metaradar.evaluation.section import Context, Section
from metaradar.readers.recording import open_recording
from metaradar.tracking.stream import TrackStream

PRESENCE, VENDOR = "acconeer/presence-default.h5", "acconeer/presence-default-expected.h5"
BREATHING = "acconeer/breathing-sitting.h5"
RECORDINGS: dict[str, dict[str, Any]] = {PRESENCE: {}, BREATHING: {}, ROOM: {}, **WALKERS}
# The cells in which each person sits.
SEATS = {PRESENCE: slice(2, 5), BREATHING: slice(4, 9)}


class MeasuredTracks(Benchmark):
    """Runs `TrackStream` on each of `RECORDINGS` in `data_dir`, at each of `dwells`."""

    def __init__(self, data_dir: str, dwells: Sequence[int] = (1, 16), pfa: float = 1e-4, frames: int = 10_000) -> None:
        self.folder, self.dwells, self.pfa, self.frames = Path(data_dir), dwells, pfa, frames
        if missing := [name for name in (*RECORDINGS, VENDOR) if not (self.folder / name).exists()]:
            raise InputError(f"{data_dir} lacks {', '.join(missing)}")

    def run(self, context: Context) -> Section:
        rows, (figure, panels) = [], panel_grid(len(RECORDINGS))
        for (name, settings), axes in zip(RECORDINGS.items(), panels, strict=True):
            recording = open_recording(self.folder / name, **settings)
            iq = recording.read(0, min(self.frames, recording.shape[0]))
            for dwell in self.dwells:
                entry = {"name": TRAINED, "dwell": dwell, "contiguous": recording.contiguous}
                (detector,) = build_detectors({"default": entry}, self.pfa, context).values()
                result, tracks = TrackStream(detector, antennas=recording.antennas).push(iq)
                lengths = tracks.groupby("track").size()
                row = {"recording": name, "dwell": dwell, "frames": len(iq), "tracks": len(lengths)}
                row["longest"] = max(lengths, default=0)
                if name in SEATS:
                    seat, there = SEATS[name], self._there(name, len(iq))
                    tracked = np.isin(np.arange(len(iq)), tracks.frame[tracks.cell.between(seat.start, seat.stop - 1)])
                    row |= {"detected": result.detected[there, seat].any(1).mean(), "tracked": tracked[there].mean()}
                rows.append(row)
                for _, own in tracks.groupby("track") if dwell == self.dwells[0] else ():
                    axes.plot(own.frame, own.position)
            axes.set(title=name, xlabel="Frame", ylabel="Cell", xlim=(0, len(iq)), ylim=(0, iq.shape[-2]))
        table = pd.DataFrame(rows)
        seated = table[table.recording.isin(SEATS)].itertuples()
        return Section(
            "Measured tracks",
            f"At a Pfa of {self.pfa:g}. Detected and tracked are the shares of the frames with a person in which their "
            "cells have a hit, or a track. Those frames are the vendor's in the presence file, and all in the other.",
            metrics={f"tracks/{Path(row.recording).stem}_detected_at_{row.dwell}": row.detected for row in seated},
            tables={"measured_tracks": table},
            figures={"measured_tracks": figure},
            headline="measured_tracks",
        )

    def _there(self, name: str, frames: int) -> np.ndarray:
        if name != PRESENCE:
            return np.ones(frames, bool)
        with h5py.File(self.folder / VENDOR) as file:
            return file["presence_detected"][:frames].astype(bool)  # type: ignore[no-any-return]
