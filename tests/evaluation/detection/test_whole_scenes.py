from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from metaradar.errors import InputError
from metaradar.evaluation.detection.holding import Truth, equal_pfa_threshold
from metaradar.evaluation.detection.whole_scenes import WholeScenes, benchmark_scene
from metaradar.evaluation.section import Context

SIZES = {"frames": 30, "most_cells": 80, "most_pulses": 24}
CFAR = {"name": "ca_cfar"}


def listing(rows, shape):
    """A result with no hits of its own, so that only its list counts."""
    nothing = np.zeros(shape)
    return SimpleNamespace(detected=nothing > 0, statistic=nothing, doppler=nothing, targets=rows)


def test_the_threshold_lets_the_asked_share_through():
    quiet = np.random.default_rng(0).permutation(2500)
    assert (quiet > equal_pfa_threshold(quiet, 1e-2)).sum() == 25
    assert (quiet > equal_pfa_threshold(quiet, 1e-4)).sum() == 0


def test_a_list_made_from_the_truth_holds_every_target_and_one_at_other_dopplers_none():
    scenes = (benchmark_scene(seed, **SIZES) for seed in range(100))
    scene = next(each for each in scenes if each.target_kind == ("point",) and Truth(each).scorable.all())
    truth, frame = Truth(scene), scene.target_present[0].nonzero()[:, 0].numpy()
    position = truth.position[0, frame]
    rows = pd.DataFrame({"frame": frame, "cell": position.round(), "doppler": truth.doppler[0, frame]})
    rows = rows.assign(statistic=5.0, position=position + 0.25)
    best = truth.best_statistic(listing(rows, truth.live.shape))
    assert (truth.found_share(best, 4), truth.found_share(best, 6)) == (1, 0)
    assert not truth.scored[0, : frame[10]].any()
    assert truth.range_error(rows)[truth.scored] == pytest.approx(0.25, abs=1e-4)
    elsewhere = truth.best_statistic(listing(rows.assign(doppler=rows.doppler + 0.5), truth.live.shape))
    assert truth.found_share(elsewhere, 4) == 0


def test_a_detector_holds_its_own_targets_and_a_blind_one_loses_them_by_name():
    same = WholeScenes({"a": CFAR, "b": CFAR}, 16, **SIZES).run(Context())
    assert same.metrics["scenes/a/held_of_b_at_asked_pfa"] == 1 and same.tables["scenes_lost"].empty
    blind = WholeScenes({"a": CFAR | {"doppler": 0.0}, "b": CFAR}, 16, **SIZES).run(Context())
    held, lost = blind.tables["scenes_held"], blind.tables["scenes_lost"]
    assert len(lost) == (held.rival_holds - held.both).sum() > 0
    fewer = WholeScenes({"a": CFAR | {"doppler": 0.0}, "b": CFAR}, 16, only_held=True, **SIZES).run(Context()).tables
    assert len(fewer["scenes_by_scene"]) < 32 and fewer["scenes_held"].share[0] == held.share[0]
    row = lost.iloc[0]
    assert benchmark_scene(int(row.scene_seed), **SIZES).target_snr_db[row.target] == row.snr_db


@pytest.mark.parametrize("kind", ["sea", "swell"])
def test_every_scene_is_on_the_water_asked_for(kind):
    scenes = WholeScenes({"a": CFAR}, 12, **{kind: True}, **SIZES).run(Context()).tables["scenes_by_scene"]
    assert set(scenes.background) <= {kind, "patch"} and (scenes.background == kind).sum() > 6


def test_ranks_share_out_the_scenes_and_seeds_share_none():
    benchmark, parts = WholeScenes({"a": CFAR}, 4, **SIZES), []

    def gather(part):
        parts.append(part)
        return parts

    whole = benchmark.run(Context()).tables["scenes_by_scene"]
    for rank in (1, 0):
        split = benchmark.run(replace(Context(), rank=rank, world_size=2, gather=gather)).tables["scenes_by_scene"]
    pd.testing.assert_frame_equal(split, whole)
    assert not set(benchmark.run(Context(seed=1)).tables["scenes_by_scene"].scene_seed) & set(whole.scene_seed)


@pytest.mark.parametrize("settings", [{"scenes": 0}, {"frames": 5}, {"most_cells": 4}, {"asked": 0.1}])
def test_bad_sizes_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        WholeScenes({"a": CFAR}, **settings)


def test_the_experiment_runs_at_toy_sizes(cli):
    cli("evaluate", "experiment=scenes", "debug=tiny", "limits.scenes=3", "hydra.run.dir=run")
    assert "scenes/default/pfa_ratio_at_0.001" in cli.metrics("run")
    assert len(pd.read_csv("run/tables/scenes_by_scene.csv")) == 9
