"""The default detector on whole scenes, as a receiver delivers them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import linalg

from metaradar import load_detector
from metaradar.detection.default import arbitration, background, censor, range_filter, range_view, rise
from metaradar.detection.default.censor import Known, censored, views_of
from metaradar.detection.default.context import RangeContext, live_quantiles
from metaradar.dsp.doppler import doppler_grid, power, steering
from metaradar.dsp.range_correlation import ends_adjoin
from metaradar.dsp.windows import taper
from metaradar.evaluation.detection.holding import Truth
from metaradar.evaluation.detection.whole_scenes import benchmark_scene
from metaradar.networks import cell_model
from metaradar.simulation.clutter import Clutter, Lobe, named_clutter
from metaradar.simulation.draws import complex_normal
from metaradar.simulation.faults import Faults
from metaradar.simulation.radar import Radar
from metaradar.simulation.receiver import Receiver
from metaradar.simulation.scene import Scene
from metaradar.simulation.still import Building, Ground
from metaradar.simulation.targets import Target
from metaradar.simulation.texture import Texture

HANN, GROUND = Receiver("hann"), [Ground(cnr_db=35)]
SEA = Clutter([Lobe(30, 4, 1.5)], texture=Texture(0.7))
UNCRITICAL = {
    "LASTING_FRAMES",
    "ALIKE",
    "BEND",
    "CERTAIN",
    "DOUBTFUL_CELLS",
    "FLICKER",
    "LEAST_RATIO",
    "LOADING",
    "LOWER",
    "PLAUSIBLE",
}


def scene(targets, clutter="noise", **options):
    return Scene([clutter], targets, **{"frames": 60, "cells": 64} | options)


def faulty(**faults):
    return scene([Target(20, 12, 6)], still=GROUND, receiver=Receiver(faults=Faults(**faults)))


SCENES = {
    "a long, spread target from the start": scene(
        [Target(20.3, 8, 22, cells=8, spread_mps=1.5)], still=GROUND, receiver=HANN
    ),
    "a fast one that crosses cells": scene([Target(4.5, -15, 25, cells_per_frame=0.9)], still=GROUND, receiver=HANN),
    "two in one cell": scene([Target(30, 10, 12, start=20), Target(30, -17, 8, start=20)]),
    "a convoy": scene([Target(cell, 14, 15) for cell in (10, 17, 24, 31)], receiver=HANN),
    "a slow one beside a building": scene([Target(30, 2.5, 12)], still=[*GROUND, Building(cell=31, cnr_db=50)]),
    "90 dB between cells": scene([Target(30.4, 11.3, 90)], receiver=Receiver("hamming", 3)),
    "a spread one beside spiky clutter": scene([Target(30, -12, -15, spread_mps=1)], SEA),
    "16 pulses": scene([Target(30, 14, 15, spread_mps=1)], still=GROUND, receiver=HANN, radar=Radar(16)),
    "12 cells": scene([Target(5, 14, 15)], still=GROUND, receiver=HANN, cells=12),
    "interference": faulty(interference=0.02, interference_db=30),
    "lost pulses and frames": faulty(lost_pulses=0.01, lost_frames=0.03),
    "a step of gain and phase": faulty(gain_step_db=-18, phase_step_deg=130),
    "a taper": faulty(pulse_window="hamming"),
    "dead cells": faulty(dead_cells=(24, 55)),
}


@pytest.mark.parametrize("name", SCENES)
def test_each_target_is_listed_and_little_else(name):
    check_listing(SCENES[name])


@pytest.mark.parametrize("factor", [2 / 3, 3 / 2])
def test_the_constants_outside_tuning_need_no_exact_value(factor, monkeypatch):
    for module in (arbitration, background, censor, cell_model, range_filter, range_view, rise):
        for name in UNCRITICAL & vars(module).keys():
            value = getattr(module, name)
            monkeypatch.setattr(module, name, type(value)(value * factor))
    for made in list(SCENES.values())[::2]:
        check_listing(made)


def check_listing(made):
    iq = made.draw(torch.Generator().manual_seed(1))
    rows = load_detector(pfa=1e-4).detect(iq).targets.query("frame >= 10")
    stray, live = np.ones(len(rows), bool), iq.bool().any((1, 2)).nonzero()[:, 0].numpy()
    for target in made.targets:
        step = made.receiver.oversampling
        centre = target.cell + (target.cells - 1) / 2 * step + target.cells_per_frame * (rows.frame - target.start)
        width = 1.5 / made.radar.pulses + 3 * made.radar.doppler(target.spread_mps)
        near = abs(rows.position - centre) <= (target.cells / 2 + 1) * step
        near &= abs(rows.doppler - made.radar.doppler(target.velocity_mps)) <= width
        assert np.isin(live[live >= target.start + 10], rows.frame[near]).mean() >= 0.9
        stray &= ~near
    assert stray.sum() <= 4


@pytest.mark.parametrize("receiver", [HANN, Receiver("blackmanharris", 3), Receiver("boxcar", 2)])
def test_a_range_response_does_not_raise_the_pfa(receiver):
    iq = scene([], "III", frames=150, cells=96, receiver=receiver).draw(torch.Generator().manual_seed(0))
    assert 0.5e-2 < load_detector(pfa=1e-2).detect(iq).detected.float().mean() < 2e-2


@pytest.mark.parametrize("faults", [Faults(lost_samples=0.004), Faults(pulse_window="tukey:0.5")])
def test_a_fault_behind_a_range_response_does_not_raise_the_pfa(faults):
    made = scene([], Clutter([Lobe(55, 5, 0.5)]), frames=60, receiver=Receiver("hann", 2, faults=faults))
    iq = made.draw(torch.Generator().manual_seed(0))
    assert load_detector(pfa=1e-4).detect(iq).detected[5:].sum() <= 3


def compressed_by_fft(window, oversampling, targets=()):
    """Noise, and clutter in the far half of a range whose ends adjoin."""
    generator = torch.Generator().manual_seed(3)
    iq = scene(list(targets), frames=30, cells=96).draw(generator)
    iq[:, 48:] = scene([], Clutter([Lobe(30, 4, 1)]), frames=30, cells=48).draw(generator)
    return torch.fft.fft(torch.fft.ifft(iq, dim=1) * taper(window, 96).float()[:, None], 96 * oversampling, dim=1)


@pytest.mark.parametrize(("window", "oversampling"), [("hann", 1), ("blackman", 1), ("hamming", 3)])
@pytest.mark.parametrize("supported", [False, True])
def test_clutter_that_wraps_round_the_range_is_no_target(window, oversampling, supported):
    iq = compressed_by_fft(window, oversampling)
    detected = load_detector(pfa=1e-5).detect(iq[10:], support=iq[:10] if supported else None).detected
    assert detected[:, : 4 * oversampling].any(1).sum() <= 1


def test_a_target_in_the_first_cell_of_such_a_range_is_listed_once():
    rows = load_detector(pfa=1e-5).detect(compressed_by_fft("hann", 1, [Target(0, -12, 20)])).targets
    assert rows.frame.tolist() == list(range(30)) and (rows.position.abs() < 0.3).all()


def test_the_ends_adjoin_only_if_the_range_is_whole():
    iq = compressed_by_fft("hann", 1).transpose(0, 1)
    assert ends_adjoin(iq[:, :5]) and ends_adjoin(iq.roll(20, 0)[:, :5])
    assert not any(ends_adjoin(iq[first : first + 40, :5]) for first in range(56))
    assert not ends_adjoin(0 * iq)


@pytest.mark.parametrize(("cells", "stride"), [(200, 3), (30, 1), (40, 2)])
def test_a_circular_context_is_the_same_around_every_cell(cells, stride):
    context, cell = RangeContext(cells, stride, 24, circular=True), torch.arange(cells)
    references = context.references(cell >= 0, cell >= 0, 25)
    for near in (context.windows(cell).flatten(1), context.beside(cell, (1, 4)).flatten(1), references):
        assert torch.equal(near, (near[0] + cell[:, None]) % cells)
    assert references.sort().values.diff().min() > 0 and context.distance(references, cell[:, None]).min() > 2


@pytest.mark.parametrize("modulation", ["vibration", "ripple", "phase noise"])
def test_a_modulation_of_all_still_echoes_is_no_target(modulation):
    generator, buildings = torch.Generator().manual_seed(2), {8: 62, 23: 70, 41: 58, 55: 66}
    still = [*GROUND, *(Building(cell=cell, cnr_db=db) for cell, db in buildings.items())]
    iq = scene([Target(41, -14, 6)], still=still, receiver=HANN, frames=40).draw(generator)
    wave = torch.sin(0.6 * torch.arange(40 * 32))
    walk = 0.003 * torch.randn(40 * 32, generator=generator).cumsum(0)
    log_gain = {"vibration": 0.04j * wave, "ripple": 0.01 * wave, "phase noise": 1j * walk}[modulation]
    rows = load_detector(pfa=1e-4).detect(iq * log_gain.exp().view(40, 1, 32)).targets.query("frame >= 10")
    own = (abs(rows.position - 41) < 2) & (abs(rows.doppler - Radar().doppler(-14)) < 1 / 32)
    assert rows.frame[own].nunique() >= 27 and (~own).sum() <= 5


@pytest.mark.parametrize("cells", [(23,), (23, 41)])
def test_a_weak_line_beside_one_or_two_buildings_is_a_target(cells):
    still = [*GROUND, *(Building(cell=cell, cnr_db=55) for cell in (8, 23, 41, 55))]
    made = scene([Target(cell, 7, 15) for cell in cells], still=still, receiver=HANN)
    check_listing(made)


@pytest.mark.parametrize("pulses", [128, 256])
@pytest.mark.parametrize("clutter", ["II", "IV"])
def test_in_long_frames_the_censor_holds_the_target_and_not_the_clutter(pulses, clutter):
    made = scene([Target(10, -20, -30)], clutter, frames=6, cells=24, radar=Radar(pulses))
    stream = load_detector().stream()
    stream.push(made.draw(torch.Generator().manual_seed(2)))
    assert stream.background.holding[10] and stream.background.holding.sum() <= 3


@pytest.mark.parametrize(
    ("lobe", "pulses"),
    [(Lobe(34, 10.2, 0.03), 8), (Lobe(30, 37.7, 0.02), 8), (Lobe(55, 15.1, 0.04), 8)]
    + [(Lobe(80, 0, 1.5), pulses) for pulses in (8, 32)],
)
def test_even_clutter_stays_in_the_history_however_narrow_or_loud(lobe, pulses):
    iq = scene([], Clutter([lobe]), frames=100, cells=32, radar=Radar(pulses)).draw(torch.Generator().manual_seed(0))
    stream = load_detector(pfa=1e-4).stream()
    assert stream.push(iq).detected.sum() <= 3 and stream.background.holding.float().mean() < 0.5


def test_the_crests_of_a_regular_swell_are_clutter_and_a_boat_among_them_is_not():
    frames, cells, generator = 60, 96, torch.Generator().manual_seed(0)
    height = (2 * torch.pi * (torch.arange(cells) / 17 + torch.arange(frames)[:, None] / 200)).cos()
    speckle = Clutter([Lobe(60, 0, 1.0)]).draw(Radar(), generator, 1, frames, cells)[0] / 1e3
    iq = speckle * (20 * (0.7 * height).exp())[..., None] * steering(0.05 + 0.015 * height, 32)
    iq += complex_normal(generator, frames, cells, 32)
    iq[30:, 40] += 100 * steering(torch.tensor(0.1), 32)
    detected = load_detector(pfa=1e-3).detect(iq).detected.float()
    assert detected[35:, 40].mean() > 0.9 and detected[10:, 45:].mean() < 3e-3


def test_clutter_that_keeps_drifting_is_not_held_as_targets():
    clutter = replace(named_clutter("III"), drift_db=0.03, drift_mps=0.005)
    stream = load_detector().stream()
    stream.push(scene([], clutter, frames=500, cells=400).draw(torch.Generator().manual_seed(0)))
    assert stream.background.holding.float().mean() < 0.02


def test_a_still_echo_is_clutter_from_the_start_and_a_target_if_it_arrives():
    iq = scene([Target(40, 0, 20, start=30)], still=[Building(cell=20, cnr_db=50)]).draw(
        torch.Generator().manual_seed(0)
    )
    detected = load_detector(pfa=1e-5).detect(iq).detected
    assert not detected[:, 19:22].any() and detected[30:, 40].float().mean() > 0.9


def test_a_still_echo_that_drifts_is_clutter_from_the_first_frame():
    generator, iq = (
        torch.Generator().manual_seed(1),
        scene([], frames=5, cells=96).draw(torch.Generator().manual_seed(0)),
    )
    drift = 0.02 * torch.randn(5, 4, 1, generator=generator) * torch.linspace(-1, 1, 32)
    iq[:, 10::24] += 300 * (1j * drift).exp()
    assert not load_detector(pfa=1e-4).detect(iq).detected.any()


def test_a_wall_stays_steady_in_the_history_of_a_cell_that_holds_a_slow_target():
    made = scene([Target(30, 1, 25, start=30)], still=[Building(cell=30, cnr_db=30)], frames=41)
    stream = load_detector().stream()
    stream.push(iq := made.draw(torch.Generator().manual_seed(0)))
    kept, wall = stream.background.blocks[-1][30].mean(1), iq[:30, 30].mean()
    assert stream.background.holding[30] and ((kept - wall).abs() < 0.2 * wall.abs()).all()


def test_cells_that_share_a_history_keep_their_own_noise():
    iq = scene([], frames=200, cells=48, still=GROUND).draw(torch.Generator().manual_seed(0))
    iq[:, 2::6] *= 1.3
    assert load_detector(pfa=1e-2).detect(iq).detected[50:, 2::6].float().mean() < 2.5e-2


@pytest.mark.parametrize("frames", [1, 3])
def test_a_short_file_is_judged_from_its_range(frames):
    targets = [Target(30, 10, 15), Target(30, -17, 15), Target(40, 10, 15)]
    made = scene(targets, frames=frames, cells=96, still=[*GROUND, Building(cell=70, cnr_db=55)], receiver=HANN)
    result = load_detector(pfa=1e-4).detect(made.draw(torch.Generator().manual_seed(0)))
    assert result.statistic.isfinite().all()
    listed = result.targets.query("frame == 0")[["cell", "doppler"]].to_numpy()
    np.testing.assert_allclose(listed, [[30, -0.34], [30, 0.2], [40, 0.2]], atol=0.01)


def test_a_recording_may_start_in_silence():
    iq = scene([Target(20, 12, 10)], still=GROUND).draw(torch.Generator().manual_seed(0))
    late = load_detector().detect(torch.cat([0 * iq[:7], iq]))
    assert torch.allclose(late.statistic[7:], load_detector().detect(iq).statistic, 1e-3, 1e-3)
    assert not late.detected[:7].any()


def test_censoring_leaves_the_clutters_covariance():
    clutter, generator = named_clutter("IV"), torch.Generator().manual_seed(0)
    stream = load_detector().stream(clutter.draw(Radar(), generator, 1, 100, 24)[0])
    stream.push(clutter.draw(Radar(), generator, 1, 1, 24)[0])
    filters, cells = stream.background.filters, torch.arange(24)
    clean = clutter.draw(Radar(), generator, 1, 50, 24)[0].transpose(0, 1)
    frames = clean + 3e4 * steering(torch.tensor(0.2137).double(), 32).to(clean.dtype)
    marked = ((doppler_grid(64) - 0.2137).abs() < 0.05).expand(24, -1)
    views, apart = views_of(filters, frames, power(frames @ filters.bank), cells >= 0), RangeContext(24, 1, 1000)
    found, cleaned, _ = censored(
        stream.censor, filters, frames, views, cells, apart, Known(marked, marked & False, False), 0, 0
    )

    assert torch.equal(found, cells)
    samples = cleaned.flatten(0, 1).cdouble().numpy()
    ratios = linalg.eigvalsh(samples.T @ samples.conj() / len(samples), clutter.covariance(Radar()) + torch.eye(32))
    # Marchenko and Pastur's bounds for 1,200 true samples are 0.70 and 1.35.
    assert 0.6 < ratios[0] < ratios[-1] < 1.6


def test_quantiles_leave_out_dead_cells_as_numpy_does():
    values = torch.randn(50, 24, generator=torch.Generator().manual_seed(0))
    values[values > 0.8] = torch.nan
    found = live_quantiles(values, (0.85,))
    assert (found[:, 0].numpy() == np.nanquantile(values, 0.85, axis=1, method="nearest")).mean() > 0.9


@pytest.mark.parametrize("stride", [1, 2, 5])
def test_references_are_live_independent_and_clear_of_the_cell(stride):
    live = torch.arange(200) % 50 < 40
    references = RangeContext(200, stride, 24).references(live, live, 25)
    assert references.shape == (160, 25) and live[references].all()
    assert (references - live.nonzero()).abs().min() > 2 and references.sort().values.diff().min() >= stride


@pytest.mark.parametrize("receiver", [Receiver(), HANN])
@pytest.mark.parametrize("gap", [0, 1, 2])
def test_a_weak_target_is_listed_beside_a_strong_one_three_doppler_bins_away(receiver, gap):
    made = scene([Target(20, 10, 35), Target(20 + gap, 15, 5)], frames=15, cells=48, receiver=receiver)
    rows = load_detector(pfa=1e-4).detect(made.draw(torch.Generator().manual_seed(0))).targets.query("frame >= 5")
    assert rows.frame[abs(rows.doppler - made.radar.doppler(15)) < 0.03].nunique() >= 9


def with_rain(start, frames=50, texture=None):
    """Noise in 96 cells, and from frame `start` clutter in cells 20 to 69."""
    iq, rain = (
        scene([], each, frames=frames, cells=96).draw(torch.Generator().manual_seed(seed))
        for seed, each in enumerate(["noise", Clutter([Lobe(35, 6, 0.5)], texture=texture)])
    )
    iq[start:, 20:70] = rain[start:, 20:70]
    return iq


@pytest.mark.parametrize("start", [12, 27])
def test_cells_that_wait_for_a_new_model_do_not_alarm_when_rain_begins(start):
    detected = load_detector(pfa=1e-4).detect(with_rain(start, start + 70)).detected
    # The cells at its edges look like a target until the rain has lasted.
    assert detected[:, 26:64].sum() <= 2 and detected.sum() <= 15 and detected[start + 40 :].sum() <= 2


def test_spiky_rain_is_not_kept_as_a_target():
    stream = load_detector(pfa=1e-4).stream()
    stream.push(with_rain(27, 110, Texture(1.5, frames=5)))
    assert stream.background.holding.sum() < 8


@pytest.mark.parametrize("start", [0, 12])
def test_a_target_is_held_a_few_cells_from_stronger_rain_of_its_own_doppler(start):
    iq = with_rain(start)
    iq[20:, 75] += 2 * steering(torch.tensor(Radar().doppler(6)).double(), 32).to(iq.dtype)
    assert load_detector(pfa=1e-4).detect(iq).detected[20:, 75].float().mean() > 0.9


def test_a_walkers_weak_echoes_do_not_join_it_to_a_point_in_its_cell():
    made = benchmark_scene(11_000_492, 40, 128, 64)
    truth, result = Truth(made), load_detector(pfa=1e-3).detect(made.iq.numpy())
    assert truth.found_share(truth.best_statistic(result), 3)[1] >= 0.9
