"""Forecasts against actuals through time, for a few telling series."""

from typing import Any

import polars as pl

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.diagnostics import by_series, paths
from tamcli.evaluation.names import quantile_column
from tamcli.report.html.figures import ACCENT, INK, Figure, axis, band, figure, label, line, times
from tamcli.report.html.page import chart, section
from tamcli.report.summary import interval

SERIES_OF_EACH_KIND = 5
OVERVIEW_POINTS = 700
DETAIL_VALUES = 150_000
"""The budget of all the detailed figures together, which bounds the page's size."""
FIRST_ZOOM = 340

_SHADES = {"training": "#e9edf2", "warm-up": "#fef3c7", "test": "#dcfce7"}


def timeline_section(result: Backtest, colours: dict[str, str]) -> str:
    rows, table = result.rows, by_series(result.rows, result.sums)
    largest = table.sort("size", "series", descending=[True, False])["series"]
    if table.height <= 2 * SERIES_OF_EACH_KIND:
        kinds = dict.fromkeys(largest, "")
    else:
        kinds = dict.fromkeys(largest.head(SERIES_OF_EACH_KIND), "large: ")
        kinds |= dict.fromkeys(table["series"].head(SERIES_OF_EACH_KIND), "worst: ")
    budget = DETAIL_VALUES // (len(kinds) * (len(rows.models) + len(result.trial.quantiles) + 2))
    views = [
        (
            kinds[series] + rows.label(series) if result.trial.keys else "",
            [_overview(result, path), _detail(result, path, budget, colours)],
        )
        for series, path in paths(rows, list(kinds)).items()
    ]
    caption = (
        "Above, the whole history, averaged where it is long. Below, the latest forecasts, each from its newest "
        "origin: drag to zoom, double-click to zoom out, and click a name to add that model."
    )
    return section("Forecast and actual", caption, chart(views))


def _overview(result: Backtest, path: pl.DataFrame) -> Figure:
    width = path.height // OVERVIEW_POINTS + 1
    means = path.group_by(part=pl.int_range(pl.len()) // width, maintain_order=True).agg(
        pl.col("time").first(), pl.col("actual", "forecast").mean()
    )
    periods = result.trial.periods.drop_nulls()
    # Each period starts where the one before it ends, so that a coarse grid leaves no white stripe.
    starts = times(periods["last"].shift(1).fill_null(periods["first"]))
    shapes = [
        {"type": "rect", "x0": first, "x1": last, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        | {"name": label(name), "showlegend": True, "fillcolor": _SHADES.get(name, "#f1f5f9"), "line": {"width": 0}}
        for name, first, last in zip(periods["period"], starts, times(periods["last"]), strict=True)
    ]
    traces = [
        line("actual", means["actual"], INK, 1, mode="lines", showlegend=False),
        line(result.trial.final, means["forecast"], ACCENT, 1.2, showlegend=False),
    ]
    return figure(traces, times(means["time"]), 190, shapes=shapes, showlegend=True, **_axes(result))


def _detail(result: Backtest, path: pl.DataFrame, budget: int, colours: dict[str, str]) -> Figure:
    trial, levels = result.trial, result.trial.quantiles
    forecast_at = path["step"].is_not_null().arg_true()
    lead_in = min(max(len(forecast_at), 12), 50)
    path = path[max(forecast_at[0] - lead_in, 0) : forecast_at[-1] + 1].tail(budget)
    pairs = [levels[place : len(levels) - place] for place in range(min(len(levels) // 2, 3))]
    traces = [band(interval(pair), path[quantile_column(pair[0])], path[quantile_column(pair[-1])]) for pair in pairs]
    traces += [line("actual", path["actual"], INK, 1.3), line(trial.final, path["forecast"], ACCENT, 1.8)]
    traces += [
        line(model, path[f"model{place}"], colours[model], 1.2, visible="legendonly")
        for place, model in enumerate(result.rows.models)
        if model != trial.final
    ]
    x, axes = times(path["time"]), _axes(result)
    if len(x) > 2 * FIRST_ZOOM:
        axes["xaxis"] |= {"range": [x[-FIRST_ZOOM], x[-1]], "rangeslider": {"thickness": 0.1}}
        axes["yaxis"]["fixedrange"] = False  # A slider would otherwise lock it.
    return figure(traces, x, 400, showlegend=True, **axes)


def _axes(result: Backtest) -> dict[str, Any]:
    is_temporal = result.rows.time_type.is_temporal()
    return {"xaxis": {"type": "date" if is_temporal else "linear"}, "yaxis": axis(result.trial.target)}
