"""`ets`: its settings, and a forecast from the window that ends at each origin."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from tamcli.data.arrays import Array, Arrays, batches, run_starts
from tamcli.data.duration import Duration, Span
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.formula.history import Last
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scope import Scope
from tamcli.formula.variables import Variable
from tamcli.models.base import Model
from tamcli.models.ets.seasons import Season, divisor, seasonal_effect
from tamcli.models.ets.smoothing import WINDOW, smooth
from tamcli.models.ets.windows import read_windows
from tamcli.models.forecast import Forecast
from tamcli.runtime.threads import thread_map
from tamcli.settings import SettingError

MAX_SEASON = 100_000
MAX_ZEROS = 0.1
"""With a larger share of zeros, seasons add to the level and don't multiply it."""
BATCH_CELLS = 130_000

_Periods = Annotated[list[Span], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Ets(Model):
    """It learns nothing in `fit`, so it never goes stale, and a new series is forecast like any other."""

    kind: Literal["ets"] = "ets"
    period: Annotated[_Periods, Field(max_length=3)] | None = None

    def variables(self, scope: Scope) -> Sequence[Variable]:
        if scope.frequency:
            self._seasons(Grid(scope.frequency))
        return [Last(scope.target)]

    def lookback(self, job: Job) -> int:
        seasons = self._seasons(job.grid)
        staleness = sum(season.stride(seasons) - 1 for season in seasons)
        return max([WINDOW, *(season.window for season in seasons)]) + staleness

    def fit(self, job: Job, panel: Panel, earlier: Arrays | None = None) -> Arrays:
        return {}

    def predict(self, learnt: Arrays, job: Job, panel: Panel, rows: Rows, parts: bool = False) -> Forecast:
        seasons, steps = self._seasons(job.grid), np.array(job.steps)
        heads = run_starts(rows.series, rows.origin)
        # One series' origins side by side share their seasons' estimates.
        order = np.argsort(rows.series[heads], kind="stable")
        series, origin = rows.series[heads[order]], rows.origin[heads[order]]
        paths = np.empty((len(heads), len(steps)))

        def forecast(some: slice) -> None:
            paths[order[some]] = _paths(seasons, panel, series[some], origin[some], steps)

        thread_map(forecast, batches(np.full(len(heads), WINDOW + len(steps)), BATCH_CELLS))
        path = np.repeat(np.arange(len(heads)), np.diff(heads, append=len(rows)))
        return Forecast(paths[path, rows.step - steps[0]], np.zeros(len(rows), np.uint8))

    def _seasons(self, grid: Grid) -> list[Season]:
        """From the shortest."""
        seasons = [Season(grid, period) for period in (_natural_periods(grid) if self.period is None else self.period)]
        try:
            by_size = {season.size: season for season in seasons}
        except ValueError as error:
            raise SettingError(str(error), "period") from None
        if max(by_size, default=0) > MAX_SEASON:
            raise SettingError(f"a season has at most {MAX_SEASON:,} steps. Shorten it.", "period")
        return [by_size[size] for size in sorted(by_size) if size > 1]


def _natural_periods(grid: Grid) -> list[Duration]:
    """The shortest two of a day, a week and a year that the steps divide."""
    if grid.is_integer:
        return []
    step, year = grid.frequency.microseconds, Duration(1, "y")
    fixed = [
        one for one in (Duration(1, "d"), Duration(1, "w")) if abs((one.microseconds / step + 0.5) % 1 - 0.5) < 1e-9
    ]
    yearly = [year] if not grid.frequency.months or 12 % grid.frequency.months == 0 else []
    return [one for one in (*fixed, *yearly) if 1.99 < one.microseconds / step <= MAX_SEASON][:2]


def _paths(seasons: Sequence[Season], panel: Panel, series: Array, origin: Array, steps: Array) -> Array:
    """(n, steps), NaN where the window is empty."""
    values, time = read_windows(panel, series, origin, WINDOW)
    known = ~np.isnan(values)
    count = known.sum(1)
    relative = ~(values < 0).any(1) & ((values == 0).sum(1) <= MAX_ZEROS * count)
    effect = seasonal_effect(seasons, panel, series, origin, relative, np.hstack([time, origin[:, None] + steps]))
    index, shift = np.where(relative[:, None], 1 + effect, 1), np.where(relative[:, None], 0, effect)
    past, ahead = np.s_[:, : -len(steps)], np.s_[:, -len(steps) :]
    noise = divisor(effect[past], relative)
    level = smooth(np.where(known, values - shift[past], 0) / noise, known * index[past] / noise, steps)
    return np.where(count[:, None] > 0, level * index[ahead] + shift[ahead], np.nan)
