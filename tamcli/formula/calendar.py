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


def _of_clock(field: Callable[[Array], Array]) -> Callable[[Panel, Array], Array]:
    return lambda panel, time: field(panel.grid.local(time))


FIELDS: dict[str, tuple[Callable[[Panel, Array], Array], tuple[float, float] | None]] = {
    "time_of_day": (_of_clock(lambda local: local % DAY / (DAY / 24)), (0, 24)),
    "day_of_week": (_of_clock(calendar.day_of_week), (0, 7)),
    "day_of_month": (_of_clock(calendar.day_of_month), (1, 32)),
    "day_of_year": (_of_clock(calendar.day_of_year), (1, 366.25)),
    "month": (_of_clock(lambda local: calendar.month_number(local) % 12 + 1), (1, 13)),
    "holiday": (_holidays, None),
    "trend": (lambda panel, time: time, None),
}
"""How each is computed, and its cycle."""


@dataclass(frozen=True)
class Calendar(Variable):
    name: str

    def read(self, panel: Panel, rows: Rows) -> Array:
        if not len(rows):
            return np.empty(0)
        low, high = rows.time.min(), rows.time.max()
        if high - low >= len(rows):
            return self._at(panel, rows.time)
        return self._at(panel, np.arange(low, high + 1))[rows.time - low]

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
