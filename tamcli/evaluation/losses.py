"""What each row adds to a metric, as expressions over the columns of a Part's frames. Null means undefined."""

from collections.abc import Sequence

import polars as pl

from tamcli.evaluation.gates import Metric
from tamcli.evaluation.names import quantile_column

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


def series_sums(frame: pl.LazyFrame, model: str, levels: Sequence[float]) -> pl.DataFrame:
    """For each series, the sums that every metric is made of."""
    terms = {
        "error": ERROR,
        "absolute": row_loss("mae", levels),
        "squared": row_loss("rmse", levels),
        "relative": row_loss("mape", levels),
        "size": ACTUAL.abs(),
        "pinball": row_loss("pinball", levels),
        "covered": covered(levels),
    }
    return (
        frame.drop_nulls("actual")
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
    )
