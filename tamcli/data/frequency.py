"""Find the grid that a column of times lies on."""

from dataclasses import replace

import numpy as np
import polars as pl

from tamcli.data.arrays import Array
from tamcli.data.calendar import day_of_month, day_of_week, month_number
from tamcli.data.duration import DAY, MICROSECONDS, MONTHS, Duration
from tamcli.data.grid import Grid, clock_label, to_clock
from tamcli.errors import DataError, Problem


def infer_grid(
    instants: Array, frequency: Duration | None, zone: str | None, own_zone: str | None, integer: bool
) -> Grid:
    """The grid that most of the sorted, distinct `instants` lie on. `own_zone` is the one the column is written in."""
    if frequency and bool(frequency.unit) == integer:
        found, needed = ("integers", "a whole number") if integer else ("dates", "a duration such as 1d")
        raise DataError(
            Problem("frequency", f"The times are {found}, so schema.frequency must be {needed}, not {frequency}.")
        )
    if not frequency and len(instants) < 2:
        raise DataError(
            Problem("frequency", "One time alone has no frequency. Give more rows, or set schema.frequency.")
        )
    if integer:
        return _anchored(Grid(frequency or Duration(_usual_step(instants))), instants)
    grids = []
    for clock_zone in dict.fromkeys(["UTC", zone, own_zone or zone] if zone else [None]):
        clock = to_clock(instants, clock_zone)
        grids.append(_anchored(Grid(frequency or _frequency(clock), zone=zone, regular_in=clock_zone), instants))

    def misfit(grid: Grid) -> tuple[int, float, bool]:
        # Where several clocks fit, hours belong to UTC and days to the local calendar.
        return (
            len(off_grid(grid, instants)),
            -grid.frequency.microseconds,
            grid.is_sub_daily != (grid.regular_in == "UTC"),
        )

    return min(grids, key=misfit)


def off_grid(grid: Grid, instants: Array) -> Array:
    return instants[grid.instants(grid.index(instants)) != instants]


def grid_problems(grid: Grid, instants: Array) -> list[Problem]:
    """Times between steps, and a few times so far from the rest that they must be mistyped."""

    def labels(some: Array) -> tuple[str, ...]:
        return tuple(str(t) if grid.is_integer else clock_label(t) for t in to_clock(some[:5], grid.zone).tolist())

    if len(off := off_grid(grid, instants)):
        example = grid.label(grid.floor(int(off[0])))
        message = (
            f"{len(off)} of {len(instants)} times are not on the grid of every {grid.frequency} through {example}. "
            "Correct them, or set schema.frequency to the true step."
        )
        return [Problem("off-grid", message, len(off), labels(off))]
    gaps = np.diff(grid.index(instants))
    if len(gaps) < 3:
        return []
    cut = int(gaps.argmax()) + 1
    strays = min(instants[:cut], instants[cut:], key=len)
    if gaps.max() > max(100, 3 * (gaps.sum() - gaps.max())) and len(strays) <= max(1, len(instants) // 100):
        message = f"These times lie {gaps.max():,} steps from all the others. Correct or remove their rows."
        return [Problem("stray-time", message, len(strays), labels(strays))]
    return []


def _frequency(clock: Array) -> Duration:
    step = _usual_step(clock)
    days = day_of_month(clock) if step >= 28 * DAY or np.median(np.diff(clock)) >= 28 * DAY else None
    if days is not None and np.mean((days == _mode(days)) | (day_of_month(clock + DAY) == 1)) > 0.5:
        return _in_largest_unit(_usual_step(month_number(clock)), MONTHS)
    if step == DAY and clock[-1] - clock[0] >= 14 * DAY and len(clock) >= 10 and day_of_week(clock).max() < 5:
        return Duration(1, "bd")
    return _in_largest_unit(max(1000, step // 1000 * 1000), MICROSECONDS)


def _usual_step(ascending: Array) -> int:
    """The commonest gap; or, in sparse data, the divisor of all gaps if that is common too."""
    gaps = np.diff(ascending)
    if len(gaps) and gaps.min() == gaps.max() > 0:
        return int(gaps[0])
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1
    divisor = int(np.gcd.reduce(gaps))
    is_common = (gaps == divisor).sum() >= 0.1 * len(gaps) and (gaps == _mode(gaps)).mean() < 0.75
    return divisor if is_common else _mode(gaps)


def _in_largest_unit(length: int, units: dict[str, int]) -> Duration:
    unit = max((unit for unit in units if length % units[unit] == 0), key=units.__getitem__)
    return Duration(length // units[unit], unit)


def _anchored(grid: Grid, instants: Array) -> Grid:
    grid = replace(grid, anchor=_mode(grid.base_units(instants) % grid.stride))
    if not grid.frequency.months and grid.frequency.unit != "bd":
        return grid
    clock = to_clock(instants, grid.regular_in)
    inside = clock[day_of_month(clock + DAY) != 1]
    return replace(
        grid, clock=_mode(clock % DAY), day=_mode(day_of_month(inside)) if len(inside) > len(clock) / 4 else 31
    )


def _mode(values: Array) -> int:
    if values.min() == values.max():
        return int(values[0])
    return int(pl.Series(values).mode().sort()[0])
