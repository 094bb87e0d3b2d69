"""The regular time grid. A time is its index on the grid, counted from 1970, so it is the same in every file."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tamcli.data.arrays import Array
from tamcli.data.calendar import add_months, month_number, month_start
from tamcli.data.duration import DAY, Duration


def to_clock(instants: Array, zone: str | None) -> Array:
    """What the clock of `zone` shows at these microseconds of UTC."""
    if zone in (None, "UTC"):
        return instants
    zoned = pl.Series(instants).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return zoned.dt.replace_time_zone(None).to_physical().to_numpy()


def from_clock(clock: Array, zone: str | None) -> Array:
    """The inverse of `to_clock`. A repeated time is its first occurrence, and a skipped one an hour later."""
    if zone in (None, "UTC"):
        return clock
    exact, later = (
        pl.Series(clock + shift)
        .cast(pl.Datetime("us"))
        .dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for shift in (0, DAY // 24)
    )
    return exact.fill_null(later).to_physical().to_numpy()


@dataclass(frozen=True)
class Grid:
    frequency: Duration
    anchor: int = 0
    """The phase of the steps, in the frequency's base unit: integers, microseconds, business days or months."""
    day: int = 1
    """For months, the day of the month; 31 is its end."""
    clock: int = 0
    """For months and business days, the time of day."""
    zone: str | None = None
    """The zone of the local calendar; None for times without one."""
    regular_in: str | None = None
    """The zone on whose clock the steps are even: UTC for most sub-daily data, the local one for days."""

    @property
    def is_integer(self) -> bool:
        return not self.frequency.unit

    @property
    def is_sub_daily(self) -> bool:
        return 0 < self.frequency.microseconds < DAY

    @property
    def stride(self) -> int:
        """One step in the base unit."""
        frequency = self.frequency
        return frequency.count if frequency.unit in ("", "bd") else frequency.months or int(frequency.microseconds)

    @property
    def season(self) -> int:
        """The steps in the shortest natural cycle: a day, else a week, else a year; 1 if there is none."""
        step = self.frequency.microseconds
        cycles = [round(cycle / step) for cycle in (DAY, 7 * DAY, 365.25 * DAY) if 0 < 2 * step <= cycle]
        return cycles[0] if cycles else 1

    def base_units(self, instants: Array) -> Array:
        """The instants as counts of the base unit, rounded down."""
        clock = to_clock(instants, self.regular_in)
        if self.frequency.months:
            return month_number(clock)
        if self.frequency.unit == "bd":
            week, weekday = np.divmod(clock // DAY + 3, 7)
            return 5 * week + np.minimum(weekday, 4)
        return clock

    def index(self, instants: Array) -> Array:
        """The index of instants that lie on the grid; for others, of a step next to them."""
        return (self.base_units(instants) - self.anchor) // self.stride

    def instants(self, index: Array) -> Array:
        """Microseconds since 1970, of UTC if there is a zone; or the integers themselves."""
        units = index * self.stride + self.anchor
        if self.frequency.months:
            units = np.minimum(month_start(units) + (self.day - 1) * DAY, month_start(units + 1) - DAY) + self.clock
        elif self.frequency.unit == "bd":
            units = (units // 5 * 7 + units % 5 - 3) * DAY + self.clock
        return from_clock(units, self.regular_in)

    def local(self, index: Array) -> Array:
        return to_clock(self.instants(index), self.zone)

    def floor(self, instant: int) -> int:
        """The last step at or before an instant."""
        index = self.index(np.array([instant]))
        return int(index[0]) - int(self.instants(index)[0] > instant)

    def steps(self, span: Duration) -> int:
        """The usual number of steps in a span."""
        return max(1, round(span.in_steps(self.frequency)))

    def varies(self, span: Duration) -> bool:
        """Whether a span's number of steps depends on where it starts."""
        if span.months:
            return 0 < self.frequency.microseconds < 7 * DAY
        return span.follows_clock and self.is_sub_daily and self.zone != self.regular_in

    def most_steps(self, span: Duration) -> int:
        if not self.varies(span):
            return self.steps(span)
        longest = span.microseconds + (3 * DAY if span.months else 0) + (DAY / 24 if self.zone else 0)
        return int(np.ceil(longest / self.frequency.microseconds))

    def moved(self, index: Array, span: Duration, direction: int) -> Array:
        """The step a span later (+1) or earlier (-1) on the local calendar, or failing that the next one that way."""
        if not self.varies(span) or not len(index):
            return index + direction * self.steps(span)
        margin = self.most_steps(span) + 1
        low = int(index.min()) - margin
        local = self.local(np.arange(low, int(index.max()) + margin + 1))
        wanted = (
            add_months(local, direction * span.months) if span.months else local + direction * int(span.microseconds)
        )
        ascending = np.maximum.accumulate(local)
        found: Array = np.searchsorted(ascending, wanted)
        if direction < 0:
            found -= ascending.take(found, mode="clip") > wanted
        return found[index - low] + low

    def column(self, index: Array, dtype: pl.DataType) -> pl.Series:
        """The times as a column of the type that the data uses."""
        if len(index) and len(index) > 2 * np.ptp(index) + 2:
            return self.column(np.arange(index.min(), index.max() + 1), dtype).gather(index - index.min())
        if self.is_integer:
            return pl.Series(self.instants(index)).cast(
                dtype if dtype in (pl.Int32, pl.UInt32, pl.UInt64) else pl.Int64
            )
        zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        return (
            pl.Series(self.instants(index) if zoned else self.local(index))
            .cast(pl.Datetime("us", "UTC" if zoned else None))
            .cast(dtype)
        )

    def label(self, index: int) -> str:
        """A time as messages show it."""
        local = int(self.local(np.array([index]))[0])
        return str(local) if self.is_integer else clock_label(local, self.is_sub_daily)


def clock_label(clock: int, with_time: bool = False) -> str:
    text = (datetime(1970, 1, 1) + timedelta(microseconds=clock)).isoformat(" ")
    return text.removesuffix(":00") if with_time or clock % DAY else text[:10]
