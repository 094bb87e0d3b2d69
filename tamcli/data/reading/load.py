"""From a source to the schema's columns, with their types."""

from collections.abc import Collection

import polars as pl

from tamcli.data.reading.names import missing_column
from tamcli.data.reading.source import Source, read
from tamcli.data.reading.table import Note, Request, Table
from tamcli.data.reading.times import read_time
from tamcli.data.reading.values import key, typed_values
from tamcli.data.schema import Schema
from tamcli.errors import DataError, Problem

__all__ = ["Source", "load"]

_STACKABLE = (pl.String, pl.Boolean, pl.Null)


def load(
    source: Source, schema: Schema, *, optional: Collection[str] = (), note: Note = lambda message: None
) -> pl.DataFrame:
    """The schema's keys, time, target and value columns, in the source's row order; a wide table, column by column.

    Columns in `optional` may be absent, and are then left out. `note` is told of every line that is left out.
    A DataError carries all the problems found.
    """
    names = list(dict.fromkeys([*schema.series, *schema.time, *schema.target, *schema.value_columns]))
    table = read(source, Request(schema, note, names))
    frame = table.frame
    present = set(frame.columns)
    settled = {*present, *optional, *(schema.target if schema.target_name in optional else ())}
    unused = [column for column in table.header if column not in present]
    problems = [missing_column(name, unused or table.header) for name in names if name not in settled]
    if frame.is_empty():
        raise DataError(*problems or [Problem("no-rows", "The data has no rows. Check the export that wrote it.")])

    results = {name: key(frame[name], table) for name in schema.series if name in frame}
    if all(name in frame for name in schema.time):
        parts = [frame[name] for name in schema.time]
        results[schema.time_name] = read_time(parts, table, schema.time_format, schema.timezone)
    results |= _values(table, schema)
    if problems := problems + [result for result in results.values() if isinstance(result, Problem)]:
        raise DataError(*problems)
    columns = {name: result for name, result in results.items() if isinstance(result, pl.Series)}
    return _long(columns, frame.height, schema) if schema.is_wide else pl.DataFrame(columns)


def _values(table: Table, schema: Schema) -> dict[str, pl.Series | Problem]:
    frame = table.frame
    columns = {name: frame[name] for name in (schema.target_name, *schema.value_columns) if name in frame}
    if schema.is_wide and any(name in frame for name in schema.target):
        absent = pl.repeat(None, frame.height, eager=True)
        targets = [frame.get_column(name, default=absent) for name in schema.target]
        if odd := [column for column in targets if not (column.dtype.is_numeric() or column.dtype in _STACKABLE)]:
            columns["value"] = odd[0]
        else:
            stacked = pl.DataFrame({str(position): column for position, column in enumerate(targets)}).unpivot()
            columns = {"value": stacked["value"], **columns}
    categorical = {name for name, entry in schema.inputs.items() if entry.categorical}
    categorical |= {entry.issued for entry in schema.inputs.values() if entry.categorical and entry.issued}
    numeric = [schema.target_name, *([schema.weight] if schema.weight else [])]
    return typed_values(columns, table, schema, numeric=numeric, categorical=categorical)


def _long(columns: dict[str, pl.Series], height: int, schema: Schema) -> pl.DataFrame:
    """A wide table's other columns, repeated for each series beside the stacked `value`."""
    index = pl.int_range(height * len(schema.target), eager=True)
    rows = index % height
    long = {name: column if name == "value" else column.gather(rows) for name, column in columns.items()}
    long["series"] = pl.Series(schema.target).gather(index // height)
    order = [*schema.keys, schema.time_name, "value", *schema.value_columns]
    return pl.DataFrame({name: long[name] for name in order if name in long})
