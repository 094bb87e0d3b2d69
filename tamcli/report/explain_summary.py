"""An explanation as small tables, for the terminal and the HTML page alike."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from tamcli.data.panel import series_name
from tamcli.engine.explain import Explained
from tamcli.report.numbers import counted, moment, number, numbers, percent
from tamcli.report.summary import Table

MOST_TERMS = 30
MOST_LEVELS = 5
NETWORK_CURVES = ["training loss", "validation loss", "attention by lag"]
LEGEND = (
    "share: of the target's variance; it is negative where an effect offsets a similar one. "
    "range: from the curve's lowest to its highest. edf: degrees of freedom used. ap: log10 of the penalty."
)
IDLE = 0.005
"""Weights below this print as 0."""
PERIODS = {"new": "since training", "warm-up": "in the warm-up", "training": "on training rows, which flatter it"}


def title(result: Explained) -> str:
    return f"Explanation of {result.summary['target']}"


def extent(result: Explained) -> str:
    facts = result.summary
    sizes = f"{counted(facts['series'], 'series')}, {counted(facts['targets'], 'target')}"
    return f"{sizes} from {facts['first']} to {facts['trained_until']}"


def terms(result: Explained) -> pl.DataFrame:
    """Each model's terms, the largest share first. `range` is a curve's height.

    An additive model's are averaged over its cells. A network's keep their `group`, which says what they are.
    """
    drawn = pl.col("x").is_not_null() | pl.col("level").is_not_null()
    value = pl.col("value")
    return (
        result.effects.group_by("model", "series", "group", "effect", maintain_order=True)
        .agg(
            pl.col("share", "edf", "penalty").first(),
            range=value.filter(drawn).max() - value.filter(drawn).min(),
            value=value.filter(~drawn).first(),
        )
        .with_columns(group=pl.when(pl.col("range").is_null()).then("group"))
        .group_by("model", "group", "effect", maintain_order=True)
        .agg(pl.col("share", "edf", "penalty").mean(), pl.col("range", "value").median())
        .sort(pl.col("share").abs(), descending=True, nulls_last=True, maintain_order=True)
    )


def terms_tables(own: pl.DataFrame) -> Iterator[Table]:
    """Of one model's `terms`: its effects, and then each group of a network's."""
    effects = own.filter(pl.col("group").is_null(), ~pl.col("effect").is_in(NETWORK_CURVES))
    groups = own.drop_nulls("group").partition_by("group", as_dict=True)
    for (heading,), rows in ({("effect",): effects} | groups).items():
        if rows.height:
            yield _terms_table(str(heading), rows.head(MOST_TERMS))


def legend(own: pl.DataFrame) -> list[str]:
    return [LEGEND] if own["edf"].count() else []


def _terms_table(heading: str, own: pl.DataFrame) -> Table:
    cells = {
        "share": [percent(share) for share in own["share"]],
        "range": numbers(own["range"], like=own["range"].top_k(1)),
        "value": numbers(own["value"], like=[1000]) if heading == "parameters" else [*map(percent, own["value"])],
        "edf": numbers(own["edf"], like=[10]),
        "ap": numbers(own["penalty"], like=[10]),
    }
    columns = {name: texts for name, texts in cells.items() if own[name.replace("ap", "penalty")].count()}
    sizes = own["share"].abs()
    return Table(
        {heading: own["effect"].to_list()} | columns, bars=(sizes / sizes.max()).to_list() if sizes.sum() else []
    )


def weights_tables(result: Explained) -> Iterator[tuple[str, Table | None]]:
    """No table for a layer that does next to nothing."""
    for (layer,), own in result.weights.partition_by("layer", as_dict=True).items():
        weight = pl.col("weight")
        rows = own.group_by("name", maintain_order=True).agg(
            newest=weight.last(), mean=weight.mean(), least=weight.min(), most=weight.max()
        )
        rows = rows.sort(pl.col("newest").abs(), descending=True, maintain_order=True).head(2 * MOST_LEVELS)
        columns = {name: numbers(rows[name], like=[1]) for name in rows.columns[1:]}
        span = f"{moment(own['origin'][0])} to {moment(own['origin'][-1])}"
        table = Table({"weight": rows["name"].to_list()} | columns)
        yield f"Weights of {layer}, {span}", table if (own["weight"].abs() >= IDLE).any() else None


def findings(result: Explained) -> tuple[str, pl.DataFrame]:
    """The diagnostics of the period that says most: the new rows, unless they are few beside the others."""
    errors = result.diagnostics.filter(pl.col("check") != "out-of-range")
    sizes: dict[str, Any] = dict(errors.filter(name="step").group_by("period").agg(pl.col("rows").sum()).rows())
    period = next((one for one in PERIODS if sizes.get(one, 0) * 10 > max(sizes.values(), default=0)), "new")
    return PERIODS[period], errors.filter(period=period)


def bias_table(errors: pl.DataFrame) -> Table:
    """For each way to group the errors, the level where the bias stands out most from chance."""
    strength = (pl.col("value").abs() / pl.col("mae") * pl.col("rows").sqrt()).fill_nan(0)
    rows = errors.filter(check="bias").group_by("name", maintain_order=True).agg(pl.all().get(strength.arg_max()))
    # With one origin a day, a step and a time of day are the same rows.
    rows = rows.unique(["rows", "value", "mae"], keep="last", maintain_order=True)
    names = [level if name == "series" else f"{name}={level}" for name, level in rows.select("name", "level").rows()]
    columns = {"rows": [f"{count:,}" for count in rows["rows"]]}
    columns |= {"bias": numbers(rows["value"], signed=True, like=rows["mae"]), "MAE": numbers(rows["mae"])}
    return Table({"most biased": names} | columns)


def outside_table(result: Explained) -> Table | None:
    rows = result.diagnostics.filter(pl.col("check") == "out-of-range", pl.col("value") > 0)
    columns = {"column": rows["name"].to_list(), "outside": [percent(share) for share in rows["value"]]}
    ends = {name: [number(end) for end in rows[name]] for name in ("low", "high")}
    return Table(columns | ends) if rows.height else None


def newest_forecasts(result: Explained) -> pl.DataFrame:
    """The contributions of the first series' newest origin."""
    assert result.contributions is not None
    frame = result.contributions
    keys = frame.columns[: frame.columns.index("origin")]
    same = [frame.get_column(key).eq_missing(frame.get_column(key)[0]) for key in keys]
    own = frame.filter(*same) if same else frame
    return own.filter(pl.col("origin") == pl.col("origin").max())


def contributions_table(result: Explained) -> tuple[str, Table]:
    """Each term at the first and last step of `newest_forecasts`, beside its mean size over all the forecasts."""
    assert result.contributions is not None
    own, frame = newest_forecasts(result), result.contributions
    sizes = {name: frame.get_column(name).abs().to_numpy().mean() for name in result.parts}
    names = sorted((name for name in sizes if sizes[name]), key=lambda name: (name != "baseline", -sizes[name]))
    like = [sizes[name] for name in names]
    columns = {"term": [*names, "forecast"]}
    for row in (own.row(0, named=True), own.row(-1, named=True)):
        columns[f"step {row['step']}"] = numbers([row[name] for name in columns["term"]], like=like)
    columns["usual size"] = [*numbers(like), ""]
    keys = series_name(own[:, :count], 0) if (count := frame.columns.index("origin")) else ""
    heading = f"The forecast{keys and ' of '}{keys} from {moment(own['origin'][0])}"
    replayed = " (replayed on training rows)" if result.summary["contributions"] == "training" else ""
    return heading + replayed, Table(columns, marked=len(names))
