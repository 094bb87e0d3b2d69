"""A trial's rows under names of our own, so that no user's column can clash with one or be read as a pattern."""

from collections.abc import Iterable, Sequence

import polars as pl

from tamcli.evaluation.trial import Trial


def quantile_column(level: float) -> str:
    return f"q{level}"


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    """A user's column, without its name: even a Series' own methods read `^a$` and `*` as patterns."""
    return frame.get_column(name).alias("")


def numbered_keys(frame: pl.DataFrame, keys: Sequence[str]) -> dict[str, pl.Series]:
    return {f"key{place}": column(frame, key) for place, key in enumerate(keys)}


def series_label(values: Iterable[object]) -> str:
    """A series' keys as one name; a key that an aggregate sums over reads `all`."""
    return " / ".join("all" if value is None else str(value) for value in values)


class Rows:
    """Every model has the same rows in the same order, so what they share is worked out once."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        runs = trial.rows.get_column("model").rle().struct.field("value")
        self.models: list[str] = runs.to_list() or [trial.final]
        self.count = trial.rows.height // len(self.models)
        """The rows of one model, scored or not."""
        self.final = self.of(trial.final)

        opens_series = pl.int_range(self.count, eager=True) == 0
        keys = numbered_keys(self.final, trial.keys)
        for key in keys.values():
            opens_series |= key.ne_missing(key.shift())
        self.series = pl.DataFrame(
            {"series": pl.int_range(int(opens_series.sum()), dtype=pl.UInt32, eager=True)}
            | {name: key.filter(opens_series) for name, key in keys.items()}
        )
        """`series` (a number) and the numbered keys, one row for each series."""
        # By position, because a key may itself be called `scale`.
        scales = self.numbered(trial.scales, scale=trial.scales.to_series(-1).cast(pl.Float64))
        scale = self.series.join(scales, on="series", how="left", maintain_order="left").select(
            pl.when(pl.col("scale").is_finite() & (pl.col("scale") > 0)).then("scale")
        )
        self._starts = opens_series.arg_true().append(pl.Series([self.count], dtype=pl.get_index_type()))
        number = opens_series.cum_sum() - 1
        self._shared = pl.DataFrame(
            {
                "series": number.set_sorted(),
                "scale": scale.to_series().gather(number),
                "origin": self.final.get_column("origin"),
                "time": column(self.final, trial.time),
                "step": self.final.get_column("step"),
                "actual": self.final.get_column("actual").cast(pl.Float64).fill_nan(None),
            }
        )

    def of(self, model: str) -> pl.DataFrame:
        """One model's rows as the user sees them."""
        return self.trial.rows.slice(self.models.index(model) * self.count, self.count)

    def frame(self, model: str) -> pl.LazyFrame:
        """`series`, `scale` (null unless positive), `origin`, `time`, `step`, `actual`, `forecast`, the quantiles."""
        own = self.of(model)
        names = ["forecast", *map(quantile_column, self.trial.quantiles)]
        return self._shared.hstack([own.get_column(name).cast(pl.Float64) for name in names]).lazy()

    def scored(self, model: str) -> pl.LazyFrame:
        """The rows of `frame` that have an actual."""
        return self.frame(model).drop_nulls("actual")

    def numbered(self, source: pl.DataFrame, /, **columns: pl.Series) -> pl.DataFrame:
        """`columns` with the `series` that the keys of `source` name; rows of other series are dropped."""
        keys = numbered_keys(source, self.trial.keys)
        if not keys:
            return pl.DataFrame(columns).with_columns(series=pl.lit(0, pl.UInt32))
        known = self.series
        if any(key.dtype != known.schema[name] for name, key in keys.items()):
            keys = {name: key.cast(pl.String) for name, key in keys.items()}
            known = known.cast(dict.fromkeys(keys, pl.String))
        joined = pl.DataFrame(keys | columns).join(known, on=list(keys), nulls_equal=True, maintain_order="left")
        return joined.drop(list(keys))

    def span(self, series: int) -> tuple[int, int]:
        """The first row and the row count of one series, within any one model's rows."""
        return self._starts[series], self._starts[series + 1] - self._starts[series]

    def label(self, series: int) -> str:
        return series_label(self.series.row(series)[1:]) or self.trial.target
