"""A table whose columns are tensors."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor


def rows_of(values: Any, rows: Tensor | slice) -> Any:
    """`values[rows]`. Whole rows are copied several times as fast as torch's indexing gathers their elements."""
    if isinstance(values, Tensor) and isinstance(rows, Tensor) and rows.dim() == 1 and rows.dtype == torch.long:
        return values.index_select(0, rows)
    return values[rows]


class Rows:
    """For a dataclass whose fields have one row for each item: tensors, or tables like itself."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(each[0].joined(each) if isinstance(each[0], Rows) else torch.cat(each) for each in columns))

    def __getitem__(self, rows: Tensor | slice) -> Self:
        if isinstance(rows, Tensor) and rows.dtype == torch.bool and rows.dim() == 1:
            rows = rows.nonzero()[:, 0]
        return type(self)(*(rows_of(values, rows) for values in vars(self).values()))

    def __setitem__(self, rows: Tensor | slice, other: Self) -> None:
        for values, new in zip(vars(self).values(), vars(other).values(), strict=True):
            values[rows] = new
