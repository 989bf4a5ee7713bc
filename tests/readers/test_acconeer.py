import json

import h5py
import numpy as np
import pytest

from metaradar.readers.recording import open_recording


@pytest.mark.parametrize(
    ("session", "config"), [("sessions/session_0", "sessions/session_0/"), ("session", "session/"), ("session", "")]
)
def test_sweeps_become_pulses_and_subsweeps_give_the_ranges(tmp_path, session, config):
    codes = np.random.default_rng(0).integers(-99, 99, size=(2, 3, 8, 3), dtype=np.int16)
    subsweeps = [
        {"start_point": 100, "num_points": 2, "step_length": 4},
        {"start_point": 200, "num_points": 1, "step_length": 1},
    ]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["server_info"] = json.dumps({"ticks_per_second": 1000})
        file[config + "session_config"] = json.dumps({"groups": [{"2": {"sweep_rate": 400, "subsweeps": subsweeps}}]})
        entry = file.create_group(f"{session}/group_0/entry_0")
        entry["sensor_id"] = 2
        entry["metadata"] = json.dumps({"base_step_length_m": 0.0025, "max_sweep_rate": 9000})
        entry["result/tick"] = [500, 550, 700]
        entry["result/frame"] = np.rec.fromarrays(codes, names="real,imag")

    recording = open_recording(tmp_path / "a.h5")
    np.testing.assert_array_equal(recording.read(), (codes[0] + 1j * codes[1]).swapaxes(1, 2))
    assert recording.range_m == pytest.approx([0.25, 0.26, 0.5])
    halves = open_recording(tmp_path / "a.h5", pulses=4)
    assert halves.time_s(np.arange(6)) == pytest.approx([0, 0.01, 0.05, 0.06, 0.2, 0.21])
