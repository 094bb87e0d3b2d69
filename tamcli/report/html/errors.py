"""Charts of where the errors are: by step, by quantile, and across the calendar and the inputs."""

import polars as pl

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.breakdown import Breakdown, ErrorSample
from tamcli.evaluation.diagnostics import by_step, calibration
from tamcli.report.html.figures import GREY, Figure, axis, figure, label, line, values
from tamcli.report.html.page import chart, section
from tamcli.report.numbers import numbers

MOST_STEPS = 200

_SCALE = [[0, "#5b9bd5"], [0.5, "#f8fafc"], [1, "#e8704f"]]
_RATIOS = {"tickvals": [-1, 0, 1], "ticktext": ["half", "usual", "double"], "thickness": 10, "outlinewidth": 0}


def steps_section(result: Backtest, colours: dict[str, str]) -> str:
    tables = {model: by_step(result.rows, model, MOST_STEPS) for model in colours}
    steps = tables[result.trial.final]["first"].to_list()
    traces = [
        line(model, table["mae"], colours[model], 2.5 if model == result.trial.final else 1.5, zorder=-place)
        for place, (model, table) in enumerate(tables.items())
    ]
    xaxis = axis("step", dtick=1) if len(steps) <= 12 else axis("step")
    drawn = figure(traces, steps, xaxis=xaxis, yaxis=axis("MAE", rangemode="tozero"))
    return section("Error by step", "How the error changes with the distance from the origin.", chart([("", [drawn])]))


def calibration_section(result: Backtest, colours: dict[str, str]) -> str:
    traces = []
    calibrated = set(result.metrics.drop_nulls("pinball")["model"])
    for place, model in enumerate(model for model in colours if model in calibrated):
        table = calibration(result.rows, model)
        nearest = table.select(pl.col("level").clip("below", "up_to")).to_series()
        ties = {"array": values(table["up_to"] - nearest), "arrayminus": values(nearest - table["below"]), "width": 0}
        style = {"mode": "lines+markers", "marker": {"size": 8}, "error_y": ties, "zorder": -place}
        traces.append(line(model, nearest, colours[model], 1.5, **style))
    diagonal = {"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "layer": "below"}
    shares = {"range": [0, 1.02], "tickformat": ".0%", "hoverformat": ".1%"}
    drawn = figure(
        traces,
        result.trial.quantiles,
        xaxis=axis("quantile", **shares),
        yaxis=axis("actuals below it", **shares),
        shapes=[diagonal | {"line": {"color": GREY, "width": 1, "dash": "dot"}}],
        showlegend=True,
    )
    caption = "Right quantiles lie on the diagonal. A bar spans actuals that tie with one."
    return section("Calibration", caption, chart([("", [drawn])] if traces else []))


def heatmap_sections(result: Backtest, order: list[str]) -> list[str]:
    sample = ErrorSample(result.rows)
    caption = "Cells give the MAE. Colour compares it with the same model's MAE over all rows."
    caption += " Drawn from a random sample of the rows." if sample.is_partial else ""
    found = {"Error across the calendar": sample.across_calendar(), "Error across the inputs": sample.across_inputs()}
    return [
        section(title, caption, chart([(part.variable, [_heatmap(result, part, order)]) for part in parts]))
        for title, parts in found.items()
    ]


def _heatmap(result: Backtest, breakdown: Breakdown, order: list[str]) -> Figure:
    places = [result.rows.models.index(model) for model in order]
    errors = [breakdown.mae.to_series(place) for place in places]
    ratios = [
        (mae / (breakdown.overall[place] or 1)).log(2).clip(-1, 1) for place, mae in zip(places, errors, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": list(map(values, ratios)),
        "text": list(map(numbers, errors)),
        "texttemplate": "%{text}",
        "hovertemplate": "MAE %{text}<extra></extra>",
        "colorscale": _SCALE,
        "colorbar": _RATIOS,
    } | {"zmin": -1, "zmax": 1, "xgap": 2, "ygap": 2}

    def ticks(names: list[str]) -> dict[str, object]:
        """Positions with names, since two names may look alike once rounded or shortened."""
        return {"tickvals": list(range(len(names))), "ticktext": names, "showgrid": False, "showline": False}

    return figure(
        [trace],
        height=100 + 36 * len(order),
        xaxis=axis(breakdown.variable) | ticks([_bin_name(part) for part in breakdown.bins]),
        yaxis=ticks([label(model, 28) for model in order]) | {"autorange": "reversed"},
        hovermode="closest",
    )


def _bin_name(part: tuple[float, float] | str) -> str:
    if isinstance(part, str):
        return label(part, 24)
    low, high = (f"{end:,.0f}" if 1e3 <= abs(end) < 1e9 else f"{end:.3g}" for end in part)
    return low if low == high else f"{low}<br>to {high}"
