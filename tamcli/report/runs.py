"""What `fit`, `update` and `predict` say in the terminal."""

from pathlib import Path
from typing import Any

import polars as pl
from rich.text import Text

from tamcli.report.console import one_line, out
from tamcli.report.numbers import counted, moment, numbers
from tamcli.report.summary import Table
from tamcli.report.tables import print_table

_SHOWN_STEPS = 6


def print_facts(title: str, facts: dict[str, object]) -> None:
    """A heading, and under it each fact that has a value."""
    console = out()
    console.print(Text(one_line(title), "bold"))
    for name, value in facts.items():
        if value:
            console.print(Text.assemble((f"  {name:<10}", "dim"), one_line(value)), soft_wrap=True)


def size(count: float) -> str:
    return next(
        f"{count / 1024**n:.{n > 1:d}f} {unit}"
        for n, unit in enumerate(["B", "KiB", "MiB", "GiB"])
        if count < 1024 ** (n + 1) or n == 3
    )


def print_fit(summary: dict[str, Any], path: Path, seconds: float) -> None:
    steps = (
        f" {summary['horizon']} ahead"
        if summary["horizon"][-1].isalpha()
        else f" {counted(int(summary['horizon']), 'step')} ahead"
    )
    odd = ", ".join(f"{count:,} {status}" for status, count in summary["statuses"].items() if status != "ok")
    print_facts(
        f"Fitted {summary['target']}{steps} in {seconds:.1f} s",
        {
            "data": f"{counted(summary['series'], 'series')}, {counted(summary['targets'], 'target')}, "
            f"every {summary['frequency']}",
            "training": f"{summary['first']} to {summary['trained_until']}",
            "odd": odd and f"{odd} series",
            "models": ", ".join(
                name if name == kind else f"{name} ({kind})" for name, kind in summary["models"].items()
            ),
            "layers": ", ".join(summary["layers"]),
            "warm-up": summary["warmup_steps"] and f"the last {counted(summary['warmup_steps'], 'step')}",
            "wrote": f"{path} ({size(path.stat().st_size)})",
        },
    )
    _print_needs(summary)


def print_update(summary: dict[str, Any], before: str | None, path: Path) -> None:
    now = summary["layers_until"]
    title = "Nothing to update: the model has no layers" if now is None else f"The layers are up to {now}"
    print_facts(title, {"before": before if before != now else now and "the same", "wrote": path})
    _print_needs(summary)


def _print_needs(summary: dict[str, Any]) -> None:
    history = f"the last {counted(max(1, summary['history_steps']), 'step')}"
    if summary["history_from"]:
        history = f"every row from {summary['history_from']}; with --frozen, {history}"
    print_facts("predict needs", {"history": history, "future": ", ".join(summary["future_inputs"])})


def print_forecast(summary: dict[str, Any], rows: pl.LazyFrame, time: str) -> None:
    print_facts(
        f"Forecast of {summary['target']} from {summary['origin']}",
        {
            "rows": f"{summary['rows']:,}, for {counted(summary['series'], 'series')}",
            "status": ", ".join(f"{count:,} {status}" for status, count in summary["statuses"].items()),
            "repaired": summary["crossings"] and f"{counted(summary['crossings'], 'row')} of crossed quantiles",
            "wrote": summary["output"],
        },
    )
    if summary["series"] == 1:
        frame = rows.collect()
        shown = frame.gather_every(-(-frame.height // _SHOWN_STEPS)) if frame.height > 2 * _SHOWN_STEPS else frame
        values = shown.columns[shown.columns.index("forecast") : -1]
        cells = {name: numbers(shown[name], like=shown["forecast"]) for name in values}
        out().print()
        print_table(
            out(),
            Table({"time": [moment(when) for when in shown[time]], "step": list(map(str, shown["step"])), **cells}),
        )
