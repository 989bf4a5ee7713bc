"""The target list, behind a matched filter that knows the noise, so that no detector's faults are in the way."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import get_window

from metaradar.detection import targets as target_list
from metaradar.detection.base import Detector, Stream
from metaradar.detection.targets import Lines
from metaradar.detection.tuning import Tuning
from metaradar.dsp.lines import resolve_lines

FRAMES = 40
# Window, oversampling, and the spacing of independent cells.
BOXCAR, HANN = ("boxcar", 1, 1), ("hann", 1, 2)
RESPONSES = [BOXCAR, HANN, ("hamming", 1, 2), ("boxcar", 2, 2), ("hamming", 2, 4), ("hann", 3, 6)]


class Matched(Detector):
    """Blind within `notch` of zero Doppler. Without `resolves` it leaves the lines to the base class."""

    def __init__(self, stride, pfa=1e-7, resolves=True, notch=0.0, **tuning):
        super().__init__(pfa)
        self.stride, self.resolves, self.notch, self.tuning = stride, resolves, notch, Tuning(**tuning)

    def open_stream(self, support):
        return MatchedStream(self, support)

    def prepare(self, trials):
        raise NotImplementedError


class MatchedStream(Stream):
    def __init__(self, detector, support):
        super().__init__(detector, support)
        self.detector, self.stride = detector, detector.stride

    def start(self, cells, pulses):
        lag = np.subtract.outer(np.arange(pulses), np.arange(pulses))
        values, modes = np.linalg.eigh(2 * self.detector.notch * np.sinc(2 * self.detector.notch * lag))
        passed = modes[:, values < 1e-7]
        self.whitening = torch.tensor(passed @ passed.T, dtype=torch.complex64)
        return 0

    def judge(self, block, statistic, doppler):
        if not len(block):
            return None
        size, white = 4 * block.shape[-1], block @ self.whitening.T
        gain = torch.fft.fft(self.whitening, size).abs().square().sum(0).clamp(min=1)
        power, index = (torch.fft.fft(white, size).abs().square() / gain).max(-1)
        statistic[:], doppler[:] = (power - math.log(size)) / math.log(10), index / size
        if not self.detector.resolves:
            return None
        frame, cell = (statistic > self.threshold).nonzero().unbind(1)
        least = self.threshold * math.log(10) + math.log(size)
        found, snr = resolve_lines(white[frame, cell], self.whitening, doppler[frame, cell], least)
        row, line = (snr > 0).nonzero().unbind(1)
        saturated = statistic[frame[row], cell[row]].clamp(max=10)
        return Lines(frame[row], cell[row], found[row, line], saturated, snr[row, line])


class Scene:
    """Unit noise and echoes, compressed by FFT. Places are in samples of the sweep, and drift by 2 in all."""

    def __init__(self, response, pulses=32, samples=64):
        self.window, self.oversampling, self.stride = response
        self.rng = np.random.default_rng(0)
        self.raw = self.noise(FRAMES, samples, pulses)

    def noise(self, *shape):
        return self.rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]

    def path(self, place):
        return (place + np.linspace(0, 2, FRAMES)) * self.oversampling

    def echo(self, place, doppler, db, length=1, spread=0.0):
        _, samples, pulses = self.raw.shape
        lag = np.subtract.outer(np.arange(pulses), np.arange(pulses))
        values, modes = np.linalg.eigh(np.exp(-2 * (np.pi * spread * lag) ** 2))
        for offset in np.arange(length) - (length - 1) / 2:
            series = self.noise(FRAMES, pulses) @ (modes * values.clip(0) ** 0.5).T
            if length == 1 and not spread:
                series = series / abs(series)
            series = 10 ** (db / 20) * series * np.exp(2j * np.pi * doppler * np.arange(pulses))
            cycles = np.outer(self.path(place + offset) / self.oversampling, np.arange(samples) / samples)
            self.raw += np.exp(2j * np.pi * cycles)[..., None] * series[:, None] / samples**0.5
        return self

    @property
    def iq(self):
        taper = get_window(self.window, self.raw.shape[1])
        return np.fft.fft(self.raw * taper[:, None] / np.linalg.norm(taper), len(taper) * self.oversampling, axis=1)

    def targets(self, **options):
        return Matched(self.stride, **options).detect(self.iq).targets

    def share_with(self, count, **options):
        """Of the frames, those with this many rows."""
        return (np.bincount(self.targets(**options)["frame"], minlength=FRAMES) == count).mean()


@pytest.mark.parametrize("resolves", [True, False])
@pytest.mark.parametrize("response", RESPONSES)
def test_a_point_that_crosses_cells_is_one_row_at_its_place(response, resolves):
    scene = Scene(response).echo(30, 0.213, 20)
    rows = scene.targets(resolves=resolves)
    assert rows["frame"].tolist() == list(range(FRAMES))
    assert np.sqrt(((rows["position"] - scene.path(30)) ** 2).mean()) < 0.07
    assert abs(rows["cell"] - scene.path(30)).max() < 0.65
    np.testing.assert_allclose(rows["doppler"], 0.213, atol=0.005)
    # The matched filter's gain, less the window's and the straddling loss.
    assert 20 + 15 - 3 < rows["snr_db"].mean() < 20 + 15


@pytest.mark.parametrize(("place", "db"), [(30, 45), (30, 90), (0, 90), (61, 60)])
@pytest.mark.parametrize("response", RESPONSES)
def test_range_sidelobes_are_no_targets_even_round_the_ends(response, place, db):
    scene = Scene(response).echo(place, -0.37, db)
    rows = scene.targets(resolves=False)
    assert len(rows) == FRAMES and abs(rows["position"] - scene.path(place)).max() < 0.2


@pytest.mark.parametrize(
    ("length", "spread", "db", "pulses"), [(10, 0, 15, 32), (10, 0.02, 60, 16), (6, 0.04, 15, 32), (1, 0.05, 25, 64)]
)
@pytest.mark.parametrize("response", [BOXCAR, HANN, ("hamming", 2, 4)])
def test_an_extended_target_is_one_row_at_its_centroid(response, length, spread, db, pulses):
    scene = Scene(response, pulses).echo(30, 0.2, db, length, spread)
    rows = scene.targets()
    assert rows["frame"].nunique() == FRAMES and len(rows) <= (1.05 if spread else 1.125) * FRAMES
    error = (rows["position"] - scene.path(30)[rows["frame"]]) / scene.oversampling
    assert abs(error.mean()) < 0.5 and abs(error).median() < 0.15 * length
    assert (rows["last_cell"] - rows["first_cell"]).median() >= (length - 1) * scene.oversampling


@pytest.mark.parametrize("weaker_db", [0, 10])
@pytest.mark.parametrize(
    ("response", "apart"), [(BOXCAR, 4), (BOXCAR, 8), (HANN, 4), (HANN, 6), (("hamming", 2, 4), 4)]
)
def test_a_convoy_stays_apart(response, apart, weaker_db):
    assert Scene(response).echo(30, 0.2, 20).echo(30 + apart, 0.2, 20 - weaker_db).share_with(2) >= 0.85


@pytest.mark.parametrize(("bins", "stronger_db"), [(3, 0), (4, 20), (8, 0), (16, 40)])
@pytest.mark.parametrize("response", [BOXCAR, HANN])
def test_two_dopplers_in_one_cell_are_two_rows(response, bins, stronger_db):
    assert Scene(response).echo(30, 0.1, 12 + stronger_db).echo(30, 0.1 + bins / 32, 12).share_with(2) >= 0.9


def test_two_spread_targets_in_one_cell_are_two_rows():
    scene = Scene(HANN, 128).echo(30, 0.08, 25, 4, 0.012).echo(30, -0.08, 25, 4, 0.012)
    assert scene.share_with(2) >= 0.9


def test_a_weak_target_between_two_others_does_not_chain_them_into_one():
    scene = Scene(BOXCAR, 16).echo(30, 0.0, 25, 5).echo(30, 0.2, 17, 5).echo(30, 0.4, 25, 5)
    rows = scene.targets()
    for doppler in (0.0, 0.4):
        assert rows[abs(rows["doppler"] - doppler) < 0.05]["frame"].nunique() >= 0.9 * FRAMES


def test_a_raised_floor_does_not_join_dopplers_further_apart_than_the_widest_spread():
    """A detector may have mended the pulse of interference that is still in the samples."""
    iq = torch.zeros(1, 20, 32, dtype=torch.complex64)
    iq[0, 5], iq[0, :, 16] = 2 * torch.cos(0.4 * torch.pi * torch.arange(32)), 8
    frame, cell, strong = torch.tensor([[0, 0], [5, 5], [1000, 1000]])
    lines = Lines(frame, cell, torch.tensor([-0.2, 0.2]), strong, strong)
    tunings = Tuning(), Tuning(widest_spread=0.5)
    assert [len(target_list.TargetList(lines, iq, 0, 1, each).table()) for each in tunings] == [2, 1]


def test_of_like_peaks_the_clearest_stands_for_the_target_and_of_unlike_ones_the_greatest():
    iq = torch.zeros(2, 20, 16, dtype=torch.complex64)
    iq[:, 5:9] = torch.tensor([[10, 7, 5, 9], [10, 7, 2, 3]])[..., None] * 1j ** torch.arange(16)
    frame, cell = iq[..., 0].nonzero().T
    lines = Lines(frame, cell, torch.full((8,), 0.25), cell.float(), torch.full((8,), 1e4))
    assert target_list.TargetList(lines, iq, 0, 1, Tuning()).table()["cell"].tolist() == [8, 5]


@pytest.mark.parametrize("response", [BOXCAR, HANN])
def test_a_mover_is_placed_by_its_own_echo_beside_a_building(response):
    scene = Scene(response).echo(31.3, 0, 70).echo(30, 0.29, 15)
    rows = scene.targets(notch=0.005)
    assert len(rows) == FRAMES and np.sqrt(((rows["position"] - scene.path(30)) ** 2).mean()) < 0.1


@pytest.mark.parametrize("response", [HANN, ("hann", 3, 6)])
def test_a_crawling_point_is_placed_by_its_own_echo_over_stronger_ground(response):
    scene = Scene(response).echo(30, 0.5 / 32, 25)
    scene.raw += 10 ** (30 / 20) * scene.noise(1, 64, 1)
    rows = scene.targets(notch=1e-6, resolves=False)
    assert len(rows) == FRAMES and np.sqrt(((rows["position"] - scene.path(30)) ** 2).mean()) < 0.2


def test_a_spread_neighbour_at_another_doppler_does_not_pull_a_point():
    scene = Scene(BOXCAR, 64).echo(30, 0.2, 30).echo(25, 0.1, 25, 4, 0.04)
    rows = scene.targets().query("abs(doppler - 0.2) < 0.005 and cell >= 30")
    assert len(rows) >= 0.75 * FRAMES and abs(rows["position"] - scene.path(30)[rows["frame"]]).max() < 0.2


def test_no_row_lies_in_the_gap_between_two_points():
    iq = Scene(BOXCAR).raw
    iq[:, [30, 32]] += 10 * np.exp(0.4j * np.pi * np.arange(32))
    position = Matched(1).detect(iq).targets["position"]
    assert len(position) >= FRAMES and abs(abs(position - 31) - 1).max() < 0.2


def test_points_that_are_spread_in_doppler_stay_apart():
    scene = Scene(HANN, 64).echo(30, 0.2, 25, spread=0.04).echo(35, 0.2, 25, spread=0.04)
    assert scene.share_with(2) >= 0.9


def test_a_close_neighbour_that_is_spread_in_doppler_does_not_make_a_point_look_long():
    scene = Scene(("blackmanharris", 1, 3), 48).echo(30, 0.2, 25, spread=0.02).echo(34.4, 0.2, 25, spread=0.02)
    rows = scene.targets()
    error = np.min([abs(rows["position"] - scene.path(place)[rows["frame"]]) for place in (30, 34.4)], 0)
    assert (error < 0.2).mean() > 0.9


def test_clutter_between_two_dopplers_does_not_join_them():
    scene = Scene(HANN, 64).echo(30, 0.11, 15).echo(30, -0.11, 15).echo(30, 0, 35, 20, 0.012)
    assert scene.share_with(2, notch=0.045) >= 0.9


def test_a_weak_target_stands_out_of_low_sidelobes_at_the_same_doppler():
    assert Scene(HANN).echo(20, 0.2, 55).echo(40, 0.2, 10).share_with(2) == 1


@pytest.mark.parametrize(
    ("setting", "scene", "count"),
    [
        ({"peak_edge_db": 20}, Scene(BOXCAR).echo(30, 0.2, 20).echo(35, 0.2, 20), 2),
        ({"peak_edge_db": 1}, Scene(BOXCAR).echo(30, 0.2, 20, 10), 1),
        ({"sidelobe_margin": 0}, Scene(BOXCAR).echo(30, 0.2, 40), 1),
        ({"sidelobe_margin": 100}, Scene(HANN).echo(20, 0.2, 55).echo(40, 0.2, 10), 2),
        ({"longest_gap": 0}, Scene(BOXCAR).echo(30, 0.2, 20, 10), 1),
        ({"longest_gap": 100}, Scene(HANN).echo(20, 0.2, 15, 4).echo(40, 0.2, 15, 4), 2),
        ({"widest_spread": 0}, Scene(HANN, 64).echo(30, 0.2, 20, 4, 0.04), 1),
    ],
)
def test_each_tuned_value_is_needed(setting, scene, count):
    assert scene.share_with(count) >= 0.9 and scene.share_with(count, **setting) < 0.8


@pytest.mark.parametrize("resolves", [True, False])
def test_the_list_does_not_depend_on_blocks_or_pieces_or_on_a_reused_buffer(resolves, monkeypatch):
    iq = Scene(HANN).echo(30, 0.2, 15, 6, 0.04).echo(10, -0.1, 60).iq.astype(np.complex64)
    detector = Matched(2, 0.05, resolves)
    whole, stream, results = detector.detect(iq).targets, detector.stream(), []
    for block in np.split(iq, [1, 1, 4, 25]):
        results.append(stream.push(torch.from_numpy(block)))
        block[:] = 0
    monkeypatch.setattr(target_list, "_PIECE_SAMPLES", 2**11)
    pd.testing.assert_frame_equal(pd.concat([each.targets for each in results], ignore_index=True), whole, atol=1e-4)
    assert whole.equals(whole.sort_values(["frame", "cell", "doppler"]))


@pytest.mark.parametrize("shape", [(3, 1, 4), (3, 2, 8), (1, 5, 5), (2, 30, 16)])
def test_any_shape_gives_finite_rows_that_cover_every_hit(shape):
    iq = 30 * Scene(HANN).noise(*shape)
    iq[0, 0] = 30
    result = Matched(2, 0.5).detect(iq)
    assert np.isfinite(result.targets).all(axis=None)
    listed = np.zeros_like(result.detected)
    for row in result.targets.itertuples():
        listed[row.frame, row.first_cell : row.last_cell + 1] = True
    assert listed.all()


@pytest.mark.parametrize("resolves", [True, False])
def test_an_empty_list_has_the_columns_and_types_of_a_full_one(resolves):
    empty, full = (Scene(BOXCAR).echo(30, 0.2, db).targets(resolves=resolves) for db in (-50, 20))
    assert empty.empty and empty.dtypes.equals(full.dtypes)
    assert ",".join(empty) == "frame,cell,doppler,statistic,position,snr_db,first_cell,last_cell"
