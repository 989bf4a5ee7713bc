import numpy as np
import pytest

from metaradar.evaluation.detection.recording_plots import Overview
from metaradar.readers.recording import open_recording


def overview_of(tmp_path, iq, block_frames=7):
    np.save(tmp_path / "a.npy", iq)
    recording = open_recording(tmp_path / "a.npy", prf_hz=800, wavelength_m=0.03, range_m=100, cell_size_m=10)
    overview = Overview(recording)
    for index, block in enumerate(recording.blocks(block_frames)):
        overview.add(index * block_frames, block)
    return overview


def test_an_echo_and_its_detection_are_drawn_at_their_range_velocity_and_time(tmp_path):
    iq = np.zeros((20, 9, 16), complex)
    iq[:, 6] = 10 * np.exp(2j * np.pi * 0.25 * np.arange(16))
    overview = overview_of(tmp_path, iq)

    mesh = overview.range_doppler_figure("a").axes[0].collections[0]
    row, column = np.unravel_index(mesh.get_array().argmax(), mesh.get_array().shape)
    assert mesh.get_array().max() == pytest.approx(20, abs=1e-3)
    assert mesh.get_coordinates()[row : row + 2, column : column + 2].mean((0, 1)).tolist() == pytest.approx([3, 160])

    overview.mark(np.array([15]), np.array([6]), np.array([0.25]))
    by_range, by_velocity = (axes.collections[1].get_offsets() for axes in overview.detections_figure("a").axes[:2])
    np.testing.assert_allclose([by_range[0], by_velocity[0]], [[0.3, 160], [0.3, 3]])


@pytest.mark.parametrize("shape", [(1, 1, 8), (1, 300, 8), (700, 1, 8)])
def test_silence_of_any_shape_can_be_drawn_in_a_bounded_picture(tmp_path, shape):
    figure = overview_of(tmp_path, np.zeros(shape, complex), 100).detections_figure("$a_$")
    figure.savefig(tmp_path / "a.png", dpi=20)
    assert figure.axes[0].collections[0].get_array().size <= 600 * 64


@pytest.mark.parametrize("cell", [0, 2, 3, 350, 699])
def test_a_point_target_among_many_cells_lights_one_row_at_its_full_power(tmp_path, cell):
    iq = np.zeros((9, 700, 16), complex)
    iq[:, cell] = 10
    power_db = overview_of(tmp_path, iq).detections_figure("a").axes[0].collections[0].get_array()
    assert np.flatnonzero(power_db.count(axis=1)).tolist() == [cell * 256 // 700]
    np.testing.assert_allclose(power_db.compressed(), [20] * 9)
