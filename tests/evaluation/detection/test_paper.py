from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from metaradar import InputError
from metaradar.evaluation.detection.paper import IfcmdPaper, gain_table, split_table

LINEUP = {"ifcmd": {"name": "ifcmd"}, "glrt": {"name": "glrt"}}


def needed(*rows):
    table = pd.DataFrame(rows, columns=["case", "doppler", "detector", "scnr_db", "interval_db"])
    return table.assign(known_doppler_floor_db=1.0)


def test_a_gain_is_over_the_best_classical_detector_and_a_loss_over_the_point_target():
    table = needed(
        ("II", 0.25, "default", 2.0, 0.3),
        ("II", 0.25, "ifcmd", np.inf, np.nan),
        ("II", 0.25, "ca_cfar", 7.0, 0.1),
        ("II", 0.25, "glrt", 5.0, 0.4),
        ("II, split target", 0.25, "glrt", 8.0, 0.3),
    )
    gains = gain_table(table).set_index("detector")
    assert gains.loc["default"].tolist() == ["II", 0.25, 3.0, 0.5, 2.0, 4.0, "glrt"]
    assert gains.gain_db["ifcmd"] == -np.inf
    assert split_table(table).to_numpy().tolist() == [["II", 0.25, "glrt", 3.0, 0.5]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"figures": [7]}, "among 8 to 13"), ({"figures": [11]}, "need 8"), ({"detectors": {"ifcmd": {}}}, "classical")],
)
def test_settings_that_cannot_work_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        IfcmdPaper(**{"detectors": LINEUP, **options})


@pytest.mark.filterwarnings("ignore:the paper's Gaussian threshold")
def test_the_experiment_rebuilds_every_figure_and_the_timing_table(cli):
    few = [f"detectors.{name}=null" for name in ("default", "mti_mtd", "anmf", "clutter_map")]
    few += ["detectors.ca_cfar={name:ca_cfar}", "callbacks.figures.pfa=1e-2", "limits.frames=2"]
    cli("evaluate", "experiment=reproduce_ifcmd", "debug=tiny", *few, "hydra.run.dir=run")
    assert {path.stem for path in Path("run/plots").iterdir()} == {f"paper_figure_{each}" for each in range(7, 15)}
    assert pd.read_csv("run/tables/paper_timing.csv").detector.tolist() == ["ifcmd", "ca_cfar", "glrt"]
    rates = pd.read_csv("run/tables/paper_pfa.csv").set_index(["case", "detector"])
    assert (rates.trials == 6000).all()
    rates = rates.measured_pfa
    assert rates["III, split target"].equals(rates["III"]) and not rates["III beside II"].equals(rates["III"])
    # One cell holds half of a split target's power.
    assert pd.read_csv("run/tables/paper_split_loss.csv").query("detector == 'glrt'").loss_db.median() > 1.5
