"""Other encoders for IfCMD. Each turns `[samples, 3, 2, channels]` into `[samples, width]`."""

from torch import Tensor, nn


class DenseEncoder(nn.Sequential):
    """A plain perceptron on the three cells together."""

    def __init__(self, channels: int, width: int, hidden: int = 128) -> None:
        super().__init__(nn.Flatten(-3), nn.Linear(6 * channels, hidden), nn.GELU(), nn.Linear(hidden, width))


class PowerEncoder(nn.Module):
    """Sees only the log power of each bin, so it need not learn that phase says nothing.

    Args:
        floor: Powers far below this, relative to the support's mean, all look the same.
    """

    def __init__(self, channels: int, width: int, floor: float = 0.1) -> None:
        super().__init__()
        self.floor = floor
        self.layers = nn.Sequential(nn.Linear(3 * channels, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers((features.square().sum(-2) / self.floor).log1p().flatten(-2) / 4)
