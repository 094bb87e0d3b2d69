"""One column of text as dates, timestamps or whole steps. A cell that cannot be read becomes null."""

import re

import polars as pl

from tamcli.data.reading import clocks, dates
from tamcli.data.reading.options import DATE_ORDERS, NUMBERED_TIMES
from tamcli.data.reading.table import Table, first_line
from tamcli.errors import DataError, Problem

_ISO = {
    r"\d{4}-\d\d-\d\d": "%Y-%m-%d",
    **{
        rf"\d{{4}}-\d\d-\d\d{between}\d\d:\d\d{seconds}{offset}": f"%Y-%m-%d{between}%H:%M{second_format}{zone_format}"
        for between in "T "
        for seconds, second_format in (("", ""), (r":\d\d", ":%S"), (r":\d\d\.\d+", ":%S%.f"))
        for offset, zone_format in (("", ""), (r"(Z|[-+](0\d|1[0-4]):?\d\d)", "%#z"))
    },
}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# For each way of counting time: its zero as a Unix time, its unit in seconds, and the counts of recent decades.
_COUNTS = {
    "excel": (-2_209_161_600, 86_400, (30_000, 55_000)),
    "unix": (0, 1, (6e8, 2.5e9)),
    "unix-ms": (0, 0.001, (6e11, 2.5e12)),
}
_STAMP = rf"^(?<date>.*?)(?:(?:\s-\s|[\s,t_]+)(?<clock>{clocks.CLOCK})\s*(?<offset>{clocks.OFFSET})?)?$"
_INTERVAL_END = r"\s(?:[-–—]|to)\s.*\d[-/.]\d.*|(\d:\d\d\S*(?:\s?[ap]m)?)(?:\s(?:[-–—]|to)\s|/\d{4}-).*"
_CLOCK_DIRECTIVE = re.compile(r"%[-_0]?[HIklTRXrcs+]")


def parse(text: pl.Series, time_format: str | None, table: Table) -> pl.Series:
    """Times with an offset come back in UTC. A DataError if the column can be read in two ways."""
    if time_format in NUMBERED_TIMES:
        return counted(_as_numbers(text), time_format)
    if time_format and time_format not in DATE_ORDERS:
        return _by_pattern(text.str.strip_chars(), time_format)
    if (iso := _as_iso(text)) is not None:
        return iso
    text = text.str.strip_chars()
    if text.str.contains(r"^[-+]?\d+([.,]\d+)?$").sum() * 2 > text.count():
        return _numbered(text, table)
    return _written(text, time_format, table)


def counted(numbers: pl.Series, way: str) -> pl.Series:
    """Numbers as whole steps, spreadsheet days or Unix time."""
    if way == "steps":
        whole = numbers.cast(pl.Int64, strict=False)
        return whole.set((whole != numbers).fill_null(False), None)
    zero, unit, _ = _COUNTS[way]
    seconds = numbers.cast(pl.Float64) * unit + zero
    # A spreadsheet's fractions of a day are seldom exact.
    seconds = seconds.round(0 if way == "excel" else 3).set(~seconds.is_between(-3e10, 2.5e11).fill_null(False), None)
    times = ((seconds * 1000).round().cast(pl.Int64) * 1000).cast(pl.Datetime("us"))
    if way != "excel":
        return times.dt.replace_time_zone("UTC")
    return times.dt.date() if (seconds % 86_400 == 0).all() else times


def _as_numbers(text: pl.Series) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    return text.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _as_iso(text: pl.Series) -> pl.Series | None:
    """The fast way, for a column that a program wrote."""
    first = text[0] or ""
    if pattern := next((pattern for shape, pattern in _ISO.items() if re.fullmatch(shape, first)), None):
        times = _strptime(text, pattern)
        is_sound = not times.has_nulls() and times.bottom_k(1).dt.year()[0] >= 1000
        # 00:00-01:00 is an interval when its like run on to 22:00-23:00.
        if is_sound and not ("z" in pattern and text.str.contains(r"-(1[3-9]|2\d):?\d\d$").any()):
            return times
    return None


def _strptime(text: pl.Series, pattern: str) -> pl.Series:
    if _CLOCK_DIRECTIVE.search(pattern):
        return text.str.to_datetime(pattern, time_unit="us", strict=False)
    return text.str.to_date(pattern, strict=False)


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    if " - " not in pattern:
        text = text.str.replace(r"\s[-–—]\s.*", "")
    # polars wants minutes wherever there are hours.
    if re.search("%[-_0]?[HIkl]", pattern) and not re.search("%[-_0]?M", pattern):
        text, pattern = text + " 00", pattern + " %M"
    try:
        times = _strptime(text, pattern)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        message = f"schema.time_format cannot be used: {first_line(error)}. Write one such as '%d/%m/%Y %H:%M'."
        raise DataError(Problem("bad-time", message)) from None
    return times.set((times.dt.year() < 1000).fill_null(False), None)


def _numbered(text: pl.Series, table: Table) -> pl.Series:
    """Figures alone are steps or years, unless they spell dates or might count them."""
    numbers = _as_numbers(text)
    known = numbers.drop_nulls()
    if pattern := _COMPACT.get(len(text.drop_nulls()[0])):
        times = _by_pattern(text, pattern)
        years = times.dt.year()
        # A few good dates are enough: the rest are then reported, not taken for steps with odd gaps.
        if times.count() >= 0.2 * len(known) and years.is_between(1800, 2200).all():
            return times
    for way, (_, _, (low, high)) in _COUNTS.items():
        if len(known) and known.is_between(low, high).all():
            message = (
                f"'{text.name}' is ambiguous: {known[0]} may be a step or {counted(known.head(1), way)[0]}. "
                f"Set schema.time_format to steps for the first or {way} for the second."
            )
            raise DataError(table.problem("ambiguous-time", message, text, numbers.is_not_null()))
    return counted(numbers, "steps")


def _written(text: pl.Series, order: str | None, table: Table) -> pl.Series:
    distinct = text.drop_nulls().unique()
    # An interval stands for its start.
    starts = distinct.str.to_lowercase().str.replace(_INTERVAL_END, "${1}")
    parts = starts.str.extract_groups(_STAMP).struct.unnest()
    found = {
        name: text.replace_strict(distinct, times, default=None, return_dtype=times.dtype).cast(times.dtype)
        for name, days in dates.readings(parts["date"], order).items()
        for times in [_at_clock(days, parts["clock"], parts["offset"])]
    }
    (name, times), *others = found.items()
    if others and not times.has_nulls():
        other, rival = others[0]
        row = (times != rival).arg_max() or 0
        message = (
            f"'{text.name}' is ambiguous: {text[row]} may be {times[row]:%d %B %Y} or {rival[row]:%d %B %Y}. "
            f"Set schema.time_format to {name} for the first or {other} for the second."
        )
        raise DataError(table.problem("ambiguous-time", message, text, times != rival))
    has_offset = parts["offset"].is_not_null()
    if has_offset.any() and (bare := text.is_in(distinct.filter(~has_offset).implode()) & times.is_not_null()).any():
        message = f"'{text.name}' has times with an offset from UTC, and these without. Give one to all or to none."
        raise DataError(table.problem("bad-time", message, text, bare))
    return times


def _at_clock(days: pl.Series, clock: pl.Series, offset: pl.Series) -> pl.Series:
    if not clock.count():
        return days
    # Some programs leave the time out at midnight.
    times = days.cast(pl.Datetime("us")) + clocks.since_midnight(clock.fill_null("0"))
    if not offset.count():
        return times
    return (times - clocks.ahead_of_utc(offset.fill_null("z"))).dt.replace_time_zone("UTC")
