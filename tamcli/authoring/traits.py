"""The properties of a data set that decide which models suit it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamcli.data.arrays import Array, distinct
from tamcli.data.duration import DAY, Duration
from tamcli.data.panel import Panel
from tamcli.engine.warmup import typical_length
from tamcli.formula.parser import quoted

YEAR = 365.25 * DAY
SAMPLED_VALUES = 300_000
LONGEST_FOUND_SEASON = 400
PROFILE_DAYS = 42
SPIKE_SHARE = 0.1


@dataclass(frozen=True)
class Column:
    """A declared input."""

    name: str
    """As a formula spells it."""
    kind: str
    levels: int
    is_category: bool
    persistence: float
    """Its correlation with itself one step back, within series."""

    @property
    def is_graded(self) -> bool:
        return not self.is_category and self.levels > 12


@dataclass(frozen=True)
class Traits:
    panel: Panel
    horizon: int
    """In steps."""

    @cached_property
    def length(self) -> int:
        return typical_length(self.panel)

    @property
    def step(self) -> float:
        """In microseconds; 0 for integer times."""
        return self.panel.grid.frequency.microseconds

    @property
    def years(self) -> float:
        return self.length * self.step / YEAR

    @property
    def has_daily_profile(self) -> bool:
        """Whether there are days enough for a model of each time of day, and the horizon is long enough to need one."""
        grid = self.panel.grid
        if not grid.is_sub_daily or DAY % self.step:
            return False
        return self.length * self.step >= PROFILE_DAYS * DAY and 2 * self.horizon >= grid.season

    @property
    def is_intraday(self) -> bool:
        """Whether data that shows a daily season is forecast for less than half a day."""
        return Duration(1, "d") in self.seasons and 2 * self.horizon < self.panel.grid.season

    @property
    def is_day_ahead(self) -> bool:
        """Whether sub-daily data ends with a day and is forecast for whole days, as in a job that runs once a day."""
        grid = self.panel.grid
        if not self.has_daily_profile or self.horizon % grid.season:
            return False
        last, following = grid.local(self.panel.last_target.max() + np.arange(2)) // DAY
        return bool(last != following)

    @cached_property
    def has_spikes(self) -> bool:
        """Whether a positive target often doubles or halves in a step, as sales do: its effects then multiply."""
        if np.nanmin(self.panel.target) <= 0:
            return False
        changes = np.abs(np.diff(np.log(self.panel.target)))[np.diff(self.panel.series) == 0]
        return bool((changes > np.log(2)).sum() > SPIKE_SHARE * np.isfinite(changes).sum())

    @cached_property
    def seasons(self) -> list[Duration]:
        """From the shortest, those that a typical series has seen at least twice."""
        grid = self.panel.grid
        if grid.is_integer:
            return self._found_season()
        cycles = [Duration(1, "d"), Duration(1, "w")] if not grid.frequency.months else []
        fitting = [cycle for cycle in cycles if abs((cycle.microseconds / self.step + 0.5) % 1 - 0.5) < 1e-9]
        year = [Duration(1, "y")] if self.step >= 7 * DAY and 12 % (grid.frequency.months or 1) == 0 else []
        return [cycle for cycle in (*fitting, *year) if 1.99 < cycle.microseconds / self.step <= self.length / 2]

    def steps(self, span: Duration) -> int:
        return self.panel.grid.steps(span)

    def span(self, steps: int) -> str:
        """Steps as a formula best spells them."""
        days = steps * self.step / DAY
        return f"{days:.0f}d" if self.panel.grid.is_sub_daily and days % 1 == 0 else str(steps)

    @cached_property
    def columns(self) -> list[Column]:
        panel, columns = self.panel, []
        for name, entry in panel.schema.inputs.items():
            values = (panel.columns | panel.statics)[name]
            levels = distinct(values)
            if len(levels) > 1:
                persistence = 1.0 if entry.kind == "static" else self._autocorrelations(values, 1)[1]
                columns.append(Column(quoted(name), entry.kind, len(levels), name in panel.levels, persistence))
        return columns

    def _found_season(self) -> list[Duration]:
        """Integer times have no calendar, so take the lag at which the target's changes repeat best, if they do."""
        longest = min(LONGEST_FOUND_SEASON, self.length // 3)
        if longest < 3:
            return []
        changes = np.diff(self.panel.target, prepend=np.nan)
        changes[self.panel.starts[:-1][self.panel.lengths > 0]] = np.nan
        correlations = self._autocorrelations(changes, longest + 1)
        peaks = [
            lag
            for lag in range(2, longest + 1)
            if correlations[lag] > max(correlations[lag - 1], correlations[lag + 1])
        ]
        best = max((correlations[lag] for lag in peaks), default=0)
        noise = 4 / np.sqrt(min(len(changes), SAMPLED_VALUES))
        # A season's multiples repeat as well as it does.
        return [Duration(lag) for lag in peaks if correlations[lag] > max(0.8 * best, noise, 0.1)][:1]

    def _autocorrelations(self, values: Array, longest: int) -> Array:
        """At lags 0 to `longest`, with each series standardised."""
        values, series = values[-SAMPLED_VALUES:], self.panel.series[-SAMPLED_VALUES:]
        known = ~np.isnan(values)
        counts = np.maximum(np.bincount(series, known), 1)
        centred = np.where(known, values - (np.bincount(series, np.nan_to_num(values)) / counts)[series], 0)
        centred /= np.maximum(np.sqrt(np.bincount(series, centred**2) / counts), 1e-300)[series]
        spectrum = np.fft.rfft(centred, 2 ** int(len(centred) + longest).bit_length())
        sums = np.fft.irfft(np.abs(spectrum) ** 2)[: longest + 1]
        return sums / max(sums[0], 1e-300)
