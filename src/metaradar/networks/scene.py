"""The networks that let the whitener and the encoder, which know only clutter, work in scenes full of targets.

Their inputs are plain physical quantities, so they serve any whitener and encoder.
"""

from torch import Tensor, nn
from torch.nn.functional import pad

from metaradar.networks.siamese import Tail
from metaradar.networks.whitener import DopplerStack

CENSOR_INPUTS, MARGINAL_INPUTS, ARBITER_INPUTS = 38, 15, 140


def is_narrow_stem(weight: object) -> bool:
    """Whether this has the shape of the arbiter's first layer in model formats 3 and 4, which gave it fewer inputs."""
    return isinstance(weight, Tensor) and weight.shape == (96, 116)


def widened(stem: Tensor) -> Tensor:
    """The inputs that it lacked come first and get no weight, so the arbiter answers as it did."""
    return pad(stem, (ARBITER_INPUTS - stem.shape[1], 0))


def with_wider_arbiter(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return weights | {name: widened(each) for name, each in weights.items() if name.endswith("arbiter.stem.weight")}


class MarginalTail(nn.Module):
    """The tail of a filter's output, from its cell's model and the cells around, but not from the rest of its frame.

    The first two of its inputs `[..., MARGINAL_INPUTS]` are the model's `level` and `level_spread`.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(MARGINAL_INPUTS, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.head = nn.Linear(width, 2)
        nn.init.zeros_(self.head.weight)
        nn.init.ones_(self.head.bias)

    def forward(self, inputs: Tensor) -> Tail:
        tail = Tail.from_head(self.head(self.layers(inputs)))
        return Tail(tail.level + inputs[..., 0] + 2 * inputs[..., 1], tail.weight)


class ArbiterNetwork(nn.Module):
    """From all views of a peak `[peaks, ARBITER_INPUTS]` to the log odds `[peaks]` that a target made it."""

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.stem = nn.Linear(ARBITER_INPUTS, width)
        self.blocks = nn.ModuleList(nn.Sequential(nn.GELU(), nn.Linear(width, width)) for _ in range(3))
        self.head = nn.Linear(width, 1)

    def forward(self, inputs: Tensor, _peaks: object = None) -> Tensor:
        state = self.stem(inputs)
        for block in self.blocks:
            state = state + block(state)
        return self.head(state)[:, 0]  # type: ignore[no-any-return]


class SceneNetwork(nn.Module):
    """Holds the censor, the marginal tail and the arbiter.

    The censor takes `[cells, CENSOR_INPUTS, dopplers]` of a few frames. It gives two logits for each cell and Doppler:
    that a target is there, and that the cell's model has already taken that target for clutter.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.censor = DopplerStack(CENSOR_INPUTS, width, 2, (1, 3, 9, 2))
        self.marginal = MarginalTail(width)
        self.arbiter = ArbiterNetwork()

    def forward(self, inputs: Tensor, _cell: Tensor | None = None) -> Tensor:
        return self.censor(inputs)[0]  # type: ignore[no-any-return]
