"""One block's rows, put away in a Store, with the sums that every metric is made of."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from tamcli.evaluation.losses import series_sums
from tamcli.evaluation.names import column, numbered, numbered_keys, quantile_column
from tamcli.evaluation.trial import Trial
from tamcli.runtime.store import Store


@dataclass(frozen=True)
class Part:
    """Every model has the same rows in the same order. Its series are numbered from 0."""

    series: pl.DataFrame
    """`series` and the numbered keys."""
    count: int
    """The rows of one model, scored or not."""
    shown: dict[str, pl.LazyFrame]
    """Each model's rows as the user sees them."""
    frames: dict[str, pl.LazyFrame]
    """Each model's `series`, `scale` (null unless positive), `origin`, `time`, `step`, `actual`, `forecast` and
    quantiles."""
    history: pl.LazyFrame
    sums: pl.DataFrame
    origins: pl.Series
    """Each once."""
    fallbacks: int

    @classmethod
    def of(cls, trial: Trial, store: Store) -> Self:
        models = trial.rows.get_column("model").rle().struct.field("value").to_list() or [trial.final]
        count = trial.rows.height // len(models)
        own = {model: trial.rows.slice(place * count, count) for place, model in enumerate(models)}
        final = own[trial.final]
        series, shared = _shared(trial, final)
        names = ["forecast", *map(quantile_column, trial.quantiles)]
        frames = {
            model: shared.hstack([rows.get_column(name).cast(pl.Float64) for name in names])
            for model, rows in own.items()
        }
        return cls(
            series,
            count,
            {model: store.keep_frame(rows) for model, rows in own.items()},
            {model: store.keep_frame(frame) for model, frame in frames.items()},
            store.keep_frame(trial.history),
            pl.concat(series_sums(frame.lazy(), model, trial.quantiles) for model, frame in frames.items()),
            shared["origin"].unique(),
            int((final.get_column("status").cast(pl.String) != "ok").sum()),
        )


def _shared(trial: Trial, final: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The series, and the columns that are the same for every model."""
    opens_series, keys = pl.int_range(final.height, eager=True) == 0, numbered_keys(final, trial.keys)
    for key in keys.values():
        opens_series |= key.ne_missing(key.shift())
    series = pl.DataFrame(
        {"series": pl.int_range(int(opens_series.sum()), dtype=pl.UInt32, eager=True)}
        | {name: key.filter(opens_series) for name, key in keys.items()}
    )
    # By position, because a key may itself be called `scale`.
    given = {"scale": trial.scales.to_series(-1).cast(pl.Float64)}
    scales = numbered(series, numbered_keys(trial.scales, trial.keys), given)
    scale = series.join(scales, on="series", how="left", maintain_order="left").select(
        pl.when(pl.col("scale").is_finite() & (pl.col("scale") > 0)).then("scale")
    )
    number = opens_series.cum_sum() - 1
    shared = {
        "series": number.set_sorted(),
        "scale": scale.to_series().gather(number),
        "origin": final.get_column("origin"),
        "time": column(final, trial.time),
        "step": final.get_column("step"),
        "actual": final.get_column("actual").cast(pl.Float64).fill_nan(None),
    }
    return series, pl.DataFrame(shared)
