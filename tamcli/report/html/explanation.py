"""What models and layers tell of themselves: effect curves, and weights through time."""

from itertools import cycle
from typing import Any

import polars as pl

from tamcli.report.html.figures import ACCENT, PALETTE, Figure, axis, band, figure, label, line, times, values
from tamcli.report.html.page import chart, section, side_by_side

MOST_EFFECTS = 36
MOST_POINTS = 400
MOST_LEVELS = 40
MOST_WEIGHTS = 10
HEIGHT = 230
BAR = {"orientation": "h"}
"""Plotly's buttons go above a figure whose right side is taken."""


def effects_section(effects: pl.DataFrame | None, cells: pl.DataFrame | None = None) -> str:
    """`effects` has model, effect, x or level, value and se, and for a surface x2 or level2.

    `cells` has the same and `cell`, for more curves to choose among.
    """
    if effects is None or effects.is_empty():
        return ""
    curves = list(effects.partition_by("model", "effect", as_dict=True).items())
    others = {} if cells is None else cells.partition_by("model", "effect", as_dict=True)
    several, charts = effects["model"].n_unique() > 1, []
    for (model, effect), curve in curves[:MOST_EFFECTS]:
        name = f"{model}: {effect}" if several else str(effect)
        choices = others[model, effect].partition_by("cell", as_dict=True) if (model, effect) in others else {}
        views = [(str(cell), [_effect(name, own)]) for (cell,), own in choices.items()]
        charts.append(chart([("overview" if views else "", [_effect(name, curve)]), *views]))
    caption = "What each effect adds to the forecast, with two standard errors on either side where they are known."
    if "groups" in effects.columns and (effects["series"].count() or (effects["groups"] > 1).any()):
        caption += " An overview is of the shared model or else of one series, averaged over its groups."
    if len(curves) > MOST_EFFECTS:
        caption += f" These are the first {MOST_EFFECTS} of {len(curves)}."
    return section("Effects", caption, side_by_side(charts, small=True))


def weights_section(weights: pl.DataFrame | None) -> str:
    """`weights` has layer, origin, name and weight."""
    if weights is None or weights.is_empty():
        return ""
    layers = weights.partition_by("layer", as_dict=True)
    views = [(str(layer), [_weights(table)]) for (layer,), table in layers.items()]
    caption = f"Each expert's share, or each coefficient, at every origin; the {MOST_WEIGHTS} largest at most."
    return section("Weights through time", caption, chart(views))


def _effect(name: str, curve: pl.DataFrame) -> Figure:
    layout = {"title": {"text": label(name)}, "showlegend": False, "margin": {"t": 36}}
    axes: list[str] = [
        column for column in ("x", "level", "x2", "level2") if column in curve.columns and curve[column].count()
    ]
    if len(axes) > 1:
        return _surface(curve, axes, layout)
    if axes == ["level"]:
        curve = curve.filter(pl.col("value").abs().rank("ordinal", descending=True) <= MOST_LEVELS)
        bars = {"type": "data", "array": values(2 * curve["se"]), "thickness": 1, "width": 0}
        points = line("effect", curve["value"], ACCENT, mode="markers", marker={"size": 7}, error_y=bars)
        return figure([points], _ticks(curve["level"]), HEIGHT, xaxis={"type": "category"}, **layout)
    curve = curve.gather_every(curve.height // MOST_POINTS + 1)
    value, reach = curve["value"], 2 * curve["se"]
    traces = [band("±2 se", value - reach, value + reach), line("effect", value, ACCENT, 2, mode="lines")]
    return figure(traces, values(curve["x"]), HEIGHT, **layout)


def _surface(curve: pl.DataFrame, axes: list[str], layout: Figure) -> Figure:
    """A line for each level where one axis is a number and the other has few levels; else a heat map."""
    across, by = sorted(axes, key=lambda column: column.startswith("level"))
    if across.startswith("x") and by.startswith("level") and curve[by].n_unique() <= MOST_WEIGHTS:
        lines = zip(curve.partition_by(by), (ACCENT, *PALETTE), strict=False)
        traces = [line(own[by][0], own["value"], colour, mode="lines", x=values(own[across])) for own, colour in lines]
        legend = {"orientation": "v", "x": 1.02, "y": 0, "font": {"size": 10}}
        return figure(traces, None, HEIGHT, **layout | {"showlegend": True, "legend": legend, "modebar": BAR})
    for column in axes:
        curve = curve.filter(
            pl.col(column).is_in(curve[column].unique(maintain_order=True).head(MOST_LEVELS).implode())
        )
    colours = {"colorscale": [[0, ACCENT], [0.5, "#ffffff"], [1, PALETTE[0]]], "zmid": 0, "colorbar": {"thickness": 8}}
    trace = {"type": "heatmap", "x": _ticks(curve[across]), "y": _ticks(curve[by]), "z": values(curve["value"])}
    kinds = ({"type": "category"} if column.startswith("level") else {} for column in (across, by))
    return figure(
        [trace | colours],
        None,
        HEIGHT,
        hovermode="closest",
        modebar=BAR,
        xaxis=next(kinds),
        yaxis=next(kinds),
        **layout,
    )


def _ticks(column: pl.Series) -> list[Any]:
    return [label(level, 24) for level in column] if column.dtype == pl.String else values(column)


def _weights(table: pl.DataFrame) -> Figure:
    weight = pl.col("weight")
    are_shares = table.group_by("origin").agg(ok=(weight.min() >= 0) & ((weight.sum() - 1).abs() < 1e-4))["ok"].all()
    origins = table.select(pl.col("origin").unique().sort())
    origins = origins.gather_every(origins.height // MOST_POINTS + 1)
    sizes = table.group_by("name").agg(weight.abs().mean()).sort("weight", "name", descending=[True, False])
    traces = []
    for name, colour in zip(sizes["name"].head(MOST_WEIGHTS), cycle((ACCENT, *PALETTE)), strict=False):
        own = table.filter(name=name).group_by("origin").agg(weight.mean())
        path = origins.join(own, on="origin", how="left", maintain_order="left")["weight"]
        traces.append(line(name, path, colour, 1, stackgroup="all") if are_shares else line(name, path, colour))
    yaxis = axis("share", tickformat=".0%", range=[0, 1]) if are_shares else axis("coefficient")
    return figure(traces, times(origins["origin"]), xaxis=axis("origin"), yaxis=yaxis, showlegend=True)
