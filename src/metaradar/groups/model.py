"""The default recogniser's trainable part: locate the vehicles, separate them, embed each."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from metaradar.groups.beams import SUMMARY_CHANNELS, beam_features, bearing_m
from metaradar.groups.density import Density
from metaradar.groups.moments import Moments
from metaradar.groups.separation import reach, separate
from metaradar.networks.profile_encoder import ProfileEncoder, VehicleLocator

SEPARATION_CHANNELS = 4


class GroupModel(nn.Module):
    """Ranges are in metres from the middle cell of the window, and all `Moments` are in noise units."""

    scene_beams_m: Tensor
    bins_m: Tensor
    vehicle_beams_m: Tensor

    def __init__(self, range_step_m: float, locator_width: int, encoder_width: int, features: int) -> None:
        super().__init__()
        self.range_step_m = range_step_m
        self.sizes = {"locator_width": locator_width, "encoder_width": encoder_width, "features": features}
        self.register_buffer("scene_beams_m", torch.linspace(-21, 21, 15))
        self.register_buffer("bins_m", torch.linspace(-24, 24, 25))
        self.register_buffer("vehicle_beams_m", torch.tensor([-10.0, -6, -3, 0, 3, 6, 10]))
        self.locator = VehicleLocator(len(self.scene_beams_m) + SUMMARY_CHANNELS, len(self.bins_m), locator_width)
        channels = len(self.vehicle_beams_m) + SUMMARY_CHANNELS + SEPARATION_CHANNELS
        self.encoder = ProfileEncoder(channels, features, encoder_width)

    def locate(self, moments: Moments) -> Density:
        cells, stride = moments.products.shape[-1], VehicleLocator.STRIDE
        centre_m = bearing_m(moments)
        features = beam_features(moments, centre_m, self.scene_beams_m)
        log_mass = self.locator(pad(features, (0, -cells % stride)))
        cell = torch.arange(log_mass.shape[-1], device=log_mass.device) * stride + (stride - 1) / 2
        # A doubtful spot in a faint scene is usually a weak vehicle; in a bright one, part of a vehicle already found.
        peak_db = 10 * (moments.products[:, 0].amax(1) * moments.looks.sqrt()).log10()
        min_mass = (0.2 + 0.3 * (peak_db - 20) / 8).clamp(0.2, 0.5).masked_fill(peak_db < 12, 0.5)
        return Density(log_mass, (cell - cells // 2) * self.range_step_m, centre_m[:, None] + self.bins_m, min_mass)

    def embed(self, moments: Moments, position_m: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """Embed the vehicles at `position_m` `[scenes, places, 2]` that are `present`.

        Returns:
            Embeddings `[vehicles, features]`, and each vehicle's separated power `[vehicles, cells]`.
        """
        cells, device = moments.products.shape[-1], present.device
        prior = reach(position_m, present, (torch.arange(cells, device=device) - cells // 2) * self.range_step_m)
        power = separate(moments, position_m[..., 1], prior)
        scene = present.nonzero()[:, 0]
        range_m, cross_range_m = position_m[present].unbind(1)

        first = (range_m / self.range_step_m).round().long() + cells // 2 - ProfileEncoder.CELLS // 2
        wanted = first[:, None] + torch.arange(ProfileEncoder.CELLS, device=device)
        cell = wanted.clamp(0, cells - 1)

        def crop(values: Tensor) -> Tensor:
            return values.gather(2, cell[:, None].expand(-1, values.shape[1], -1)) * (cell == wanted)[:, None]

        mine = torch.stack([power, prior, prior * position_m[..., 1:]], 2)
        own = crop(mine[present])
        others_power, others_reach, others_moment = (crop(mine.sum(1)[scene]) - own).unbind(1)
        separation = [
            own[:, 0].log1p(),
            3 * (own[:, 0] / own[:, 0].amax(1, keepdim=True).clamp(min=1)).sqrt(),
            others_power.clamp(min=0).log1p(),
            (others_moment - others_reach * cross_range_m[:, None]) / 10,
        ]
        near = Moments(crop(moments.products[scene]), moments.ratio_m[scene[:, None], cell], moments.looks[scene])
        features = torch.cat([beam_features(near, cross_range_m, self.vehicle_beams_m), torch.stack(separation, 1)], 1)
        return self.encoder(features), power[present]
