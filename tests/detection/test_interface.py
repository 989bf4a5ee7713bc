import numpy as np
import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.detection.catalogue import CLASSICAL
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target

NAMES = ["default", "ifcmd", *CLASSICAL]


def recording(frames=70, cells=3, seed=0):
    scene = Scene(["III"], [Target(1, 15, 15, start=frames - 3)], frames, cells, Radar())
    return scene.draw(torch.Generator().manual_seed(seed)).numpy()


@pytest.mark.parametrize("name", NAMES)
def test_blocks_give_the_whole_recordings_result_and_find_the_target(name):
    iq, detector = recording(), load_detector(name, pfa=1e-3)
    untouched = iq.copy()
    whole, stream = detector.detect(iq), detector.stream()
    blocks = [stream.push(block) for block in np.split(iq, [1, 1, 4, 25, 26, 47])]
    assert np.array_equal(iq, untouched)
    assert np.allclose(np.concatenate([b.statistic for b in blocks]), whole.statistic, 1e-3, 1e-2, equal_nan=True)
    assert whole.detected.dtype == bool and whole.detected.shape == (70, 3)
    assert not whole.detected[np.isnan(whole.statistic)].any()
    assert whole.detected[67, 1] and whole.doppler[67, 1] == pytest.approx(0.3, abs=1 / 32)


@pytest.mark.parametrize("name", NAMES)
def test_a_support_lets_the_first_frame_be_judged(name):
    result = load_detector(name, pfa=1e-3).detect(
        torch.from_numpy(recording()[-3:]), support=recording(seed=1)[:64, :1]
    )
    assert result.statistic.isfinite().all() and result.detected[0, 1]


@pytest.mark.parametrize("name", NAMES)
def test_silence_is_no_detection(name):
    iq = recording()
    iq[:, 0] = 0
    result = load_detector(name).detect(iq)
    assert not result.detected[:, 0].any() and np.isfinite(result.statistic[64:]).all()


def with_nan():
    iq = recording()
    iq[30, 2, 7] = np.nan
    return iq


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda detector: detector.detect(with_nan()), "frame 30, cell 2, pulse 7"),
        (lambda detector: detector.detect(recording()[0]), "shape"),
        (lambda detector: detector.detect(recording().real), "complex"),
        (lambda detector: detector.detect(recording()[:3]), "too few frames"),
        (lambda detector: detector.detect(recording()[:0]), "no frames"),
        (lambda detector: detector.detect(recording(), recording()[:2]), "too few frames"),
        (lambda detector: detector.detect(recording(), recording()[:, :2]), "support must have"),
        (lambda detector: detector.detect(recording()[..., :2]), "pulses"),
    ],
)
@pytest.mark.parametrize("name", ["default", "ifcmd", "glrt"])
def test_bad_input_names_its_cause(name, call, cause):
    with pytest.raises(InputError, match=cause):
        call(load_detector(name))


@pytest.mark.parametrize(
    "settings",
    [
        {"pfa": 0},
        {"pfa": 1},
        {"pfa": float("nan")},
        {"pfa": "low"},
        {"name": "cfra"},
        {"histroy": 3},
        {"device": "tpu"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        load_detector(**settings)


def test_a_file_that_is_no_model_is_refused(tmp_path):
    torch.save({"weights": 1}, tmp_path / "model.pt")
    for path, cause in ((tmp_path / "model.pt", "not a metaradar model"), (tmp_path, "no trained detector")):
        with pytest.raises(InputError, match=cause):
            load_detector(path)


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["default", *CLASSICAL])
def test_a_gpu_agrees_with_the_cpu_under_mixed_precision(name):
    iq = recording(cells=72)
    expected = load_detector(name, pfa=1e-2).detect(iq).statistic
    with torch.autocast("cuda"):
        found = load_detector(name, pfa=1e-2, device="cuda").detect(iq).statistic
    assert np.isclose(found, expected, 0.02, 0.1, equal_nan=True).mean() > 0.99
