"""Parts as a user would write them, some with mistakes."""

import torch
from torch import nn

from metaradar.networks.ifcmd import IfcmdNetwork


class Flat(nn.Module):
    def __init__(self, channels, width, activation=None, mistake=None):
        super().__init__()
        self.layer, self.activation = nn.Linear(6 * channels, width + (mistake == "shape")), activation or nn.Tanh()
        self.offset = torch.randn(width) if mistake == "unsaved" else 0
        self.norm = nn.BatchNorm1d(width) if mistake == "batch_norm" else nn.Identity()
        self.layer.bias.requires_grad_(mistake != "frozen")

    def forward(self, features):
        return self.norm(self.activation(self.layer(features.flatten(1))) + self.offset)


class Bands(nn.Module):
    def __init__(self, bands, context, width):
        super().__init__()
        self.layer, self.head = nn.Linear(2 * bands + context, width), nn.Linear(width, 2)

    def forward(self, seen):
        embedding = self.layer(torch.cat([seen.bands.flatten(2), seen.context], -1))
        return embedding.tanh(), embedding


class Profiles(nn.Module):
    def __init__(self, channels, cells, features):
        super().__init__()
        self.layer = nn.Linear(channels * cells, features)

    def forward(self, profiles):
        return self.layer(profiles.view(len(profiles), -1))


class Softmax(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.layer = nn.Linear(features, classes)

    def forward(self, embeddings, labels):
        return nn.functional.cross_entropy(self.layer(embeddings), labels)


class Deeper(IfcmdNetwork):
    """New layers, and a loss of its own."""

    def __init__(self, layers, **settings):
        super().__init__(**settings)
        self.extractor.extend(nn.Linear(settings["width"] // 2, settings["width"] // 2) for _ in range(layers))

    def loss(self, extractor, features, labels):
        return 2 * super().loss(extractor, features, labels)


class DeadProjector(IfcmdNetwork):
    def __init__(self, **settings):
        super().__init__(**settings)
        nn.init.constant_(self.extractor[1].bias, -1e6)
