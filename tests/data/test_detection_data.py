import numpy as np
import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.data.measured import MeasuredData
from metaradar.data.paper import PaperData
from metaradar.detection.weights import MODEL_FILE, START_FILE, load_network, save_network
from metaradar.evaluation.detection.measured import MeasuredScores
from metaradar.evaluation.section import Context
from metaradar.simulation.scene import Scene
from metaradar.simulation.targets import Target


def test_the_papers_split_and_its_folds():
    cells = PaperData().split_cells
    assert (cells["train"] // 100).bincount().tolist() == [100, 80, 80]
    assert sorted(torch.cat(list(cells.values())).tolist()) == list(range(300))
    folds = [PaperData(fold=fold).split_cells for fold in range(9)]
    assert sorted(torch.cat([each["val"] for each in folds]).tolist()) == sorted(cells["train"].tolist())
    assert not torch.isin(folds[0]["val"], folds[0]["train"]).any()


def test_measured_frames_are_split_by_time_and_avoid_targets(tmp_path):
    numbered = np.arange(1, 1001)[:, None, None] * np.exp(1j * np.random.default_rng(0).uniform(0, 7, (1000, 2, 8)))
    np.save(tmp_path / "iq.npy", numbered)
    (tmp_path / "truth.csv").write_text("Frame;Cell\n200;1\n")
    data = MeasuredData(tmp_path / "iq.npy", truth=tmp_path / "truth.csv", cells=400, correction="none")
    train, val = (data.batch_at(split, 0).iq.abs().round() - 1 for split in ("train", "val"))
    assert train.max() < 400 <= val.min() and val.max() < 500 == data.recordings[0].first_scored(numbered)
    assert not (train == 200).any()
    (tmp_path / "truth.csv").write_text("frame,cell\n200,2\n")
    with pytest.raises(InputError, match="cell 2, not one from 0 to 1"):
        MeasuredData(tmp_path / "iq.npy", truth=tmp_path / "truth.csv")


def save(path, targets=()):
    np.save(path, Scene(["III"], targets, 400, 4).draw(torch.Generator().manual_seed(0)).numpy())


def test_a_truth_table_is_scored(tmp_path):
    save(tmp_path / "iq.npy", [Target(0, 1, 12, start=300)])
    (tmp_path / "truth.csv").write_text("frame,cell\n" + "".join(f"{frame},0\n" for frame in range(300, 400)))
    data = MeasuredData(tmp_path / "iq.npy", truth=tmp_path / "truth.csv")
    scores = MeasuredScores({"default": {"name": "default"}, "map": {"name": "doppler_map"}}).run(
        Context(datamodule=data)
    )
    assert scores.metrics["measured/default/pd"] > 0.95 > 0.3 > scores.metrics["measured/map/pd"]


def test_fine_tuning_on_a_recording_keeps_a_good_detector(cli):
    save("iq.npy")
    cli("train", "experiment=measured", "data.input=iq.npy", "trainer.max_steps=5", "model.calibration_trials=2e4",
        "callbacks.measured.detectors.anmf=null", "+callbacks.measured.pd_trials=400",
        "hydra.run.dir=run")  # fmt: skip
    assert cli.metrics("run")["measured/trained/mean_gain_db"] > 1
    before, after = (load_detector(name).network.encoder.head.weight for name in ("default", "run"))
    assert 0 < (before - after).abs().max() < 0.01


@pytest.mark.parametrize(
    ("files", "train", "val", "scored"), [(2, "0", "0", "1"), (3, "0", "1", "2"), (10, "0123", "4", "56789")]
)
def test_several_recordings_are_split_by_file(tmp_path, files, train, val, scored):
    phases = np.exp(1j * np.random.default_rng(0).uniform(0, 7, (200, 1, 8)))
    for number in range(files):
        np.save(tmp_path / f"{number}.npy", (number + 1) * phases)
        (tmp_path / f"{number}.csv").write_text(f"frame,cell\n{number},0\n")
    data = MeasuredData(f"{tmp_path}/*.npy", f"{tmp_path}/{{stem}}.csv", cells=2, correction="none")
    assert [int(each.targets.nonzero()[0, 0]) for each in data.recordings] == list(range(files))
    for split, numbers in {"train": train, "val": val}.items():
        seen = {round(float(data.batch_at(split, step).iq.abs().mean())) - 1 for step in range(40)}
        assert seen == set(map(int, numbers))
    assert "".join(each.name[0] for each in data.recordings if each.parts[1] < 1) == scored
    for input, truth, cause in [
        (f"{tmp_path}/*.npy", tmp_path / "0.csv", f"names 1 for {files} recordings"),
        (f"{tmp_path}/*.mat", None, "no file matches"),
        ([f"{tmp_path}/*.npy", tmp_path / "0.npy"], None, "none twice"),
    ]:
        with pytest.raises(InputError, match=cause):
            MeasuredData(input, truth)


@pytest.mark.parametrize("spoiled", [False, True])
def test_the_change_from_the_start_is_paired(tmp_path, spoiled):
    np.save(tmp_path / "iq.npy", Scene(["III"], [], 300, 1).draw(torch.Generator().manual_seed(0)))
    (tmp_path / "truth.csv").write_text("frame,cell\n290,0\n")
    network, curves = load_network("default")
    save_network(tmp_path / "model" / START_FILE, network, curves)
    if spoiled:
        network.encoder.head.bias.data[0] -= 3
    save_network(tmp_path / "model" / MODEL_FILE, network, curves)
    context = Context(tmp_path, MeasuredData(tmp_path / "iq.npy", tmp_path / "truth.csv"))
    changes = MeasuredScores({"trained": {"name": "trained"}}).run(context).tables["measured_fine_tuning"]
    if spoiled:
        assert changes.set_index("measure").change_low["ratio_at_0.01"] > 0
    else:
        assert not changes[["change", "change_low", "change_high"]].to_numpy().any()
        assert set(changes.verdict) == {"no clear change"}
