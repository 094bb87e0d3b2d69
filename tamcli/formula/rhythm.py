"""The spans of history that matter at a frequency, and the target's level and scale over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import DAY, Duration
from tamcli.data.grid import Grid
from tamcli.data.panel import Panel
from tamcli.formula.history import Lag
from tamcli.formula.rows import Rows
from tamcli.formula.scale import recent_change, recent_level
from tamcli.formula.variables import Source

YEAR = 365.25 * DAY


@dataclass(frozen=True)
class Rhythm:
    seasons: tuple[tuple[Duration, int], ...]
    """Each season, shortest first, and how many past ones are worth reading."""
    season: int
    """The steps in the shortest season, or 1."""
    short: int
    """The steps that the level is measured over."""
    long: int
    """The steps that the scale is measured over."""

    @classmethod
    def of(cls, grid: Grid, period: Duration | None = None) -> Self:
        season, step = grid.steps(period) if period else grid.season, grid.frequency.microseconds
        if not period and grid.is_sub_daily and DAY % step == 0:
            return cls(((Duration(1, "d"), 7), (Duration(7, "d"), 4)), season, max(season, 4), 14 * max(season, 4))
        if not period and season > 1 and step < 4 * DAY:
            year = Duration(season * round(YEAR / step / season))
            return cls(((Duration(season), 7), (year, 2)), season, max(season, 4), 14 * max(season, 4))
        # A year of weeks is too long for a level; a quarter serves.
        short = season // 4 if season > 24 and not period else max(season, 4)
        return cls(
            ((Duration(season), 4 if season > 24 else 8),) if season > 1 else (),
            season,
            short,
            max(3 * short, season, 12),
        )

    def level_and_scale(self, target: Source, panel: Panel, rows: Rows) -> tuple[Array, Array]:
        """As of each row's origin. The scale is 0 where the target has not moved, and both are NaN before its start."""
        level = recent_level(target, panel, rows, self.short)
        stepwise, seasonal = (recent_change(target, panel, rows, self.long, lag) for lag in (1, self.season))
        change = np.nan_to_num(np.where(np.isnan(seasonal), stepwise, (stepwise + seasonal) / 2))
        return level, np.where(change > 0, change + 0.01 * np.abs(level), 0 * level)


def value_at(source: Source, panel: Panel, rows: Rows, time: Array) -> Array:
    """The newest value at or before `time` that each row's origin may see."""
    return Lag(source, Duration(1)).read(panel, Rows(rows.series, rows.origin, time + 1))
