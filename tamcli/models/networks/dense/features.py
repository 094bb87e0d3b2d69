"""What `auto` stands for among a dense network's inputs: summaries of history, the inputs, and the calendar.

Everything is read through formula variables, at the row's origin or an earlier one, so nothing here can leak.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import DAY, Duration
from tamcli.data.panel import Panel
from tamcli.formula.calendar import Calendar
from tamcli.formula.history import Last, Window
from tamcli.formula.job import Job
from tamcli.formula.rhythm import YEAR, Rhythm, value_at
from tamcli.formula.rows import Rows
from tamcli.formula.scale import recent_change, recent_level
from tamcli.formula.variables import Current, Source, Variable
from tamcli.models.networks.inputs import FEW_SERIES, distinct_origins, mean_of_known

_NEIGHBOURHOODS = 48


class Feature(NamedTuple):
    name: str
    """What it is a reading of, for `tam explain`; many features share a name."""
    values: Array
    is_target: bool = False
    """Whether it is in the target's units, less its level and over its scale. Others are standardised."""
    needs: float = 0
    """The microseconds of training data that it takes to learn from."""


@dataclass(frozen=True)
class Reader:
    """Reads the features of some rows."""

    job: Job
    rhythm: Rhythm
    panel: Panel
    rows: Rows
    anchor: int
    """The newest steps whose mean is the level."""

    @cached_property
    def level_and_scale(self) -> tuple[Array, Array]:
        (origins, of_row), target = self._origins, self.job.scope.target
        scale = self.rhythm.level_and_scale(target, self.panel, origins)[1]
        return self._mean(target, self.anchor), scale[of_row]

    def scaled(self, name: str, values: Array) -> Feature:
        return Feature(name, (values - self.level_and_scale[0]) * self._per_scale, is_target=True)

    def variable(self, variable: Variable) -> Feature:
        values = variable.read(self.panel, self.rows)
        in_target_units = getattr(variable, "source", None) == self.job.scope.target
        return self.scaled(str(variable), values) if in_target_units else Feature(str(variable), values)

    def window(self, lookback: int) -> Iterator[Feature]:
        for back in range(lookback):
            yield self.scaled("newest values", self._last(self.job.scope.target, back))

    def history(self) -> Iterator[Feature]:
        target, short, long = self.job.scope.target, self.rhythm.short, self.rhythm.long
        for size in sorted({3, 6, 12, short // 2, short, 2 * short, long // 2, long, 2 * long} - {self.anchor}):
            yield self.scaled("recent means", self._mean(target, size))
        for period, count in self.rhythm.seasons:
            yield from self._season(period, count)
        origins, of_row = self._origins
        for size, lag in dict.fromkeys([(4, 1), (short, 1), (long, 1), (short, self.rhythm.season)]):
            change = recent_change(target, self.panel, origins, size, lag)[of_row]
            yield Feature("volatility", np.log(change * self._per_scale + 0.05))
        is_zero = np.where(np.isnan(self.panel.target), np.nan, self.panel.target == 0)
        zeros = replace(self.panel, columns={target.name: is_zero})
        for size in (short, long):
            yield Feature("share of zeros", recent_level(target, zeros, origins, size)[of_row])
        yield Feature("level", np.arcsinh(self.level_and_scale[0] * self._per_scale))
        length = np.clip(self.rows.origin - self.panel.first[self.rows.series], 0, 2 * long)
        yield Feature("length of history", np.log1p(length))

    def step(self) -> Iterator[Feature]:
        step = self.rows.step
        yield from (Feature("step", values) for values in (step, np.log(step), 1 / step))

    def calendar(self) -> Iterator[Feature]:
        step = self.job.grid.frequency.microseconds
        if 0 < step < DAY:
            yield from self._harmonics("time_of_day", 4, DAY)
        if 0 < step < 7 * DAY:
            day = Calendar("day_of_week").read(self.panel, self.rows)
            yield Feature("day_of_week", day >= 5)
            yield from (Feature("day_of_week", day == each, needs=14 * DAY) for each in range(7))
        if 0 < step < YEAR:
            yield from self._harmonics("day_of_year", 6 if step > 27 * DAY else 2, YEAR)

    def identity(self, fitted_series: int) -> Iterator[Feature]:
        if 1 < fitted_series <= FEW_SERIES:
            yield from (Feature("series", self.panel.ids[self.rows.series] == each) for each in range(fitted_series))

    def numeric_input(self, source: Source, spread: Array) -> Iterator[Feature]:
        """The input's value, and its distance from other readings of it, in its series' `spread`."""
        now, others = self._ahead(source) if source.ahead else self._behind(source)
        yield Feature(source.name, now)
        yield from (Feature(source.name, (now - other) / spread) for other in others)

    def _ahead(self, source: Source) -> tuple[Array, list[Array]]:
        panel, rows, short = self.panel, self.rows, self.rhythm.short
        end = np.minimum(self.job.last_time(rows.origin), panel.last[rows.series])

        def mean(size: int, time: Array) -> Array:
            window = Window(source, "mean", Duration(max(1, size)))
            return window.read(panel, Rows(rows.series, rows.origin, np.minimum(time, end)))

        near = max(1, short // 8)
        others = [self._last(source), self._mean(source, short), self._mean(source, self.rhythm.long // 2)]
        others += [value_at(source, panel, rows, rows.time - 1), mean(max(3, short // 6), rows.time)]
        others += [mean(short, rows.time), mean(near, rows.time + near), mean(len(self.job.steps), end)]
        others += [value_at(source, panel, rows, self._phases(period, 1)[0]) for period, _ in self.rhythm.seasons]
        return Current(source).read(panel, rows), others

    def _behind(self, source: Source) -> tuple[Array, list[Array]]:
        sizes = (6, self.rhythm.short, self.rhythm.long // 2)
        earlier = [self._last(source, back) for back in {1, self.rhythm.season}]
        return self._last(source), [*earlier, *(self._mean(source, size) for size in sizes)]

    def _season(self, period: Duration, count: int) -> Iterator[Feature]:
        """The forecast time's phase in past seasons, beside what the origin's phase and the level were then."""
        target, size, name = self.job.scope.target, self.job.grid.steps(period), f"season of {period}"
        times = self._phases(period, count)
        phase = np.array([value_at(target, self.panel, self.rows, time) for time in times])
        # Just before and after the phase: single steps where they are coarse, and means where they are fine and noisy.
        near = max(1, self.rhythm.season // _NEIGHBOURHOODS)
        before, after = (np.array([self._near(time + shift, near) for time in times]) for shift in (-1, near))
        backs = [size * (past + 1) for past in range(count)]
        origin = np.array([self._last(target, back) for back in backs])
        level = np.array([self._mean(target, self.rhythm.short, back) for back in backs])
        for table in (phase, origin, level):
            yield from (self.scaled(name, values) for values in (table[0], table[1], mean_of_known(table)))
        yield from (self.scaled(name, mean_of_known(table)) for table in (before, after))
        known = (~np.isnan(phase)).sum(0)
        ranks = np.maximum([0 * known, (known - 1) // 2, known // 2, known - 1], 0)
        lowest, below, above, highest = np.take_along_axis(np.sort(phase, axis=0), ranks, 0)
        yield from (self.scaled(name, values) for values in (lowest, (below + above) / 2, highest))
        yield Feature(name, known / count)
        if size * self.job.grid.frequency.microseconds == DAY:
            weekend, *earlier = (self._is_weekend(time) for time in (self.rows.time, *times))
            alike = np.where(np.equal(earlier, weekend), 0, np.nan)
            for table in (phase, origin, before, after):
                yield self.scaled("days of the same kind", mean_of_known(table + alike))

    def _is_weekend(self, time: Array) -> Array:
        return Calendar("day_of_week").read(self.panel, replace(self.rows, time=time)) >= 5

    def _near(self, time: Array, size: int) -> Array:
        """The mean of the target over `size` steps up to a time, or up to the origin if that is earlier."""
        target, rows = self.job.scope.target, self.rows
        if size == 1:
            return value_at(target, self.panel, rows, time)
        return recent_level(target, self.panel, replace(rows, origin=np.minimum(time, rows.origin)), size)

    def _phases(self, period: Duration, count: int) -> list[Array]:
        """The newest times, at or before the origin, that have the forecast time's phase."""
        grid, rows = self.job.grid, self.rows
        size = grid.steps(period)
        times = [rows.time - (rows.step - 1) // size * size]
        for _ in range(count):
            times.append(grid.moved(times[-1], period, -1))
        return times[1:]

    def _harmonics(self, name: str, count: int, cycle: float) -> Iterator[Feature]:
        variable = Calendar(name)
        low, high = variable.cycle or (0, 1)
        angle = (variable.read(self.panel, self.rows) * (2 * np.pi / (high - low))).astype(np.float32)
        for harmonic in range(1, count + 1):
            yield from (Feature(name, wave(harmonic * angle), needs=cycle) for wave in (np.sin, np.cos))

    def _last(self, source: Source, back: int = 0) -> Array:
        origins, of_row = self._origins
        return Last(source).read(self.panel, replace(origins, origin=origins.origin - back))[of_row]

    def _mean(self, source: Source, size: int, back: int = 0) -> Array:
        origins, of_row = self._origins
        return recent_level(source, self.panel, replace(origins, origin=origins.origin - back), size)[of_row]

    @cached_property
    def _per_scale(self) -> Array:
        scale = self.level_and_scale[1]
        return 1 / np.where(scale > 0, scale, np.nan)

    @cached_property
    def _origins(self) -> tuple[Rows, Array]:
        return distinct_origins(self.rows)
