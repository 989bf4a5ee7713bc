"""The tri-feature detector of floating targets: Shui, Li and Xu, IEEE Trans. AES 50(2), 2014."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from metaradar.batches import batch_size
from metaradar.detection.base import LEAST_STATISTIC
from metaradar.detection.classical.over_time import DwellDetector, DwellStream
from metaradar.dsp.doppler import band_sums, doppler_grid
from metaradar.errors import InputError

# The band beside the Doppler peak, in cycles per pulse: 5 to 50 Hz at IPIX's PRF.
NEAREST, FARTHEST = 0.005, 0.05
LEAST_VECTORS, MOST_VECTORS = 48, 4096


def features(series: Tensor) -> tuple[Tensor, Tensor]:
    """Mean amplitude, Doppler peak height and spectral entropy `[..., 3]` of `[..., pulses]`, and that Doppler."""
    size, spectrum = series.shape[-1], torch.fft.fft(series).abs()
    nearest = max(1, round(NEAREST * size))
    farthest = max(nearest, round(FARTHEST * size))
    peak, index = spectrum.max(-1, keepdim=True)
    beside = torch.add(*band_sums(spectrum, nearest, farthest)).gather(-1, index) / (2 * (farthest - nearest + 1))
    entropy = torch.special.entr(spectrum / spectrum.sum(-1, keepdim=True)).sum(-1)
    found = torch.stack([series.abs().mean(-1), (peak / beside)[..., 0], entropy], -1)
    return found, doppler_grid(size, series.device).float()[index[..., 0]]


def shrunk_hull(points: np.ndarray, removed: int) -> np.ndarray:
    """The faces `[faces, 4]` of the convex hull after `removed` vertices go, each the one that shrinks it most."""
    from scipy.spatial import ConvexHull  # slow to import

    for _ in range(removed):
        # Only the points of the second layer can come to the surface.
        outer = ConvexHull(points).vertices
        inner = np.delete(points, outer, 0)
        shell = np.vstack([points[outer], inner[ConvexHull(inner).vertices]])
        volumes = [ConvexHull(np.delete(shell, vertex, 0)).volume for vertex in range(len(outer))]
        points = np.delete(points, outer[np.argmin(volumes)], 0)
    return ConvexHull(points).equations  # type: ignore[no-any-return]


class TriFeature(DwellDetector):
    """A dwell is a target if its features lie outside the hull that holds all but `pfa` of the support's.

    The features are relative to the support's means, where the paper's are to the cells around. The statistic is the
    threshold times the factor by which the hull must grow to hold the dwell, so it is a rate only at the threshold.
    """

    def __init__(self, contiguous: bool = True, **options: Any) -> None:
        super().__init__(contiguous=contiguous, **options)
        if not contiguous or self.pfa > 0.1:
            raise InputError("tri_feature needs contiguous frames, and a pfa of 0.1 or less")

    def open_stream(self, support: Tensor | None) -> "TriFeatureStream":
        if support is None or len(support) < LEAST_VECTORS + self.dwell:
            raise InputError(f"tri_feature needs a target-free support of {LEAST_VECTORS + self.dwell} frames")
        return TriFeatureStream(self, support)


class TriFeatureStream(DwellStream):
    def start(self, cells: int, pulses: int) -> int:
        from scipy.spatial import QhullError

        assert self.support is not None
        known = self._features(self.support[-(MOST_VECTORS // self.support.shape[1] + self.detector.dwell) :])[0]
        self.means = known.nanmean(0)
        relative = (known / self.means).flatten(0, 1)
        points = relative[relative.isfinite().all(1)][-MOST_VECTORS:].double().cpu().numpy()
        try:
            faces = torch.from_numpy(shrunk_hull(points, int(self.detector.pfa * len(points)))).float().to(self.device)
        except (QhullError, ValueError) as error:
            raise InputError("the support is silent or constant, so tri_feature can learn nothing from it") from error
        self.normals = (faces[:, :3] / -faces.sum(1, keepdim=True)).T
        return self.detector.dwell - 1

    def judge(self, block: Tensor, statistic: Tensor, doppler: Tensor) -> None:
        frames, count = self.with_past(block)
        if count:
            found, doppler[-count:] = self._features(frames)
            growth = ((found / self.means - 1) @ self.normals).amax(-1)
            statistic[-count:] = (self.threshold * growth).nan_to_num(LEAST_STATISTIC)

    def _features(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """`features` `[dwells, cells, ...]` of `[frames, cells, pulses]`."""
        pulses = frames.shape[2]
        dwells = frames.transpose(0, 1).flatten(1).unfold(1, self.detector.dwell * pulses, pulses).transpose(0, 1)
        parts = map(features, dwells.split(batch_size(self.device, 2**18 // dwells[0].numel())))
        found, doppler = map(torch.cat, zip(*parts, strict=True))
        return found, doppler
