"""A receiver's offset and IQ imbalance: one estimate, applied to every cell.

Each is corrected only on evidence that echoes cannot give. A wrong correction would erase a still target, or mirror
strong clutter into Dopplers that were clear.
"""

from dataclasses import dataclass

import numpy as np

from metaradar.dsp.windows import hann

_FEWEST_CELLS = 7  # A target covers up to three cells, and must stay in the minority.
_FEWEST_FRAMES = 8
_MOST_CELLS = 256
_IMAGE_LIMITS = (0.002, 0.35)  # Less does no harm, and more is not a working receiver.


@dataclass(frozen=True)
class Correction:
    """The receiver's model: `sample = offset + echo + image * conj(echo)`. A missing sample reads as `dropout`."""

    offset: complex = 0j
    image: complex = 0j
    dropout: complex = 0j

    def apply(self, iq: np.ndarray) -> np.ndarray:
        """The echoes. Dropouts and dead cells are zero, or they would turn into a strong echo."""
        if not self.offset and not self.image:
            return iq
        centred = iq - self.offset
        echo = (centred - self.image * centred.conj()) / (1 - abs(self.image) ** 2)
        return np.where(iq == self.dropout, 0, echo).astype(iq.dtype)

    def __str__(self) -> str:
        parts = [f"offset {self.offset:.5g} removed"] if self.offset else []
        parts += [f"IQ image at {20 * np.log10(abs(self.image)):.1f} dB removed"] if self.image else []
        return ", ".join(parts) or "none"


def estimate_offset(iq: np.ndarray, *, certain: bool = False, target_free: bool = False) -> complex:
    """The constant that all cells of `[frames, cells, pulses]` share, or 0 if it could be an echo.

    Args:
        certain: the samples are known to have an offset, as unsigned ADC codes do.
        target_free: a steady constant is no target, even in too few cells to compare.
    """
    iq = _some_cells(iq)
    variance = iq.var(axis=-1)
    live = variance.any(axis=0)
    if not live.any():
        return 0j
    # Quiet frames say most about the offset; a dropout says nothing.
    weights = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)[:, live]
    frame_means = (iq @ hann(iq.shape[-1]))[:, live]
    cell_means = np.average(frame_means, axis=0, weights=weights)
    offset = _median(cell_means)

    cells = len(cell_means)
    if cells >= _FEWEST_CELLS:
        # Echoes have unrelated phases from cell to cell. A few can agree by chance, so they must agree more closely.
        margin, scatter = max(1.0, (28 / cells) ** 1.5), np.median(abs(cell_means - offset))
    elif target_free and len(iq) >= _FEWEST_FRAMES:
        margin, scatter = 3.0, np.median(abs(frame_means - offset))
    else:
        return offset if certain else 0j
    return offset if certain or abs(offset) > margin * scatter else 0j


def estimate_image(iq: np.ndarray, *, certain: bool = False) -> complex:
    """The imbalance of `[frames, cells, pulses]`, from how Doppler f correlates with -f; 0 if there is no sign of one.

    Args:
        iq: without the receiver's offset, which would pass for a still echo.
        certain: estimate it however weak the evidence.
    """
    frames, _, pulses = iq.shape
    bins = np.arange(2, pulses // 2 - 1)  # Near 0 and 0.5 a line overlaps its own mirror image.
    if frames < _FEWEST_FRAMES or len(bins) < 3:
        return 0j
    iq = _some_cells(iq)
    spectra = np.fft.fft((iq - iq.mean(axis=-1, keepdims=True)) * hann(pulses))
    upper, lower = _innovations(np.stack([spectra[..., bins], spectra[..., -bins]]))
    usable = ~_modulated_still_echo((iq @ hann(pulses))[1:], upper, lower, pulses)
    if not usable.any():
        return 0j
    upper, lower = upper[:, usable], lower[:, usable]
    if not certain and not _mirrored_at_most_dopplers(upper * lower):
        return 0j

    image = 0j
    for _ in range(8):  # Maximum likelihood by reweighting: strong clutter on one side only gives the sharpest reading.
        up, down = upper - image * lower.conj(), lower - image * upper.conj()
        frame_weight = _ratio(1, (abs(up) ** 2 + abs(down) ** 2).sum(axis=-1, keepdims=True))
        up_power, down_power, cross = (
            (frame_weight * product).sum(axis=0) for product in (abs(up) ** 2, abs(down) ** 2, up * down)
        )
        total = up_power + down_power
        weight = _ratio(total, up_power * down_power)
        image += complex(_ratio((weight * cross).sum(), (weight * total).sum()))
    return image if _IMAGE_LIMITS[0] < abs(image) < _IMAGE_LIMITS[1] else 0j


def _innovations(pairs: np.ndarray) -> np.ndarray:
    """What is new in each frame of `[2, frames, cells, bins]`: an echo that repeats must count as evidence only once.

    The factor is real, and the same at f and -f, so the imbalance passes through unchanged.
    """
    before, after = pairs[:, :-1], pairs[:, 1:]
    repeated = _ratio((after * before.conj()).real.sum(axis=(0, 1)), (abs(before) ** 2).sum(axis=(0, 1)))
    return after - repeated * before


def _modulated_still_echo(still: np.ndarray, upper: np.ndarray, lower: np.ndarray, pulses: int) -> np.ndarray:
    """The cells in which jitter on a strong still echo could be what makes f correlate with -f.

    The sidebands of a jittered echo `a` have `Z(f) Z(-f)` in step with `a^2`; an imbalance keeps one phase whatever
    the echo does. Where the echo's phase is steady, the two cannot be told apart.

    Args:
        still: `[frames, cells]`, the line at zero Doppler.
        upper, lower: `[frames, cells, bins]`, at f and -f.
    """
    floor = pulses / 3 * (abs(upper) ** 2 + abs(lower) ** 2).mean(axis=(0, 2))  # Hann's bins are 1.5 / pulses wide.
    votes = _ratio(upper * lower, abs(upper * lower)).sum(axis=-1)
    in_step = (votes * _ratio(still, abs(still)).conj() ** 2).sum(axis=0)
    return ((abs(still) ** 2).mean(axis=0) > floor) & (abs(in_step) > 0.7 * abs(votes.sum(axis=0)))


def _mirrored_at_most_dopplers(products: np.ndarray) -> bool:
    """Whether `Z(f) Z(-f)`, as `[frames, cells, bins]`, keeps one phase both over time and across the band."""
    phasors = _ratio(products, abs(products))
    votes = phasors.sum(axis=-1)
    over_time = abs(votes.sum()) > 4 * np.linalg.norm(votes)  # Rayleigh's test: by chance, exp(-16)
    # A vibrating target passes that test too, but at a few Dopplers only.
    by_doppler = phasors.sum(axis=(0, 1))
    return bool(over_time and abs(_median(by_doppler)) > 0.6 * abs(by_doppler.mean()))


def _some_cells(iq: np.ndarray) -> np.ndarray:
    return iq[:, :: -(-iq.shape[1] // _MOST_CELLS)].astype(complex)


def _median(values: np.ndarray) -> complex:
    return complex(np.median(values.real), np.median(values.imag))


def _ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.inf)
