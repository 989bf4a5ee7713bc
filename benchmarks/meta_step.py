"""Times one meta-step of IfCMD beside the plain learn2learn loop, and checks that their losses agree.

python benchmarks/meta_step.py [--cpu]
"""

from collections.abc import Iterator
from functools import partial

import torch
from pytorch_metric_learning.losses import SupConLoss
from timing import Row, row, show, side_by_side, sized
from torch import nn

from metaradar.data.paper import PaperData
from metaradar.detection.ifcmd.support_set import make_episode
from metaradar.networks.ifcmd import IfcmdNetwork
from metaradar.networks.maml import adapt
from metaradar.training.meta_step import meta_loss


def convolutional(extractor: nn.Sequential) -> nn.Module:
    """The same weights in the paper's own layers, for features `[samples, channels, 3, 2]`."""
    point, square, width = extractor[0].point, extractor[0].square, extractor[0].square.out_features
    first, second = nn.Conv2d(point.in_features, width, 1), nn.Conv2d(width, width, 2)
    first.load_state_dict({"weight": point.weight[..., None, None], "bias": point.bias})
    second.load_state_dict({"weight": square.weight.view(width, 2, 2, width).permute(0, 3, 1, 2), "bias": square.bias})
    pooling = nn.AvgPool2d(2, ceil_mode=True)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), pooling, nn.Flatten(), *extractor[1:])


def all_rows() -> Iterator[Row]:
    network, data, supcon = IfcmdNetwork(), PaperData(**sized({}, {"episodes": 1})), SupConLoss(0.1)

    def ours() -> float:
        loss = meta_loss(network, data.batch_at("train", 0))
        loss.backward()
        return loss.item()

    def peer(extractor: nn.Module, axes: tuple[int, ...]) -> float:
        """The plain loop. It is given our episodes."""
        episodes, total = data.batch_at("train", 0), 0

        def loss(episode: tuple[torch.Tensor, torch.Tensor], learner: nn.Module) -> torch.Tensor:
            return supcon(learner(episode[0].permute(axes)), episode[1])

        scale = network.scale(episodes.support)
        sets = (make_episode(network, each, scale, episodes.generator) for each in (episodes.support, episodes.query))
        for support, query in zip(*(zip(*each, strict=True) for each in sets), strict=True):
            total = total + loss(query, adapt(extractor, partial(loss, support), 0.01)) / len(episodes.support)
        total.backward()
        return total.item()

    peers = {
        "the paper's layers": partial(peer, convolutional(network.extractor), (0, 3, 1, 2)),
        "given our layers too": partial(peer, network.extractor, (0, 1, 2, 3)),
    }
    for name, each in peers.items():
        assert abs(ours() - each()) < 1e-3
        yield row("one meta-step of IfCMD", *side_by_side(ours, each), f"peer: {name}")


if __name__ == "__main__":
    show(all_rows())
