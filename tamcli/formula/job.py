"""The forecasting job: when origins fall, which steps they cover, and so which rows to learn from."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, ranges
from tamcli.data.calendar import month_number
from tamcli.data.duration import DAY, Duration
from tamcli.data.grid import Grid
from tamcli.data.keys import as_text
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope

_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Job:
    scope: Scope
    grid: Grid
    every: Duration | None
    at: int | None
    """The time of day of the last known target, in microseconds."""
    quantiles: tuple[float, ...]
    device: str = "cpu"

    @property
    def steps(self) -> range:
        """Every step that some forecast has."""
        return range(self.scope.gap + 1, self.scope.gap + self.grid.most_steps(self.scope.horizon) + 1)

    @property
    def reach(self) -> int:
        """The furthest step."""
        return self.steps[-1]

    @property
    def interval(self) -> int:
        """The usual number of steps from one origin to the next."""
        return self.grid.steps(self.every) if self.every else 1

    def origins(self, low: int, high: int) -> Array:
        """The scheduled origins up to `high`, from one at or before `low`."""
        if self.every is None:
            return np.arange(low, high + 1)
        times = np.arange(low - 2 * self.interval - 4, high + 2)
        period = np.maximum.accumulate(self._period(times, self.every))
        return times[:-1][period[1:] != period[:-1]]

    def latest_origin(self, time: Array) -> Array:
        """The latest scheduled origin at or before each time."""
        origins = self.origins(int(time.min()), int(time.max()))
        return origins[np.searchsorted(origins, time, side="right") - 1]

    def last_time(self, origin: Array) -> Array:
        return self.grid.moved(origin + self.steps[0], self.scope.horizon, +1) - 1

    def rows(self, series: Array, origin: Array) -> Rows:
        """Every step of the horizon, for each pair of a series and an origin."""
        first = origin + self.steps[0]
        counts = self.last_time(origin) - first + 1
        return Rows(np.repeat(series, counts), np.repeat(origin, counts), ranges(first, counts))

    def origins_per_target(self, panel: Panel, budget: int) -> int:
        """How many of the origins that forecast a target it can be trained on, for about `budget` rows in all."""
        covering = -(-len(self.steps) // self.interval)
        affordable = budget / max(1, len(panel.target))
        # A power of two, so that a little more data rarely changes the rows.
        return covering if covering <= affordable else 2 ** int(np.log2(max(1, affordable)))

    def training_rows(self, panel: Panel, per_target: int | None) -> Rows:
        """Rows for the targets that are known and that some origin forecasts, sorted by series and time.

        Each target gets up to `per_target` origins, evenly spread from one that a hash picks; None gives the newest.
        """
        known = ~np.isnan(panel.target)
        if panel.schema.weight:
            known &= panel.columns[panel.schema.weight] > 0
        series, time = (panel.series, panel.times) if known.all() else (panel.series[known], panel.times[known])
        if not len(time) or (self.every is None and (per_target is None or len(self.steps) == 1)):
            return Rows(series, time - self.steps[0], time)
        low, high = int(time.min()), int(time.max())
        origins = self.origins(low - self.reach, high)
        oldest = _count_up_to(np.maximum.accumulate(self.last_time(origins)) + 1, low, high)
        covering = _count_up_to(origins + self.steps[0], low, high) - oldest
        if per_target is None or covering.max() <= 1:
            rows = Rows(series, origins.take(oldest + covering - 1, mode="clip")[time - low], time)
            return rows if covering.min() > 0 else rows[covering[time - low] > 0]
        taken = np.minimum(covering, per_target)[time - low]
        shift = _scramble(_series_seeds(panel)[series] + time.view(np.uint64))
        series, time, shift, among = (np.repeat(column, taken) for column in (series, time, shift, taken))
        choices = covering[time - low]
        choice = (shift + ranges(0 * taken, taken) * choices // among) % choices
        return Rows(series, origins[oldest[time - low] + choice], time)

    def _period(self, times: Array, every: Duration) -> Array:
        """Numbers the periods at whose ends origins fall."""
        grid = self.grid
        frequency = grid.frequency
        if not every.unit:
            every = Duration(every.count * frequency.count, frequency.unit)
        if grid.is_integer or every.unit == "bd" == frequency.unit:
            return times // self.interval
        # Periods of an hour or less run on through a repeated hour.
        clock = grid.instants(times) if every.microseconds <= DAY / 24 and self.at is None else grid.local(times)
        clock = clock - (0 if self.at is None else self.at + 1 - DAY)
        return month_number(clock) // every.months if every.months else (clock - _MONDAY) // int(every.microseconds)


def _count_up_to(ascending: Array, low: int, high: int) -> Array:
    """For each time from `low` to `high`, how many of the values are at or before it."""
    return np.repeat(
        np.arange(len(ascending) + 1), np.diff(ascending.clip(low, high + 1), prepend=low, append=high + 1)
    )


def _series_seeds(panel: Panel) -> Array:
    return as_text(panel.keys).hash_rows().to_numpy() if panel.keys.width else np.zeros(1, np.uint64)


def _scramble(values: Array) -> Array:
    """The finaliser of SplitMix64, cut to 31 bits."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return (values >> 33).view(np.int64)
