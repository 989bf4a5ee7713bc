"""Detect targets in a recording from Python, a block at a time.

metaradar simulate output=outputs/scene.npz
python examples/detect_recording.py outputs/scene.npz
"""

import sys

import metaradar
from metaradar.detection.hits import with_units


def main(path: str) -> None:
    recording = metaradar.open_recording(path)
    stream = metaradar.load_detector("default", pfa=1e-6).stream()
    for iq in recording.blocks():
        for row in with_units(stream.push(iq).targets, recording).itertuples():
            print(f"frame {row.frame}: {row.range_m:.0f} m, {row.velocity_mps:+.1f} m/s, SNR {row.snr_db:.1f} dB")
    stream.finish()


if __name__ == "__main__":
    main(sys.argv[1])
