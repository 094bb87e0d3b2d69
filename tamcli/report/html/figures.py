"""Pieces of plotly figures, as plain JSON. Layout that all figures share is in page.js."""

from html import escape
from typing import Any

import polars as pl

from tamcli.report.console import one_line

Figure = dict[str, Any]
Trace = dict[str, Any]

ACCENT = "#2563eb"
INK = "#1e293b"
GREY = "#94a3b8"
PALETTE = ("#ea7317", "#0d9488", "#9333ea", "#db2777", "#65a30d", "#0891b2", "#b45309", "#dc2626", "#475569")


def label(name: object, longest: int = 48) -> str:
    """A name that plotly, which reads some HTML tags, will show as it is."""
    text = one_line(name)
    half = longest // 2
    return escape(text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}", quote=False)


def values(numbers: pl.Series) -> list[float | None]:
    """Numbers with no more digits than a chart needs, and null for what JSON cannot hold."""
    number = pl.col("number").cast(pl.Float64)
    rounded = pl.when(number.is_finite()).then(number.round_sig_figs(6))
    return numbers.to_frame("number").select(rounded).to_series().to_list()


def times(column: pl.Series) -> list[Any]:
    """Times on the local clock, as plotly knows no zones."""
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(":00").to_list()
    return (column.cast(pl.String) if column.dtype == pl.Date else column).to_list()


def line(name: str, y: pl.Series, colour: str, width: float = 1.5, **more: Any) -> Trace:
    """A line that breaks at nulls. It has markers if it is short, or if a point would otherwise be invisible."""
    known = y.is_not_null()
    lone = known & ~known.shift(1, fill_value=False) & ~known.shift(-1, fill_value=False)
    mode = "lines+markers" if y.count() <= 24 or lone.sum() * 4 > y.count() else "lines"
    style = {"line": {"color": colour, "width": width}, "marker": {"size": 5}}
    return {"name": label(name), "y": values(y), "mode": mode} | style | more


def band(name: str, low: pl.Series, high: pl.Series) -> Trace:
    """A shaded area, which page.js closes into one outline for each unbroken stretch."""
    return {"name": label(name), "band": [values(low), values(high)], "fillcolor": "rgba(37,99,235,0.17)"}


def axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}} | more


def figure(traces: list[Trace], x: list[Any] | None = None, height: int = 320, **layout: Any) -> Figure:
    """`x` serves every trace that has none of its own, and is stored once."""
    return {"data": traces, "x": x, "layout": {"height": height} | layout}
