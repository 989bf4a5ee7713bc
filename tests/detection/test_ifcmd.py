import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.evaluation.detection.monte_carlo import Case, count_false_alarms
from metaradar.evaluation.section import Context
from metaradar.simulation.clutter import named_clutter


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
    case = Case("III", named_clutter("III"))
    assert min(detector.real_pfa(), count_false_alarms({"": detector}, case, 2e4, Context(), 20)[""].pfa()[0]) > 5e-4


def test_more_pulses_than_dft_points_are_refused():
    with pytest.raises(InputError, match="at most 32 pulses"):
        load_detector("ifcmd").detect(torch.ones(30, 1, 64, dtype=torch.complex64))
