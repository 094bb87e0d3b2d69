"""What models and layers tell of themselves: effect curves, and weights through time."""

from itertools import cycle

import polars as pl

from tamcli.report.html.figures import ACCENT, PALETTE, Figure, axis, band, figure, label, line, times, values
from tamcli.report.html.page import chart, section, side_by_side

MOST_EFFECTS = 36
MOST_POINTS = 400
MOST_LEVELS = 40
MOST_WEIGHTS = 10


def effects_section(effects: pl.DataFrame | None) -> str:
    """`effects` has model, effect, x, value and se. An x that is not a number is a category's level."""
    if effects is None or effects.is_empty():
        return ""
    curves = list(effects.partition_by("model", "effect", as_dict=True).items())
    several = effects["model"].n_unique() > 1
    charts = [
        chart([("", [_effect(f"{model}: {effect}" if several else str(effect), curve)])])
        for (model, effect), curve in curves[:MOST_EFFECTS]
    ]
    caption = "What each effect adds to the forecast, with two standard errors on either side where they are known."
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
    curve = curve.group_by("x", maintain_order=True).agg(pl.col("value", "se").cast(pl.Float64).mean())
    layout = {"title": {"text": label(name)}, "showlegend": False, "margin": {"t": 36}}
    x = curve["x"].cast(pl.Float64, strict=False)
    if x.has_nulls() or not x.is_finite().all() or name.rpartition(": ")[2].startswith("c("):
        curve = curve.filter(pl.col("value").abs().rank("ordinal", descending=True) <= MOST_LEVELS)
        bars = {"type": "data", "array": values(2 * curve["se"]), "thickness": 1, "width": 0}
        points = line("effect", curve["value"], ACCENT, mode="markers", marker={"size": 7}, error_y=bars)
        levels = [label(f"{level:.12g}" if isinstance(level, float) else level, 24) for level in curve["x"]]
        return figure([points], levels, 230, xaxis={"type": "category"}, **layout)
    curve = curve.with_columns(x=x).sort("x").gather_every(curve.height // MOST_POINTS + 1)
    value, reach = curve["value"], 2 * curve["se"]
    traces = [band("±2 se", value - reach, value + reach), line("effect", value, ACCENT, 2, mode="lines")]
    return figure(traces, curve["x"].to_list(), 230, **layout)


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
