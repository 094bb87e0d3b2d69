"""The final forecast beside that of an earlier backtest, on the rows that both have."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import polars as pl

from tamcli.errors import UsageError
from tamcli.evaluation.gates import Metric
from tamcli.evaluation.metrics import row_loss
from tamcli.evaluation.rows import Rows, column, quantile_column
from tamcli.evaluation.significance import block_count, p_value_of_excess

FORECASTS_FILE = "forecasts.parquet"
_REMEDY = "Give --baseline a folder that `tam backtest -o` wrote for the same series."


@dataclass(frozen=True)
class Comparison:
    rows: int
    ratio: float | None
    """Our metric over the saved run's; None if either is undefined."""
    p_value: float | None
    """For the ratio being above the limit; None if the backtest is too short to tell."""


def find_saved_run(folder: Path) -> Path:
    """The forecasts in a backtest's folder. Cheap, so that a wrong path can be refused before any fitting."""
    file = folder if folder.is_file() else folder / FORECASTS_FILE
    if not file.is_file():
        raise UsageError(f"No saved run at {folder}: {file} does not exist. {_REMEDY}")
    return file


class SavedRun:
    def __init__(self, folder: Path, rows: Rows) -> None:
        file, trial = find_saved_run(folder), rows.trial
        try:
            saved = pl.read_parquet(file, glob=False)
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise UsageError(f"Cannot read the saved run {file}: {error}. {_REMEDY}") from error
        if absent := [name for name in (*trial.keys, "origin", trial.time, "forecast") if name not in saved.columns]:
            raise UsageError(f"The saved run {file} has no column '{absent[0]}'. {_REMEDY}")

        self._levels = trial.quantiles
        self._values = ["forecast", *map(quantile_column, trial.quantiles)]
        columns = {
            f"saved {name}": saved.get_column(name, default=pl.repeat(None, saved.height, eager=True)).cast(
                pl.Float64, strict=False
            )
            for name in self._values
        }
        for ours, name in (("origin", "origin"), ("time", trial.time)):
            times, dtype = column(saved, name), rows.final.schema[name]
            if times.dtype.base_type() != dtype.base_type() and not (times.dtype.is_integer() and dtype.is_integer()):
                raise UsageError(f"'{name}' is {times.dtype} in the saved run {file}, but {dtype} here. {_REMEDY}")
            columns[ours] = times.cast(dtype, strict=False)
        earlier, row = rows.numbered(saved, **columns), ["series", "origin", "time"]
        # Both runs are scored on today's actuals, so revised data favours neither.
        both = rows.frame(trial.final).collect()
        if both[row].equals(earlier[row]):
            both = both.hstack(earlier.drop(row))
        else:
            both = both.with_row_index().lazy().join(earlier.lazy(), on=row).collect(engine="streaming")
            if both["index"].n_unique() < both.height:
                raise UsageError(f"The saved run {file} has several forecasts for one row. {_REMEDY}")
        self._both = both.drop_nulls("actual")

    def compare(self, metric: Metric, limit: float) -> Comparison:
        both, loss = self._both.lazy(), row_loss(metric, self._levels)
        losses = (
            both.with_columns(ours=loss)
            .with_columns(pl.col(f"saved {name}").alias(name) for name in self._values)
            .select("series", "origin", "time", "ours", saved=loss)
            .drop_nulls(["ours", "saved"])
            .collect()
        )
        ours, saved = float(losses["ours"].sum()), float(losses["saved"].sum())
        if losses.is_empty() or not isfinite(ours + saved):
            return Comparison(self._both.height, None, None)
        power = 2 if metric == "rmse" else 1
        ratio = ratio_of(ours, saved) ** (1 / power)

        targets = losses.lazy().select("origin", "time").unique()
        overlap = targets.group_by("time").len().select(pl.col("len").max()).collect(engine="streaming").item()
        for unit, sharing in (("origin", overlap), ("series", 1)):
            sums = losses.group_by(unit).agg(pl.col("ours", "saved").sum()).sort(unit)
            if blocks := block_count(sums.height // sharing):
                allowed = sums["saved"].to_numpy() * limit**power
                return Comparison(losses.height, ratio, p_value_of_excess(sums["ours"].to_numpy(), allowed, blocks))
        return Comparison(losses.height, ratio, None)


def ratio_of(ours: float, theirs: float) -> float:
    """Two perfect forecasts are as good as each other, and any error is infinitely worse than none."""
    return ours / theirs if theirs else float("inf") if ours else 1.0
