"""The time column, from the one or more columns that spell it."""

import re
from collections.abc import Sequence

import polars as pl

from tamcli.data.reading import clocks, stamps
from tamcli.data.reading.options import NUMBERED_TIMES
from tamcli.data.reading.table import Table
from tamcli.errors import DataError, Problem


def read_time(
    columns: Sequence[pl.Series], table: Table, time_format: str | None, zone: str | None = None
) -> pl.Series | Problem:
    """Dates, timestamps or whole steps, with no nulls. Text that gives its offset from UTC ends up in `zone`."""
    try:
        times = _combined(columns, table, time_format)
    except DataError as error:
        return error.problems[0]
    name = columns[0].name
    if times.has_nulls():
        cells = _joined(columns)
        if (cells.filter(times.is_null()).str.strip_chars() == "").all():
            message = f"'{name}' is empty in {times.null_count()} row(s). Fill it in, or remove those rows."
            return table.problem("null-time", message, cells, times.is_null())
        if time_format:
            fix = f"do not fit schema.time_format '{time_format}'. Correct them, or it."
        elif len(columns) > 1:
            fix = "are not times. Correct them, or list schema.time from the largest unit down, as [date, hour]."
        else:
            fix = "are not times. Correct them, or set schema.time_format to their pattern, as '%d/%m/%Y %H:%M'."
        return table.problem(
            "bad-time", f"'{name}' has {times.null_count()} cell(s) that {fix}", cells, times.is_null()
        )
    if zone and _is_zoned(times) and not _is_zoned(columns[0]):
        times = times.dt.convert_time_zone(zone)
    return times.alias(name)


def _combined(columns: Sequence[pl.Series], table: Table, time_format: str | None) -> pl.Series:
    first, *rest = columns
    times = _single(first, table, time_format)
    if not rest:
        return times
    if time_format and "%" in time_format and not times.count():
        return stamps.parse(_joined(columns), time_format, table)
    if times.dtype.is_integer():
        times, rest = _from_year(times, rest, table)
    if not rest:
        return times
    if _is_zoned(times) or len(rest) > 3:
        message = f"'{rest[-1].name}' cannot be added to the time in '{first.name}'. Remove it from schema.time."
        raise DataError(Problem("bad-time", message))
    return times.cast(pl.Datetime("us")) + _clock(rest)


def _single(column: pl.Series, table: Table, time_format: str | None) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Date | pl.Datetime):
        return column
    if dtype.is_numeric() and not (time_format and "%" in time_format):
        way = time_format if time_format in NUMBERED_TIMES else "steps"
        return column if dtype.is_integer() and way == "steps" else stamps.counted(column, way)
    if dtype.is_numeric() or isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Null):
        return stamps.parse(_text(column), time_format, table)
    message = f"'{column.name}' is of type {dtype}. schema.time starts with dates, timestamps, years or whole steps."
    raise DataError(Problem("wrong-type", message))


def _from_year(years: pl.Series, rest: list[pl.Series], table: Table) -> tuple[pl.Series, list[pl.Series]]:
    """Dates from a year and its quarter, week, or month and day; and the columns left for the clock."""
    # Only its name says whether a column of small numbers counts months.
    unit = re.search(r"(?i)(?<![a-z])(?:(q)(?:uarter|tr)?|(?:iso)?(w)(?:eek|k)?)(?![a-z])", rest[0].name)
    period = _text(rest[0]).str.strip_chars()
    if unit:
        period = period.str.replace(r"^\d", f"{unit[1] or unit[2]}$0")
    text = years.cast(pl.String) + "-" + period
    if len(rest) > 1:
        text = text + "-" + _text(rest[1])
    text = text.set(~years.is_between(1000, 9999).fill_null(False), None)
    return stamps.parse(text, None, table).cast(pl.Date), rest[2:]


def _clock(columns: list[pl.Series]) -> pl.Series:
    """The time since midnight, from a time of day or from hours, minutes and seconds."""
    first, *rest = columns
    if isinstance(first.dtype, pl.Time | pl.Duration) and not rest:
        return first.cast(pl.Duration("us"))
    text = _text(first).str.replace(r"(\d)\s*[-–—]\s*\d.*", "${1}")
    for column in rest:
        text = text + ":" + _text(column).str.strip_chars().str.zfill(2)
    return clocks.since_midnight(text)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or isinstance(column.dtype, pl.Object | pl.Binary):
        raise DataError(Problem("wrong-type", f"'{column.name}' is of type {column.dtype}. Convert it to a time."))
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def _joined(columns: Sequence[pl.Series]) -> pl.Series:
    cells = pl.DataFrame({str(position): _text(column) for position, column in enumerate(columns)})
    return cells.select(pl.concat_str(pl.all().fill_null(""), separator=" ").alias(columns[0].name)).to_series()


def _is_zoned(times: pl.Series) -> bool:
    return isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone is not None
