"""The report: one HTML file that needs nothing beside it, and its summary in the terminal."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from pytorch_lightning import Callback, LightningModule, Trainer

from metaradar import __version__
from metaradar.evaluation.benchmark import published
from metaradar.evaluation.results import plot_path, write_metrics
from metaradar.evaluation.section import Section
from metaradar.files import atomic
from metaradar.training.board import boards


class Report(Callback):
    """Goes after the benchmarks, and gathers what they published.

    Args:
        overrides: The `key=value` settings given to the run, which are its columns in TensorBoard's HParams tab.
        config: The whole configuration, as text.
    """

    def __init__(self, title: str, overrides: list[str], config: str) -> None:
        self.title = title
        self.overrides = overrides
        self.config = config

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        # Results first, and the account of training after them.
        sections = sorted(published(trainer), key=lambda section: section.headline is None)
        metrics = {key: value for section in sections for key, value in section.metrics.items()}
        # The exported checkpoint may be an earlier one, so its values must not continue the training curves.
        final = {f"exported/{key}" if key in trainer.callback_metrics else key: value for key, value in metrics.items()}
        for logger in trainer.loggers:
            logger.log_metrics(final, trainer.global_step)
        for board in boards(trainer):
            board.add_hparams(settings_of(self.overrides), final, run_name=".", global_step=trainer.global_step)
        for logger in trainer.loggers:
            logger.finalize("success")
        write_metrics(Path(trainer.default_root_dir), metrics)
        write_report(Path(trainer.default_root_dir), self.title, sections, " ".join(self.overrides), self.config)

    on_test_end = on_fit_end


def settings_of(overrides: list[str]) -> dict[str, Any]:
    """`key=value` overrides as a dict, with numbers as numbers so that they sort and plot."""
    settings: dict[str, Any] = {}
    for override in overrides:
        key, _, value = override.lstrip("+").partition("=")
        number = pd.to_numeric(value, errors="coerce")
        settings[key] = value.strip("'\"") if pd.isna(number) else float(number)
    return settings


def write_report(directory: Path, title: str, sections: list[Section], subtitle: str = "", config: str = "") -> None:
    """Write `report.html` from sections whose files are written, and print their headline tables."""
    environment = Environment(loader=PackageLoader("metaradar.evaluation", "."), autoescape=True, trim_blocks=True)
    environment.filters["shown"] = _shown
    environment.filters["png"] = lambda key: b64encode(plot_path(directory, key).read_bytes()).decode()
    page = environment.get_template("report.html").render(
        title=title, subtitle=subtitle, sections=sections, config=config, version=__version__
    )
    with atomic(directory / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
    for section in sections:
        if section.headline:
            print(f"\n{section.title}\n{section.tables[section.headline].map(_shown).to_string(index=False)}")
    print(f"\nReport: {directory / 'report.html'}", flush=True)


def _shown(value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    if pd.isna(value):
        return "-"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
