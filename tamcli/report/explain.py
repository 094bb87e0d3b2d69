"""What `tam explain` says in the terminal, and the files that it leaves."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console
from rich.text import Text

from tamcli.engine.explain import Explained
from tamcli.engine.explain_tables import overview
from tamcli.errors import UsageError
from tamcli.report import explain_summary as summary
from tamcli.report.console import one_line, out
from tamcli.report.explain_page import explanation_page
from tamcli.report.numbers import number
from tamcli.report.plots import line_plot
from tamcli.report.tables import print_table, shortened
from tamcli.runtime.files import Writer, write_files

PAGE = "explanation.html"
MOST_PLOTS = 6
PLOT_WIDTH = 38
SHOWN_LAGS = 3


def write_explanation(result: Explained, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"Cannot write into {folder}: it is a file. Give -o a folder.")
    provenance = {"version": result.summary["version"], "model": result.summary["fingerprint"]}
    writers: dict[Path, Writer] = {
        folder / f"{name}.parquet": partial(frame.write_parquet, metadata=provenance)
        for name, frame in result.frames.items()
    }
    write_files(writers | {folder / PAGE: lambda path: path.write_bytes(explanation_page(result, provenance))})


def explanation_json(result: Explained) -> dict[str, Any]:
    diagnostics = result.diagnostics.filter(pl.col("name") != "series")
    tables = {"effects": summary.terms(result), "diagnostics": diagnostics}
    rows = {name: table.fill_nan(None).to_dicts() for name, table in tables.items()}
    return {"ok": True, **result.summary, "notes": result.notes, **rows}


def print_explanation(result: Explained) -> None:
    console, terms, curves = out(), summary.terms(result), overview(result.effects)
    console.print(Text(one_line(summary.title(result)), "bold"))
    console.print(Text(summary.extent(result), "dim"))
    for name, kind in result.summary["models"].items():
        own = terms.filter(model=name)
        _heading(
            console, f"Model {name}{f' ({kind})' if kind != name else ''}{'' if own.height else ' has no effects'}"
        )
        if own.height:
            print_table(console, summary.terms_table(own), ("edf", "ap"))
            _print_curves(console, curves.filter(model=name), own["effect"].to_list())
        for note in result.notes[name]:
            console.print(Text(f"  {one_line(note)}", "dim"))
    for heading, table in summary.weights_tables(result):
        _heading(console, heading)
        print_table(console, table, ("least", "most"))
    _print_errors(console, result)
    if result.contributions is not None:
        heading, table = summary.contributions_table(result)
        _heading(console, heading)
        print_table(console, table, ("usual size",))


def _heading(console: Console, words: str) -> None:
    console.print(Text(f"\n{one_line(words)}", "bold"))


def _print_curves(console: Console, curves: pl.DataFrame, order: list[str]) -> None:
    """The first few effects that are neither lines nor surfaces, side by side."""
    flat = curves.filter(pl.col("x2").is_null(), pl.col("level2").is_null()).partition_by("effect", as_dict=True)
    names = [name for name in order if (name,) in flat and not name.startswith(("l(", "offset("))][:MOST_PLOTS]
    plots = [_plot(name, flat[name,], console.options.ascii_only) for name in names]
    across = max(1, (console.width - 2) // (PLOT_WIDTH + 1))
    for first in range(0, len(plots), across):
        console.print()
        for lines in zip(*plots[first : first + across], strict=False):
            row = Text("  ").append(Text(" ").join(line + " " * (PLOT_WIDTH - line.cell_len) for line in lines))
            row.rstrip()
            console.print(row, soft_wrap=True)
    if plots and (whose := _whose(curves)):
        console.print(Text(f"  {one_line(whose)}", "dim"))


def _plot(name: str, curve: pl.DataFrame, ascii_only: bool) -> list[Text]:
    values, is_category = curve["value"].to_list(), curve["x"].has_nulls()
    first, last = (shortened(curve["level"][at], 12) if is_category else number(curve["x"][at]) for at in (0, -1))
    line, points = ([], values) if is_category else (values, [])
    plot = line_plot(line, points, ends=(first, last), width=PLOT_WIDTH - 1, height=5, ascii_only=ascii_only)
    return [Text(shortened(name, PLOT_WIDTH)), *plot.split("\n")]


def _whose(curves: pl.DataFrame) -> str:
    series, groups = curves["series"][0], curves["groups"][0]
    facts = [f"of {series}"] * (series is not None) + [f"averaged over {groups:,} groups"] * (groups > 1)
    return f"The curves are {', '.join(facts)}." if facts else ""


def _print_errors(console: Console, result: Explained) -> None:
    period, errors = summary.findings(result)
    if errors.height:
        _heading(console, f"Errors of the final forecast {period}")
        print_table(console, summary.bias_table(errors))
        lags = errors.filter(check="autocorrelation").sort(pl.col("value").abs(), descending=True).head(SHOWN_LAGS)
        if lags.height:
            largest = ", ".join(f"{value:+.2f} at lag {lag}" for lag, value in lags.select("level", "value").rows())
            console.print(f"  Autocorrelation: {largest}")
    if table := summary.outside_table(result):
        _heading(console, "New values outside the training range")
        print_table(console, table)
