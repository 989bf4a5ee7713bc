import pytest
import torch

from metaradar.detection.weights import load_network, save_network
from metaradar.errors import InputError
from metaradar.simulation.random_scenes import draw_random_scene
from metaradar.training.averaging import average_runs
from metaradar.training.censor_examples import censor_examples


@pytest.mark.parametrize(("stage", "trained"), [("scene", {"censor", "marginal"}), ("arbiter", {"arbiter"})])
def test_a_later_stage_changes_its_own_networks_alone(cli, stage, trained):
    cli("train", f"experiment={stage}_weights", "debug=tiny", "hydra.run.dir=run")
    before, after = (load_network(source)[0].state_dict() for source in ("default", cli.directory / "run"))
    assert {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])} == trained


def test_the_shipped_censor_is_far_better_than_one_that_marks_nothing():
    network, generator = load_network("default")[0], torch.Generator().manual_seed(0)
    missed = marked = total = 0
    for _ in range(6):
        examples = censor_examples(network, draw_random_scene(generator, 15, 48, 32, crowding=3))
        with torch.no_grad():
            found = network.scene(examples.inputs)[:, 0] > 0
        target, clutter = examples.answers[:, 0] > 0.99, examples.answers[:, 0] < 0.01
        missed, marked, total = (
            missed + (target & ~found).sum(),
            marked + found[clutter].float().mean() / 6,
            total + target.sum(),
        )
    assert total > 300 and missed < 0.4 * total and marked < 0.1


def test_averaged_runs_have_the_mean_of_their_weights(tmp_path):
    network, curves = load_network("default")
    shipped = network.scene.arbiter.head.bias.item()
    network.scene.arbiter.head.bias.data += 2
    save_network(tmp_path / "a.safetensors", network, curves)
    average_runs(["default", tmp_path / "a.safetensors"], mean := tmp_path / "mean.safetensors", 2000)
    assert load_network(mean)[0].scene.arbiter.head.bias.item() == pytest.approx(shipped + 1, abs=1e-5)
    for runs, output in ((["default"], mean), (["default", "ifcmd"], tmp_path / "b"), ([], tmp_path / "b")):
        with pytest.raises(InputError):
            average_runs(runs, output)
