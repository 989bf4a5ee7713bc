import json

import h5py
import numpy as np
import pytest

from metaradar.errors import InputError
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
    assert recording.range_rate_mps(np.array(0.25)) == pytest.approx(100 * 0.004955 / 2, rel=1e-3)


def test_with_one_sweep_a_frame_the_frames_are_the_pulses(tmp_path, caplog):
    codes = np.random.default_rng(0).integers(-99, 99, size=(2, 64, 1, 3), dtype=np.int16)
    sensor = {"sweep_rate": None, "subsweeps": [{"start_point": 100, "num_points": 3, "step_length": 4}]}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["server_info"] = json.dumps({"ticks_per_second": 1000})
        file["session_config"] = json.dumps({"groups": [{"1": sensor}]})
        entry = file.create_group("session/group_0/entry_0")
        entry["sensor_id"] = 1
        entry["metadata"] = json.dumps({"base_step_length_m": 0.0025, "max_sweep_rate": 9000})
        entry["result/tick"] = 50 * np.delete(np.arange(65), 9)
        entry["result/frame"] = np.rec.fromarrays(codes, names="real,imag")
    recording = open_recording(tmp_path / "a.h5")
    np.testing.assert_array_equal(np.concatenate(recording.read(), -1).T, (codes[0] + 1j * codes[1])[:, 0])
    assert recording.time_s(np.arange(2)) == pytest.approx([0, 1.6])
    assert "1 of 63 sweeps come early or late" in caplog.text


def test_a111_sweeps_are_the_pulses(tmp_path):
    data = np.random.default_rng(0).normal(size=(64, 2, 41, 2)) @ [1, 1j]
    session = json.dumps({"range_start_m": 0.2, "range_length_m": 0.4})
    for name, values in [("iq.h5", data), ("envelope.h5", abs(data))]:
        with h5py.File(tmp_path / name, "w") as file:
            file.update(data=values, session_info=session, sensor_config_dump=json.dumps({"update_rate": 80}))
    recording = open_recording(tmp_path / "iq.h5", channel=1)
    np.testing.assert_allclose(np.concatenate(recording.read(), -1).T, data[:, 1], rtol=1e-6)
    assert (recording.prf_hz, recording.range_m[10]) == pytest.approx((80, 0.3))
    with pytest.raises(InputError, match="A111 recording with no phase"):
        open_recording(tmp_path / "envelope.h5")
