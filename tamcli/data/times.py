"""From a typed time column, or a time that a user typed, to steps of the grid."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, distinct, stable_order
from tamcli.data.duration import DAY
from tamcli.data.frequency import grid_problems, infer_grid
from tamcli.data.grid import Grid, clock_label, from_clock
from tamcli.data.schema import Schema
from tamcli.errors import DataError, Problem, UsageError

Moment = str | int | date | datetime


def index_times(
    times: pl.Series, series: Array, schema: Schema, grid: Grid | None, checked: bool = False
) -> tuple[Grid, Array]:
    """The grid, inferred unless given, and each row's step on it. `checked` times are known to lie on it."""
    integer = times.dtype.is_integer()
    own_zone = times.dtype.time_zone if isinstance(times.dtype, pl.Datetime) else None
    if grid and (grid.is_integer != integer or (own_zone and not grid.zone)):
        trained = "integers" if grid.is_integer else "times" if grid.zone else "times without a zone"
        message = f"'{times.name}' is {times.dtype}, but the model was fitted on {trained}. Convert it, or fit again."
        raise DataError(Problem("time-type", message))
    if grid and own_zone and not schema.timezone and own_zone != grid.zone:
        message = f"'{times.name}' is in {own_zone}, but the model was fitted in {grid.zone}. Convert it, or fit again."
        raise DataError(Problem("time-zone", message))
    instants = _microseconds(times)
    zone = grid.zone if grid else schema.timezone or own_zone
    if zone and not own_zone:
        # Days need no zone, and their midnight may not even exist in it.
        zone = zone if grid or (not integer and np.ptp(instants % DAY) > 0) else None
        instants = _localised(instants, series, zone) if zone else instants
    if grid and checked and _is_even(grid):
        return grid, grid.index(instants)
    ascending = instants if (instants[1:] > instants[:-1]).all() else distinct(instants)
    grid = grid or infer_grid(ascending, schema.frequency, zone, own_zone, integer)
    if not checked and (problems := grid_problems(grid, ascending)):
        raise DataError(*problems)
    return grid, grid.index(instants) if _is_even(grid) else grid.index(ascending)[np.searchsorted(ascending, instants)]


def _is_even(grid: Grid) -> bool:
    """Whether a step's index is plain arithmetic, with no calendar to consult."""
    return not grid.frequency.months and grid.frequency.unit != "bd" and grid.regular_in in (None, "UTC")


def skipped_by_clock(times: pl.Series, zone: str | None) -> pl.Series | None:
    """Which times without a zone never happened in `zone`; None if the question does not arise."""
    if not zone or not isinstance(times.dtype, pl.Datetime) or times.dtype.time_zone:
        return None
    return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").is_null()


def last_step_of(moment: Moment, grid: Grid, option: str) -> int:
    """The last step at or before a moment. A date alone means the whole of that day."""
    return grid.floor(_interval(moment, grid, option)[1])


def first_step_of(moment: Moment, grid: Grid, option: str) -> int:
    return grid.floor(_interval(moment, grid, option)[0] - 1) + 1


def _interval(moment: Moment, grid: Grid, option: str) -> tuple[int, int]:
    text = str(moment).strip()
    if grid.is_integer:
        if not re.fullmatch(r"-?\d{1,18}", text):
            raise UsageError(f"{option} {text}: the data's times are integers. Give one of those.")
        return int(text), int(text)
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"{option} {text} is not a time. Write 2024-03-31 or 2024-03-31T23:30.") from None
    clock = (parsed.replace(tzinfo=None) - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    if (offset := parsed.utcoffset()) is not None:
        if not grid.zone:
            raise UsageError(f"{option} {text} has an offset, but the data's times have no zone. Leave it out.")
        return (clock - offset // timedelta(microseconds=1),) * 2
    is_date = len(text) <= len("2024-03-31")
    first, after = from_clock(np.array([clock, clock + (DAY if is_date else 1)]), grid.zone).tolist()
    return first, after - 1


def _microseconds(times: pl.Series) -> Array:
    if isinstance(times.dtype, pl.Datetime):
        return times.dt.cast_time_unit("us").to_physical().to_numpy()
    values = times.to_physical().to_numpy()
    return np.multiply(values, DAY if times.dtype == pl.Date else 1, dtype=np.int64, casting="unsafe")


def _localised(clock: Array, series: Array, zone: str) -> Array:
    """Local times as UTC. Of an hour that comes twice, a series' rows are taken in the order that the file runs."""
    naive = pl.Series(clock).cast(pl.Datetime("us"))
    early = naive.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if early.has_nulls():
        skipped = distinct(clock[early.is_null().to_numpy()])
        message = (
            f"{len(skipped)} times never happened in {zone}, as the clocks went forward. "
            "If the data ignores clock changes, or is in UTC, remove schema.timezone."
        )
        raise DataError(Problem("skipped-time", message, len(skipped), tuple(map(clock_label, skipped[:5].tolist()))))
    late = naive.dt.replace_time_zone(zone, ambiguous="latest")
    twice = np.flatnonzero((early != late).to_numpy())
    if np.sign(np.diff(clock[stable_order(series)])).sum() < 0:
        twice = twice[::-1]
    seen = pl.DataFrame({"series": series[twice], "clock": clock[twice]}).select(
        pl.struct(pl.all()).is_first_distinct()
    )
    second = twice[~seen.to_series().to_numpy()]
    instants = early.to_physical().to_numpy(writable=True)
    instants[second] = late.to_physical().to_numpy()[second]
    return instants
