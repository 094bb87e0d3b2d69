"""Where a backtest's errors are: by step, by quantile, by series and through time."""

from collections.abc import Sequence

import polars as pl

from tamcli.evaluation.losses import ACTUAL, ERROR, covered
from tamcli.evaluation.metrics import defined, skill
from tamcli.evaluation.names import column, numbered, numbered_keys, quantile_column
from tamcli.evaluation.rows import Rows
from tamcli.evaluation.trial import BASELINE


def by_step(rows: Rows, model: str, most: int) -> pl.DataFrame:
    """`first` and `last` step, `mae`, `bias` and `coverage`, for at most `most` equal ranges of steps."""
    ends = rows.frame(model).select(low=pl.min("step"), high=pl.max("step"))
    low, high = ends.collect(engine="streaming").fill_null(0).row(0)
    width = (high - low) // most + 1
    return (
        rows.scored(model)
        .group_by(part=(pl.col("step") - low) // width)
        .agg(
            first=pl.col("step").min(),
            last=pl.col("step").max(),
            mae=ERROR.abs().mean(),
            bias=ERROR.mean(),
            coverage=covered(rows.trial.quantiles).mean(),
        )
        .select("first", "last", defined(pl.col("mae")).name.keep(), defined(pl.col("bias")).name.keep(), "coverage")
        .sort("first")
        .collect(engine="streaming")
    )


def calibration(rows: Rows, model: str) -> pl.DataFrame:
    """For each `level` that the model has, the shares of actuals `below` its quantile and `up_to` it.

    They differ when actuals equal the quantile, as zeros do. A right quantile has its level between the two.
    """
    levels = rows.trial.quantiles
    quantiles = [pl.col(quantile_column(level)) for level in levels]
    tests = [quantile > ACTUAL for quantile in quantiles] + [quantile >= ACTUAL for quantile in quantiles]
    means = rows.scored(model).select(test.mean().alias(str(place)) for place, test in enumerate(tests))
    shares = means.collect(engine="streaming").row(0) if levels else ()
    columns = {"level": levels, "below": shares[: len(levels)], "up_to": shares[len(levels) :]}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.Float64)).drop_nulls()


def by_series(rows: Rows, sums: pl.DataFrame) -> pl.DataFrame:
    """The final forecast's `mae`, `wape`, `mase`, `skill` and `coverage`, and `size`, for each series, worst first."""
    naive = sums.filter(model=BASELINE).select("series", naive="absolute")
    mae = pl.col("absolute") / pl.col("scored")
    return (
        sums.filter(model=rows.trial.final)
        .join(naive, on="series", how="left")
        .select(
            "series",
            "size",
            mae=defined(mae),
            wape=defined(100 * pl.col("absolute") / pl.col("size")),
            mase=defined(mae / pl.col("scale")),
            skill=skill(pl.col("absolute"), pl.col("naive")),
            coverage=pl.when(len(rows.trial.quantiles) > 1).then(defined(pl.col("covered") / pl.col("with_quantiles"))),
        )
        .sort("mase", "mae", "series", descending=[True, True, False], nulls_last=True)
    )


def history_of(rows: Rows, series: list[int], columns: Sequence[str]) -> pl.DataFrame:
    """`series`, `time`, and `columns` under their positions ("0", "1", ...), for a few series."""
    trial, found = rows.trial, []
    for part, first, own in rows.holding(series):
        names, wanted = part.history.collect_schema().names(), part.series[own]
        history = part.history.select(
            pl.nth([names.index(name) for name in dict.fromkeys([*trial.keys, trial.time, *columns])])
        )
        # Narrowing by each key alone is much cheaper than joining the whole history.
        for place, key in enumerate(wanted.get_columns()[1:]):
            history = history.filter(pl.nth(place).alias("").is_in(key.unique().implode(), nulls_equal=True))
        frame = history.collect()
        values = {str(place): column(frame, name) for place, name in enumerate(columns)}
        values["time"] = column(frame, trial.time).cast(rows.time_type)
        found.append(numbered(wanted, numbered_keys(frame, trial.keys), values).with_columns(pl.col("series") + first))
    return pl.concat(found)


def paths(rows: Rows, series: list[int]) -> dict[int, pl.DataFrame]:
    """For each series, every `time` with its `actual`, the final `forecast` and quantiles, and `model<number>`.

    A time that several origins forecast shows the newest of them. One that none did has a null forecast.
    """
    history = history_of(rows, series, [rows.trial.target])
    others = {f"model{place}": rows.some(model, series)["forecast"] for place, model in enumerate(rows.models)}
    forecasts, found = rows.some(rows.trial.final, series).with_columns(**others), {}
    for number in series:
        found[number] = (
            forecasts.filter(series=number)
            .drop("series", "scale", "origin")
            .unique("time", keep="last", maintain_order=True)
            .join(history.filter(series=number), on="time", how="full", coalesce=True)
            .with_columns(actual=pl.coalesce("actual", pl.col("0").cast(pl.Float64).fill_nan(None)))
            .drop("series", "0")
            .sort("time")
        )
    return found
