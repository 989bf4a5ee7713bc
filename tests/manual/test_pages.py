"""Every command and snippet in the manual is run, and what its page promises is checked."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf
from pages import PAGES, ROOT, blocks_of, first_job

from metaradar import load_recognizer
from metaradar.detection.weights import load_network

WITH_OWN_TEST = re.findall(r'blocks_of\("([\w.-]+)"\)', Path(__file__).read_text(encoding="utf-8"))
WITH_OWN_TEST += ["tutorial-vehicles.md"]  # in tests/groups, since it needs a real training
RESULTS = [page for page in PAGES if page.startswith(("results-", "reproduction-"))]


def reports(reader):
    return [Path(path) for printed in reader.printed.values() for path in re.findall("Report: (.+)", printed)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page) and page not in WITH_OWN_TEST + RESULTS])
def test_a_page_runs(reader, page):
    reader.follow(blocks_of(page))
    assert all(path.is_file() for path in reports(reader))


def independent_parts(page):
    """A page's blocks, parted before each one that needs no earlier run."""
    parts = []
    for language, code in blocks_of(page):
        needed = re.findall(r'(?:model_dir=|start_from=|\[")(outputs/\w+)', code)
        if set(needed) <= set(re.findall(r"\.dir=(\S+)", code)):
            parts.append([])
        parts[-1].append((language, first_job(code)))
    return [pytest.param(blocks, id=f"{page}-{number}") for number, blocks in enumerate(parts)]


@pytest.mark.filterwarnings("ignore:the paper's Gaussian threshold")
@pytest.mark.parametrize("blocks", [part for page in RESULTS for part in independent_parts(page)])
def test_a_published_figure_is_measured_again(reader, blocks):
    reader.follow(blocks)
    experiments = [line for line in reader.printed if re.match("metaradar (train|evaluate)", line)]
    assert len(reports(reader)) >= len(experiments)
    assert all(any(path.parent.glob("tables/*.csv")) for path in reports(reader))


def test_the_readme_leads_to_tracks_and_the_example_to_the_same_targets(reader, capsys):
    reader.follow(blocks_of("README.md"))
    assert all(path.is_file() for path in reports(reader)) and len(pd.read_csv("outputs/found/tracks.csv")) > 10
    runpy.run_path(str(ROOT / "examples" / "detect_recording.py"))["main"]("outputs/scene.npz")
    assert capsys.readouterr().out.count("m/s") > 10


def test_the_page_on_detectors_streams_what_it_detects(reader):
    names = reader.follow(blocks_of("detection.md")).names
    assert sum(len(block.detected) for block in names["blocks"]) == 40


def test_the_page_on_recordings_finds_the_target_in_each_file(reader):
    for line, printed in reader.follow(blocks_of("recordings.md")).printed.items():
        expected = r"Clearest +frame 2[789], cell 0\b.*Doppler \+0.(19|20)" if "detect" in line else "Picture"
        assert re.search(expected, printed), line
    assert reader.names["result"].detected[27:, 0].all()


def test_the_page_on_formats_reads_a_capture_and_a_format_of_ones_own(reader, cli, capsys):
    inspect, _ = reader.follow(blocks_of("formats.md")).printed
    assert "256 cells" in reader.printed[inspect]
    best = pd.read_csv("outputs/detect/detections.csv").nlargest(1, "statistic").iloc[0]
    assert best[["frame", "cell", "doppler", "time_s"]].tolist() == pytest.approx([29, 5, 0.25, 0.464], abs=0.01)
    cli(*shlex.split(inspect)[1:], *re.findall(r"`(reader\.(?:q_first|bits)=\w+)`", PAGES["formats.md"].read_text()))
    assert "256 cells" in capsys.readouterr().out


def test_the_page_on_the_simulator_writes_each_truth_table(reader):
    names = reader.follow(blocks_of("simulator.md")).names
    assert len(list(Path().glob("*.truth.csv"))) == 4
    assert names["iq"].shape == (100, 128, 32) and names["truth"][10]["position"] == 23.5


def test_the_page_on_training_runs_in_order(reader):
    for line, printed in reader.follow(blocks_of("training.md")).printed.items():
        assert "metaradar" not in line or ("Exported step 2" if " export " in line else "Report: ") in printed
    assert len(pd.read_csv("outputs/rates/tables/ranking.csv")) == 4
    (folds,) = re.findall(r"Report: (.+)/report.html\s*\Z", reader.printed["metaradar train sweep=folds"])
    assert sorted(pd.read_csv(f"{folds}/tables/ranking.csv")["data.fold"]) == list(range(9))
    assert pd.read_csv(f"{folds}/tables/spread.csv")["count"].tolist() == [9]


def test_the_table_of_overrides_works_together(reader, cli):
    (report,) = reports(reader.follow(blocks_of("configuration.md")))
    assert OmegaConf.load(report.with_name("config.yaml")).data.pulses == [16, 32]
    table = PAGES["configuration.md"].read_text(encoding="utf-8").partition("\n## ")[0]
    *overrides, benchmark = [shlex.split(each)[0] for each in re.findall(r"`('?\+?\w+\.[\w.]+=\S+)`", table)]
    cli("train", "debug=tiny", "callbacks=none", "logger=none", *overrides, "hydra.run.dir=run")
    assert OmegaConf.load("run/config.yaml").trainer.max_time == "00:01:00:00"
    reader.follow([("bash", f"metaradar train experiment=groups {benchmark} hydra.run.dir=groups")])
    assert not Path("groups/tables/group_curves.csv").exists() and Path("groups/tables/group_rejection.csv").exists()


def test_a_clutter_model_a_detector_and_a_reader_plug_in_through_config(reader):
    reader.follow(blocks_of("architecture.md"), "limits.pd_trials=100", "limits.pfa_trials=6000", every_case=True)
    assert pd.read_csv("found/detections.csv")[["frame", "cell", "doppler"]].to_numpy().tolist() == [[1, 5, 0.25]]
    needed = pd.read_csv("outputs/jammed/tables/detection_needed_scnr.csv").set_index(["case", "detector"])
    # On a Doppler bin in white noise of known power, this detector is as good as the floor's.
    assert abs(needed.gap_db["jammed", "fixed"]) < 2


def test_an_encoder_of_ones_own_is_swept_against_the_stock_one(reader):
    reader.follow(blocks_of("own-parts.md"))
    assert sorted(pd.read_csv("outputs/encoders/tables/ranking.csv").encoder) == ["gated", "stock"]
    overlaid = {path.stem for path in Path("outputs/encoders/plots").glob("overlay_*")}
    assert {"overlay_training", "overlay_detection_pd_scnr", "overlay_detection_roc"} <= overlaid
    exec(Path("my_loop.py").read_text(), {})


def test_the_fine_tuning_commands_say_whether_it_helped(reader):
    rivals = [f"callbacks.measured.detectors.{name}=null" for name in ("glrt", "anmf", "doppler_map")]
    reader.follow(blocks_of("fine-tuning.md"), *rivals)
    runs = [path.parent for path in reports(reader)]
    for run, recording in zip(runs, ["sea", "c", "sea", "other"], strict=True):
        changes = pd.read_csv(run / "tables" / "measured_fine_tuning.csv")
        assert set(changes.recording) == {f"{recording}.npy"}
        assert changes.change.tolist() == pytest.approx((changes.trained - changes.start).tolist(), abs=1e-6)
        assert set(pd.read_csv(run / "tables" / "measured_pfa.csv").detector) == {"trained", "start"}
    assert pd.read_csv(runs[2] / "tables" / "training.csv").step.tolist() == [0, 2]
    tuned, shipped = (load_network(name)[0].state_dict() for name in ("today.safetensors", "default"))
    assert {name.split(".")[0] for name in shipped if not tuned[name].equal(shipped[name])} == {"encoder"}


def test_the_tutorial_on_a_capture_follows_both_people(reader):
    reader.follow(blocks_of("tutorial-capture.md"))
    last = pd.read_csv("found/tracks.csv").query("frame == 4").sort_values("range_m")
    place = np.array([-3 + 3j, 2.5 + 9j]) + 0.4 * (velocity := np.array([0.8 + 0.9j, -0.2 - 1.1j]))
    assert last.range_m.tolist() == pytest.approx(abs(place), abs=0.15)
    assert last.angle_deg.tolist() == pytest.approx(np.degrees(np.arctan2(place.real, place.imag)), abs=3)
    assert last.range_rate_mps.tolist() == pytest.approx((velocity * place.conj()).real / abs(place), abs=0.1)
    assert Path("found/above.png").exists() and "angle_deg" not in pd.read_csv("one/detections.csv")


def test_the_page_on_antennas_finds_its_target(reader):
    reader.follow(blocks_of("antennas.md"), "limits.cells=24")
    found = pd.read_csv("found/detections.csv").merge(pd.read_csv("array.truth.csv"), on=["frame", "cell"])
    assert len(found) == 20 and abs(found.angle_deg_x - found.angle_deg_y).max() < 2


def test_the_page_on_tracking_names_every_column(reader):
    files = "metaradar simulate output=scene.npz frames=60 cells=16 && metaradar detect scene.npz detector=ca_cfar"
    names = reader.follow([("bash", files), *blocks_of("tracking.md")]).names
    assert list(names["tracks"]) == list(pd.read_csv("outputs/detect/tracks.csv"))
    assert all(f"`{column}`" in PAGES["tracking.md"].read_text(encoding="utf-8") for column in names["tracks"])
    assert len(names["tracks"]) and len(names["scans"])


def test_the_page_on_groups_trains_on_each_kind_of_library(reader):
    runs = [path.parent for path in reports(reader.follow(blocks_of("groups.md"), "callbacks=none"))]
    expected = [{"truck", "car"}, {"2S1", "BMP2"}, {"lorry", "taxi"}, {"truck", "car", "van"}]
    assert [set(load_recognizer(run).names) for run in runs] == expected
    assert len(pd.read_csv("labelled/subtargets.csv")) == len(pd.read_csv("scenes.truth.csv"))
    assert pd.read_csv("followed/tracks.csv").track.nunique() == 2
    assert load_recognizer("with-van.safetensors").names[-1] == "van"


def test_the_tutorial_on_an_encoder_ranks_it_and_detects_with_it(reader):
    reader.follow(blocks_of("tutorial-encoder.md"), "data.episodes=1", "callbacks.detection.pfa=1e-2")
    ranking = pd.read_csv("outputs/contest/tables/ranking.csv")
    assert sorted(ranking.encoder) == ["doppler", "ring", "stock"]
    assert ranking["detection/trained/mean_gap_db"].dropna().is_monotonic_increasing
    assert Path("outputs/contest/plots/overlay_detection_pd_scnr.png").is_file()
    assert Path("outputs/found/detections.csv").is_file()
