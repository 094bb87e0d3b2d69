"""A stretch of the walk forward over origins, as layers see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamcli.data.arrays import Array, pick
from tamcli.data.hierarchy import Hierarchy
from tamcli.data.panel import NEVER, Panel
from tamcli.formula.job import Job
from tamcli.formula.rows import Rows
from tamcli.formula.scale import recent_change


@dataclass(frozen=True)
class Walk:
    """K turns. In each, the series move to their next origin, truths arrive, and then forecasts are issued."""

    job: Job
    panel: Panel
    """It may run past the origins: only `scan` and variables may read it."""
    origins: Array
    """(K, S), never decreasing down a column; NEVER until a series joins."""
    rows: Rows
    """Sorted by turn, series and time."""
    turns: Array
    """(K + 1,) where each turn's rows begin."""
    teaches: Array
    """(n,) the rows that layers may learn from. The others must leave no trace in any state."""
    known_series: int
    """How many series have a state: more than any of `panel.ids`."""

    @cached_property
    def ids(self) -> Array:
        """(n,) each row's series, as states number them."""
        return self.panel.ids[self.rows.series]

    @cached_property
    def places(self) -> Array:
        """(known series,) the place of each in the Panel, or -1."""
        place = np.full(self.known_series, -1)
        place[self.panel.ids] = np.arange(self.panel.count)
        return place

    @cached_property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self.panel.keys, self.job.scope.hierarchy)

    @cached_property
    def hindsight(self) -> Array:
        """(n,) the truth of each row that teaches within the walk, else NaN. It sees ahead, so is for `fit` alone."""
        return np.where(self.teaches, self.arrival(self.ids, self.rows.time)[1], np.nan)

    @cached_property
    def gap(self) -> float:
        """The usual number of steps from one turn to the next."""
        gaps = np.diff(self.origins, axis=0)[self.origins[:-1] > NEVER]
        return float(max(np.median(gaps), 1) if len(gaps) else self.job.interval)

    @cached_property
    def movement(self) -> Array:
        """(known series,) the mean absolute change from step to step over the whole Panel, so for `fit` alone."""
        panel = self.panel
        change = np.abs(np.diff(panel.target, prepend=np.nan))
        change[panel.starts[:-1][panel.lengths > 0]] = np.nan
        known = ~np.isnan(change)
        mean = panel.reduce(np.add, np.where(known, change, 0), 0.0) / np.maximum(panel.reduce(np.add, known, 0), 1)
        return np.bincount(panel.ids, mean, self.known_series)

    def change(self, window: int, wanted: Array) -> Array:
        """(n,) the target's mean absolute change in the window that ends at each `wanted` row's origin; else NaN."""
        found, known = self._changes.setdefault(window, (np.full(len(wanted), np.nan), np.zeros(len(wanted), bool)))
        if (new := wanted & ~known).any():
            found[new], known[new] = recent_change(self.job.scope.target, self.panel, self.rows[new], window), True
        return np.where(wanted, found, np.nan)

    @cached_property
    def _changes(self) -> dict[int, tuple[Array, Array]]:
        return {}

    def arrival(self, ids: Array, time: Array) -> tuple[Array, Array]:
        """The turn at which each truth arrives, or K if later; and that truth, NaN if it is missing or yet to come."""
        panel, count = self.panel, len(self.origins)
        series = self.places[ids]
        if (self.origins == self.origins[:, :1]).all():
            turn: Array = np.searchsorted(self.origins[:, 0], time)
        else:
            low, span = time.min(initial=0) - 1, np.ptp(np.append(time, 0)) + 3
            ranked = np.clip(self.origins.T - low, 0, span - 1) + span * np.arange(panel.count)[:, None]
            turn = np.searchsorted(ranked.ravel(), series * span + time - low) - series * count
        turn = np.where(series < 0, count, turn)
        inside = (turn < count) & (time >= panel.first[series]) & (time <= panel.last[series])
        return turn, pick(panel.target, panel.position(series, time), inside)


def of_series(learnt: Array, ids: Array) -> Array:
    """Each id's entry in what was learnt for the series, or 0 for one that `fit` never saw."""
    return np.append(learnt, 0)[np.minimum(ids, len(learnt))]
