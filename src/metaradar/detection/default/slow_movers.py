"""Slow movers: echoes at zero Doppler that change from frame to frame, as a breathing person's does."""

import math
from functools import cache

import torch
from scipy import fft, special
from torch import Tensor
from torch.nn.functional import avg_pool1d

from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.default.context import RangeContext
from metaradar.dsp.doppler import power

LEAST_FRAMES, MOST_FRAMES = 8, 32
# The quantile of the cells around that gives their level. A person, with multipath, may fill half of them.
LOWER = 1 / 3
# The least power of the change over that of the echo: 15 degrees rms. A wall drifts by less.
LEAST_CHANGE = 0.07
# A mover that was once certain stays so, while it is this many times above the cells around, for about so many frames.
STILL_MOVING, MEMORY_FRAMES = 8.0, 256
# That makes a false alarm last as well, for about this many frames.
ALARM_FRAMES = 10.0


@cache
def _modes(frames: int, device: torch.device) -> Tensor:
    return torch.from_numpy(fft.dct(torch.eye(frames).numpy(), norm="ortho")).to(device, torch.complex64)


class SlowMovers:
    """Tests each cell's still echo over the last `frames` frames. The cell's own model would learn it as clutter.

    A mover's change is large for its echo, unlike a wall's; smooth, unlike that of noise or of a vibration; far above
    that in the cells around, unlike that of foliage or water; and not shared by far cells, unlike the receiver's.
    """

    def __init__(self, frames: int, context: RangeContext, device: torch.device) -> None:
        self.frames, self.context = min(max(frames, LEAST_FRAMES), MOST_FRAMES), context
        self.slow = slice(1, 1 + self.frames // 4)
        self.echo = torch.zeros(context.cells, 0, dtype=torch.complex64, device=device)
        self.noise, self.held = self.echo.real, torch.zeros(context.cells, device=device)

    def __call__(self, now: Tensor) -> tuple[Tensor, Tensor]:
        """The statistic and the SNR `[cells, frames]` for the next frames `[cells, frames, pulses]`."""
        (_, count, pulses), echo = now.shape, now.mean(2)
        noise = power(now - echo[..., None], overwrite=True).sum(2) / (pulses * (pulses - 1))
        echo, noise = torch.cat([self.echo, echo], 1), torch.cat([self.noise, noise], 1)
        for frame in (noise[:, 1:] == 0).any(0).nonzero()[:, 0].tolist():  # a lost frame repeats the one before
            echo[:, frame + 1] = echo[:, frame + 1].where(noise[:, frame + 1] > 0, echo[:, frame])
        self.echo, self.noise = echo[:, 1 - self.frames :], noise[:, 1 - self.frames :]
        statistic, snr = torch.full_like(noise[:, -count:], LEAST_STATISTIC), torch.ones_like(noise[:, -count:])
        if echo.shape[1] < self.frames:
            return statistic, snr
        echo, noise = echo.unfold(1, self.frames, 1), noise.unfold(1, self.frames, 1)
        first, noise = count - echo.shape[1], noise.mean(2).masked_fill(noise[..., 0] == 0, torch.nan)
        modes = power(echo @ _modes(self.frames, echo.device)) / noise[..., None]
        snr[:, first:] = modes[..., self.slow].mean(-1)
        evidence, moving = torch.zeros_like(noise), snr[:, first:] > STILL_MOVING
        if moving.any():
            cell = torch.arange(self.context.cells, device=modes.device)
            around = self.context.quantiles(modes[..., self.slow], cell, (LOWER,))[..., 0].amax(1).clamp(min=1)
            moving = snr[:, first:] > STILL_MOVING * around.mean(-1)
        if moving.any():
            steadied = self._without_drift(echo, noise) / noise[..., None].sqrt()
            evidence, moving = self._evidence(modes, steadied, around)
        for frame in range(echo.shape[1]):
            self.held = evidence[:, frame].maximum(self.held * math.exp(-1 / MEMORY_FRAMES))
            lasting = self.held - math.log10(ALARM_FRAMES)
            statistic[:, first + frame] = lasting.where(moving[:, frame], LEAST_STATISTIC)
        return statistic, snr

    def _evidence(self, modes: Tensor, steadied: Tensor, around: Tensor) -> tuple[Tensor, Tensor]:
        """Each window's own statistic `[cells, windows]`, and whether it moves at all.

        Args:
            modes: `[cells, windows, frames]`, the power of its cosine transform over the noise.
            steadied: The window without the receiver's drift, on unit noise.
            around: The level of its slow modes in the cells around.
        """
        context = self.context
        # The lesser change counts, so a wrong guess at the drift does no harm.
        slow = modes[..., self.slow].minimum(power(steadied @ _modes(self.frames, modes.device)[:, self.slow]))
        fast, total, level = modes[..., self.frames // 2 :], slow.sum(-1), around.sum(-1)
        moving = total > STILL_MOVING * level
        # Where the cells around change too, spiky clutter could stand out from them as far as they do from the noise.
        stands_out = total * slow.shape[2] > level.square()
        at = (moving & stands_out & (total > LEAST_CHANGE * modes[..., 0])).nonzero(as_tuple=True)
        share = (fast[at].sum(1) / (fast[at].sum(1) + total[at])).double()
        smooth = share.new_tensor(special.betainc(fast.shape[2], slow.shape[2], share.cpu().numpy()))  # the F test
        # OS-CFAR along range in each slow mode. In a mere trend they make only two independent tests.
        references = math.ceil(context.size * context.step / context.stride)
        ranks = references - torch.arange(math.ceil(LOWER * references), device=modes.device)
        nats = 2 * ((slow[at] / around[at])[..., None] / ranks).log1p().sum(2).mean(1).double()
        chance = smooth.maximum((1 + nats) * (-nats).exp()).clamp(min=1e-30)
        return torch.zeros_like(total).index_put_(at, -chance.log10().float()), moving

    def _without_drift(self, echo: Tensor, noise: Tensor) -> Tensor:
        """`echo` without the steps of phase that the cells more than three resolution cells away have in common."""
        steps = echo[..., 1:] * echo[..., :-1].conj() / (power(echo).mean(2) + 100 * noise)[..., None]
        parts, reach = torch.view_as_real(steps).nan_to_num(0).flatten(1).T, 3 * self.context.stride
        near = avg_pool1d(parts, 2 * reach + 1, 1, reach) * (2 * reach + 1)
        far = torch.view_as_complex((parts.sum(1, keepdim=True) - near).T.contiguous().view(*steps.shape, 2))
        return torch.cat([echo[..., :1], echo[..., 1:] * (-1j * far.angle().cumsum(2)).exp()], 2)
