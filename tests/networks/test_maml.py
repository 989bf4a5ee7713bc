import subprocess
import sys

import pytest
import torch
from torch.func import functional_call, grad

from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.networks.ifcmd import Encoder, IfcmdNetwork
from metaradar.networks.supcon import supcon_loss
from metaradar.simulation.clutter import named_clutter
from metaradar.simulation.radar import Radar


def episode(network, seed):
    generator = torch.Generator().manual_seed(seed)
    frames = named_clutter("III").draw(Radar(), generator, 1, 26, 3)[0]
    return make_episode(network, frames, network.scale(frames), generator)


@pytest.mark.parametrize("steps", [1, 3])
def test_meta_gradient_matches_torch_func(steps):
    torch.manual_seed(0)
    network = IfcmdNetwork(width=8, samples=80, inner_rate=0.05, inner_steps=steps).double()
    support, query = ((features.double(), labels) for features, labels in (episode(network, 0), episode(network, 1)))

    def loss(weights, features, labels):
        return supcon_loss(functional_call(network.extractor, weights, features), labels)

    def outer(weights):
        for _ in range(steps):
            weights = {name: weights[name] - 0.05 * slope for name, slope in grad(loss)(weights, *support).items()}
        return loss(weights, *query)

    weights = dict(network.extractor.named_parameters())
    expected = list(grad(outer)(weights).values())
    second, first = (
        torch.autograd.grad(network.loss(network.fine_tuned(*support, first_order), *query), list(weights.values()))
        for first_order in (False, True)
    )
    assert all(torch.allclose(ours, theirs, atol=1e-10) for ours, theirs in zip(second, expected, strict=True))
    assert not torch.allclose(first[0], expected[0], atol=1e-5)


def test_the_encoder_is_the_papers_convolutions():
    encoder, features = Encoder(6, 5), torch.randn(4, 3, 2, 6)
    plane = torch.conv2d(features.permute(0, 3, 1, 2), encoder.point.weight[..., None, None], encoder.point.bias).relu()
    plane = torch.conv2d(plane, encoder.square.weight.view(5, 2, 2, 5).permute(0, 3, 1, 2), encoder.square.bias).relu()
    assert torch.allclose(
        encoder(features), torch.nn.functional.avg_pool2d(plane, 2, ceil_mode=True).flatten(1), atol=1e-6
    )


def test_an_episode_is_33_way_25_shot_with_each_target_in_its_bin():
    features, labels = episode(IfcmdNetwork(samples=825, scnr_db=(20, 20)), 0)
    assert labels.bincount().tolist() == [25] * 33
    complete = features[labels < 32, 1, :, :32].square().sum(1)
    assert torch.equal(complete.argmax(1), labels[labels < 32])


def test_the_first_step_on_two_threads_prints_nothing_and_leaves_stderr_alone():
    program = """
import sys, torch, metaradar
torch.set_num_threads(2)
metaradar.load_detector("ifcmd", pfa=1e-2, draws=2048).detect(torch.randn(26, 4, 32, dtype=torch.complex64))
print("still here", file=sys.stderr)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == "still here\n"
