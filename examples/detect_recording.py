"""Detect targets in a recording from Python, a block at a time.

metaradar simulate output=outputs/scene.npz
python examples/detect_recording.py outputs/scene.npz
"""

import sys

import metaradar
from metaradar.detection.hits import merge_hits, with_units


def main(path: str) -> None:
    recording = metaradar.open_recording(path)
    stream = metaradar.load_detector("default", pfa=1e-6).stream()
    first_frame = 0
    for iq in recording.blocks():
        result = stream.push(iq)
        table = merge_hits(iq, result.detected, result.statistic, result.doppler)
        table["frame"] += first_frame
        first_frame += len(iq)
        for row in with_units(table, recording).itertuples():
            print(f"frame {row.frame}: {row.range_m:.0f} m, {row.velocity_mps:+.1f} m/s, {row.strength_db:.1f} dB")
    stream.finish()


if __name__ == "__main__":
    main(sys.argv[1])
