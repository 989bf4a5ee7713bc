import numpy as np
import pytest
import torch

from metaradar import InputError, load_detector
from metaradar.data.measured import MeasuredData
from metaradar.data.paper import PaperData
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
    assert train.max() < 400 <= val.min() and val.max() < 500 == data.first_scored(data.iq)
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
        "callbacks.measured.detectors.anmf=null", "hydra.run.dir=run")  # fmt: skip
    assert cli.metrics("run")["measured/trained/mean_gain_db"] > 1
    before, after = (load_detector(name).network.encoder.head.weight for name in ("default", "run"))
    assert 0 < (before - after).abs().max() < 0.01
