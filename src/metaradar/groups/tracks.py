"""From a monopulse recording to labelled tracks: detect, filter, locate, follow, and label from all frames."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from metaradar.detection.base import Detector
from metaradar.detection.catalogue import load_detector
from metaradar.detection.echoes import wrapped
from metaradar.errors import InputError
from metaradar.groups.channels import Channels, as_numbers
from metaradar.groups.learned.recognizer import LearnedRecognizer
from metaradar.groups.loading import load_recognizer
from metaradar.groups.movers import Movers, moving_targets
from metaradar.groups.recognizer import Recognizer
from metaradar.tracking.motion import Motion
from metaradar.tracking.tracker import Tracker

COLUMNS = ["track", "frame", "label", "probability", "score", "range_m", "cross_range_m", "doppler"]
# Two filters have found the same vehicle if its places are this close, and so are their Dopplers or one amplitude is
# at most this share of the other.
SAME_M, LEAK_BINS, SIDELOBE = 4.0, 4.0, 0.15
# The tracker's cell is about a vehicle, since that is how well a vehicle's centre is known.
TRACKING_CELL_M = 4.0
# Sightings this close in frames, range, cross-range and Doppler bins may be one vehicle's.
LINK = (3.0, 12.0, 3.0, 3.0)
# The recogniser has already found each sighting to be a vehicle, so a track needs little more proof.
FALSE_TRACK_RATE = 0.01


def recognize_tracks(
    iq: ArrayLike | torch.Tensor,
    range_m: ArrayLike | torch.Tensor,
    beamwidth_deg: float | None = None,
    slope: float | None = None,
    invert_difference: bool = False,
    recognizer: Recognizer | None = None,
    detector: Detector | None = None,
) -> pd.DataFrame:
    """Follow the moving vehicles in a monopulse recording, and label each from all its frames.

    Args:
        iq: Complex `[frames, (sum, difference), cells, pulses]`. The next four are as for `Recognizer.recognize`.
        recognizer: The shipped one by default.
        detector: Run on the sum channel. The default detector by default.

    Returns:
        One row for each track in each frame in which it was seen, with the `COLUMNS`. The label, its probability and
        the score are the whole track's.
    """
    recognizer = recognizer or load_recognizer()
    if not isinstance(recognizer, LearnedRecognizer):
        raise InputError("only method='default' can label the tracks of a recording")
    iq = as_numbers("iq", iq)
    if iq.ndim != 4 or iq.shape[1] != 2 or not iq.size:
        raise InputError(f"a monopulse recording must be [frames, 2, cells, pulses], sum first, not {list(iq.shape)}")

    def channels(pairs: np.ndarray) -> Channels:
        return Channels.checked(
            pairs[:, 0], pairs[:, 1], range_m, beamwidth_deg, slope, recognizer.radar, invert_difference
        )

    # Checked on one pulse of each frame, so that a bad setting is reported before any work is done.
    radar = channels(iq[..., iq.shape[-1] // 2]).radar
    recognizer.check_geometry(radar)
    detector = detector or load_detector()
    movers = Movers.of(iq, moving_targets(detector, iq[:, 0], radar.range_step_m), radar.range_step_m)
    found = recognizer.findings(channels(movers.channels))
    cell = (found.position_m[:, 0] / radar.range_step_m + iq.shape[2] // 2).round().astype(int).clip(0, iq.shape[2] - 1)
    sightings = pd.DataFrame(
        {
            "frame": movers.frame[found.scene],
            "filter": found.scene,
            "range_m": radar.range_m + found.position_m[:, 0].astype(float),
            "cross_range_m": found.position_m[:, 1].astype(float),
            "doppler": movers.doppler[found.scene],
            "strength": np.linalg.norm(found.profile.astype(float), axis=1),
            "detected_now": movers.detected_now[found.scene, cell],
        }
    )
    sightings = _without_leaks(sightings[movers.detected[found.scene, cell]], iq.shape[-1])
    tracks, followed = [], _follow(sightings, iq.shape[-1], detector.pfa)
    # One false alarm is held for enough frames to make a track by itself.
    for number, own in enumerate(each for each in followed if each["detected_now"].sum() > 1):
        label, score, probability = recognizer.label_track(found.sightings[own.index])
        tracks.append(own.assign(track=number, label=label, probability=probability, score=score)[COLUMNS])
    return pd.concat(tracks, ignore_index=True) if tracks else pd.DataFrame(columns=COLUMNS)


def _without_leaks(sightings: pd.DataFrame, pulses: int) -> pd.DataFrame:
    """A vehicle also shows in the filters of speeds near its own, and far more weakly in the sidelobes of others."""
    place = np.c_[2 * SAME_M * sightings["frame"], sightings[["range_m", "cross_range_m"]]]
    pairs = KDTree(place).query_pairs(SAME_M, output_type="ndarray")
    filters, strength, doppler = (sightings[name].to_numpy()[pairs] for name in ("filter", "strength", "doppler"))
    beside = np.abs(wrapped(doppler[:, 0] - doppler[:, 1])) * pulses <= LEAK_BINS
    leaks = (filters[:, 0] != filters[:, 1]) & (beside | (strength.min(1) < SIDELOBE * strength.max(1)))
    return sightings.drop(sightings.index[pairs[np.arange(len(pairs)), strength.argmin(1)][leaks]])


def _follow(sightings: pd.DataFrame, pulses: int, pfa: float) -> list[pd.DataFrame]:
    """Each track's sightings, in order of first frame and range.

    The tracker knows range and Doppler only. So each lane across the beam gets its own, and vehicles abreast at one
    speed stay apart.
    """
    vehicle = Motion(
        rate=1,
        acceleration=0.1,
        doppler_step=0.01,
        range_glint=0.4,
        doppler_glint=0.8 / pulses,
        lasts=100,
        detected=0.7,
    )
    tracks = []
    for _, lane in sightings.groupby(_lanes(sightings, pulses)):
        position = (lane["range_m"] - lane["range_m"].min() + LINK[1]) / TRACKING_CELL_M
        cells = int(position.max() + position.min())
        # A sighting is sure, and its place is no better for being bright: all get one SNR.
        lane = lane.assign(position=position, cell=position.round().astype(int), snr_db=15.0)
        rows = Tracker(cells, pulses, pfa, false_track_rate=FALSE_TRACK_RATE, motions=[vehicle]).push(lane)
        pairs = rows[rows["detected"]].merge(lane.reset_index(), on="frame", suffixes=("_track", ""))
        bins = wrapped(np.array(pairs["doppler"] - pairs["doppler_track"])) * pulses
        pairs["miss"] = np.hypot(pairs["position"] - pairs["position_track"], bins)
        nearest = pairs.sort_values("miss").drop_duplicates(["track", "frame"]).drop_duplicates("index")
        tracks += [sightings.loc[own["index"]].sort_values("frame") for _, own in nearest.groupby("track")]
    return sorted(tracks, key=lambda own: (own["frame"].iloc[0], own["range_m"].iloc[0]))


def _lanes(sightings: pd.DataFrame, pulses: int) -> np.ndarray:
    """A number for each set of sightings that short steps link up."""
    place = sightings[["frame", "range_m", "cross_range_m"]].to_numpy(float) / LINK[:3]
    first, second = KDTree(place).query_pairs(1, p=np.inf, output_type="ndarray").T
    doppler = sightings["doppler"].to_numpy()
    linked = np.abs(wrapped(doppler[first] - doppler[second])) * pulses <= LINK[3]
    graph = coo_array((np.ones(linked.sum()), (first[linked], second[linked])), shape=(len(place),) * 2)
    return connected_components(graph, directed=False)[1]
