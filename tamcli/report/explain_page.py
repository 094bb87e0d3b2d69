"""explanation.html: a fitted model on one page."""

from collections.abc import Mapping
from itertools import cycle

import polars as pl

from tamcli.engine.explain import Explained
from tamcli.engine.explain_tables import overview
from tamcli.report import explain_summary as summary
from tamcli.report.html.explanation import effects_section, weights_section
from tamcli.report.html.figures import ACCENT, GREY, INK, PALETTE, Figure, axis, figure, label, line, times, values
from tamcli.report.html.page import chart, page, section, side_by_side, table

MOST_CELLS = 48
MOST_BARS = 100
MOST_PARTS = len(PALETTE) + 1


def explanation_page(result: Explained, provenance: Mapping[str, str]) -> bytes:
    terms, content = summary.terms(result), []
    for name, notes in result.notes.items():
        if (own := terms.filter(model=name)).height:
            caption = " ".join([*summary.legend(own), *notes])
            content.append(section(f"Model {name}", caption, "".join(map(table, summary.terms_tables(own)))))
    content += [effects_section(overview(result.effects), _cells(result.effects)), weights_section(result.weights)]
    if result.contributions is not None:
        heading, parts = summary.contributions_table(result)
        caption = "Its terms add up to it. The chart leaves out the baseline."
        content.append(section(heading, caption, chart([("", [_contributions(result)])]) + table(parts)))
    content.append(_errors(result))
    if outside := summary.outside_table(result):
        content.append(
            section("New values outside the training range", "Effects are extrapolated there.", table(outside))
        )
    return page(summary.title(result), summary.extent(result), content, provenance)


def _cells(effects: pl.DataFrame) -> pl.DataFrame:
    """The curves of a few cells of each model, named under `cell`."""
    cell = pl.concat_str("series", "group", separator=", ", ignore_nulls=True)
    drawn = effects.filter(pl.col("x").is_not_null() | pl.col("level").is_not_null()).with_columns(cell=cell)
    cells = drawn.select("model", "cell").unique(maintain_order=True).filter(pl.len().over("model") > 1)
    every = (pl.len().over("model") - 1) // MOST_CELLS + 1
    few = cells.filter(pl.int_range(pl.len()).over("model") % every == 0, pl.col("cell") != "")
    return drawn.join(few, on=["model", "cell"], how="semi", maintain_order="left")


def _contributions(result: Explained) -> Figure:
    own = summary.newest_forecasts(result)
    parts = {name: own.get_column(name) for name in result.parts if name != "baseline"}
    names = sorted(parts, key=lambda name: -parts[name].abs().sum())
    shown = {name: parts[name] for name in names[:MOST_PARTS]}
    if rest := names[MOST_PARTS:]:
        shown["all others"] = pl.DataFrame([parts[name] for name in rest]).sum_horizontal()
    bars = [
        {"type": "bar", "name": label(name), "y": values(part), "marker": {"color": colour}}
        for (name, part), colour in zip(shown.items(), cycle((ACCENT, *PALETTE, GREY)), strict=False)
    ]
    total = line(
        "all together", own["forecast"] - own["baseline"] if "baseline" in result.parts else own["forecast"], INK, 2
    )
    time = own.get_column(own.columns[own.columns.index("origin") + 1])
    return figure([*bars, total], times(time), 400, barmode="relative", showlegend=True)


def _errors(result: Explained) -> str:
    period, errors = summary.findings(result)
    views: dict[str, list[tuple[str, list[Figure]]]] = {"autocorrelation": [], "bias": []}
    for (check, name), own in errors.partition_by("check", "name", as_dict=True).items():
        own = own.filter(pl.col("value").abs().rank("ordinal", descending=True) <= MOST_BARS)
        bars = {"type": "bar", "name": check, "y": values(own["value"]), "marker": {"color": ACCENT}}
        axes = {"xaxis": axis(str(name), type="category"), "yaxis": axis(str(check))}
        drawn = figure([bars], [label(level, 24) for level in own["level"]], 300, **axes)
        views[str(check)].append((f"{check} by {name}", [drawn]))
    caption = "Bias is the forecast less the actual. Autocorrelation is of each time's newest forecast."
    return section(f"Errors of the final forecast {period}", caption, side_by_side(map(chart, views.values())))
