"""Every column of a source that has no schema yet, typed as far as its cells leave no doubt."""

from collections.abc import Collection

import polars as pl

from tamcli.data.reading import clocks
from tamcli.data.reading.names import locate, resolve
from tamcli.data.reading.options import DATE_ORDERS, FileOptions
from tamcli.data.reading.source import Source, read
from tamcli.data.reading.table import Note, Request, Table
from tamcli.data.reading.times import read_time
from tamcli.data.reading.values import is_padded, trimmed, typed_values
from tamcli.errors import DataError, Problem

__all__ = ["preview", "resolve"]


def preview(
    source: Source,
    options: FileOptions | None = None,
    *,
    text: Collection[str] = (),
    note: Note = lambda message: None,
) -> pl.DataFrame:
    """All columns under their stripped names. One that is ambiguous or has bad cells stays text, and `load` says why.

    So do the columns in `text`, and codes with leading zeros.
    """
    options = options or FileOptions()
    table = read(source, Request(options, note))
    if table.frame.is_empty():
        raise DataError(Problem("no-rows", "The data has no rows. Check the export that wrote it."))
    columns = table.frame.to_dict()
    kept = {table.frame.columns[position] for position in locate(text, table.frame.columns).values()}
    kept |= {name for name, column in columns.items() if column.dtype == pl.String and is_padded(column)}
    times = {
        name: found
        for name, column in columns.items()
        if column.dtype == pl.String and name not in kept and (found := _times(column, table, options)) is not None
    }
    others = {name: column for name, column in columns.items() if name not in times}
    for name, result in (times | typed_values(others, table, options, categorical=kept)).items():
        if isinstance(result, pl.Series):
            columns[name] = result
        elif table.is_text:
            columns[name] = trimmed(columns[name])
    # A separator at the end of each line leaves a column with neither a name nor cells.
    return pl.DataFrame({n: column for n, column in columns.items() if column.count() or not n.startswith("column_")})


def _times(text: pl.Series, table: Table, options: FileOptions) -> pl.Series | None:
    """Dates, timestamps or times of day, if every cell is one."""
    sample = text.drop_nulls().head(100).str.strip_chars()
    if sample.is_empty() or not sample.str.contains(r"\d").all():
        return None
    if sample.str.to_lowercase().str.contains(rf"^(?:{clocks.CLOCK})(?:\s*[-–—]\s*(?:{clocks.CLOCK}))?$").all():
        since = clocks.since_midnight(text.str.replace(r"\s*[-–—].*", "")).dt.total_nanoseconds()
        # 24:00 is no time of day.
        return since.cast(pl.Time) if not since.has_nulls() and (since < 86_400 * 10**9).all() else None
    time_format = options.time_format
    if sample.str.contains(r"^[-+]?\d*[.,]?\d*$").all():
        # Any column of figures could be counted as time, and most of them aren't.
        if not sample.str.contains(r"^(19|20)\d{4}(\d\d){0,4}$").all():
            return None
        time_format = time_format if "%" in (time_format or "") else None
    elif time_format not in DATE_ORDERS and "%" not in (time_format or ""):
        time_format = None
    found = read_time([text], table, time_format)
    return found if isinstance(found, pl.Series) and found.dtype.is_temporal() else None
