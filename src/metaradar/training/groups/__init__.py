"""Training the group recognisers. Configs and stored runs name `GroupModule` here."""

from metaradar.training.groups.module import GroupModule

__all__ = ["GroupModule"]
