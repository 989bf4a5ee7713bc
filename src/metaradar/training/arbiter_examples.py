"""The peaks that the arbiter meets as the detector runs through a scene, with the answers that the simulator knows."""

from dataclasses import dataclass, replace

import torch
from torch import Generator, Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from metaradar.detection.default.detector import DefaultDetector
from metaradar.detection.default.peaks import Peaks
from metaradar.detection.default.range_view import moving_echoes
from metaradar.dsp.covariance import sample_covariance
from metaradar.dsp.doppler import nearest_index, power, steering, wrap
from metaradar.dsp.rows import Rows
from metaradar.dsp.spectra import capon
from metaradar.networks.cell_model import CellModel, at_doppler, hard_zone
from metaradar.networks.scene import ARBITER_INPUTS
from metaradar.simulation.draws import phasors, uniform
from metaradar.simulation.random_scenes import RandomScene

# The output SNR from which an echo counts as present, and the cost of listing a target at a wrong Doppler.
PRESENT, MISPLACED = 2.0, 0.03
# Cells for each target that shows in one frame only.
CELLS_PER_FLASH = 50
# Dopplers to a bin. A whitened filter tells a target from a strong line a small part of a bin away.
FINE = 128


@dataclass
class PeakExamples(Rows):
    """`inputs` `[peaks, features]`; the rest `[peaks]`. A false alarm weighs 1, as does a target in one frame."""

    inputs: Tensor
    answers: Tensor
    weights: Tensor

    def losses(self, arbiter: torch.nn.Module) -> Tensor:
        logits = arbiter(self.inputs.float())
        return binary_cross_entropy_with_logits(logits, self.answers, self.weights, reduction="none")


def _unpredictable(background: Tensor, position: Tensor, doppler: Tensor) -> Tensor:
    """The part of the background's power at each place that the frame before does not predict; at least a tenth."""
    echoes = moving_echoes(background, background.shape[2])
    own = echoes[:, position.round().long(), nearest_index(doppler, background.shape[2])]
    return (1 - power((own[1:] * own[:-1].conj()).mean(0) / power(own).mean(0))).nan_to_num(1).clamp(min=0.1)


def _with_flashes(scene: RandomScene, gain: Tensor, generator: Generator) -> RandomScene:
    """Add faint points that last one frame, as every target does when it first shows. They come first in the echoes."""
    (frames, cells, pulses), size = scene.iq.shape, gain.shape[1]
    count = cells // CELLS_PER_FLASH + 1
    position = uniform(generator, frames, count, low=0, high=cells - 1)
    position = position.round() if scene.receiver.independent_cells else position
    own = gain[position.round().long().flatten()]
    steps = size * wrap((torch.arange(size, device=own.device) - own.argmin(1, keepdim=True)) / size).abs()
    # Anywhere, inside the clutter, and ever nearer to its peak.
    anywhere, beside = normalize((0.2 + hard_zone(own)).nan_to_num(1), 1), normalize(1 / (steps + 2), 1)
    index = (2 * anywhere + beside).multinomial(1, generator=generator)
    doppler = index.view_as(position) / size
    snr = 10 ** (0.8 + 2.2 * uniform(generator, frames, count).square())
    snr *= _unpredictable(scene.background, position, doppler) ** (uniform(generator, frames, count) < 0.7)
    snr *= uniform(generator, frames, count) < cells / (count * CELLS_PER_FLASH)
    response = scene.receiver.response(position, cells) * (snr / own.gather(1, index).view_as(snr)).sqrt()[..., None]
    echoes = scene.echoes + response.mT @ (steering(doppler, pulses) * phasors(generator, frames, count, 1))
    return replace(
        scene,
        iq=scene.damage(scene.background + echoes),
        echo_power=torch.cat([power(response).transpose(0, 1), scene.echo_power]),
        echo_doppler=torch.cat([wrap(doppler).T, scene.echo_doppler]),
        echo_spread=torch.cat([doppler.new_zeros(count), scene.echo_spread]),
        target_kind=("point",) * count + scene.target_kind,
    )


def _filter_gain(background: Tensor, model: CellModel, peaks: Peaks) -> Tensor:
    """`[peaks]`: the SNR of a unit target in each peak's own filter, against `background` `[frames, cells, pulses]`."""
    own = model[peaks.cell]
    doppler = (peaks.doppler - own.centre)[:, None]
    target = own.whitened_target(doppler)
    outputs = own.whiten(background[:, peaks.cell].transpose(0, 1)) @ target.mH
    outputs = outputs[:, 1:] - at_doppler(own.persistence, doppler)[..., None] * outputs[:, :-1]
    return power(target).sum((1, 2)).square() * power(own.carrier[:, 0]) / power(outputs).mean((1, 2))


def _answers(scene: RandomScene, gain: Tensor, model: CellModel, peaks: Peaks, frame: Tensor) -> tuple[Tensor, Tensor]:
    pulses, size = scene.iq.shape[2], gain.shape[1]
    echo, doppler = scene.echo_power[:, frame, peaks.cell], scene.echo_doppler[:, frame]
    near = wrap(peaks.doppler - doppler).abs() <= 1.5 / pulses + 2.5 * scene.echo_spread[:, None]
    gain = gain[peaks.cell, nearest_index(peaks.doppler, size)]
    at_peak = echo * gain.fmax(_filter_gain(scene.background, model, peaks)) > PRESENT
    own = near & at_peak
    share = echo / scene.echo_power.sum(2)[:, frame].clamp(min=1e-30)
    body = (own & (20 * echo > scene.echo_power.amax(2)[:, frame]))[: len(scene.target_kind)]
    # One cell of a long target is enough, and sidelobes and multipath are neither wanted nor false.
    wanted = (share[: len(body)].sqrt() * body).amax(0)
    unwanted = torch.where(own.any(0), 0, torch.where(at_peak.any(0), MISPLACED, 1))
    return body.any(0).float(), wanted + unwanted


@torch.no_grad()
def arbiter_examples(detector: DefaultDetector, scene: RandomScene, generator: Generator) -> PeakExamples:
    """The detector runs as it does for a user, so the arbiter also meets the models that its own mistakes lead to."""
    pulses = scene.iq.shape[2]
    gain = pulses / capon(sample_covariance(scene.background.transpose(0, 1)), pulses * 3 // 4, FINE * pulses).float()
    scene, stream = _with_flashes(scene, gain, generator), detector.open_stream(None)
    arbiter, found = stream.arbiter, [PeakExamples(gain.new_zeros(1, ARBITER_INPUTS), *gain.new_zeros(2, 1))]
    # Streams count their frames from the first live one.
    start = int(scene.iq.flatten(1).any(1).byte().argmax())

    def recording(inputs: Tensor, peaks: Peaks) -> Tensor:
        assert stream.background is not None
        frame, model = start + stream.seen + peaks.frame, stream.background.filters.model
        found.append(PeakExamples(inputs, *_answers(scene, gain, model, peaks, frame)))
        return arbiter(inputs, peaks)

    stream.arbiter = recording
    stream.push(scene.iq)
    return PeakExamples.joined(found)
