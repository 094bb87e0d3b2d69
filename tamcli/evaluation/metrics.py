"""The metrics, as expressions over the columns of `Rows.scored`. Null means undefined."""

from collections.abc import Sequence

import polars as pl

from tamcli.evaluation.gates import METRICS, Metric
from tamcli.evaluation.rows import Rows, quantile_column
from tamcli.evaluation.trial import BASELINE

ACTUAL = pl.col("actual")
# A forecast that is missing must spoil the metric, not shrink the sample.
ERROR = pl.col("forecast").fill_null(float("nan")) - ACTUAL
UNDEFINED = pl.lit(None, pl.Float64)


def row_loss(metric: Metric, levels: Sequence[float]) -> pl.Expr:
    """What one row adds to a metric, up to a factor that is the same for every forecast of the same rows."""
    match metric:
        case "rmse":
            return ERROR * ERROR
        case "mape":
            return pl.when(ACTUAL != 0).then((ERROR / ACTUAL).abs())
        case "mase":
            return ERROR.abs() / pl.col("scale") / pl.len().over("series")
        case "pinball":
            misses = {level: ACTUAL - pl.col(quantile_column(level)) for level in levels}
            losses = [miss.abs() / 2 + (level - 0.5) * miss for level, miss in misses.items()]
            return sum(losses[1:], losses[0]) / len(losses) if losses else ACTUAL * UNDEFINED
        case _:
            return ERROR.abs()


def covered(levels: Sequence[float]) -> pl.Expr:
    """1 where the actual is inside the outermost pair of quantiles, ends included."""
    if len(levels) < 2:
        return ACTUAL * UNDEFINED
    return ACTUAL.is_between(quantile_column(levels[0]), quantile_column(levels[-1])).cast(pl.Float64)


def defined(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


def skill(error: pl.Expr, naive: pl.Expr) -> pl.Expr:
    """The share of seasonal naive's error that is gone."""
    return defined(1 - error / naive)


def series_sums(rows: Rows) -> pl.DataFrame:
    """For each model and series, the sums that every metric is made of."""
    levels = rows.trial.quantiles
    terms = {
        "error": ERROR,
        "absolute": row_loss("mae", levels),
        "squared": row_loss("rmse", levels),
        "relative": row_loss("mape", levels),
        "size": ACTUAL.abs(),
        "pinball": row_loss("pinball", levels),
        "covered": covered(levels),
    }
    return pl.concat(
        rows.scored(model)
        .select("series", "scale", **terms)
        .group_by("series")
        .agg(
            pl.col(list(terms)).sum(),
            pl.col("scale").max(),
            scored=pl.len().cast(pl.Int64),
            nonzero=pl.col("relative").count().cast(pl.Int64),
            with_quantiles=pl.col("pinball").count().cast(pl.Int64),
        )
        .sort("series")
        .with_columns(model=pl.lit(model))
        .collect(engine="streaming")
        for model in rows.models
    )


def score(rows: Rows, sums: pl.DataFrame) -> pl.DataFrame:
    """One row for each model, in the spec's order: the metrics, `skill`, and how much was scored and left out."""

    def total(name: str) -> pl.Expr:
        return pl.col(name).sum()

    scored, with_quantiles = total("scored"), total("with_quantiles")
    has_interval = pl.lit(len(rows.trial.quantiles) > 1) & (with_quantiles > 0)
    crossings = pl.col("model").first().replace_strict(rows.trial.crossings, default=0, return_dtype=pl.Int64)
    metrics: dict[Metric, pl.Expr] = {
        "mae": total("absolute") / scored,
        "rmse": (total("squared") / scored).sqrt(),
        "mape": 100 * total("relative") / total("nonzero"),
        "wape": 100 * total("absolute") / total("size"),
        "mase": (pl.col("absolute") / pl.col("scored") / pl.col("scale")).mean(),
        "bias": total("error") / scored,
        "pinball": total("pinball") / with_quantiles,
        "coverage": pl.when(has_interval).then(total("covered") / with_quantiles),
        "crossing_rate": pl.when(has_interval).then(crossings / rows.count),
    }
    table = pl.concat(
        sums.filter(pl.col("model") == model).select(
            pl.lit(model).alias("model"),
            *(defined(metrics[name]).alias(name) for name in METRICS),
            scored=scored,
            zero_actuals=scored - total("nonzero"),
            unscaled_series=pl.col("scale").null_count().cast(pl.Int64),
        )
        for model in rows.models
    )
    naive = pl.col("mae").filter(pl.col("model") == BASELINE).first()
    return table.select("model", *METRICS, skill(pl.col("mae"), naive).alias("skill"), *table.columns[-3:])
