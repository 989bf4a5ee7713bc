import numpy as np
import pytest

from metaradar.evaluation.detection.recording_plots import Overview
from metaradar.readers.recording import open_recording


def overview_of(tmp_path, iq, block_frames=7, **options):
    np.save(tmp_path / "a.npy", iq)
    recording = open_recording(tmp_path / "a.npy", prf_hz=800, wavelength_m=0.03, range_m=100, cell_size_m=10)
    overview = Overview(recording, **options)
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

    overview.mark(np.array([15]), np.array([6.3]), np.array([0.255]))
    by_range, by_velocity = (axes.collections[1].get_offsets() for axes in overview.detections_figure("a").axes[:2])
    np.testing.assert_allclose([by_range[0], by_velocity[0]], [[0.3, 163], [0.3, 3.06]])


def test_without_still_echoes_a_weak_mover_is_the_brightest_thing(tmp_path):
    iq = np.full((20, 9, 16), 1000, complex)
    iq[:, 6] += np.exp(2j * np.pi * 0.25 * np.arange(16))
    by_range, by_velocity = overview_of(tmp_path, iq, with_still=False).detections_figure("a").axes[:2]
    for axes, row in [(by_range, 6), (by_velocity, 48)]:
        power_db = axes.collections[0].get_array()
        assert set(power_db.argmax(0)) == {row} and power_db.max() == pytest.approx(0, abs=0.01)


def test_several_antennas_are_drawn_by_their_mean_power(tmp_path):
    overview, iq = overview_of(tmp_path, np.zeros((20, 9, 16), complex)), np.zeros((20, 2, 9, 16), complex)
    iq[:, 1, 6] = 20 * np.exp(2j * np.pi * 0.25 * np.arange(16))
    overview.add(0, iq)  # Each column now holds a silent frame too.
    np.testing.assert_allclose(overview.detections_figure("a").axes[0].collections[0].get_array()[6], 20, atol=1e-3)


def test_a_track_is_drawn_along_its_path_and_only_the_longest_are_kept(tmp_path):
    overview, frames = overview_of(tmp_path, np.ones((20, 9, 16), complex)), np.arange(5, 9)
    overview.follow(np.zeros(4, int), frames, frames / 2, np.array([0.25, 0.45, -0.45, -0.25]))
    for first in (1, 301):
        overview.follow(first + np.arange(300), np.zeros(300, int), np.zeros(300), np.zeros(300))
    by_range, by_velocity = overview.detections_figure("a").axes[:2]
    np.testing.assert_allclose(by_range.lines[0].get_xydata().T, [frames * 0.02, 100 + 5 * frames])
    np.testing.assert_allclose(by_velocity.lines[0].get_ydata(), [3, 5.4, np.nan, -3])
    assert len(by_range.lines) == 200


@pytest.mark.parametrize("with_still", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 8), (1, 300, 8), (700, 1, 8)])
def test_silence_of_any_shape_can_be_drawn_in_a_bounded_picture(tmp_path, shape, with_still):
    figure = overview_of(tmp_path, np.zeros(shape, complex), 100, with_still=with_still).detections_figure("$a_$")
    figure.savefig(tmp_path / "a.png", dpi=20)
    assert figure.axes[0].collections[0].get_array().size <= 600 * 64


@pytest.mark.parametrize("cell", [0, 2, 3, 350, 699])
def test_a_point_target_among_many_cells_lights_one_row_at_its_full_power(tmp_path, cell):
    iq = np.zeros((9, 700, 16), complex)
    iq[:, cell] = 10
    power_db = overview_of(tmp_path, iq).detections_figure("a").axes[0].collections[0].get_array()
    assert np.flatnonzero(power_db.count(axis=1)).tolist() == [cell * 256 // 700]
    np.testing.assert_allclose(power_db.compressed(), [20] * 9)
