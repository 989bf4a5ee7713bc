"""The default recogniser's trainable part: locate the vehicles, separate them, embed each."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from metaradar.groups.front_end import prominence
from metaradar.groups.learned.beams import SUMMARY_CHANNELS, beam_features, bearing_m
from metaradar.groups.learned.density import Density
from metaradar.groups.learned.separation import reach, separate
from metaradar.groups.moments import Moments
from metaradar.networks.parts import Recipe, Swappable, build_module, require_shape
from metaradar.networks.profile_encoder import ProfileEncoder, VehicleLocator

SEPARATION_CHANNELS = 4
# Below one half, since later steps can still overrule a finding but cannot add one.
MIN_MASS = 0.4


class GroupModel(Swappable):
    """Ranges are in metres from the middle cell of the window, and all `Moments` are in noise units.

    Outside training, each network also reads the scene's mirror image, and the two answers are averaged.
    """

    scene_beams_m: Tensor
    bins_m: Tensor
    vehicle_beams_m: Tensor
    knows_ground: Tensor

    def __init__(self, range_step_m: float, locator_width: int, encoder_width: int, features: int) -> None:
        super().__init__()
        self.range_step_m = range_step_m
        self.sizes = {"locator_width": locator_width, "encoder_width": encoder_width, "features": features}
        self.settings = {"range_step_m": range_step_m, **self.sizes}
        self.register_buffer("scene_beams_m", torch.linspace(-21, 21, 15))
        self.register_buffer("bins_m", torch.linspace(-24, 24, 25))
        self.register_buffer("vehicle_beams_m", torch.tensor([-10.0, -6, -3, 0, 3, 6, 10]))
        # Zero in a model of release 0.2.0 or earlier, which was never shown ground or close vehicles.
        self.register_buffer("knows_ground", torch.ones(()))
        self.locator = VehicleLocator(len(self.scene_beams_m) + SUMMARY_CHANNELS, len(self.bins_m), locator_width)
        self.channels = len(self.vehicle_beams_m) + SUMMARY_CHANNELS + SEPARATION_CHANNELS
        self.encoder: nn.Module = ProfileEncoder(self.channels, features, encoder_width)

    def _replace(self, name: str, recipe: Recipe) -> None:
        sizes = {"features": self.sizes["features"], "width": self.sizes["encoder_width"]}
        self.encoder = build_module(recipe, channels=self.channels, cells=ProfileEncoder.CELLS, **sizes)

    def _probe(self, generator: torch.Generator) -> list[Tensor]:
        profiles = torch.randn(5, self.channels, ProfileEncoder.CELLS, generator=generator)
        require_shape("the encoder", profiles, embeddings := self.encoder(profiles), 5, self.sizes["features"])
        return [embeddings]

    def locate(self, moments: Moments) -> Density:
        """One map for each scene, however many views it has."""
        cells, stride, views = moments.products.shape[-1], VehicleLocator.STRIDE, moments.views
        moments = replace(moments, spikiness=moments.spikiness * self.knows_ground)
        centre_m = bearing_m(moments).view(-1, views).mean(1).repeat_interleave(views)

        def read(moments: Moments, centre_m: Tensor) -> Tensor:
            return self.locator(pad(beam_features(moments, centre_m, self.scene_beams_m), (0, -cells % stride)))

        log_mass = read(moments, centre_m).float()
        if not self.training:
            log_mass = log_mass.logaddexp(read(moments.mirrored(), -centre_m).flip(1)) - math.log(2)
        log_mass = log_mass.unflatten(0, (-1, views)).logsumexp(1) - math.log(views)
        cell = torch.arange(log_mass.shape[-1], device=log_mass.device) * stride + (stride - 1) / 2
        range_m, cross_range_m = (cell - cells // 2) * self.range_step_m, centre_m[::views, None] + self.bins_m
        if not self.knows_ground:
            # A doubtful spot in a faint scene is usually a weak vehicle; in a bright one, part of one already found.
            peak_db = 10 * (moments.products[:, 0].amax(1) * moments.looks.sqrt()).log10().view(-1, views).mean(1)
            min_mass = (0.25 + 0.25 * (peak_db - 21) / 8).clamp(0.25, 0.5).masked_fill(peak_db < 12, 0.5)
            return Density(log_mass, range_m, cross_range_m, min_mass, min_mass, close=False)
        occupied = prominence(moments).view(-1, views).mean(1) > 1
        min_mass = log_mass.new_full(occupied.shape, MIN_MASS)
        return Density(log_mass, range_m, cross_range_m, min_mass, min_mass.masked_fill(~occupied, torch.inf))

    def embed(
        self, moments: Moments, position_m: Tensor, present: Tensor, wanted: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Embed the vehicles at `position_m` `[scenes, places, 2]` that are `present`, or only the `wanted` of them.

        Returns:
            Embeddings `[vehicles, features]`, and each vehicle's separated power `[vehicles, cells]`.
        """
        cells, device = moments.products.shape[-1], present.device
        prior = reach(position_m, present, (torch.arange(cells, device=device) - cells // 2) * self.range_step_m)
        power = separate(moments, position_m[..., 1], prior)
        wanted = present if wanted is None else wanted
        scene = wanted.nonzero()[:, 0]
        range_m, cross_range_m = position_m[wanted].unbind(1)

        first = (range_m / self.range_step_m).round().long() + cells // 2 - ProfileEncoder.CELLS // 2
        span = first[:, None] + torch.arange(ProfileEncoder.CELLS, device=device)
        cell = span.clamp(0, cells - 1)

        def crop(values: Tensor) -> Tensor:
            return values.gather(2, cell[:, None].expand(-1, values.shape[1], -1)) * (cell == span)[:, None]

        mine = torch.stack([power, prior, prior * position_m[..., 1:]], 2)
        own = crop(mine[wanted])
        others_power, others_reach, others_moment = (crop(mine.sum(1)[scene]) - own).unbind(1)
        relative = 3 * (own[:, 0] / own[:, 0].amax(1, keepdim=True).clamp(min=1)).sqrt()
        others_side = (others_moment - others_reach * cross_range_m[:, None]) / 10
        ratio_m, spikiness = moments.ratio_m[scene[:, None], cell], moments.spikiness[scene] * self.knows_ground
        near = Moments(crop(moments.products[scene]), ratio_m, moments.looks[scene], spikiness)

        def read(near: Moments, side: int) -> Tensor:
            separation = [own[:, 0].log1p(), relative, others_power.clamp(min=0).log1p(), side * others_side]
            if not len(scene):  # not every encoder takes an empty batch
                return power.new_zeros(0, self.sizes["features"])
            beams = beam_features(near, side * cross_range_m, self.vehicle_beams_m)
            return self.encoder(torch.cat([beams, torch.stack(separation, 1)], 1)).float()

        return read(near, 1) if self.training else (read(near, 1) + read(near.mirrored(), -1)) / 2, power[wanted]
