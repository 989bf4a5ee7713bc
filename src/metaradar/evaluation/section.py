"""What a benchmark is given and what it hands back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch
from matplotlib.figure import Figure
from tqdm import tqdm

Item = TypeVar("Item")


@dataclass(frozen=True)
class Context:
    """Where a benchmark runs.

    Attributes:
        model_dir: The run directory whose model is scored, or `None` for the shipped weights.
        trust_code: Whether that model may name classes outside the package.
        gather: Takes this rank's picklable result and returns every rank's, in rank order.
    """

    model_dir: Path | None = None
    datamodule: Any = None
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    world_size: int = 1
    gather: Callable[[Any], list[Any]] = lambda result: [result]
    trust_code: bool = False

    def share(self, items: Sequence[Item], label: str | None = None) -> Iterable[Item]:
        """This rank's part of the `items`. With a `label`, long work shows a progress bar."""
        own = items[self.rank :: self.world_size]
        return tqdm(own, label, leave=False, delay=2, disable=True if self.rank or label is None else None)

    def joined(self, results: Iterable[Item]) -> list[Item]:
        """The `results` of all ranks. Every rank must call it."""
        return [each for own in self.gather(list(results)) for each in own]


@dataclass
class Section:
    """One part of the report. Table and figure keys become file names and TensorBoard tags.

    Attributes:
        text: Plain text that says what was measured and how.
        headline: The key of the table to print in the terminal, if any.
        links: For a table cell's text, the file it opens, relative to the report.
    """

    title: str
    text: str = ""
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    headline: str | None = None
    links: dict[str, str] = field(default_factory=dict)
