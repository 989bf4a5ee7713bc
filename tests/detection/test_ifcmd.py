import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene


@pytest.mark.parametrize("name", ["I", "II", "III", "IV"])
def test_the_tail_threshold_holds_its_pfa(name):
    detector = load_detector("ifcmd", pfa=1e-2, draws=4096)
    assert (
        0.5e-2
        < count_false_alarms({"": detector}, Case(name, named_clutter(name)), 4e4, Context(), 40)[""].pfa()[0]
        < 2e-2
    )


def test_the_gaussian_threshold_says_what_it_really_gave():
    detector = load_detector("ifcmd", pfa=1e-4, threshold="gaussian")
    with pytest.warns(UserWarning, match="does not hold its Pfa"):
        detector.stream()
    assert detector.real_pfa() > 5e-4


def test_more_pulses_than_dft_points_are_refused():
    with pytest.raises(InputError, match="at most 32 pulses"):
        load_detector("ifcmd").detect(torch.ones(30, 1, 64, dtype=torch.complex64))


def test_the_pfa_holds_behind_a_window_while_cells_die_and_wake():
    scene = Scene(["III"], frames=240, cells=18, receiver=Receiver("hamming", 2))
    iq = scene.draw(torch.Generator().manual_seed(0))
    iq[::9], iq[60:, 4:8], iq[:60, 12:14], iq[5::20, :, 7] = 0, 0, 0, 0
    stream = load_detector("ifcmd", pfa=3e-2, draws=2048).stream()
    result = stream.push(iq)
    judged = result.statistic.isfinite() & (iq != 0).any(2)
    assert stream.stride > 2 and judged[100, 12] and not judged[80, 12]
    assert 0.5 < result.detected.sum() / judged.sum() / 3e-2 < 2
