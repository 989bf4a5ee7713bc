import json
import math

import pandas as pd
from matplotlib.figure import Figure

from metaradar.evaluation.report.page import write_report
from metaradar.evaluation.report.results import read_metrics, write_metrics, write_section
from metaradar.evaluation.section import Section


def test_users_text_stays_text(tmp_path):
    table = pd.DataFrame({"=<b>": ["<script>x</script>", "=1+1"], "gap_db": [-1.5, math.nan]})
    section = Section("<i>", "<u>", tables={"labels": table}, headline="labels")
    write_section(tmp_path, section)
    write_report(tmp_path, "Report", [section], subtitle="<s>", config="<q>")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>", "<u>", "<s>", "<q>"))
    rows = (tmp_path / "tables/labels.csv").read_text().splitlines()
    assert rows == ["'=<b>,gap_db", "<script>x</script>,-1.5", "'=1+1,"]


def test_metrics_are_strict_json(tmp_path):
    write_metrics(tmp_path, {"a": 1.5, "b": math.inf})
    assert json.loads((tmp_path / "metrics.json").read_text()) == {"version": 1, "metrics": {"a": 1.5, "b": None}}
    assert math.isnan(read_metrics(tmp_path)["b"])


def test_two_benchmarks_with_the_same_keys_both_keep_their_results(cli):
    cli("train", "experiment=toy", "+callbacks.again={_target_: toy_task.Weigh, label: again}", "hydra.run.dir=run")
    tables = sorted((cli.directory / "run/tables").glob("weights*.csv"))
    assert [pd.read_csv(path).label[0] for path in tables] == ["toy", "again"]


def test_a_column_of_empty_notes_is_left_out_and_each_plot_is_named(tmp_path, capsys):
    table = pd.DataFrame({"detector": ["a", "b"], "gap_db": [math.nan, math.nan], "note": ["", ""]})
    section = Section("Gaps", tables={"gaps": table}, figures={"figure_6": Figure((1, 1))}, headline="gaps")
    write_section(tmp_path, section)
    write_report(tmp_path, "Report", [section])
    page = (tmp_path / "report.html").read_text()
    assert capsys.readouterr().out.splitlines()[2].split() == ["detector", "gap_db"]
    assert ">note<" not in page
    assert ">plots/figure_6.png<" in page
    assert list(pd.read_csv(tmp_path / "tables/gaps.csv")) == ["detector", "gap_db", "note"]
