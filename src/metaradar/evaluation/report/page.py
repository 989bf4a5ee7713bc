"""The report: one HTML file that needs nothing beside it, and its summary in the terminal."""

import math
from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from metaradar import __version__
from metaradar.evaluation.report.results import plot_path
from metaradar.evaluation.section import Section
from metaradar.files import atomic


def write_report(directory: Path, title: str, sections: list[Section], subtitle: str = "", config: str = "") -> None:
    """Write `report.html` from sections whose files are written, and print their headline tables."""
    environment = Environment(
        loader=PackageLoader("metaradar.evaluation.report", "."), autoescape=True, trim_blocks=True
    )
    environment.filters.update(shown=_shown, filled=_filled)
    environment.filters["png"] = lambda key: b64encode(plot_path(directory, key).read_bytes()).decode()
    page = environment.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, config=config, version=__version__
    )
    with atomic(directory / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
    for section in sections:
        if section.headline:
            table = _filled(section.tables[section.headline])
            print(f"\n{section.title}\n{table.map(_shown).to_string(index=False)}")
    print(f"\nReport: {directory / 'report.html'}", flush=True)


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    """Without the text columns that say nothing, such as notes when there are none."""
    return table.loc[:, table.ne("").any() | table.empty]


def _shown(value: Any) -> str:
    if pd.isna(value) is True:
        return "-"
    if not isinstance(value, float):
        return str(value)
    if math.isinf(value):  # an SCNR, a gap or a gain of a detector that does not reach its PD
        return "never"
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
