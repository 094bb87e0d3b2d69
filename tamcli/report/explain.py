"""What `tam explain` says in the terminal, and the files that it leaves."""

from functools import partial
from pathlib import Path
from textwrap import wrap
from typing import Any

import polars as pl
from rich.console import Console
from rich.text import Text

from tamcli.engine.explain import Explained
from tamcli.engine.explain_digest import FIRST_LAGS
from tamcli.engine.explain_tables import overview
from tamcli.errors import UsageError
from tamcli.models.additive.curves import WEEKDAYS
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
        for place, table in enumerate(summary.terms_tables(own)):
            console.line(min(place, 1))
            print_table(console, table, ("edf", "ap"))
        _print_notes(console, *summary.legend(own))
        _print_curves(console, curves.filter(model=name), own["effect"].to_list())
        _print_notes(console, *result.notes[name])
    for heading, weights in summary.weights_tables(result):
        _heading(console, heading)
        if weights:
            print_table(console, weights, ("least", "most"))
        else:
            _print_notes(console, "All are near 0 on average, so it leaves its base almost alone.")
    _print_errors(console, result)
    if result.contributions is not None:
        heading, table = summary.contributions_table(result)
        _heading(console, heading)
        print_table(console, table, ("usual size",))


def _heading(console: Console, words: str) -> None:
    console.print(Text(f"\n{one_line(words)}", "bold"))


def _print_notes(console: Console, *notes: str) -> None:
    for note in notes:
        for line in wrap(one_line(note), max(console.width - 2, 20)):
            console.print(Text(f"  {line}", "dim"))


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
    if plots:
        _print_notes(console, _whose(curves))


def _plot(name: str, curve: pl.DataFrame, ascii_only: bool) -> list[Text]:
    is_category = curve["x"].has_nulls()
    if is_category and not curve["level"].str.contains(f"^[-0-9]|^({'|'.join(WEEKDAYS)})$").all():
        # Only the ends are named, so where levels have no order they are the lowest and the highest.
        curve = curve.sort("value")
    values = curve["value"].to_list()
    first, last = (shortened(curve["level"][at], 12) if is_category else number(curve["x"][at]) for at in (0, -1))
    line, points = ([], values) if is_category else (values, [])
    plot = line_plot(line, points, ends=(first, last), width=PLOT_WIDTH - 1, height=5, ascii_only=ascii_only)
    return [Text(shortened(name, PLOT_WIDTH)), *plot.split("\n")]


def _whose(curves: pl.DataFrame) -> str:
    series, groups = curves["series"][0], curves["groups"][0]
    kind = "members" if curves["effect"][0] in summary.NETWORK_CURVES else "groups"
    facts = [f"of {series}"] * (series is not None) + [f"averaged over {groups:,} {kind}"] * (groups > 1)
    return f"The curves are {', '.join(facts)}." if facts else ""


def _print_errors(console: Console, result: Explained) -> None:
    period, errors = summary.findings(result)
    if errors.height:
        _heading(console, f"Errors of the final forecast {period}")
        print_table(console, summary.bias_table(errors))
        # Neighbouring lags repeat each other, so show the first, the strongest, and the seasons.
        lag, size = pl.col("level").cast(int), pl.col("value").abs()
        lags = errors.filter(check="autocorrelation").filter((lag == 1) | (size == size.max()) | (lag > FIRST_LAGS))
        if lags.height:
            shown = ", ".join(f"{value:+.2f} at {level}" for level, value in lags.select("level", "value").rows())
            console.print(f"  Autocorrelation by lag: {shown}")
        _print_notes(console, "Bias is the forecast less the actual.")
    if table := summary.outside_table(result):
        _heading(console, "New values outside the training range")
        print_table(console, table)
