import torch

from metaradar.detection.weights import load_network
from metaradar.simulation.random_scenes import draw_random_scene
from metaradar.training.censor_examples import censor_examples


def test_the_second_stage_changes_the_scene_network_alone(cli):
    cli("train", "experiment=scene_weights", "debug=tiny", "hydra.run.dir=run")
    shipped, trained = (load_network(source)[0].state_dict() for source in ("default", cli.directory / "run"))
    changed = {name.partition(".")[0] for name in shipped if not torch.equal(shipped[name], trained[name])}
    assert changed == {"scene"}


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
