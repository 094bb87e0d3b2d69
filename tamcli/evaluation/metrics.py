"""The metrics of each model, from its series' sums. Null means undefined."""

import polars as pl

from tamcli.evaluation.gates import METRICS, Metric
from tamcli.evaluation.rows import Rows
from tamcli.evaluation.trial import BASELINE


def defined(value: pl.Expr) -> pl.Expr:
    return pl.when(value.is_finite()).then(value)


def skill(error: pl.Expr, naive: pl.Expr) -> pl.Expr:
    """The share of seasonal naive's error that is gone."""
    return defined(1 - error / naive)


def score(rows: Rows) -> pl.DataFrame:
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
        rows.sums.filter(pl.col("model") == model).select(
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
