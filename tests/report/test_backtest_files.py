import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from tamcli.errors import UsageError
from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.gates import Gate
from tamcli.report.backtest import print_backtest
from tamcli.report.folder import write_backtest
from tamcli.report.html.backtest import backtest_page
from tamcli.report.junit import backtest_junit
from tamcli.report.markdown import backtest_markdown
from tests.evaluation.trials import make_trial, with_columns

ODD = "</script><i>a</i>|`&lt;"
GATES = {"mape": Gate(max=0.1), "mae": Gate(max=99, max_vs_baseline=1)}


def oddly_named():
    trial = make_trial([ODD, "b"], target=ODD + "\x00", feature=ODD, models=[ODD, "final"], stride=6)
    origins = trial.rows["origin"].unique().sort()
    effects = {"model": ODD, "effect": [ODD, ODD, "s(x)", "s(x)"], "value": 1.0, "se": 0.1}
    effects |= {"level": [ODD, "b", None, None], "x": [None, None, 1.0, 2.0]}
    weights = pl.DataFrame({"layer": ODD, "origin": origins, "name": ODD, "weight": 1.0})
    return evaluate(replace(trial, tables={"effects": pl.DataFrame(effects), "weights": weights}), GATES)


def charts(page):
    return [json.loads(found) for found in re.findall(rb'<script type="application/json">(.*?)</script>', page)]


def test_the_folder_holds_the_frames_and_their_provenance(tmp_path):
    result = evaluate(make_trial(kind="zoned"), GATES)
    write_backtest(result, tmp_path / "run[1]")
    for name in ("forecasts", "models", "metrics"):
        with (tmp_path / "run[1]" / f"{name}.parquet").open("rb") as file:
            assert pl.read_parquet(file).equals(getattr(result, name))
            assert result.trial.provenance.items() <= pl.read_parquet_metadata(file).items()
    assert evaluate(make_trial(kind="zoned"), {}, tmp_path / "run[1]").ok


def test_one_bad_path_leaves_nothing_written(tmp_path):
    result = evaluate(make_trial(), {})
    with pytest.raises(UsageError, match="not a regular file"):
        write_backtest(result, tmp_path, markdown=tmp_path)
    with pytest.raises(UsageError, match="its own name"):
        write_backtest(result, None, junit=tmp_path / "a", markdown=tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_junit_has_a_case_for_each_limit():
    suite = ElementTree.fromstring(backtest_junit(oddly_named()))[0]
    assert suite.get("name") == f"Backtest of {ODD}\\x00"
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["4", "1", "1"]
    assert {case.get("name"): case[0].tag for case in suite.iter("testcase")} == {
        "scored min 1": "system-out",
        "mape max 0.1": "failure",
        "mae max 99": "system-out",
        "mae max_vs_baseline 1": "skipped",
    }


def test_markdown_renders_names_as_text():
    rendered = MarkdownIt("commonmark").enable("table").render(backtest_markdown(oddly_named()))
    page = ElementTree.fromstring(f"<body>{rendered}</body>")
    assert "".join(page.find("h2").itertext()).endswith("backtest failed")
    assert ["".join(cell.itertext()) for cell in page.iter("td")].count(ODD) == 2


@pytest.mark.parametrize(
    "trial",
    [
        make_trial(["a"], key=None, kind="integer", quantiles=[], origins=1, horizon=1),
        make_trial(key="^a$", time="*", target="scale", feature="error", kind="zoned", quantiles=[0.9]),
        make_trial(["a", None], key="scale", time="0", target="^y$", feature="^x$", kind="naive", stride=1),
        with_columns(make_trial(), actual=pl.lit(0.0), forecast=pl.lit(0.0)),
        with_columns(make_trial(), forecast=pl.lit(None, pl.Float64)),
        with_columns(make_trial(), actual=pl.lit(None, pl.Float64)),
        with_columns(make_trial(), region=pl.col("region").cast(pl.Categorical), step=pl.col("step").cast(pl.UInt8)),
    ],
)
def test_every_report_copes_with_an_unusual_trial(trial, tmp_path, capsys):
    result = evaluate(trial, GATES)
    print_backtest(result)
    write_backtest(result, tmp_path, tmp_path / "junit.xml", tmp_path / "summary.md")
    page = (tmp_path / "report.html").read_text("utf-8").partition("<script>")[0]
    for shown in (capsys.readouterr().out, page, (tmp_path / "summary.md").read_text("utf-8")):
        assert "mape max 0.1" in shown
        assert not re.search(r"\b(nan|NaN|None|inf)\b", shown)


def test_the_page_draws_the_forecasts_and_marks_the_periods():
    result = evaluate(make_trial(["a"], key=None), {})
    overview, detail = charts(backtest_page(result))[0][0]
    drawn = next(trace["y"] for trace in detail["data"] if trace["name"] == "conformal")
    expected = {str(day): forecast for day, forecast in result.forecasts["day", "forecast"].rows()}
    assert {x: y for x, y in zip(detail["x"], drawn, strict=True) if y} == pytest.approx(expected, rel=1e-5)
    assert [(shape["name"], shape["x1"]) for shape in overview["layout"]["shapes"]] == [
        (name, str(last)) for name, _, last in result.trial.periods.rows()
    ]


@pytest.mark.parametrize(("series", "origins"), [(30_000, 1), (1, 20_000)])
def test_the_page_stays_small(series, origins):
    trial = make_trial(np.arange(series).astype(str).tolist(), origins=origins, kind="naive")
    assert len(backtest_page(evaluate(trial, {})).partition(b"<script>")[0]) < 2_000_000


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_draws_every_chart_with_names_as_text(tmp_path):
    page = backtest_page(oddly_named())
    (tmp_path / "report.html").write_bytes(page)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --enable-logging=stderr --virtual-time-budget=5000 --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'user'}", (tmp_path / "report.html").as_uri()]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)

    drawn = ran.stdout.partition("<main>")[2].partition("</main>")[0]
    assert ":CONSOLE" not in ran.stderr
    assert drawn.count("js-plotly-plot") == sum(len(views[0]) for views in charts(page)) == 9
    assert ODD in map(unescape, re.findall(r'<text class="legendtext"[^>]*>([^<]*)</text>', drawn))
    assert "<i>" not in re.sub(r'="[^"]*"', "", drawn)
