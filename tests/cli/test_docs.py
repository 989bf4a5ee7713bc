"""The commands and files in the pages on recordings, training, configuration and extension."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from omegaconf import OmegaConf
from scipy.io import savemat

from metaradar.cli.main import main
from metaradar.simulation.scene import Scene

DOCS = Path(__file__).parents[2] / "docs"


def blocks_of(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands_of(page):
    shell = "".join(text for language, text in blocks_of(page) if language == "bash")
    return [shlex.split(line) for line in re.findall(r"^ *metaradar (.+)", shell, re.MULTILINE)]


def unpack(page):
    """Write the page's files, each named in its first line, and return the arguments of its commands."""
    for language, text in blocks_of(page):
        if language != "bash":
            name, _, text = text.removeprefix("# ").partition("\n")
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
    return commands_of(page)


def at_small_size(command):
    small = [*command, "debug=tiny"]
    if any(word.startswith("sweep=") for word in command):
        small += ["trainer.max_steps=1", "callbacks=none", "logger=none"]
    return [re.sub(r"n_trials=\d+", "n_trials=2", word) for word in small]


@pytest.mark.parametrize("page", ["training.md", "configuration.md"])
def test_the_training_commands_run_in_order(cli, capsys, page):
    commands = unpack(page)
    assert commands
    for command in commands:
        if any(word.startswith(("trainer=", "launcher=")) for word in command):
            # These need GPUs or a cluster, so only their settings are checked, with the first value of a sweep.
            main([*(word.partition(",")[0] for word in command), "--cfg", "job"])
            assert "max_steps" in capsys.readouterr().out
        elif command[0] == "export":
            main([re.sub("trials=.*", "trials=3e3", word) for word in command])
            assert "Exported step 4" in capsys.readouterr().out
        else:
            main(at_small_size(command))
            assert Path(capsys.readouterr().out.rpartition("Report: ")[2].splitlines()[0]).is_file()


def test_the_page_on_recordings_finds_the_target_in_each_file(cli, capsys):
    clutter, iq = np.random.default_rng(0).normal(size=(2, 30, 80, 32, 2)) @ [1, 1j]
    iq[27:, 0] += 10 * np.exp(2j * np.pi * 0.2 * np.arange(32))
    matrix = np.concatenate(iq, axis=-1)
    savemat("recording.mat", {"iq": iq})
    savemat("empty_sea.mat", {"iq": clutter})
    savemat("matrix.mat", {"echo": matrix})
    # Stand-ins for the public recordings, in their formats.
    savemat("real_data_PhaseOne_radar.mat", {"Zhh_test": matrix.T, "Zvv_test": matrix.T})
    np.savetxt("hi.dat", np.stack([matrix[0].real, matrix[0].imag], axis=-1))
    np.save("1993-30-target.npy", matrix[0])
    np.save("1993-30-clutter.npy", clutter[:, 0].ravel())

    for command in commands_of("recordings.md"):
        main(command)
        expected = r"Clearest +frame 2[789], cell 0\b.*Doppler \+0.(19|20)" if "detect" in command else "Picture"
        assert re.search(expected, capsys.readouterr().out), command
    (snippet,), names = [text for language, text in blocks_of("recordings.md") if language == "python"], {}
    exec(snippet, names)
    assert names["result"].detected[27:, 0].all()


def test_a_clutter_model_a_detector_and_a_reader_plug_in_through_config(cli, monkeypatch):
    commands = unpack("architecture.md")
    monkeypatch.syspath_prepend(cli.directory)
    pulses = np.random.default_rng(0).normal(size=(96, 8, 2)) @ [1, 1j]
    pulses[32:64, 5] += 10 * np.exp(2j * np.pi * 0.25 * np.arange(32))
    pulses.astype(np.complex64).tofile("capture.raw")

    for command in commands:
        main(command)

    found = pd.read_csv("found/detections.csv")
    assert found[["frame", "cell", "doppler"]].to_numpy().tolist() == [[1, 5, 0.25]]
    needed = pd.read_csv("outputs/jammed/tables/detection_needed_scnr.csv").set_index(["case", "detector"])
    # On a Doppler bin in white noise of known power, this detector is as good as the floor's.
    assert abs(needed.gap_db["jammed", "fixed"]) < 2


def test_an_encoder_of_ones_own_is_swept_against_the_stock_one(cli, monkeypatch):
    commands = unpack("own-parts.md")
    monkeypatch.syspath_prepend(cli.directory)
    for command in commands:
        main([*command, "debug=tiny", "logger=none"])
    assert sorted(pd.read_csv("outputs/encoders/tables/ranking.csv").encoder) == ["gated", "stock"]
    overlaid = {path.stem for path in Path("outputs/encoders/plots").glob("overlay_*")}
    assert {"overlay_training", "overlay_detection_pd_scnr", "overlay_detection_roc"} <= overlaid
    exec(Path("my_loop.py").read_text(), {})


def test_the_fine_tuning_commands_say_whether_it_helped(cli):
    Path("days").mkdir()
    for seed, name in enumerate(["sea", "other", "days/a", "days/b", "days/c"]):
        np.save(name, Scene(["III"], [], 600 if name == "sea" else 300, 1).draw(torch.Generator().manual_seed(seed)))
        Path("targets.csv" if name == "other" else f"{name}.csv").write_text(
            f"frame,cell\n{390 if name == 'sea' else 290},0\n"
        )
    rivals = [f"callbacks.measured.detectors.{name}=null" for name in ("glrt", "anmf", "doppler_map")]
    for number, command in enumerate(commands_of("fine-tuning.md")):
        # A truth table is scored far sooner than added targets.
        command += ["data.truth=sea.csv"] * ("data.input=sea.npy" in command)
        main([*command, "debug=tiny", "logger=none", *rivals, f"hydra.run.dir={number or 'outputs/sea'}"])
    for run, recording in {"outputs/sea": "sea", "1": "c", "2": "sea", "3": "other"}.items():
        changes = pd.read_csv(f"{run}/tables/measured_fine_tuning.csv")
        assert set(changes.recording) == {f"{recording}.npy"}
        assert changes.change.tolist() == pytest.approx((changes.trained - changes.start).tolist(), abs=1e-6)
        assert set(pd.read_csv(f"{run}/tables/measured_pfa.csv").detector) == {"trained", "start"}
    assert pd.read_csv("2/tables/training.csv").step.tolist() == [0, 2, 4]


def test_the_table_of_overrides_works_together(cli):
    table = (DOCS / "configuration.md").read_text(encoding="utf-8").partition("\n## ")[0]
    overrides = [shlex.split(each)[0] for each in re.findall(r"`('?\+?\w+\.[\w.]+=\S+)`", table)]
    benchmark = overrides.pop()
    cli("train", "debug=tiny", "callbacks=none", *overrides, "hydra.run.dir=run")
    assert OmegaConf.load("run/config.yaml").trainer.max_time == "00:01:00:00"
    cli("train", "debug=tiny", "experiment=groups", benchmark, "hydra.run.dir=groups")
    assert not Path("groups/tables/group_curves.csv").exists()
    assert Path("groups/tables/group_rejection.csv").exists()
