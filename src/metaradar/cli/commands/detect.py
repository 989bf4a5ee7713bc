"""`metaradar detect`: from a recording to tables and a picture of detections and tracks, a block at a time."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from metaradar import __version__
from metaradar.cli.commands.description import describe_recording, show
from metaradar.cli.commands.outputs import new_files
from metaradar.cli.commands.recordings import numbered_blocks, reading_settings
from metaradar.detection.base import Detections, Detector
from metaradar.detection.catalogue import CLASSICAL, OVER_TIME, UNTRAINED, load_detector
from metaradar.detection.default.detector import TRACKING_DWELL, DefaultDetector
from metaradar.detection.hits import with_strength, with_units
from metaradar.errors import InputError
from metaradar.evaluation.detection.recording_plots import Overview
from metaradar.readers.recording import Recording, open_recording, open_with_support
from metaradar.tracking.stream import TrackStream
from metaradar.tracking.tracker import Tracker
from metaradar.tracking.units import tracks_with_units
from metaradar.versions import DETECTION_SUMMARY

_MOST_SUPPORT_SAMPLES = 2**24
# Last in the table, because format 1 did not have them at first.
_ADDED_COLUMNS = ["position", "snr_db", "range_rate_mps", "angle_deg", "elevation_deg"]


@dataclass
class _Summary:
    """What the summary says about the blocks so far."""

    judged: int = 0
    hits: int = 0
    detections: int = 0
    tracks: int = 0
    clearest: pd.Series | None = None

    def add(self, result: Detections, table: pd.DataFrame, tracker: Tracker) -> None:
        self.judged += int((~np.isnan(result.statistic)).sum())
        self.hits += int(result.detected.sum())
        self.detections += len(table)
        self.tracks = tracker.confirmed
        if len(table) and (self.clearest is None or table["statistic"].max() > self.clearest["statistic"]):
            self.clearest = table.iloc[table["statistic"].argmax()]


def run(config: DictConfig) -> None:
    recording, support = _open(config)
    detector = _detector(config, recording)
    description = describe_recording(recording)
    if support is not None:
        description["Support"] = f"{config.support}: the last {len(support)} frames"
    show(description)
    stream = TrackStream(detector, support, recording.antennas, recording.contiguous)

    paths = [
        Path(config.output) / name for name in ("detections.csv", "detections.png", "detections.json", "tracks.csv")
    ]
    # A single frame is drawn over Doppler, which sets the still echoes apart anyway.
    overview, totals = Overview(recording, with_still=recording.shape[0] == 1), _Summary()
    with new_files(*paths) as (table_path, picture_path, summary_path, tracks_path):
        for first, iq in numbered_blocks(recording):
            result, tracks = stream.push(iq)
            table = with_units(with_strength(result.targets, iq, first), recording)
            tracks = tracks_with_units(tracks, recording)
            added = [name for name in _ADDED_COLUMNS if name in table]
            _write(table[[*table.columns.drop(added), *added]], table_path, append=first > 0)
            _write(tracks, tracks_path, append=first > 0)
            overview.add(first, iq)
            overview.mark(*(table[column].to_numpy() for column in ("frame", "position", "doppler")))
            overview.follow(*(tracks[column].to_numpy() for column in ("track", "frame", "position", "doppler")))
            totals.add(result, table, stream.tracker)
        stream.finish()
        name = config.model_dir or config.detector.name
        found = f"{_counted(totals.detections, 'detection')}, {_counted(totals.tracks, 'track')}"
        title = f"{recording.path.name}: {found} ({name}, Pfa {config.pfa:g})"
        overview.detections_figure(title).savefig(picture_path)
        settings = OmegaConf.to_container(config, resolve=True)
        counts = {
            "judged": totals.judged,
            "hits": totals.hits,
            "detections": totals.detections,
            "tracks": totals.tracks,
        }
        summary = {"metaradar": __version__, **counts, "recording": description, "settings": settings}
        summary_path.write_text(DETECTION_SUMMARY.encode(summary), encoding="utf-8")

    expected = np.format_float_positional(totals.judged * config.pfa, precision=2, fractional=False, trim="-")
    faint = stream.tracker.confirmed_faint if config.dwell is None and isinstance(detector, DefaultDetector) else 0
    note = f"; {faint} began too weak or too still for one frame: see dwell={TRACKING_DWELL}" if faint else ""
    show(
        {
            "Hits": f"{totals.hits} of {totals.judged} tests (cells x frames); clutter alone should give {expected}",
            "Detections": f"{totals.detections}, in {paths[0]}",
            **({} if totals.clearest is None else {"Clearest": _place(totals.clearest)}),
            "Tracks": f"{totals.tracks}, in {paths[3]}{note}",
            "Picture": str(paths[1]),
        }
    )


def _write(table: pd.DataFrame, path: Path, append: bool) -> None:
    table.to_csv(path, mode="a" if append else "w", header=not append, index=False, float_format="%.9g")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _place(detection: pd.Series) -> str:
    distance = "" if pd.isna(detection.range_m) else f" ({round(detection.range_m, 2):g} m)"
    speed = "" if pd.isna(detection.velocity_mps) else f" ({detection.velocity_mps:+.3g} m/s)"
    angle = "" if pd.isna(detection.get("angle_deg")) else f", at {detection.angle_deg:+.1f} degrees"
    cell = f"cell {detection.cell:.0f}{distance}"
    return f"frame {detection.frame:.0f}, {cell}, Doppler {detection.doppler:+.3f}{speed}{angle}"


def _detector(config: DictConfig, recording: Recording) -> Detector:
    options = ({} if config.dwell is None else {"dwell": config.dwell}) | dict(config.detector)
    name = options.pop("name")
    if "dwell" in options and (name in CLASSICAL or name == "ifcmd"):
        raise InputError(f"detector={name} decides from one frame; a dwell needs default, {', '.join(OVER_TIME)}")
    if "dwell" in options or name in OVER_TIME:
        options.setdefault("contiguous", recording.contiguous)
    if "_target_" in options:
        return instantiate(options, pfa=config.pfa, device=config.device, _partial_=False, _convert_="all")
    if config.model_dir is not None and name in UNTRAINED:
        raise InputError(f"detector={name} has no weights, so it cannot use model_dir; leave one of them out")
    source = Path(config.model_dir) if config.model_dir else name
    return load_detector(source, config.pfa, config.device, config.trust_code, **options)


def _open(config: DictConfig) -> tuple[Recording, np.ndarray | None]:
    """The recording, and as much of the end of the support as is worth holding in memory."""
    settings = reading_settings(config)
    if config.support is None:
        return open_recording(config.input, **settings), None
    recording, support = open_with_support(config.input, config.support, **settings)
    return recording, support.read(-support.frames_holding(_MOST_SUPPORT_SAMPLES))
