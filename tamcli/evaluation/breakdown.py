"""Each model's error across the calendar and across each input's deciles."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tamcli.evaluation.diagnostics import history_of
from tamcli.evaluation.rows import Rows

SAMPLED_SERIES = 500
SAMPLED_ROWS = 100_000
MOST_INPUTS = 30
MOST_LEVELS = 12

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


@dataclass(frozen=True)
class Breakdown:
    variable: str
    bins: list[tuple[float, float] | str]
    """The lowest and highest value in each bin, or its name."""
    mae: pl.DataFrame
    """A row for each bin and a column for each model, in the order of `Rows.models`."""
    overall: tuple[float | None, ...]
    """Each model's MAE on all the rows that were used."""


class ErrorSample:
    """The absolute errors of every model on a fixed random sample of rows, or on all if they are few."""

    def __init__(self, rows: Rows) -> None:
        trial, random = rows.trial, np.random.default_rng(0)
        series = random.permutation(rows.series.height)[:SAMPLED_SERIES].tolist()
        sample = rows.some(trial.final, series).with_row_index("row").drop_nulls("actual")
        self.is_partial = len(series) < rows.series.height or sample.height > SAMPLED_ROWS
        if sample.height > SAMPLED_ROWS:
            sample = sample[np.sort(random.choice(sample.height, SAMPLED_ROWS, replace=False))]
        self._times = sample["time"]
        self._errors = pl.DataFrame(
            {
                f"model{place}": (rows.some(model, series)["forecast"].gather(sample["row"]) - sample["actual"]).abs()
                for place, model in enumerate(rows.models)
            }
        )
        roles = {*trial.keys, trial.time, trial.target}
        self._names = [name for name in rows.parts[0].history.collect_schema() if name not in roles][:MOST_INPUTS]
        history = history_of(rows, series, self._names)
        self._inputs = sample.select("series", "time").join(
            history, on=["series", "time"], how="left", maintain_order="left"
        )

    def across_calendar(self) -> list[Breakdown]:
        times = self._times
        if not times.dtype.is_temporal():
            return []
        fields = [("day of week", times.dt.weekday() - 1, _WEEKDAYS), ("month", times.dt.month() - 1, _MONTHS)]
        if times.dtype == pl.Datetime:
            fields.insert(0, ("hour", times.dt.hour(), tuple(f"{hour:02}" for hour in range(24))))
        # The weekday on which a month or a quarter happens to start says nothing.
        if not (times.unique().sort().diff().dt.total_days() < 7).any():
            fields = [field for field in fields if field[0] != "day of week"]
        return [
            self._tabulate(variable, values, [names[value] for value in values.unique().sort()])
            for variable, values, names in fields
            if values.n_unique() > 1
        ]

    def across_inputs(self) -> list[Breakdown]:
        binned = {name: _bin(self._inputs[str(place)]) for place, name in enumerate(self._names)}
        return [self._tabulate(name, bins, labels) for name, (bins, labels) in binned.items() if len(labels) > 1]

    def _tabulate(self, variable: str, bins: pl.Series, labels: list[tuple[float, float] | str]) -> Breakdown:
        means = self._errors.with_columns(bin=bins).drop_nulls("bin").group_by("bin").mean().sort("bin")
        return Breakdown(variable, labels, means.drop("bin"), self._errors.mean().row(0))


def _bin(values: pl.Series) -> tuple[pl.Series, list[tuple[float, float] | str]]:
    """Each row's bin (null for none), and the labels of the bins in sorted order."""
    if not values.dtype.is_numeric():
        values = values.cast(pl.String).alias("level")
        counts = values.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
        common = counts["level"].head(MOST_LEVELS).sort()
        return values.set(~values.is_in(common.implode()).fill_null(False), None), common.to_list()
    frame = values.cast(pl.Float64).fill_nan(None).to_frame("value")
    value = pl.col("value")
    # Equal values share the lowest rank, so that no value is split between two deciles.
    decile = (value.rank("min") - 1).cast(pl.Int64) * 10 // value.count()
    frame = frame.with_columns(bin=value if values.n_unique() <= MOST_LEVELS else decile)
    ranges = frame.drop_nulls().group_by("bin").agg(low=value.min(), high=value.max()).sort("bin")
    return frame["bin"], list(zip(ranges["low"], ranges["high"], strict=True))
