from dataclasses import replace

import pytest
import torch

from metaradar import load_detector
from metaradar.detection.default.evidence import pooled
from metaradar.detection.default.tail_slope import TailSlope
from metaradar.detection.tuning import Tuning
from metaradar.dsp.doppler import steering, wrap
from metaradar.evaluation.detection.floor import Floor
from metaradar.evaluation.detection.monte_carlo import Case, TargetTrials, count_false_alarms, needed_scnr_db
from metaradar.evaluation.section import Context
from metaradar.networks.siamese import look
from metaradar.simulation.clutter import background_power, named_clutter
from metaradar.simulation.radar import Radar
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture
from metaradar.simulation.trials import draw_trials


def draw(clutter, frames, cells, targets=(), seed=0, pulses=32):
    return Scene([clutter], targets, frames, cells, Radar(pulses)).draw(torch.Generator().manual_seed(seed))


def alarms(iq, pfa=1e-4, **options):
    return load_detector(pfa=pfa, **options).detect(iq).detected.float()


@pytest.mark.parametrize(("name", "doppler"), [("II", 0.25), ("III", 0.0), ("IV", -0.22)])
def test_close_to_the_floor_and_never_beyond_it(name, doppler):
    case, detector = Case(name, named_clutter(name)), load_detector(pfa=1e-6)
    trials, floor = TargetTrials({"": detector}, case, 1500, Context()), Floor(case.clutter, case.radar)
    searched = floor.scnr_db(doppler, 1e-6)
    needed, _ = needed_scnr_db(lambda db: trials.pd("", detector.threshold, doppler, db), searched)
    assert floor.scnr_db(doppler, 1e-6, searched=False) < needed < searched + 1.75


@pytest.mark.parametrize(
    ("name", "changes", "pulses"),
    [("I", {}, 32), ("III", {}, 32), ("noise", {}, 64), ("II", {}, 8), ("IV", {"texture": Texture(1)}, 32)],
)
def test_holds_its_pfa(name, changes, pulses):
    case = Case(name, named_clutter(name, **changes), Radar(pulses))
    assert 0.5e-2 < count_false_alarms({"": load_detector(pfa=1e-2)}, case, 1e4, Context(), 50)[""].pfa()[0] < 2e-2


@pytest.mark.parametrize("changes", [{}, {"frame_correlation": 0.9}, {"texture": Texture(1)}])
def test_a_trial_scores_what_detect_gives(changes):
    trials = draw_trials(named_clutter("II", **changes), Radar(), torch.Generator().manual_seed(0), 3, 5, spacing=8)
    detector, echo = load_detector(pfa=1e-2), torch.zeros_like(trials.tests)
    echo[:, :, 1] = 3 * steering(torch.tensor(-0.2), 32)
    with_target = trials.recording.clone()
    with_target[27, trials.cell] += echo[:, 2, 1]
    with torch.no_grad():
        quiet, loud = map(detector.prepare(trials), (None, echo))
    assert torch.allclose(quiet, detector.detect(trials.recording).statistic[25:, trials.cell].T, atol=1e-3)
    assert torch.allclose(loud[:, 2], detector.detect(with_target).statistic[27, trials.cell], 1e-3)


@pytest.mark.parametrize("cells", [1, 40])
def test_the_statistic_does_not_depend_on_the_pfa(cells):
    iq = draw(named_clutter("III", texture=Texture(1)), 60, cells, [Target(0, 10, -30, start=30)])
    first, second = (load_detector(pfa=pfa).detect(iq).statistic[5:] for pfa in (1e-2, 1e-8))
    assert torch.equal(first, second)


@pytest.mark.parametrize("cells", [32, 33, 200])
def test_as_many_cells_are_modelled_in_any_clutter(cells, monkeypatch):
    counts, modelled = [], []
    for changes in ({}, {"texture": Texture(0.5, frames=5)}, {"drift_db": 0.1}):
        iq, stream = draw(named_clutter("III", **changes), 51, cells), load_detector().stream()
        stream.push(iq[:26])
        monkeypatch.setattr(stream.background, "_model", lambda wanted, *_: modelled.append(int(wanted.sum())))
        stream.push(iq[26:])
        counts.append(max(modelled))
        modelled.clear()
    assert counts == [16] * 3


@pytest.mark.parametrize("factor", [1e-6, 1e6, -0.6 + 0.8j])
def test_gain_and_phase_change_nothing(factor):
    iq, detector = draw("IV", 50, 12, [Target(5, 3, -30, start=30)]), load_detector(pfa=1e-3)
    plain, scaled = detector.detect(iq), detector.detect(iq * factor)
    assert torch.equal(plain.detected, scaled.detected)
    assert torch.allclose(plain.statistic[5:], scaled.statistic[5:], 1e-2, 2e-2)


def test_a_doppler_shift_moves_only_the_doppler_of_a_peak():
    iq, detector = draw("I", 40, 12, [Target(5, 3, -40, start=35)]), load_detector(pfa=1e-3)
    plain, shifted = detector.detect(iq), detector.detect(iq * steering(torch.tensor(0.3137).double(), 32))
    # The rest keep the statistic of the bank, whose Dopplers are fixed.
    peaks = (plain.statistic[5:] > 1.5) & (plain.statistic[5:] < 6)
    assert peaks.sum() > 5 and (plain.statistic - shifted.statistic)[5:][peaks].abs().quantile(0.8) < 0.1
    assert shifted.detected[35:, 5].all()
    assert shifted.doppler[35, 5] - plain.doppler[35, 5] == pytest.approx(0.3137, abs=1e-3)


@pytest.mark.parametrize("clutter", ["I", "III", named_clutter("II", texture=Texture(0.5))])
def test_strong_targets_are_found_with_their_doppler_to_a_tenth_of_a_bin(clutter):
    iq, doppler = draw(clutter, 26, 256), torch.linspace(-0.499, 0.499, 64)
    iq[25, ::4] += 1e5 * steering(doppler, 32)
    result = load_detector().detect(iq)
    assert result.detected[25, ::4].all() and result.detected[25].sum() <= 65
    assert wrap(result.doppler[25, ::4] - doppler).abs().max() < 0.1 / 32


@pytest.mark.parametrize("doppler", [0.0003, 0.002])
def test_a_target_beside_a_narrow_line_is_found_at_any_strength(doppler):
    case = Case("I", named_clutter("I"))
    trials = TargetTrials({"": load_detector()}, case, 100, Context())
    floor_db = Floor(case.clutter, case.radar).scnr_db(doppler, 1e-6)
    assert min(trials.pd("", 6, doppler, floor_db + extra_db)[0] for extra_db in (4, 8, 15, 30, 60)) > 0.95


def test_the_screen_loses_almost_no_detection():
    case = Case("III", named_clutter("III"))
    detectors = {screen: load_detector(pfa=1e-4, screen=screen, correct=False) for screen in (True, False)}
    trials = TargetTrials(detectors, case, 500, Context())
    screened, full = (trials.pd(screen, 4, 0.024, 5)[0] for screen in detectors)
    assert 0.25 < full < 0.95 and screened == pytest.approx(full, rel=0.02)


def test_later_frames_change_nothing_before_them():
    iq, detector = draw("II", 70, 40, [Target(20, 5, -20)]), load_detector(pfa=1e-4)
    assert torch.allclose(detector.detect(iq).statistic[5:48], detector.detect(iq[:48]).statistic[5:], 1e-3, 1e-2)


@pytest.mark.parametrize(("cells", "start", "velocity_mps"), [(1, 30, 1), (40, 30, 1), (40, 0, 1), (40, 30, 0)])
def test_a_target_that_stays_is_not_learned(cells, start, velocity_mps):
    found = alarms(draw("III", 260, cells, [Target(cells // 2, velocity_mps, 12, start=start, stop=230)]))
    assert found[180:230, cells // 2].mean() > 0.9
    assert found[230:].sum() <= 2


def test_a_support_reveals_a_target_that_was_always_there():
    iq = draw("III", 150, 1, [Target(0, 1, 12)])
    assert alarms(iq)[100:].mean() < 0.1
    assert load_detector(pfa=1e-4).detect(iq, draw("III", 2100, 1, seed=1)).detected[100:].float().mean() > 0.9


@pytest.mark.parametrize("name", ["I", "II", "III"])
def test_a_wide_step_is_clutter(name):
    clutter = named_clutter(name)
    iq = draw(clutter, 200, 48)
    iq[60:, 10:30] = draw(
        replace(clutter, lobes=[replace(clutter.lobes[0], cnr_db=clutter.lobes[0].cnr_db + 10)]), 140, 20
    )
    assert alarms(iq)[110:].sum() <= 3


def test_a_swelling_support_serves_until_the_clutter_leaves_its_levels():
    swelling = named_clutter("III", texture=Texture(1, frames=30))
    stream = load_detector(pfa=1e-4).stream(draw(swelling, 600, 1, seed=1))
    assert stream.push(draw(swelling, 100, 1, [Target(0, 1, 20)])).detected.float().mean() > 0.8
    assert stream.push(draw("IV", 150, 1)).detected[100:].sum() <= 1
    assert not stream.background.supported.any()


@pytest.mark.parametrize("frames", [0, 5, 30])
def test_spiky_clutter_holds_its_pfa_however_long_the_texture_lasts(frames):
    statistic = load_detector().detect(draw(named_clutter("IV", texture=Texture(1, frames=frames)), 200, 80)).statistic
    assert 0.5e-2 < (statistic[25:] > 2).float().mean() < 2e-2
    assert (statistic[25:] > 4).sum() <= 8


def test_drift_is_followed():
    assert alarms(draw(named_clutter("III", drift_db=0.03, drift_mps=0.005), 300, 48), pfa=1e-3)[25:].mean() < 3e-3


@pytest.mark.parametrize("rail", [20, 90])
def test_a_target_that_clips_the_converter_is_still_found_at_its_doppler(rail):
    iq = torch.randn(20, 24, 32, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
    iq[10:, 12] += 100 * torch.exp(2j * torch.pi * 0.21 * torch.arange(32))
    torch.view_as_real(iq).clamp_(-rail, rail)
    result = load_detector().detect(iq)
    assert result.detected[10:, 12].all() and (result.doppler[10:, 12] - 0.21).abs().max() < 0.01


def test_lost_frames_make_neither_the_past_nor_the_cells_around_look_calm():
    iq, stream = draw("III", 31, 24), load_detector().stream()
    iq[26:29] = 0
    stream.push(iq)
    assert stream.background.recent.mean() == pytest.approx(1, abs=0.15)
    model = stream.background.filters.model
    bands = look(model, model.whiten(iq[25:30].transpose(0, 1)), torch.full((24, 1), 0.3)).bands
    assert bands[:, 0, 1, 1].mean() == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("doppler", [13.5 / 64, 14.5 / 64])
def test_a_weak_target_between_two_filters_beside_a_narrow_line_passes_the_screen(doppler):
    clutter, radar = named_clutter("II"), Radar()
    iq, stream = draw(clutter, 50, 32), load_detector(pfa=1e-4).stream()
    snr = background_power(clutter, radar) * 10 ** ((Floor(clutter, radar).scnr_db(doppler, 1e-4) + 1.5) / 10)
    echo = torch.zeros_like(iq[25:])
    echo[:, 4::8] = snr**0.5 * torch.exp(2j * torch.pi * doppler * torch.arange(32))
    stream.push(iq[:25])
    assert (stream.trial(iq[25:])(echo)[:, 4::8] > 4).float().mean() > 0.75


def test_a_pair_of_cells_has_no_more_evidence_than_both_together():
    generator = torch.Generator().manual_seed(0)
    evidence, doppler = 3 * torch.randn(200, 50, generator=generator), torch.rand(200, 50, generator=generator)
    beside = torch.nn.functional.max_pool1d(evidence.T, 3, 1, 1).T.clamp(min=0)
    assert (pooled(evidence, doppler, 1, 32, Tuning()) <= evidence.clamp(min=0) + beside).all()


@pytest.mark.parametrize("fault", ["dropout", "partial dropout", "clipping", "cell wakes", "cell dies"])
def test_receiver_faults_raise_no_flood(fault):
    iq = draw("III", 120, 40)
    if fault == "dropout":
        iq[40:70] = 0
    elif fault == "partial dropout":
        iq[40:100:13, :, 10:20] = 0
    elif fault == "clipping":
        torch.view_as_real(iq).clamp_(-2000, 2000)
    else:
        iq[slice(0, 52) if fault == "cell wakes" else slice(52, None), ::3] = 0
    result = load_detector(pfa=1e-4).detect(iq)
    assert result.statistic[5:].isfinite().all() and result.detected.sum() <= 10


def test_the_tail_slope_restores_a_heavy_tail_and_leaves_a_right_one():
    statistic = -(-torch.rand(200, 500, generator=torch.Generator().manual_seed(0)).log()).log10()
    heavy, right = TailSlope(Tuning()), TailSlope(Tuning())
    for block in statistic.split(5, 1):
        heavy.count(1.5 * heavy.value * block)
        right.count(right.value * block)
    assert (heavy.value, right.value) == pytest.approx((1 / 1.5, 1), abs=0.03)
