"""The built-in variables of the forecast time, on the local calendar."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tamcli.data import calendar
from tamcli.data.arrays import Array, distinct
from tamcli.data.duration import DAY
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Variable


def _holidays(panel: Panel, time: Array) -> Array:
    """The holidays on the step's day or, for longer steps, inside its period."""
    grid = panel.grid
    begin, end = grid.local(time) // DAY, grid.local(time + 1) // DAY
    if grid.frequency.months:
        # Whatever day stands for a month, the period is whole months; a date late in the month closes its period.
        month = calendar.month_number(grid.local(time)) - (grid.frequency.months - 1 if grid.day >= 28 else 0)
        begin, end = calendar.month_start(month) // DAY, calendar.month_start(month + grid.frequency.months) // DAY
    elif grid.is_sub_daily or grid.frequency.unit == "bd":
        end = begin + 1
    years = range(int(begin.min() / 365.25) + 1968, int(end.max() / 365.25) + 1972)
    dates = calendar.holiday_dates(str(panel.schema.holidays), years)
    return np.searchsorted(dates, end) - np.searchsorted(dates, begin)


def _time_of_day(panel: Panel, time: Array) -> Array:
    local = panel.grid.local(time)
    # numpy vectorises the division of integers, but not their remainder.
    return (local - local // DAY * DAY) / (DAY / 24)


def _of_date(field: Callable[[Array], Array]) -> Callable[[Panel, Array], Array]:
    return lambda panel, time: _once_each(lambda day: field(day * DAY), panel.grid.local(time) // DAY)


def _once_each(function: Callable[[Array], Array], integers: Array) -> Array:
    """`function` of the integers, worked out only once for each where they repeat."""
    low, high = integers.min(), integers.max()
    if high - low + 1 >= len(integers):
        return function(integers)
    return function(np.arange(low, high + 1))[integers - low]


FIELDS: dict[str, tuple[Callable[[Panel, Array], Array], tuple[float, float] | None]] = {
    "time_of_day": (_time_of_day, (0, 24)),
    "day_of_week": (_of_date(calendar.day_of_week), (0, 7)),
    "day_of_month": (_of_date(calendar.day_of_month), (1, 32)),
    "day_of_year": (_of_date(calendar.day_of_year), (1, 366.25)),
    "month": (_of_date(lambda local: calendar.month_number(local) % 12 + 1), (1, 13)),
    "holiday": (_holidays, None),
    "trend": (lambda panel, time: time, None),
}
"""How each is computed, and its cycle."""


@dataclass(frozen=True)
class Calendar(Variable):
    name: str

    def read(self, panel: Panel, rows: Rows) -> Array:
        return _once_each(lambda time: self._at(panel, time), rows.time) if len(rows) else np.empty(0)

    @property
    def cycle(self) -> tuple[float, float] | None:
        return FIELDS[self.name][1]

    @property
    def is_discrete(self) -> bool:
        return self.name != "trend"

    def levels(self, panel: Panel, steps: range) -> Array:
        return distinct(self._at(panel, np.arange(panel.first.min(), panel.last.max() + 1)))

    def _at(self, panel: Panel, time: Array) -> Array:
        return FIELDS[self.name][0](panel, time).astype(np.float64)

    def __str__(self) -> str:
        return self.name
