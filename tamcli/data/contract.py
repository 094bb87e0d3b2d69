"""What the schema demands of the rows, as problems that show the rows at fault."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, run_starts
from tamcli.data.duration import DAY
from tamcli.data.grid import Grid
from tamcli.data.panel import series_name
from tamcli.data.schema import Schema
from tamcli.errors import Problem

FREE_GRID_CELLS = 5_000_000
CELLS_PER_ROW = 200
"""A grid may have this many steps for each row of data, or `FREE_GRID_CELLS` in all."""
LARGEST_VALUE = 1e100
"""Squares of anything larger could overflow."""


@dataclass(frozen=True)
class Placed:
    """Each row's series and time, in the file's order."""

    schema: Schema
    grid: Grid
    keys: pl.DataFrame
    series: Array
    time: Array

    def where(self, row: int) -> str:
        when = self.grid.label(self.time[row])
        return f"{series_name(self.keys, self.series[row])} at {when}" if self.keys.width else when

    def problem(self, code: str, message: str, rows: Array, values: Array) -> Problem:
        return Problem(code, message, len(rows), tuple(f"{self.where(row)}: {values[row]:g}" for row in rows[:5]))


def size_problems(placed: Placed, lengths: Array, inferred: bool) -> list[Problem]:
    cells, rows, frequency = lengths.sum(dtype=float), len(placed.time), placed.grid.frequency
    if cells > max(FREE_GRID_CELLS, CELLS_PER_ROW * rows):
        message = (
            f"{rows:,} rows would spread over {cells:,.0f} steps of {frequency}, "
            f"from {placed.where(placed.time.argmin())} to {placed.where(placed.time.argmax())}; "
            f"the limit is {CELLS_PER_ROW} steps a row. "
            "Correct any mistyped time, or set schema.frequency."
        )
        return [Problem("grid-size", message)]
    if inferred and len(lengths) > 1 and cells > 1.5 * rows and rows > 4 * len(lengths):
        order = np.lexsort((placed.time, placed.series))
        gaps = np.diff(placed.time[order])[np.diff(placed.series[order]) == 0]
        if gaps.any() and gaps[gaps > 0].min() > 1:
            message = (
                f"Together the series have a time every {frequency}, but none of them alone does: their dates are out "
                "of step with each other. Put them on the same dates, or set schema.frequency."
            )
            return [Problem("frequency", message)]
    return []


def value_problems(placed: Placed, values: Arrays) -> list[Problem]:
    problems = []
    for name, column in values.items():
        if np.fmax.reduce(column) > LARGEST_VALUE or np.fmin.reduce(column) < -LARGEST_VALUE:
            rows = np.flatnonzero(np.abs(column) > LARGEST_VALUE)
            message = (
                f"'{name}' is infinite, or beyond {LARGEST_VALUE:g}, in {len(rows):,} rows. Correct or empty them."
            )
            problems.append(placed.problem("infinite", message, rows, column))
    if weight_name := placed.schema.weight:
        weight = values[weight_name]
        if len(rows := np.flatnonzero(~(weight >= 0) & ~np.isnan(values[placed.schema.target_name]))):
            message = f"The weight '{weight_name}' is negative or missing in {len(rows):,} rows. Use 0 or more."
            problems.append(placed.problem("weight", message, rows, weight))
    return problems


def static_values(placed: Placed, values: Arrays, count: int) -> tuple[Arrays, list[Problem]]:
    """Each static input's value for each series; it need not be repeated in every row."""
    statics, problems = {}, []
    for name, column in values.items():
        known = np.flatnonzero(~np.isnan(column))
        statics[name] = np.full(count, np.nan)
        statics[name][placed.series[known]] = column[known]
        if len(rows := known[statics[name][placed.series[known]] != column[known]]):
            message = (
                f"The static input '{name}' varies within a series. Correct it, or declare it known-future or "
                "observed-past. These rows differ from their series' last:"
            )
            problems.append(Problem("static-varies", message, len(rows), tuple(map(placed.where, rows[:5]))))
    return statics, problems


def merge_duplicates(
    placed: Placed, position: Array, values: Arrays, levels: dict[str, list[str]], size: int
) -> tuple[Array, Arrays, list[Problem]]:
    """One row for each position, as `schema.duplicates` says."""
    taken = np.zeros(size, bool)
    taken[position] = True
    if taken.sum() == len(position):
        return position, values, []
    order = np.argsort(position, kind="stable")
    starts = run_starts(position[order])
    counts = np.diff(starts, append=len(order))
    schema = placed.schema
    if schema.duplicates == "error":
        return position, values, [_duplicate_problem(placed, order, starts, counts, values[schema.target_name])]
    merged = {}
    for name, column in values.items():
        known = ~np.isnan(column[order])
        entry = schema.inputs.get(name)
        is_code = name in levels or any(schema.inputs[coded].issued == name for coded in levels)
        if schema.duplicates == "last" or is_code:
            newest = np.maximum.reduceat(np.where(known, np.arange(len(order)), -1), starts)
            merged[name] = np.where(newest >= 0, column[order[newest]], np.nan)
            continue
        seen = np.add.reduceat(known, starts, dtype=np.int64)
        adds_up = schema.duplicates == "sum" and (name == schema.target_name or (entry and entry.aggregate == "sum"))
        total = np.add.reduceat(np.where(known, column[order], 0), starts)
        merged[name] = np.where(seen > 0, total / (1 if adds_up else np.maximum(seen, 1)), np.nan)
    return position[order[starts]], merged, []


def _duplicate_problem(placed: Placed, order: Array, starts: Array, counts: Array, target: Array) -> Problem:
    repeated = np.flatnonzero(counts > 1)
    samples = []
    for run in repeated[:5]:
        rows = order[starts[run] : starts[run] + counts[run]]
        shown = ", ".join(f"{value:g}" for value in target[rows[:4]])
        samples.append(f"{placed.where(rows[0])}: {len(rows)} rows, with {shown}{', ...' if len(rows) > 4 else ''}")
    grid = placed.grid
    at_night = grid.is_sub_daily and (grid.local(placed.time[order[starts[repeated]]]) % DAY <= DAY // 6).all()
    fix = (
        "If the clocks went back then, set schema.timezone"
        if at_night and not grid.zone
        else "If a column tells them apart, add it to schema.series"
    )
    message = (
        f"Duplicate times: {len(repeated):,} have more than one row in the same series. {fix}; "
        "otherwise set schema.duplicates to sum, mean or last."
    )
    return Problem("duplicates", message, len(repeated), tuple(samples))
