"""The final forecast beside that of an earlier backtest, on the rows that both have."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import polars as pl

from tamcli.errors import UsageError
from tamcli.evaluation.gates import Metric
from tamcli.evaluation.losses import row_loss
from tamcli.evaluation.names import column, numbered, numbered_keys, quantile_column
from tamcli.evaluation.part import Part
from tamcli.evaluation.rows import Rows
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
    """It is read a block of series at a time."""

    def __init__(self, folder: Path, rows: Rows) -> None:
        self._file, self._rows, trial = find_saved_run(folder), rows, rows.trial
        with self._reading():
            self._saved = pl.scan_parquet(self._file, glob=False)
            self._types = types = self._saved.collect_schema()
        if absent := [name for name in (*trial.keys, "origin", trial.time, "forecast") if name not in types]:
            raise UsageError(f"The saved run {self._file} has no column '{absent[0]}'. {_REMEDY}")
        for name in ("origin", trial.time):
            theirs, ours = types[name], rows.time_type
            if theirs.base_type() != ours.base_type() and not (theirs.is_integer() and ours.is_integer()):
                raise UsageError(f"'{name}' is {theirs} in the saved run {self._file}, but {ours} here. {_REMEDY}")
        self._values = ["forecast", *map(quantile_column, trial.quantiles)]

    def compare(self, metric: Metric, limit: float) -> Comparison:
        loss, shared, scored = row_loss(metric, self._rows.trial.quantiles), 0, 0
        by_unit: dict[str, list[pl.DataFrame]] = {"origin": [], "series": []}
        targets = []
        for part, first in zip(self._rows.parts, self._rows.firsts, strict=True):
            both = self._beside(part)
            losses = (
                both.lazy()
                .with_columns(ours=loss)
                .with_columns(pl.col(f"saved {name}").alias(name) for name in self._values)
                .select(pl.col("series") + first, "origin", "time", "ours", saved=loss)
                .drop_nulls(["ours", "saved"])
                .collect()
            )
            shared, scored = shared + both.height, scored + losses.height
            targets.append(losses.select("origin", "time").unique())
            for unit, found in by_unit.items():
                found.append(_totals(losses, unit))
        totals = {unit: _totals(pl.concat(found), unit) for unit, found in by_unit.items()}
        ours, saved = (float(totals["origin"][name].sum()) for name in ("ours", "saved"))
        if not scored or not isfinite(ours + saved):
            return Comparison(shared, None, None)
        power = 2 if metric == "rmse" else 1
        ratio = ratio_of(ours, saved) ** (1 / power)

        overlap = pl.concat(targets).unique().group_by("time").len().select(pl.max("len")).item()
        for sums, sharing in ((totals["origin"], overlap), (totals["series"], 1)):
            if blocks := block_count(sums.height // sharing):
                allowed = sums["saved"].to_numpy() * limit**power
                return Comparison(scored, ratio, p_value_of_excess(sums["ours"].to_numpy(), allowed, blocks))
        return Comparison(scored, ratio, None)

    def _beside(self, part: Part) -> pl.DataFrame:
        """The part's scored rows that the saved run has too, with its values under `saved <name>`."""
        trial, narrowed, row = self._rows.trial, self._saved, ["series", "origin", "time"]
        for name, key in zip(trial.keys, part.series.get_columns()[1:], strict=True):
            if len(self._rows.parts) > 1:
                # The file is sorted by series, so its statistics spare reading the other blocks.
                place, ends = pl.nth(self._types.names().index(name)), key.cast(self._types[name], strict=False).sort()
                narrowed = narrowed.filter(place.is_between(pl.lit(ends.drop_nulls().first()), pl.lit(ends.last())))
        with self._reading():
            saved = narrowed.collect()
        absent = pl.repeat(None, saved.height, eager=True)
        columns = {
            f"saved {name}": saved.get_column(name, default=absent).cast(pl.Float64, strict=False)
            for name in self._values
        }
        for ours, name in (("origin", "origin"), ("time", trial.time)):
            columns[ours] = column(saved, name).cast(self._rows.time_type, strict=False)
        earlier = numbered(part.series, numbered_keys(saved, trial.keys), columns)
        # Both runs are scored on today's actuals, so revised data favours neither.
        both = part.frames[trial.final].collect()
        if both[row].equals(earlier[row]):
            return both.hstack(earlier.drop(row)).drop_nulls("actual")
        both = both.with_row_index().lazy().join(earlier.lazy(), on=row).collect(engine="streaming")
        if both["index"].n_unique() < both.height:
            raise UsageError(f"The saved run {self._file} has several forecasts for one row. {_REMEDY}")
        return both.drop_nulls("actual")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise UsageError(f"Cannot read the saved run {self._file}: {error}. {_REMEDY}") from error


def _totals(losses: pl.DataFrame, unit: str) -> pl.DataFrame:
    return losses.group_by(unit).agg(pl.col("ours", "saved").sum()).sort(unit)


def ratio_of(ours: float, theirs: float) -> float:
    """Two perfect forecasts are as good as each other, and any error is infinitely worse than none."""
    return ours / theirs if theirs else float("inf") if ours else 1.0
