"""Evidence for a target: minus the log of the chance that clutter gives a filter this much power."""

from torch import Tensor, nn

from metaradar.detection.default.peaks import candidates
from metaradar.detection.tuning import Tuning
from metaradar.networks.cell_model import CellModel, at_doppler
from metaradar.networks.siamese import SiameseEncoder, Tail, look


def conditional_evidence(
    encoder: SiameseEncoder, head: nn.Module, model: CellModel, frames: Tensor, tuning: Tuning
) -> tuple[Tensor, Tensor, Tensor]:
    """The encoder's verdict on the last of `frames` `[rows, ANCHOR_FRAMES + 1, pulses]`.

    Returns:
        The Doppler, output power and evidence `[rows, 2]` of two peaks.
    """
    white = model.whiten(frames)
    doppler = candidates(model, white, tuning.screen_power)
    seen = look(model, white, doppler)
    tail = Tail.from_head(head(encoder(seen)[0]))
    evidence = tail.evidence(seen.output_power)
    louder = (tail.level - at_doppler(model.level, doppler)).tanh()
    evidence = evidence + (tuning.loud_frame_bonus * louder).log1p()
    return doppler + model.centre[:, None], seen.output_power, evidence.nan_to_num(0)
