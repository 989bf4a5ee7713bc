"""The two convolutional networks that read range profiles: one finds vehicles, one embeds each."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


class _Convolution(nn.Conv1d):
    """Takes the result of `_as_image`."""

    def forward(self, features: Tensor) -> Tensor:
        stride, padding, dilation = (1, *self.stride), (0, int(self.padding[0])), (1, *self.dilation)
        return conv2d(features, self.weight[:, :, None], self.bias, stride, padding, dilation)


def _as_image(profiles: Tensor) -> Tensor:
    """`[batch, channels, 1, cells]` with the channels last in memory, which trains a third faster on a CPU."""
    return profiles[:, :, None].contiguous(memory_format=torch.channels_last)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = (dilation * (kernel - 1) + 1 - stride) // 2
    convolution = _Convolution(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layer = _layer(width, width, 3, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layer(features)


class _Pool(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1)


class VehicleLocator(nn.Sequential):
    """`[scenes, channels, cells]` to the log of the expected vehicles in `[scenes, bins, cells / STRIDE]`."""

    STRIDE = 8

    def __init__(self, channels: int, bins: int, width: int) -> None:
        head = _Convolution(width, bins, 1)
        super().__init__(
            _layer(channels, width // 2, 2, stride=2),
            _layer(width // 2, width, 4, stride=4),
            *(_Residual(width, dilation) for dilation in (1, 2, 3, 1)),
            head,
        )
        # Start near the true density of vehicles, so that the first steps are not spent on finding it.
        nn.init.normal_(head.weight, std=0.01)
        nn.init.constant_(head.get_parameter("bias"), -6.0)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(_as_image(input))[:, :, 0]


class ProfileEncoder(nn.Sequential):
    """`[vehicles, channels, CELLS]` to embeddings `[vehicles, features]`."""

    CELLS = 96

    def __init__(self, channels: int, features: int, width: int) -> None:
        super().__init__(
            _layer(channels, width // 2, 4, stride=2),
            _layer(width // 2, width, 6, stride=2),
            _layer(width, width, 4, stride=2),
            _Residual(width),
            _layer(width, 2 * width, 4, stride=2),
            _Pool(),
            nn.Linear(4 * width, 2 * width, bias=False),
            nn.BatchNorm1d(2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, features),
        )

    def forward(self, input: Tensor) -> Tensor:
        # A CPU compiles each convolution anew for each size of batch, so training repeats a few rows to round it.
        rows = torch.arange(len(input) + -len(input) % 8 * self.training, device=input.device) % len(input)
        return super().forward(_as_image(input[rows]))[: len(input)]
