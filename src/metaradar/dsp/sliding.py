"""Covariances of reference windows that slide: a group of adjacent ones shares the work on the rows that it spans."""

import math
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from metaradar.dsp.covariance import balanced, row_products, scatter, tyler_whitening, unit_rows
from metaradar.dsp.spectra import inverse_factor

# A span's estimate is only a start, and a wide target can keep it from settling.
SPAN_TOLERANCE, SPAN_ITERATIONS = 0.1, 3


class Windows(NamedTuple):
    """Groups of adjacent windows. The last window is repeated to fill the last group.

    Attributes:
        span: `[groups, length]`, a run of rows that holds the group's windows and the rows that they serve.
        inside: `[groups, size, count]`, each window's places in its span.
        edges: `[groups, edges]`, first the places that some window of the group lacks.
        lacked: `[groups, size, length - count]`, which of those each window lacks, ending with the row that it serves.
    """

    span: Tensor
    inside: Tensor
    edges: Tensor
    lacked: Tensor

    @classmethod
    @lru_cache(8)  # by the identity of `index`, which every frame of a recording shares
    def of(cls, index: Tensor, rows: int, size: int) -> "Windows":
        """For rising windows `index` `[windows, count]`, which serve the last of so many `rows` in turn."""
        windows, size, device = len(index), min(size, len(index)), index.device
        order = torch.arange(math.ceil(windows / size) * size, device=device).clamp_(max=windows - 1).view(-1, size)
        index, tested = index[order], order[..., None] + (rows - windows)
        first = index[..., :1].minimum(tested).amin(1, keepdim=True)
        length = int((index[..., -1:].maximum(tested) - first).max()) + 1
        inside = index - first.clamp_(max=rows - length)
        rank = index.new_ones(len(index), size, length).scatter_(2, inside, 0).scatter_(2, tested - first, 2)
        edge = rank.any(1)
        edges = edge.argsort(descending=True, stable=True)[:, : int(edge.sum(1).max())]
        lacked = rank.gather(2, edges[:, None].expand(-1, size, -1)).argsort(stable=True)[
            ..., index.shape[2] - length :
        ]
        return cls(first[:, 0] + torch.arange(length, device=device), inside, edges, lacked)

    def part(self, windows: slice) -> "Windows":
        """The groups of these `windows`, which start with a group."""
        size = self.inside.shape[1]
        return Windows(*(each[windows.start // size : -(-windows.stop // size)] for each in self))


def kelly_filters(samples: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    """Rows whose outer products add up to the inverse of each window's sum `S` of outer products, less a scale.

    The span is factorised once. Woodbury's identity then takes out the rows that a window lacks, and each adds one
    filter. The tested row `x` goes last, so its filter is `S^-1 x / sqrt(1 + x^H S^-1 x)`.

    Args:
        samples: `[batch, rows, pulses]`.

    Returns:
        In single precision, a group's `[batch, groups, pulses, pulses]` and each window's own
        `[batch, groups, size, length - count, pulses]`.
    """
    spans, pulses = samples[:, windows.span].to(torch.complex128), samples.shape[2]
    factor = torch.linalg.cholesky_ex(scatter(spans)).L
    # This scale keeps any receiver gain within single precision. Taking out a strong echo leaves few digits, so the
    # rows are solved for, not multiplied by an inverse.
    identity = torch.eye(pulses, device=samples.device) * factor[..., :1, :1].real
    rows = torch.cat([identity, _rows(spans, windows.edges)], 2)
    whitening, white = torch.linalg.solve_triangular(factor, rows.mT, upper=False).mT.tensor_split([pulses], 2)
    common = whitening.mH
    own = _taking_out(white, windows) @ _rows(white @ common, windows.lacked)
    return common.to(torch.complex64), own.to(torch.complex64)


def sliding_tyler_whitening(samples: Tensor, windows: Windows) -> Tensor:
    """`tyler_whitening` `[batch, groups, size, pulses, pulses]` of each window, started from that of its span."""
    spans = unit_rows(samples[:, windows.span])
    whitening = tyler_whitening(spans, SPAN_TOLERANCE, SPAN_ITERATIONS)
    share = spans.shape[3] / spans.shape[2]
    white = unit_rows(spans @ whitening.mT).mul_(math.sqrt(share))
    edges, white = _rows(white, windows.edges), _rows(white, windows.inside)
    gained = white @ (_taking_out(edges, windows) @ _rows(edges, windows.lacked)).mH
    leverage = row_products(gained, gained).add_(share)
    whitening = whitening[:, :, None].expand(-1, -1, white.shape[2], -1, -1)
    return balanced(white.flatten(0, 2), whitening.flatten(0, 2), leverage.flatten(0, 2)).view(whitening.shape)


def _taking_out(edges: Tensor, windows: Windows) -> Tensor:
    """From the rows `[batch, groups, edges, pulses]` at the edges of a white span, a `T` for each window.

    The inverse of the window's sum is the identity plus the outer products of the rows of `T @ lacked`.
    """
    count, lacked = edges.shape[2], windows.lacked
    rest = torch.eye(count, device=edges.device) - edges @ edges.mH
    pairs = (lacked[..., None, :] * count + lacked[..., None]).flatten(1).expand(len(edges), -1, -1)
    own = rest.flatten(2).gather(2, pairs).view(len(edges), *lacked.shape, -1)
    return inverse_factor(own.mT)


def _rows(spans: Tensor, places: Tensor) -> Tensor:
    """Of `[batch, groups, length, pulses]`, each group's rows at `places` `[groups, ...]`."""
    batch, groups, length, pulses = spans.shape
    first = torch.arange(0, batch * groups * length, length, device=spans.device).view(batch, groups, 1)
    chosen = spans.reshape(-1, pulses).index_select(0, (first + places.flatten(1)).flatten())
    return chosen.view(batch, *places.shape, pulses)
