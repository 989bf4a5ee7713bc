"""The whole chain on recordings of moving pairs under ground: is each vehicle one track, with the right label?"""

import numpy as np
import pandas as pd
import torch
from scipy.optimize import linear_sum_assignment

from metaradar.detection.catalogue import load_detector
from metaradar.evaluation.groups.intervals import ratio_interval
from metaradar.evaluation.groups.trials import GroupBenchmark
from metaradar.evaluation.groups.views import probability_error
from metaradar.evaluation.section import Context, Section
from metaradar.groups.recognizer import NOISE
from metaradar.groups.scoring import MATCH_M
from metaradar.groups.tracks import recognize_tracks
from metaradar.simulation.draws import derived_seed
from metaradar.simulation.monopulse_impairments import BeamGround, Impairments
from metaradar.simulation.monopulse_recording import Bursts, Drives, frame_times_s, record

FRAMES = 8
TEXT = """{scenes} recordings of 8 frames, each of a pair that drives and turns, {snr_db:g} dB over the noise in one \
pulse and under ground {ground_db:g} dB stronger. A track is right when it keeps within 5 m of its vehicle, in the \
mean, and has its label. The rate is right tracks over the larger of the true and the reported count."""


class GroupTracks(GroupBenchmark):
    """See `conf/callbacks/groups_field.yaml` for the settings."""

    def __init__(self, scenes: int, snr_db: float = 15, ground_db: float = 20) -> None:
        super().__init__(scenes, ("default",))
        self.snr_db, self.ground_db = snr_db, ground_db

    def run(self, context: Context) -> Section:
        trials, waveform, detector = self.trials(context), Bursts(), load_detector(device=context.device)
        radar, library, recognizer = trials.data.radar, trials.data.libraries.test, trials.recognizers["default"]
        ground, mine = Impairments(BeamGround(self.snr_db + self.ground_db)), {}
        for index in context.share(range(self.scenes)):
            generator = torch.Generator().manual_seed(derived_seed(context.seed, index))
            drives = Drives.pair(len(library.names), FRAMES * waveform.frame_period_s, generator)
            iq = record(library, drives, FRAMES, self.snr_db, ground, radar, waveform, generator)
            geometry = radar.axis_m(iq.shape[2]), radar.beamwidth_deg, radar.slope
            tracks = recognize_tracks(iq, *geometry, recognizer=recognizer, detector=detector)
            path_m = drives.at(frame_times_s(FRAMES, waveform))[0].numpy() + radar.range_m
            mine[index] = judged(tracks, path_m, [library.names[label] for label in drives.labels])
        results = [each for _, each in sorted(context.joined(mine.items()))]
        reported, right = np.array([(len(each), each[:, 1].sum()) for each in results]).T
        rate, low, high = ratio_interval(right, np.maximum(reported, 2))
        row = {"rate": rate, "low": low, "high": high, "count_right": (reported == 2).mean()}
        row["probability_error"] = probability_error(*np.concatenate(results).T)
        metrics = {f"groups/default/tracks/{name}": row[name] for name in ("rate", "count_right", "probability_error")}
        text = TEXT.format(scenes=self.scenes, snr_db=self.snr_db, ground_db=self.ground_db)
        return Section("Groups: tracks", text, metrics, {"group_tracks": pd.DataFrame([row])}, {}, "group_tracks")


def judged(tracks: pd.DataFrame, path_m: np.ndarray, names: list[str]) -> np.ndarray:
    """`[tracks, 2]`: the probability of each track that is not noise, and whether it is right.

    Args:
        path_m: Complex `[frames, vehicles]`, range plus `1j` times cross-range.
    """
    each = [own for _, own in tracks[tracks["label"] != NOISE].groupby("track")]
    result, distance_m = np.zeros((len(each), 2)), np.zeros((len(each), len(names)))
    for row, own in enumerate(each):
        place_m = (own["range_m"] + 1j * own["cross_range_m"]).to_numpy()
        result[row, 0] = own["probability"].iloc[0]
        distance_m[row] = np.abs(place_m[:, None] - path_m[own["frame"]]).mean(0)
    for row, vehicle in zip(*linear_sum_assignment(np.where(distance_m <= MATCH_M, distance_m, 1e3)), strict=True):
        result[row, 1] = distance_m[row, vehicle] <= MATCH_M and each[row]["label"].iloc[0] == names[vehicle]
    return result
