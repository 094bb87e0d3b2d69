"""What models and digests say, as the frames of `tam explain` and of a backtest's report."""

from collections.abc import Iterator

import polars as pl

from tamcli.data.arrays import Array, Arrays
from tamcli.engine.explain_digest import facets
from tamcli.engine.shard import Shard
from tamcli.models.additive.curves import level_names
from tamcli.models.explanation import CURVES, TERMS, Explanation, Inquiry

WHOSE = ["series", "group", "effect"]
EFFECTS = pl.Schema({"model": pl.String} | dict(CURVES) | dict(TERMS))
DIAGNOSTICS = pl.Schema(
    dict.fromkeys(["period", "check", "name", "level"], pl.String)
    | {"rows": pl.Int64}
    | dict.fromkeys(["value", "mae", "low", "high"], pl.Float64)
)


def conformed(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """With all the schema's columns, in its order."""
    return (
        pl.concat([schema.to_frame(), frame], how="diagonal_relaxed").cast(schema)
        if frame.height
        else schema.to_frame()
    )


def effects_frame(name: str, explanation: Explanation) -> pl.DataFrame:
    """Each curve's points, each with its effect's figures; a term without a curve is one row."""
    terms, curves = conformed(explanation.terms, TERMS), conformed(explanation.curves, CURVES)
    joined = curves.join(terms.drop("value"), on=WHOSE, how="left", nulls_equal=True, maintain_order="left")
    bare = terms.join(curves.select(WHOSE).unique(), on=WHOSE, how="anti", nulls_equal=True, maintain_order="left")
    return conformed(pl.concat([joined, bare], how="diagonal").with_columns(model=pl.lit(name)), EFFECTS)


def overview(effects: pl.DataFrame) -> pl.DataFrame:
    """A curve for each model and effect: the shared one or else one series', averaged point by point over groups."""
    first = pl.col("series").sort_by(pl.col("series").is_not_null(), pl.col("se").is_null(), "series").first()
    curves = effects.filter(pl.col("x").is_not_null() | pl.col("level").is_not_null())
    return (
        curves.filter(pl.col("series").eq_missing(first.over("model")))
        .with_columns(point=pl.int_range(pl.len()).over("model", "effect", "group"))
        .group_by("model", "series", "effect", "point", maintain_order=True)
        .agg(pl.col("level", "level2").first(), pl.col("x", "x2", "value", "se").mean(), groups=pl.len())
        .drop("point")
    )


def effects_overview(model: Shard) -> pl.DataFrame:
    """A curve for each effect of each model, as a backtest's report draws them."""
    inquiry = Inquiry(model.job, model.levels, brief=True)
    models = model.plan.models.items()
    return overview(pl.concat(effects_frame(name, one.explain(model.learnt[name], inquiry)) for name, one in models))


def diagnostic_frames(model: Shard, found: Arrays) -> Iterator[pl.DataFrame]:
    if "autocorrelation" not in found:
        return
    lag, pairs, value = found["autocorrelation"].T
    yield pl.DataFrame({"level": lag.astype(int), "rows": pairs, "value": value}).with_columns(
        pl.col("level").cast(pl.String), check=pl.lit("autocorrelation"), name=pl.lit("lag")
    )
    for number, variable in enumerate(facets(model.plan, model.grid.frequency.microseconds)):
        if (table := found.get(f"bias{number}")) is not None and len(table):
            yield bias_frame(str(variable), pl.Series(level_names(variable, table[:, 0], model.levels)), table[:, 1:])


def bias_frame(name: str, levels: pl.Series, table: Array) -> pl.DataFrame:
    columns = {"check": "bias", "name": name, "level": levels} | dict(
        zip(("rows", "value", "mae"), table.T, strict=True)
    )
    return pl.DataFrame(columns).filter(pl.col("rows") > 0)
