"""Variables that look back. This is the only code that reads history, and `_known_until` is why it cannot leak."""

from dataclasses import dataclass

import numpy as np

from tamcli.data.arrays import Array, stable_order
from tamcli.data.duration import Duration
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.formula.rows import Rows
from tamcli.formula.variables import OfSource, Source
from tamcli.formula.windows import newest_known, reduce_windows, sum_and_count

HALF_LIVES = 8
"""`ewm` stops after this many half-lives, so that it needs finite history."""


def _known_until(source: Source, rows: Rows) -> Array:
    """The newest time whose observed value may be read."""
    return rows.origin - source.delay


def _value_at(source: Source, panel: Panel, rows: Rows, time: Array) -> Array:
    """The newest value at or before `time` that was known at the origin."""
    start = panel.starts[rows.series]
    if source.ahead and not source.issued:
        return newest_known(source.values(panel), panel.position(rows.series, time), start)
    until = _known_until(source, rows)
    observed = newest_known(source.values(panel), panel.position(rows.series, np.minimum(time, until)), start)
    if not source.issued:
        return observed
    after_origin = np.maximum(start, panel.position(rows.series, until + 1))
    issued = newest_known(source.values(panel, as_issued=True), panel.position(rows.series, time), after_origin)
    return np.where(np.isnan(issued), observed, issued)


@dataclass(frozen=True)
class Lag(OfSource):
    span: Duration

    def read(self, panel: Panel, rows: Rows) -> Array:
        return _value_at(self.source, panel, rows, panel.grid.moved(rows.time, self.span, -1))

    @property
    def per_origin(self) -> bool:
        return bool(self.source.issued)

    def lookback(self, grid: Grid) -> int:
        return grid.most_steps(self.span)

    def __str__(self) -> str:
        return f"lag({self.source}, {self.span})"


@dataclass(frozen=True)
class Last(OfSource):
    n: int = 1

    def read(self, panel: Panel, rows: Rows) -> Array:
        end = panel.position(rows.series, _known_until(self.source, rows))
        return newest_known(self.source.values(panel), end, panel.starts[rows.series], self.n - 1)

    @property
    def per_origin(self) -> bool:
        return True

    def lookback(self, grid: Grid) -> int:
        return self.n + self.source.delay

    def __str__(self) -> str:
        return f"last({self.source}{f', {self.n}' if self.n > 1 else ''})"


@dataclass(frozen=True)
class Window(OfSource):
    """`mean`, `min`, `max` or `ewm` of the values known in a window; if there are none, the newest earlier value."""

    statistic: str
    span: Duration

    def read(self, panel: Panel, rows: Rows) -> Array:
        source = self.source
        size = self._size(panel.grid)
        end = rows.time if source.ahead else _known_until(source, rows)
        length = np.clip(end - panel.first[rows.series] + 1, 0, size)
        position = panel.position(rows.series, end)
        pieces = [(source.values(panel), position, length)]
        if source.issued:
            newer = np.minimum(rows.step, length)
            pieces = [
                (source.values(panel, True), position, newer),
                (source.values(panel), position - newer, length - newer),
            ]
        if self.statistic in ("min", "max"):
            operation = np.fmin if self.statistic == "min" else np.fmax
            result = operation.reduce([reduce_windows(operation, *piece) for piece in pieces])
        else:
            decay = 0.5 ** (HALF_LIVES / size) if self.statistic == "ewm" else 1.0
            total, count = sum_and_count(*pieces[0], decay)
            if source.issued:
                older_total, older_count = sum_and_count(*pieces[1], decay)
                total, count = total + decay**newer * older_total, count + decay**newer * older_count
            result = total / np.where(count > 0, count, np.nan)
        if len(empty := np.flatnonzero(np.isnan(result) & (length > 0))):
            result[empty] = _value_at(source, panel, rows[empty], end[empty])
        return result

    @property
    def per_origin(self) -> bool:
        return not self.source.ahead or bool(self.source.issued)

    @property
    def column(self) -> None:
        return None

    @property
    def is_discrete(self) -> bool:
        return self.statistic in ("min", "max")

    def lookback(self, grid: Grid) -> int:
        return self._size(grid) + self.source.delay

    def _size(self, grid: Grid) -> int:
        return grid.steps(self.span) * (HALF_LIVES if self.statistic == "ewm" else 1)

    def __str__(self) -> str:
        return f"{self.statistic}({self.source}, {self.span})"


@dataclass(frozen=True)
class Seasonal(OfSource):
    """The mean of the `n` newest known values at the forecast time's phase, or of as many as there are."""

    period: Duration
    n: int = 1

    def read(self, panel: Panel, rows: Rows) -> Array:
        values = self.source.values(panel)
        known = np.flatnonzero(~np.isnan(values))
        # Sorted by phase and then by position, the values of one series at one phase are a run.
        phases = self._phase(panel.grid, panel.times[known])
        order = stable_order(phases)
        ranked = (phases * len(values) + known)[order]
        phase = self._phase(panel.grid, rows.time) * len(values)
        newest = panel.position(rows.series, _known_until(self.source, rows))
        stop = np.searchsorted(ranked, phase + newest, side="right")
        length = np.clip(stop - np.searchsorted(ranked, phase + panel.starts[rows.series]), 0, self.n)
        return reduce_windows(np.add, values[known[order]], stop - 1, length) / np.where(length > 0, length, np.nan)

    def _phase(self, grid: Grid, time: Array) -> Array:
        if grid.varies(self.period) and not self.period.months:
            time = grid.local(time) // grid.stride
        return time % grid.steps(self.period)

    @property
    def per_origin(self) -> bool:
        return True

    @property
    def column(self) -> str | None:
        return super().column if self.n == 1 else None

    def lookback(self, grid: Grid) -> int:
        # After a skipped hour, its phase was last seen a whole period earlier.
        return (self.n + grid.varies(self.period)) * grid.most_steps(self.period) + self.source.delay

    def __str__(self) -> str:
        return f"seasonal({self.source}, {self.period}{f', {self.n}' if self.n > 1 else ''})"
