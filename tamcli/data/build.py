"""From a typed frame to a Panel, checking the schema's contract on the way. Nothing later checks or sorts again."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tamcli.data.arrays import Array, Arrays, starts_of
from tamcli.data.contract import Placed, merge_duplicates, size_problems, static_values, value_problems
from tamcli.data.grid import Grid
from tamcli.data.keys import encode, key_runs, number_series, text_of
from tamcli.data.panel import NEVER, Panel, spread
from tamcli.data.schema import Schema
from tamcli.data.times import index_times, skipped_by_clock
from tamcli.errors import DataError, Problem


@dataclass(frozen=True)
class Whole:
    """What a block of series must know of all the data."""

    grid: Grid
    """Every time has been checked against it."""
    newest: int
    """The time of the newest target, or NEVER."""


def build_panel(
    frame: pl.DataFrame, schema: Schema, grid: Grid | Whole | None = None, categories: Collection[str] | None = None
) -> Panel:
    """`frame` is what the reader returns. A fitted model gives its `grid`, and the inputs that were `categories`."""
    panel, problems = inspect_panel(frame, schema, grid, categories)
    if problems:
        raise DataError(*problems)
    return panel


def inspect_panel(
    frame: pl.DataFrame, schema: Schema, grid: Grid | Whole | None = None, categories: Collection[str] | None = None
) -> tuple[Panel, list[Problem]]:
    """As `build_panel`, but it returns the problems that still leave a Panel to look for more in."""
    frame = without_skipped(frame, schema)
    whole, grid = (grid, grid.grid) if isinstance(grid, Whole) else (None, grid)
    if frame.is_empty():
        raise DataError(Problem("empty", "The data has no rows. Check the path, and the query or export behind it."))
    key_columns = pl.DataFrame([frame.get_column(key) for key in schema.keys])
    heads = key_runs(key_columns, frame.height)
    keys, head_series = number_series(key_columns, heads)
    series = np.repeat(head_series, np.diff(heads, append=frame.height))
    times = frame.get_column(schema.time_name)
    inferred = grid is None and schema.frequency is None
    grid, time = index_times(times, series, schema, grid, checked=whole is not None)

    count = max(1, keys.height)
    first, last = np.full(count, time.max()), np.full(count, time.min())
    np.minimum.at(first, head_series, np.minimum.reduceat(time, heads))
    np.maximum.at(last, head_series, np.maximum.reduceat(time, heads))
    values, levels, problems = _numbers(frame, schema, categories)
    placed = Placed(schema, grid, keys, series, time)
    newest = None
    if schema.absent == "zero" and schema.align == "time":
        newest = whole.newest if whole else time[~np.isnan(values[schema.target_name])].max(initial=NEVER)
        last = np.maximum(last, newest)
    lengths = last - first + 1
    if too_large := size_problems(placed, lengths, inferred):
        raise DataError(*too_large)

    problems += value_problems(placed, values)
    statics, varying = static_values(placed, {name: values.pop(name) for name in schema.of_kind("static")}, count)
    size = int(lengths.sum())
    position = (starts_of(lengths)[:-1] - first)[series] + time
    if len(position) == size and (position[1:] > position[:-1]).all():
        position = slice(None)
    else:
        position, values, duplicates = merge_duplicates(placed, position, values, levels, size)
        problems += duplicates
    columns = {name: spread(column, position, size) for name, column in values.items()}
    panel = Panel(schema, grid, times.dtype, keys, np.arange(count), first, lengths, columns, statics, levels)
    return _with_zeros(panel, position, newest) if schema.absent == "zero" else panel, problems + varying


def without_skipped(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Some exports keep an empty row for the hour that the clocks skip."""
    skipped = skipped_by_clock(frame.get_column(schema.time_name), schema.timezone)
    if skipped is None or not skipped.any():
        return frame
    return frame.filter(
        ~(skipped & frame.get_column(schema.target_name, default=skipped.clear(len(skipped))).is_null())
    )


def _numbers(
    frame: pl.DataFrame, schema: Schema, categories: Collection[str] | None
) -> tuple[Arrays, dict[str, list[str]], list[Problem]]:
    """Every value column as floats, a category as its codes."""
    values, levels, problems = {}, {}, []
    for name, entry in schema.inputs.items():
        column = frame.get_column(name)
        is_text = column.dtype in (pl.String, pl.Categorical, pl.Enum)
        if categories is not None and is_text and name not in categories and column.count():
            message = f"'{name}' holds text, but the model was fitted on numbers. Correct the column, or fit again."
            problems.append(Problem("column-type", message))
        if (entry.categorical or is_text or name in schema.keys) if categories is None else name in categories:
            # An input and its forecast as issued share their levels.
            both = pl.concat([text_of(column), text_of(frame.get_column(entry.issued))]) if entry.issued else column
            codes, levels[name] = encode(both)
            values[name] = codes[: frame.height]
            if entry.issued:
                values[entry.issued] = codes[frame.height :]
    for name in [schema.target_name, *schema.value_columns]:
        if name not in values:
            column = frame.get_column(name)
            numbers = column.cast(pl.Float64, strict=False)
            if numbers.null_count() > column.null_count() and name not in schema.inputs:
                problems.append(Problem("column-type", f"'{name}' holds text, where numbers are needed. Correct it."))
            values[name] = numbers.to_numpy()
    return values, levels, problems


def _with_zeros(panel: Panel, position: Array | slice, newest: int | None) -> Panel:
    """With a target of zero wherever a row is absent, up to the `newest` target, or else each series' own."""
    schema = panel.schema
    absent = panel.times <= (np.repeat(panel.last_target, panel.lengths) if newest is None else newest)
    absent[position] = False
    if absent.any() and (needed := schema.of_kind("known-future")):
        message = (
            f"schema.absent: zero adds {absent.sum():,} rows that have no value for '{needed[0]}', so no model could "
            "learn from those zeros. Add the rows, with their inputs, to the data."
        )
        raise DataError(Problem("absent-inputs", message, int(absent.sum())))
    fills = {schema.target_name: 0.0} | ({schema.weight: 1.0} if schema.weight else {})
    filled = {name: np.where(absent, fill, panel.columns[name]) for name, fill in fills.items()}
    return replace(panel, columns=panel.columns | filled)
